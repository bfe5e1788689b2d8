"""The F test of lack of fit against the pure error of replicated rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import fdtrc

from regkit.design import ModelFrame
from regkit.messages import Message, RegkitError, _
from regkit.models.estimators.narrowing import is_least_squares
from regkit.models.model import Model
from regkit.models.printing import Printable, Printout

SIGNIFICANCE_LEVEL = 0.05
TITLE = _("Lack of fit")


@dataclass(frozen=True, repr=False)
class LackOfFit(Printable):
    """The residual sum of squares, split into lack of fit and pure error."""

    sum_sq: float
    df: int
    pure_error_sum_sq: float
    pure_error_df: int

    @property
    def f(self) -> float:
        return (self.sum_sq / self.df) / (self.pure_error_sum_sq / self.pure_error_df)

    @property
    def p_value(self) -> float:
        return float(fdtrc(self.df, self.pure_error_df, self.f))

    @property
    def table(self) -> pd.DataFrame:
        columns = {
            "sum_sq": [self.sum_sq, self.pure_error_sum_sq],
            "df": [self.df, self.pure_error_df],
            "f": [self.f, np.nan],
            "p_value": [self.p_value, np.nan],
        }
        return pd.DataFrame(columns, pd.Index([TITLE, _("Pure error")], dtype=object, name="term"))

    def describe(self) -> list[Message]:
        """Return the conclusion, then the test's assumption."""
        if self.p_value < SIGNIFICANCE_LEVEL:
            conclusion = _(
                "The model misses the means of the replicates by more than their scatter explains "
                "({p_value:p}): a curve or an interaction may be missing.",
                p_value=self.p_value,
            )
        else:
            conclusion = _("The replicates show no lack of fit ({p_value:p}).", p_value=self.p_value)
        assumption = _(
            "Replicates are rows with the same predictors. The test takes them for independent runs: "
            "repeated readings of one sample overstate the lack of fit."
        )
        return [conclusion, assumption]

    def build_printout(self) -> Printout:
        return Printout(TITLE, self.table, self.describe())


def _generate_setting_columns(model_frame: ModelFrame) -> Iterator[pd.Series | NDArray[np.float64]]:
    """Yield the predictors, then the transformed matrix columns, which may depend on other rows (`lag`)."""
    design = model_frame.design
    for name in design.formula.predictors:
        yield model_frame.table.frame[name][model_frame.used_mask]
    for term, span in zip(design.formula.terms, design.term_columns.values(), strict=True):
        if any(not isinstance(variable, str) and variable not in design.levels for variable in term):
            yield from model_frame.rows.x[:, span.start : span.stop].T


def _label_replicates(model_frame: ModelFrame) -> NDArray[np.intp]:
    """Return consecutive codes that are equal for the rows that have the same predictors."""
    codes = np.zeros(len(model_frame.rows.y), np.intp)
    for column in _generate_setting_columns(model_frame):
        column_codes, values = pd.factorize(column, use_na_sentinel=False)
        codes, settings = pd.factorize(codes * len(values) + column_codes)
        if len(settings) == len(codes):
            break
    return codes


def compute_lack_of_fit(fit: Model) -> LackOfFit:
    """Test a least-squares fit against the model that has one mean for each setting of the predictors.

    Parameters
    ----------
    fit : Fit
        A fit with classical standard errors, with or without weights, in which some rows are replicates.

    Returns
    -------
    LackOfFit
        `f`, `p_value`, `df`, `pure_error_df` and the analysis-of-variance `table`.
    """
    if not (
        is_least_squares(fit)
        and fit.covariance.kind == "classical"
        and fit.estimator.has_precision_weights
        and fit.sample.holds_all_rows
        and not fit.design.incomplete_columns
    ):
        raise RegkitError(
            _(
                "The lack-of-fit test needs least squares with classical standard errors, on a table in "
                "memory, without imputed values or absorbed effects."
            )
        )
    rows, codes = fit.sample.rows, _label_replicates(fit.sample)
    first_indices = np.unique(codes, return_index=True)[1]
    weights = np.ones(len(codes)) if rows.weights is None else rows.weights
    total_weights = np.bincount(codes, weights)
    # Differences from each setting's first response make the pure error of identical replicates exactly zero.
    differences = rows.y - rows.y[first_indices][codes]
    mean_differences = np.bincount(codes, weights * differences) / total_weights
    pure_error_sum_sq = float(weights @ (differences - mean_differences[codes]) ** 2)
    if not pure_error_sum_sq:
        raise RegkitError(
            _("The lack-of-fit test needs replicates: rows with the same predictors and different responses.")
        )
    if (df := len(first_indices) - fit.solution.rank) < 1:
        raise RegkitError(
            _("The model has a coefficient for each setting of the predictors, so it cannot lack fit.")
        )
    mean_residuals = rows.y[first_indices] + mean_differences - fit.equation(rows.x[first_indices])
    return LackOfFit(float(total_weights @ mean_residuals**2), df, pure_error_sum_sq, fit.df_residual - df)
