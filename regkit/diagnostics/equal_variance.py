"""Test for heteroskedasticity, with Koenker's Breusch-Pagan test and two Glejser tests."""

from collections.abc import Iterator
from functools import partial
from math import nan
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from regkit.design import Design
from regkit.diagnostics.box_cox import suggest_response_transform
from regkit.diagnostics.check import (
    Check,
    Remedy,
    Verdict,
    classify_departure,
    reduce_severity,
    select_worst_verdict,
)
from regkit.diagnostics.dependence import RowDependence
from regkit.diagnostics.intervals import describe_interval_error, qualify_covariance_reason
from regkit.diagnostics.residual_summary import ResidualSummary
from regkit.diagnostics.weights import find_weights
from regkit.messages import Message, _
from regkit.models.estimators.least_squares.covariance import Covariance
from regkit.models.estimators.least_squares.fit import Fit

# Thresholds on the coefficient of variation of the error variance across rows.
CAUTION_THRESHOLD, PROBLEM_THRESHOLD = 0.2, 0.4
# Bonferroni's factor for the two tests that follow Breusch-Pagan's.
GLEJSER_TEST_COUNT = 2
_GLEJSER_FINDINGS = [
    (
        _("The residuals spread wider where the fitted value is high."),
        _("The residuals spread wider where the fitted value is low."),
    ),
    (
        _("The residuals spread wider at the edges of the data than in the middle."),
        _("The residuals spread wider in the middle of the data than at the edges."),
    ),
]


class _VarianceTest(NamedTuple):
    statistic: float = nan
    df: int = 1
    effect_size: float = 0.0
    finding: Message = _("The residuals are about equally spread everywhere.")
    # The factor of Bonferroni's correction.
    test_count: int = 1
    design_effect: float = 1.0

    @property
    def p_value(self) -> float:
        return min(self.test_count * float(chdtrc(self.df, self.statistic / self.design_effect)), 1.0)

    @property
    def verdict(self) -> Verdict:
        return classify_departure(self.p_value, self.effect_size, CAUTION_THRESHOLD, PROBLEM_THRESHOLD)


def _run_chi2_test(
    n: float, explained_sum_sq: float, total_sum_sq: float, df: int, finding: Message
) -> _VarianceTest:
    """Return the χ² test from the sums of squares of a regression of the error variance, scaled to mean 1."""
    if not df or total_sum_sq < 1e-12 * n:
        return _VarianceTest()
    statistic = float(n * explained_sum_sq / total_sum_sq)
    excess_sum_sq = max(explained_sum_sq - df * total_sum_sq / n, 0)
    return _VarianceTest(statistic, df, (excess_sum_sq / n) ** 0.5, finding)


def _run_breusch_pagan(residual_summary: ResidualSummary) -> _VarianceTest:
    """Regress the squared weighted residuals on the predictors and a constant, without weights."""
    fit, (totals, products), powers = (
        residual_summary.fit,
        residual_summary.sums["variance"],
        residual_summary.sums["powers"],
    )
    n, solution = fit.sample.n, fit.solution
    slopes = slice(int(solution.intercept), None)
    gram = residual_summary.sums.get("gram", np.eye(solution.rank))
    cross = (gram - np.outer(totals, totals) / n)[slopes, slopes]
    products = (products - totals * powers[1] / n)[slopes]
    if not len(products):
        return _VarianceTest()
    scales = np.sqrt(np.diag(gram))[slopes]
    eigenvalues, eigenvectors = np.linalg.eigh(cross / np.outer(scales, scales))
    is_nonzero = eigenvalues > 1e-11
    explained_sum_sq = np.sum(
        ((products / scales) @ eigenvectors[:, is_nonzero]) ** 2 / eigenvalues[is_nonzero]
    )

    columns = solution.r_factor / np.linalg.norm(solution.r_factor, axis=0)
    column_variances = np.einsum("ij,ij->j", columns, cross @ columns)
    associations = (
        products
        @ columns
        / np.sqrt(np.where(column_variances > 1e-11 * scales.min() ** 2, column_variances, np.inf))
    )
    strongest_index = np.abs(associations).argmax()
    finding = _describe_variance_pattern(
        fit.design,
        np.flatnonzero(solution.independent_mask)[strongest_index],
        associations[strongest_index] > 0,
    )
    return _run_chi2_test(n, explained_sum_sq, powers[3] - powers[1] ** 2 / n, int(is_nonzero.sum()), finding)


def _describe_variance_pattern(design: Design, column_index: int, is_increasing: bool) -> Message:
    name = design.names[column_index]
    if any(variable in design.levels for variable, _level_or_power in design.columns[column_index]):
        return _("The spread of the residuals differs between {name} and the other rows.", name=name)
    if is_increasing:
        return _("The residuals spread wider where {name} is high.", name=name)
    return _("The residuals spread wider where {name} is low.", name=name)


def _run_glejser_tests(residual_summary: ResidualSummary) -> Iterator[_VarianceTest]:
    """Yield the tests of the absolute residuals against the fitted value, then against the leverage.

    Breusch-Pagan has little power against a monotone trend in a small sample, and cannot detect a
    variance that increases at both extremes.
    """
    sums = residual_summary.sums["spread"]
    n, mean_abs_residual = sums[0, 0], sums[0, 1] / sums[0, 0]
    cross = sums - np.outer(sums[0], sums[0]) / n
    for regressor_index, (increasing_finding, decreasing_finding) in enumerate(_GLEJSER_FINDINGS, 2):
        if (
            mean_abs_residual > 1e-9
            and cross[regressor_index, regressor_index]
            > 1e-9 * sums[regressor_index, regressor_index] + 1e-24
        ):
            # A variance changes twice as fast as a standard deviation.
            explained_sum_sq, total_sum_sq = (
                np.array(
                    [cross[1, regressor_index] ** 2 / cross[regressor_index, regressor_index], cross[1, 1]]
                )
                * (2 / mean_abs_residual) ** 2
            )
            test = _run_chi2_test(
                n,
                explained_sum_sq,
                total_sum_sq,
                1,
                increasing_finding if cross[1, regressor_index] > 0 else decreasing_finding,
            )
            yield test._replace(test_count=GLEJSER_TEST_COUNT)


def measure_heteroskedasticity(residual_summary: ResidualSummary) -> float:
    return max(
        test.effect_size
        for test in (_run_breusch_pagan(residual_summary), *_run_glejser_tests(residual_summary))
    )


def _estimate_design_effect(dependence: RowDependence) -> float:
    """Return the factor by which dependent errors inflate the χ² statistics, judged on the fitted value."""
    if not dependence.structure:
        return 1.0
    fitted, squares = dependence.fit.observations["fitted"].to_numpy(), dependence.residuals**2
    fitted = (fitted - fitted.mean()) / (np.ptp(fitted) or 1)
    squares = squares - squares.mean() - fitted * (fitted @ squares / (fitted @ fitted or 1))
    return dependence.estimate_design_effect(fitted, squares)


def check_equal_variance(dependence: RowDependence) -> Check:
    residual_summary, fit = dependence.residual_summary, dependence.fit
    breusch_pagan = _run_breusch_pagan(residual_summary)
    if np.isnan(breusch_pagan.statistic):
        reason = _("Either the predictors or the sizes of the residuals do not vary.")
        return Check("equal_variance", "not_applicable", reason)
    tests = [breusch_pagan, *_run_glejser_tests(residual_summary)]
    if any(test.verdict != "ok" for test in tests):
        design_effect = _estimate_design_effect(dependence)
        tests = [test._replace(design_effect=design_effect) for test in tests]
    verdict = select_worst_verdict(*(test.verdict for test in tests))
    deciding_test = next(test for test in tests if test.verdict == verdict)
    evidence = _("Breusch-Pagan: χ² = {chi2}, {p:p}.", chi2=breusch_pagan.statistic, p=breusch_pagan.p_value)
    if deciding_test is not tests[0]:
        evidence = _(
            "{first} Glejser: χ² = {chi2}, {p:p}.",
            first=evidence,
            chi2=deciding_test.statistic,
            p=deciding_test.p_value,
        )
    make_check = partial(
        Check,
        "equal_variance",
        statistic=breusch_pagan.statistic,
        p_value=breusch_pagan.p_value,
        evidence=evidence,
    )
    if verdict == "ok":
        negligible_finding = _("The spread of the residuals varies, but too slightly to matter.")
        if breusch_pagan.verdict != "ok":
            negligible_finding = _(
                "The spread of the residuals varies no more than dependent errors would by chance."
            )
        return make_check(
            verdict, negligible_finding if breusch_pagan.p_value < 0.05 else _VarianceTest().finding
        )
    robust_fit = _refit_with_hc3(fit) if fit.covariance.kind == "classical" else None
    return make_check(
        verdict if robust_fit else reduce_severity(verdict),
        deciding_test.finding,
        consequence_source=partial(_describe_consequence, fit, robust_fit),
        find_remedies=partial(_suggest_remedies, residual_summary, robust_fit),
    )


def _refit_with_hc3(fit: Fit) -> Fit:
    estimator = fit.estimator.with_options(covariance="hc3")
    return Fit(estimator, fit.sample, fit.moments, fit.solution, Covariance("hc3"), fit.level, fit.selected)


def _describe_consequence(fit: Fit, robust_fit: Fit | None) -> Message:
    coefficient_message = _("The chosen standard errors already allow for this.")
    if robust_fit:
        coefficient_message = describe_interval_error(fit, robust_fit)
    return _(
        "{coefficients} Prediction intervals are too narrow for some rows and too wide for others.",
        coefficients=coefficient_message,
    )


def _suggest_remedies(residual_summary: ResidualSummary, robust_fit: Fit | None) -> Iterator[Remedy]:
    if robust_fit:
        reason = _("The estimates stay the same; tests and intervals allow for the unequal spread.")
        if qualified_reason := qualify_covariance_reason(reason, robust_fit):
            label = _("Use robust standard errors (HC3)")
            yield Remedy(label, {"covariance": "hc3"}, reason=qualified_reason)
    if weights_trial := find_weights(residual_summary.fit, measure_heteroskedasticity):
        yield weights_trial.remedy
    yield from suggest_response_transform(residual_summary, measure_heteroskedasticity)
