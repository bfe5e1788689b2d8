"""The checks that hold for a fit with absorbed effects: whether its standard errors can be trusted.

Absorption correlates the residuals and hides the leverages, which invalidates the usual residual tests. These
checks compare the fit's standard errors with sandwich ones instead.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from regkit.design.keys import Codes
from regkit.diagnostics.check import Check, Remedy, classify_departure
from regkit.diagnostics.collinearity import check_collinearity
from regkit.messages import Message, _
from regkit.models.estimators.least_squares.absorbed.fit import AbsorbedFit
from regkit.models.estimators.least_squares.absorbed.within import count_parameters, is_nested
from regkit.models.estimators.least_squares.covariance import MIN_RELIABLE_CLUSTERS
from regkit.models.estimators.least_squares.residuals import BlockResiduals

# Thresholds on the ratio of a sandwich standard error to the fit's.
CAUTION_THRESHOLD, PROBLEM_THRESHOLD = 1.15, 1.5


def generate_absorbed_checks(fit: AbsorbedFit) -> Iterator[Check]:
    """Yield the six checks, of which those that need leverages or independent residuals are not judged."""
    reason = _("This check does not apply to a model with absorbed fixed effects: see the residual plots.")
    unjudged_names = ["linearity", "influence", "normality"]
    if fit.is_exact or not fit.solution.rank:
        unjudged_names += ["equal_variance", "independence"]
    else:
        yield _check_equal_variance(fit)
        yield _check_independence(fit)
    yield from (Check(name, "not_applicable", reason) for name in unjudged_names)
    # Its remedies fit other estimators, which cannot absorb.
    yield replace(check_collinearity(fit), find_remedies=tuple)


def _check_equal_variance(fit: AbsorbedFit) -> Check:
    if fit.covariance.kind != "classical":
        return Check("equal_variance", "ok", _("The standard errors allow for unequal variance."))
    remedy = Remedy(_("Use robust standard errors"), {"covariance": "hc1"})
    assumption = _("unequal variance")
    return _compare_errors(
        fit, "equal_variance", np.arange(fit.sample.n), fit.df_residual, assumption, remedy
    )


def _check_independence(fit: AbsorbedFit) -> Check:
    within, rows, model_frame = fit.within, fit.sample.rows, fit.sample
    units = {
        factor[0]: codes
        for factor, codes in zip(fit.design.formula.absorbed, within.codes, strict=True)
        if len(factor) == 1
    }
    if model_frame.groups and rows.groups is not None:
        units = {model_frame.groups: rows.groups}
    unit = max(units, key=lambda name: units[name].max(), default=None)
    if unit is None or (unit_count := units[unit].max() + 1) < MIN_RELIABLE_CLUSTERS:
        return Check("independence", "not_applicable", _("There are too few units to judge."))
    if any(c is not None and is_nested(units[unit], c) for c in (rows.clusters, rows.second_clusters)):
        finding = _("The standard errors allow for dependence within each {name}.", name=unit)
        return Check("independence", "ok", finding)
    free_sizes = [int(codes.max()) + 1 for codes in within.codes if not is_nested(codes, units[unit])]
    df = (model_frame.n - fit.solution.rank - count_parameters(free_sizes)) * (1 - 1 / unit_count)
    changes = {"covariance": None, "cluster": unit, "lags": None}
    remedy = Remedy(_("Cluster the standard errors by {name}", name=unit), changes)
    assumption = _("dependence within each {name}", name=unit)
    return _compare_errors(fit, "independence", units[unit], df, assumption, remedy)


def _compare_errors(
    fit: AbsorbedFit, name: str, codes: Codes, df: float, assumption: Message, remedy: Remedy
) -> Check:
    """Test whether a slope's sandwich variance, with scores summed by `codes`, exceeds the fit's."""
    solution, table = fit.within.solution, fit.coefficients
    tested_mask = (table["std_error"] > 0).to_numpy()
    if not tested_mask.any():
        return Check(name, "not_applicable", _("There are too few units to judge."))
    residuals = BlockResiduals.from_solution(solution, fit.within.model_frame.rows)
    loadings = fit.coefficient_combinations[tested_mask] / table["std_error"].to_numpy()[tested_mask, None]
    ratios, z_values = np.empty((2, len(loadings)))
    for index, loading in enumerate(loadings):
        shares = (
            np.bincount(codes, residuals.coordinates @ loading * residuals.weighted) ** 2 * fit.sample.n / df
        )
        ratios[index] = shares.sum() ** 0.5
        # The logarithm of a variance is closer to normal than the variance.
        z_values[index] = 2 * np.log(ratios[index]) * shares.sum() / (shares.std() * len(shares) ** 0.5)
    worst = int(np.argmax(np.where(ratios >= CAUTION_THRESHOLD, z_values, ratios - 1e6)))
    ratio, p_value = float(ratios[worst]), min(float(ndtr(-z_values[worst])) * len(ratios), 1.0)
    verdict = classify_departure(p_value, ratio, CAUTION_THRESHOLD, PROBLEM_THRESHOLD)
    values = {"assumption": assumption, "name": table.index[tested_mask][worst], "ratio": ratio}
    if verdict == "ok":
        finding = _("Allowing for {assumption} does not clearly widen the intervals.", **values)
        return Check(name, verdict, finding, ratio, p_value)
    finding = _("Allowing for {assumption} multiplies the standard error of {name} by {ratio:2}.", **values)
    return Check(name, verdict, finding, ratio, p_value, find_remedies=lambda: [remedy])
