"""Expected values come from reference.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import regkit
from regkit.models.estimators.least_squares import shares
from regkit.models.inference import curves
from regkit.models.inference.effects import compute_effect_profiles
from regkit.models.inference.partial import compute_added_variable, compute_partial_residuals

TEST_DIRECTORY = Path(__file__).parent
R = json.loads((TEST_DIRECTORY / "reference.json").read_text())
CARSEATS = pd.read_csv(TEST_DIRECTORY.parent / "data/textbook/carseats.csv")


@pytest.fixture(params=R["covariances"])
def case(request):
    return R["covariances"][request.param]


@pytest.fixture
def fit(case):
    return regkit.ols("Sales ~ Price + CompPrice + ShelveLoc + poly(Age, 2)", CARSEATS, **case["options"])


def assert_same_test(actual, expected):
    assert_allclose([actual.f, actual.df, actual.p_value], list(expected.values()), rtol=1e-7)


def test_hypotheses(fit, case):
    assert_same_test(fit.test("Price = -CompPrice"), case["single"])
    assert_same_test(fit.test("ShelveLoc[Good] = 2*ShelveLoc[Medium] + 0.5, Price = -0.1"), case["joint"])


def test_unadjusted_slopes(fit, case):
    assert_allclose(fit.alone[["estimate", "std_error", "p_value"]], case["alone"], rtol=1e-6)


def test_standardized_coefficients(fit, case):
    assert_allclose(fit.standardized["estimate"], case["standardized"], rtol=1e-8)


def test_leave_one_out_r2(fit, case):
    assert fit.loo_r2 == pytest.approx(case["loo_r2"], rel=1e-9)


def test_lines_by_group(case):
    fit = regkit.ols("Sales ~ Price * ShelveLoc", CARSEATS, **case["options"])
    assert_same_test(curves.compute_equal_slopes_test(fit), case["equal_slopes"])
    assert_allclose(
        curves.build_group_table(fit)[["slope", "ci_low", "ci_high"]], case["group_slopes"], rtol=1e-8
    )
    first_grid_point = compute_effect_profiles(fit, "Price", by="ShelveLoc")["Good"].iloc[0]
    assert_allclose(
        first_grid_point[["prediction", "ci_low", "ci_high"]].astype(float), case["effect"], rtol=1e-8
    )


@pytest.mark.parametrize("case", R["shares"], ids=lambda case: case["formula"])
def test_r2_shares_exact_and_sampled(case, monkeypatch):
    fit = regkit.ols(case["formula"], CARSEATS)
    assert_allclose(fit.r2_shares["r2_share"], case["shares"], atol=1e-9)
    monkeypatch.setattr(shares, "MAX_EXACT_TERMS", 0)
    sampled = shares.compute_r2_shares(fit)
    assert sampled["sampling_error"].between(1e-9, 0.003).all()
    assert (np.abs(sampled["r2_share"] - case["shares"]) < 4 * sampled["sampling_error"]).all()
    assert sampled["r2_share"].sum() == pytest.approx(fit.statistics["r2"])


def test_added_variable_and_partial_residuals():
    fit = regkit.ols("Sales ~ Price + CompPrice + ShelveLoc", CARSEATS)
    assert_allclose(compute_added_variable(fit, "Price").head(), R["added_variable"], rtol=1e-8)
    rows = compute_partial_residuals(fit, "Price").head()
    assert_allclose(rows["partial"], R["partial_residuals"], rtol=1e-8)
    assert_allclose((rows["ci_high"] - rows["component"]) / stats.t.ppf(0.975, 395), R["partial_errors"])


def test_polynomial_effect_is_reported_at_the_quartiles():
    effect_size, high, low = np.abs(R["curve_step"])
    finding = curves.describe_slopes(regkit.ols("Sales ~ poly(Price, 2)", CARSEATS))[0]
    assert str(finding) == (
        f"From Price = 100: 10 more of Price goes with {effect_size:.3f} less Sales, "
        f"95% interval {low:.3f} to {high:.3f}."
    )


def test_a_higher_confidence_level_widens_every_interval():
    fit = regkit.ols("Sales ~ Price + Age", CARSEATS)
    default_tables = [fit.alone, fit.standardized, fit.test("Price").differences]
    fit_at_99 = fit.with_level(0.99)
    for before, after in zip(
        default_tables,
        [fit_at_99.alone, fit_at_99.standardized, fit_at_99.test("Price").differences],
        strict=True,
    ):
        assert (after["ci_high"] > before["ci_high"]).all()
