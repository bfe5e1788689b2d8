"""Test the verdicts of the checks. benchmarks/calibration.py runs the same simulation with more samples."""

import numpy as np
import pandas as pd
import pytest

import regkit
from benchmarks import calibration
from regkit.diagnostics.check import TITLES


def run_checks(formula, data, **options):
    return regkit.diagnose(regkit.ols(formula, data, **options))


def simulate_scenario(scenario, n=300):
    data = scenario(np.random.default_rng(1), n)
    return data.assign(y=data.pop("mean") + data.pop("error"))


@pytest.mark.parametrize("n, sample_count", [(30, 200), (1000, 60), (100_000, 5)])
def test_false_positive_rate_is_low(n, sample_count):
    verdict_counts = calibration.count_verdicts(calibration.sound, n, sample_count)
    for name in TITLES:
        assert verdict_counts[name, "problem"] < 0.05 * sample_count, name
        assert verdict_counts[name, "ok"] > 0.75 * sample_count, name


@pytest.mark.parametrize("scenario", calibration.VIOLATION_SCENARIOS)
@pytest.mark.parametrize("n, sample_count", [(1000, 5), (100_000, 1)])
def test_strong_violations_are_detected(scenario, n, sample_count):
    assert (
        calibration.count_verdicts(scenario, n, sample_count)[
            calibration.VIOLATION_SCENARIOS[scenario], "problem"
        ]
        == sample_count
    )


def test_small_but_significant_violations_pass():
    data = calibration.sound(np.random.default_rng(0), 200_000)
    error = data.error + 0.04 * data.error.shift(fill_value=0)
    y = data["mean"] + 0.03 * data.a**2 + (error + 0.02 * error**2) * (1 + 0.02 * data.b)
    checks = run_checks(calibration.FORMULA, data.assign(y=y))
    for name in ("linearity", "equal_variance", "normality", "independence"):
        assert checks[name].p_value < 1e-6, name
        assert checks[name].verdict == "ok", name


def test_checks_are_sorted_by_severity_and_printed_with_remedies():
    checks = run_checks("Sales ~ TV", regkit.load_example("advertising"))
    assert next(iter(checks)) == "equal_variance"
    assert [check.verdict for check in checks.values()] == ["problem", *["ok"] * 3, *["not_applicable"] * 2]
    # R: the classical error of TV is 0.002691, and sandwich's HC3 error 0.002890.
    assert "TV's interval is 7% too narrow." in str(checks["equal_variance"].consequence)
    for output in (repr(checks), checks._repr_html_(), repr(checks["equal_variance"])):
        assert "Use robust standard errors (HC3)" in output


@pytest.mark.parametrize(
    "scenario, name, covariance",
    [(calibration.funnel, "equal_variance", "hc3"), (calibration.serial_correlation, "independence", "hac")],
)
def test_robust_covariance_downgrades_the_verdict_to_caution(scenario, name, covariance):
    check = run_checks(calibration.FORMULA, simulate_scenario(scenario), covariance=covariance)[name]
    assert check.verdict == "caution"
    assert "already allow" in str(check.consequence)
    assert not any("covariance" in remedy.changes for remedy in check.remedies)


def test_correct_weights_remove_heteroscedasticity():
    data = simulate_scenario(calibration.funnel).assign(w=lambda d: np.exp(-1.4 * d.a))
    assert run_checks(calibration.FORMULA, data, weights="w")["equal_variance"].verdict == "ok"


@pytest.mark.parametrize(
    "reorder_rows, reason",
    [
        (lambda d: d.drop(columns="date"), "Nothing suggests"),
        (lambda d: d.drop(columns="date").sort_values("y"), "sorted by y"),
        (lambda d: d.drop(columns="date").sort_values("y").assign(id=range(len(d))), "sorted by y"),
        (lambda d: d.drop(columns="date").sort_values("b"), "sorted by b"),
    ],
)
def test_independence_is_not_applicable_without_a_meaningful_row_order(reorder_rows, reason):
    fit = regkit.ols("y ~ a", reorder_rows(simulate_scenario(calibration.sound)))
    check, residuals = regkit.diagnose(fit)["independence"], fit.observations["residual"]
    assert check.verdict == "not_applicable"
    assert reason in str(check.finding)
    assert check.statistic == pytest.approx((residuals.diff() ** 2).sum() / (residuals**2).sum())


@pytest.mark.parametrize("columns", [{}, {"année": np.arange(300) // 12}, {"step": np.arange(300)}])
def test_serial_correlation_is_detected_without_a_date(columns):
    data = simulate_scenario(calibration.serial_correlation).drop(columns="date").assign(**columns)
    assert run_checks(calibration.FORMULA, data)["independence"].verdict == "problem"


def test_powers_and_interactions_are_not_collinearity():
    data = simulate_scenario(calibration.sound).assign(a=lambda d: d.a + 50, b=lambda d: d.b + 50)
    assert run_checks("y ~ a * b + I(a^2)", data)["collinearity"].verdict == "ok"


def test_a_dependent_column_is_named():
    check = run_checks("y ~ a + b + I(a + b)", simulate_scenario(calibration.sound))["collinearity"]
    assert check.verdict == "problem"
    assert "I(a + b)" in str(check.finding)


def test_the_row_of_a_singleton_level_is_reported():
    data = simulate_scenario(calibration.funnel).assign(g=["alone"] + ["p"] * 299).drop(columns="a")
    assert "row 0" in str(run_checks("y ~ g", data.assign(y=data.b))["influence"].finding)


@pytest.mark.parametrize(
    "formula, row_count, expected_not_applicable",
    [
        ("exact ~ a", 50, set(TITLES)),
        ("y ~ a", 3, set(TITLES)),
        ("y ~ a + b", 5, set(TITLES) - {"collinearity"}),
        ("y ~ 1", 50, {"linearity", "equal_variance", "collinearity"}),
        ("y ~ g", 50, {"linearity", "collinearity"}),
        ("y ~ 0 + g", 50, {"linearity", "collinearity"}),
    ],
)
def test_undefined_checks_are_not_applicable(formula, row_count, expected_not_applicable):
    data = simulate_scenario(calibration.sound).assign(exact=lambda d: 1 + 0.1 * d.a, g=list("pqr") * 100)
    checks = run_checks(formula, data.head(row_count))
    assert {
        name for name, check in checks.items() if check.verdict == "not_applicable"
    } == expected_not_applicable


def test_only_least_squares_is_diagnosed():
    with pytest.raises(regkit.RegkitError, match="least-squares"):
        regkit.diagnose(pd.DataFrame())


def test_an_outlier_is_ranked_before_the_failures_that_it_causes():
    data = simulate_scenario(calibration.sound)
    data.loc[7, "a"] *= 1000
    first, second, *_others = run_checks(calibration.FORMULA, data).values()
    assert (first.name, first.verdict, second.verdict) == ("influence", "problem", "problem")
    assert first.remedies[0].excluded == (7,)
