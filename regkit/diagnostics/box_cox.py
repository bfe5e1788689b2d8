"""Suggest the simple response transform with the highest Box-Cox (1964) likelihood."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.special import boxcox

from regkit.diagnostics.check import Remedy
from regkit.diagnostics.residual_summary import ResidualSummary
from regkit.diagnostics.trials import TrialFitter
from regkit.expressions import Binary, Call, Expression, Number, format_expression
from regkit.messages import _
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.least_squares.residuals import BlockResiduals

# The 1% critical value of χ² with one degree of freedom.
MIN_DEVIANCE_REDUCTION = 6.63
# A transform is suggested only if less than this share of the departure remains.
MAX_REMAINING_SHARE = 0.7


def _build_power_transforms(name: str, minimum: float) -> dict[float, Expression]:
    """Return the candidate transforms of the column `name` by Box-Cox power, given its `minimum`."""
    if minimum == 0:
        return {0.5: Call("sqrt", name), 0.0: Call("log1p", name)}
    return {
        2.0: Call("I", Binary("^", name, Number(2))),
        0.5: Call("sqrt", name),
        0.0: Call("log", name),
        -1.0: Call("I", Binary("/", Number(1), name)),
    }


def _compute_deviances(fit: Fit, powers: list[float], shift: float) -> list[float]:
    """Return −2 log-likelihood, up to a constant, for each of `powers`.

    Dividing the response by its geometric mean makes the Jacobian term unnecessary.
    """
    rows = fit.sample.rows
    y, q = rows.y + shift, BlockResiduals.from_solution(fit.solution, rows).coordinates
    with np.errstate(all="ignore"):
        z = boxcox((y / np.exp(np.log(y).mean()))[:, None], powers)
        z *= 1 if rows.weights is None else np.sqrt(rows.weights)[:, None]
        return cast("list[float]", (len(y) * np.log(np.square(z - q @ (q.T @ z)).sum(axis=0))).tolist())


def suggest_response_transform(
    residual_summary: ResidualSummary, measure_departure: Callable[[ResidualSummary], float]
) -> Iterator[Remedy]:
    """Yield the best response transform, if a trial fit reduces the departure given by
    `measure_departure`.
    """
    formula = residual_summary.fit.design.formula
    if not isinstance(formula.response, str) or not formula.intercept:
        return
    trial_fitter = TrialFitter(residual_summary.fit)
    base_fit, minimum = trial_fitter.base_fit, trial_fitter.compute_minimum(formula.response)
    if base_fit is None or base_fit.is_exact or minimum < 0:
        return
    transforms = _build_power_transforms(formula.response, minimum)
    base_deviance, *deviances = _compute_deviances(base_fit, [1.0, *transforms], shift=float(minimum == 0))
    deviance, power = min(zip(deviances, transforms, strict=True))
    new_formula = replace(formula, response=transforms[power])
    if (
        not deviance < base_deviance - MIN_DEVIANCE_REDUCTION
        or (trial_fit := trial_fitter.fit(new_formula)) is None
    ):
        return
    if trial_fit.is_exact or measure_departure(
        ResidualSummary(trial_fit)
    ) < MAX_REMAINING_SHARE * measure_departure(ResidualSummary(base_fit)):
        yield Remedy(
            _("Explain {response} instead", response=format_expression(new_formula.response, str)),
            {"formula": str(new_formula)},
            reason=_("Box-Cox points to the power {power}. The coefficients change meaning.", power=power),
        )
