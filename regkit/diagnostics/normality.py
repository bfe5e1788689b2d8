"""Test the normality of the errors with Shapiro-Wilk, or with Jarque-Bera for many rows."""

from functools import partial
from math import exp

import numpy as np
lazy from scipy.stats import shapiro

from regkit.diagnostics.box_cox import suggest_response_transform
from regkit.diagnostics.check import Check, classify_departure
from regkit.diagnostics.residual_summary import MAX_SMALL_SAMPLE_ROWS, ResidualSummary
from regkit.diagnostics.rowwise import compute_weighted_residuals
from regkit.messages import Message, _

# Thresholds on the larger of |skewness| and half the |excess kurtosis|.
CAUTION_THRESHOLD, PROBLEM_THRESHOLD = 0.5, 1.0
# From this many residual degrees of freedom, the estimates are near normal for any error distribution.
MIN_ASYMPTOTIC_DF = 100


def _compute_skewness_kurtosis(residual_summary: ResidualSummary) -> tuple[float, float]:
    """Return the skewness and the excess kurtosis of the weighted residuals."""
    mean, second_moment, third_moment, fourth_moment = (
        residual_summary.sums["powers"] / residual_summary.fit.sample.n
    ).tolist()
    variance = max(second_moment - mean**2, 1e-12)
    return (
        (third_moment - 3 * mean * second_moment + 2 * mean**3) / variance**1.5,
        (fourth_moment - 4 * mean * third_moment + 6 * mean**2 * second_moment - 3 * mean**4) / variance**2
        - 3,
    )


def measure_non_normality(residual_summary: ResidualSummary) -> float:
    skewness, kurtosis = _compute_skewness_kurtosis(residual_summary)
    return max(abs(skewness), abs(kurtosis) / 2)


def check_normality(residual_summary: ResidualSummary) -> Check:
    fit, (skewness, kurtosis) = residual_summary.fit, _compute_skewness_kurtosis(residual_summary)
    n = fit.sample.n
    if n < 3 or abs(residual_summary.sums["powers"][0]) > n * (1 - 1e-9):
        return Check("normality", "not_applicable", _("The residuals take too few values to have a shape."))
    if n <= min(MAX_SMALL_SAMPLE_ROWS, len(fit.sample.rows.y)):
        residuals = compute_weighted_residuals(fit)
        statistic, p_value = map(float, shapiro(residuals / np.ptp(residuals)))
        test_message = _("Shapiro-Wilk: W = {w}, {p:p}.", w=statistic, p=p_value)
    else:
        statistic = n * (skewness**2 / 6 + kurtosis**2 / 24)
        p_value = exp(-statistic / 2)
        test_message = _("Jarque-Bera: χ² = {chi2}, {p:p}.", chi2=statistic, p=p_value)
    evidence = _(
        "{test} Skewness {skewness}, excess kurtosis {kurtosis}.",
        test=test_message,
        skewness=round(skewness, 2),
        kurtosis=round(kurtosis, 2),
    )
    verdict = classify_departure(
        p_value, measure_non_normality(residual_summary), CAUTION_THRESHOLD, PROBLEM_THRESHOLD
    )
    make_check = partial(Check, "normality", verdict, statistic=statistic, p_value=p_value, evidence=evidence)
    if verdict == "ok":
        return make_check(_("The residuals are close enough to normal."))
    find_remedies = partial(suggest_response_transform, residual_summary, measure_non_normality)
    return make_check(
        _describe_finding(residual_summary),
        consequence_source=partial(_describe_consequence, residual_summary),
        find_remedies=find_remedies,
    )


def _describe_finding(residual_summary: ResidualSummary) -> Message:
    (skewness, kurtosis), tail_share = (
        _compute_skewness_kurtosis(residual_summary),
        residual_summary.sums["tails"][2] / residual_summary.fit.sample.n,
    )
    # A long tail on one side alone brings an excess kurtosis of about 1.5 skewness².
    if abs(skewness) >= CAUTION_THRESHOLD and kurtosis < 4 * skewness**2:
        if skewness > 0:
            return _("The residuals are skewed: some rows lie far above their fitted values.")
        return _("The residuals are skewed: some rows lie far below their fitted values.")
    if kurtosis < 0:
        return _("The residuals are flatter than normal, or fall into separate groups.")
    if tail_share <= 0.003:
        return _("The residuals have heavier tails than normal ones would.")
    return _(
        "The residuals have heavy tails: {far:%} lie beyond three standard deviations, against {usual:%}.",
        far=tail_share,
        usual=0.003,
    )


def _describe_consequence(residual_summary: ResidualSummary) -> Message:
    lower_tail_share, upper_tail_share, _tail_share = (
        residual_summary.sums["tails"] / residual_summary.fit.sample.n
    )
    coefficient_message = (
        _("With this many rows, the coefficients' tests and intervals are little affected.")
        if residual_summary.fit.df_residual >= MIN_ASYMPTOTIC_DF
        else _("With so few rows, the coefficients' p-values and intervals are only approximate.")
    )
    return _(
        "{coefficients} Prediction intervals rely on normal errors: a 95% one leaves {below:%} of the rows "
        "below it and {above:%} above, where each should be 2.5%.",
        coefficients=coefficient_message,
        below=lower_tail_share,
        above=upper_tail_share,
    )
