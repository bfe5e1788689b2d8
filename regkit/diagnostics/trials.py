"""Fit alternative formulas on the rows of a fit, or on a seeded sample of at most `MAX_TRIAL_ROWS` of
them.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regkit.design import Formula
from regkit.expressions import Expression, evaluate_expression
from regkit.messages import RegkitError
from regkit.models.estimators.least_squares.estimator import ols
from regkit.models.estimators.least_squares.fit import Fit
from regkit.tables import Step, Table, prepare

MAX_TRIAL_ROWS = 10_000


def refit_with_changes(fit: Fit, changes: Mapping[str, Any]) -> Fit | None:
    """Refit on all rows with a remedy's `changes`. Return None if that fails."""
    options = {name: value for name, value in changes.items() if name != "formula"}
    formula = changes.get("formula", str(fit.design.formula))
    try:
        new_fit: Fit = fit.estimator.with_options(**options).fit_formula(formula, fit.sample.source_table)
    except RegkitError:
        return None
    return new_fit


class TrialFitter:
    """Fits formulas on one fixed set of rows. `base_fit` is the original formula on those rows."""

    def __init__(self, fit: Fit) -> None:
        model_frame = fit.sample
        self.full_frame = model_frame.table.frame
        typical_indices = np.flatnonzero(model_frame.used_mask)[model_frame.typical]
        n = len(typical_indices)
        row_indices = (
            np.random.default_rng(0).choice(n, MAX_TRIAL_ROWS, False) if n > MAX_TRIAL_ROWS else np.arange(n)
        )
        self.frame = self.full_frame.iloc[typical_indices[row_indices]]
        # A `Table` is not screened again for missing-value codes that the user chose to keep.
        self.table = Table(self.frame)
        self.weights = model_frame.weights
        # Trials are compared with each other, for which the mean is a cheap and equal treatment.
        self.missing = "impute_mean" if fit.design.formula.imputes else "drop"
        is_same_fit = n == model_frame.n <= MAX_TRIAL_ROWS and not fit.design.needs_draws
        self.base_fit = fit if is_same_fit else self.fit(fit.design.formula)

    def fit(self, formula: Formula, weights: str | None = None, steps: Sequence[Step] = ()) -> Fit | None:
        """Fit `formula` on the trial rows, after `steps`. Return None if the fit fails or drops any row."""
        try:
            fit = ols(
                str(formula),
                prepare(self.table, steps),
                weights=weights or self.weights,
                missing=self.missing,
            )
        except RegkitError:
            return None
        return fit if fit.sample.n == len(self.frame) else None

    def compute_minimum(self, expression: Expression) -> float:
        """Return the minimum of `expression` over `full_frame`: a transform must be valid outside the trial
        too.
        """
        return float(np.fmin.reduce(evaluate_expression(expression, self.full_frame)))
