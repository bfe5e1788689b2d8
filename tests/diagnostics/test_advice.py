"""Test verdicts and remedies on simulated panels, time series and experiments whose truth is known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import regkit
from benchmarks import calibration
from regkit.analysis import ModelSpec
from regkit.diagnostics.before_after import align_reference_levels
from regkit.diagnostics.collinearity import build_term_table


def simulate_table(scenario, n=200):
    return calibration.simulate_table(scenario, np.random.default_rng(3), n)


def run_check(name, formula, data, **options):
    return regkit.diagnose(regkit.ols(formula, data, **options))[name]


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        (calibration.firm_effects, {"groups": "firm", "time": "year"}),
        (calibration.drifting_errors, {"time": "date"}),
    ],
)
def test_dependence_is_judged_alike_in_any_row_order_and_the_remedy_declares_it(scenario, expected):
    data = simulate_table(scenario)
    shuffled, ordered = (run_check("independence", "y ~ a + b", rows) for rows in (data, data.sort_index()))
    assert shuffled.verdict == ordered.verdict == "problem"
    assert shuffled.statistic == pytest.approx(ordered.statistic)
    assert list(map(str, shuffled.sentences())) == list(map(str, ordered.sentences()))
    (remedy,) = shuffled.remedies
    assert expected.items() <= remedy.changes.items()
    after = run_check("independence", "y ~ a + b", data, **remedy.changes)
    assert "already allow" in str(after.consequence)


def test_unit_test_is_the_analysis_of_variance_without_predictors():
    data = simulate_table(calibration.firm_effects).drop(columns="year")
    groups = data.groupby("firm").y
    assert f"F = {5 * groups.mean().var() / groups.var().mean():.3g}," in str(
        run_check("independence", "y ~ 1", data).evidence
    )


@pytest.mark.parametrize("n", [200, 6000])
def test_unit_terms_do_not_pass_for_negative_correlation(n):
    data = (
        simulate_table(calibration.firm_effects, n).sort_index().assign(firm=lambda d: d.index // (n // 40))
    )
    data["y"] = np.random.default_rng(0).normal(size=n) + data.firm
    assert (
        run_check("independence", "y ~ b + C(firm)", data.assign(year=data.index % (n // 40))).verdict == "ok"
    )


def test_declaring_the_time_keeps_it_among_the_terms_of_a_dot():
    data = simulate_table(calibration.drifting_errors)
    (remedy,) = run_check("independence", "y ~ .", data).remedies
    assert "date" in calibration.apply_remedy(remedy, ModelSpec("y ~ ."), data).coefficients.index


def test_robust_remedy_names_a_coefficient_that_rests_on_one_row():
    data = simulate_table(calibration.funnel).assign(g=["z"] + ["p"] * 199)
    remedy = run_check("equal_variance", "y ~ a + g", data).remedies[0]
    assert "will have no test" in str(remedy.reason)
    assert np.isnan(regkit.ols("y ~ a + g", data, **remedy.changes).coefficients["p_value"].iloc[-1])


def test_precise_slopes_are_not_unsteady():
    data = simulate_table(calibration.near_copies).assign(y=lambda d: d.y + 10 * (d.a + d.c))
    check = run_check("collinearity", "y ~ a + b + c", data)
    assert check.statistic > 10
    assert (check.verdict, check.remedies) == ("ok", ())


def test_term_table_has_the_inflation_factors_of_the_check():
    data = simulate_table(calibration.sound).assign(a=lambda d: d.a + 50)
    vifs = build_term_table(regkit.ols("y ~ a * b", data))["vif"]
    assert vifs.tolist() == pytest.approx([1 / (1 - data.a.corr(data.b) ** 2)] * 2 + [np.nan], nan_ok=True)


def test_both_interactions_of_an_unreplicated_factorial_are_found():
    data = pd.DataFrame(product([-1, 1], repeat=4), columns=list("ABCD"))
    data["y"] = data.A + 4 * data.A * data.C - 4 * data.B * data.D + np.random.default_rng(0).normal(size=16)
    check = run_check("linearity", "y ~ A + B + C + D", data)
    assert check.verdict == "problem"
    assert set(check.remedies[0].changes["formula"].split(" + ")[4:]) == {"A:C", "B:D"}


def test_calibration_gets_weights_before_any_deletion():
    amount = np.repeat([1.0, 2, 5, 10, 20, 50, 100], 4)
    data = pd.DataFrame({"x": amount, "y": amount * (1 + 0.05 * np.random.default_rng(1).normal(size=28))})
    checks = regkit.diagnose(regkit.ols("y ~ x", data))
    assert checks["influence"].remedies[0].steps[0].expression == "1/x^2"


def test_groups_with_unequal_variance_get_one_weight_each():
    data = simulate_table(calibration.categories, 400)
    data["y"] = np.random.default_rng(0).normal(size=400) * np.where(data.c == "q", 4, 1)
    remedy = run_check("equal_variance", "y ~ c", data).remedies[1]
    weighted_fit = calibration.apply_remedy(remedy, ModelSpec("y ~ c"), data)
    assert regkit.diagnose(weighted_fit)["equal_variance"].verdict == "ok"


def test_both_sides_of_an_exclusion_keep_one_reference_level():
    data = pd.DataFrame({"g": list("abbbccc"), "y": [9.0, 1, 2, 3, 5, 6, 7]})
    formula = align_reference_levels(*(regkit.ols("y ~ g", rows).design for rows in (data, data[1:])))
    before, after = (regkit.ols(str(formula), rows).coefficients["estimate"] for rows in (data, data[1:]))
    assert before[after.index].tolist() == pytest.approx([2, 4]) == after.tolist()


@pytest.mark.parametrize("scenario", [calibration.firm_effects, calibration.drifting_errors])
def test_dependent_errors_seldom_pass_for_a_curve(scenario):
    assert calibration.count_verdicts(scenario, 200, 40)["linearity", "problem"] <= 3


def test_persistent_errors_get_more_lags_than_the_default():
    data = simulate_table(calibration.drifting_errors, 1000)
    (remedy,) = run_check("independence", "y ~ a + b", data, time="date", lags=2).remedies
    # The scores have a correlation of 0.9 × 0.8, for which Andrews's rule gives 24 lags.
    assert remedy.changes["lags"] == pytest.approx(24, abs=7)


def test_a_saturating_effect_gets_a_spline():
    data = calibration.sound(np.random.default_rng(0), 500)
    data["y"] = np.tanh(2 * data.a) + 0.1 * data.error
    assert run_check("linearity", "y ~ a", data).remedies[0].changes == {"formula": "y ~ ns(a, 4)"}


def test_declaring_the_units_restores_coverage():
    result = calibration.measure_remedies(calibration.firm_effects, 200, 60).loc["groups"]
    assert result.coverage_before < 0.85 < result.coverage_after
