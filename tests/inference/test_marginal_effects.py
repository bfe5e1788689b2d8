"""Slopes, means, contrasts and contributions. effects.R writes the expected values."""

import json
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import studentized_range

import regkit
from regkit.models.inference.marginal.tukey import compute_tukey_critical_values, compute_tukey_p_values
from regkit.models.model import Model
from regkit.models.prediction.equation import Equation

R = json.loads(Path(__file__).with_name("effects.json").read_text())
CREDIT = regkit.load_example("credit").frame.assign(Married01=lambda rows: (rows.Married == "Yes") * 1.0)


def assert_matches(table, name, rtol=2e-4):
    for column, expected in R[name].items():
        assert_allclose(table[column], expected, rtol=rtol, err_msg=f"{name}: {column}")


def test_effects_match_marginaleffects():
    formula = "Limit ~ poly(Age, 2) * Student + log(Income) * Ethnicity + Cards"
    fit = regkit.ols(formula, CREDIT, weights="Education", covariance="hc3")
    assert_matches(fit.estimate_slopes().sort_index(), "slopes")
    assert_matches(fit.estimate_slopes("Income", by="Ethnicity"), "slopes_by")
    assert_matches(fit.estimate_means("Ethnicity"), "means")
    assert_matches(fit.estimate_contrasts("Student", by="Ethnicity"), "contrasts_by")


def test_effects_in_the_response_units_and_in_percent():
    fit = regkit.ols("log(Limit) ~ Income * Student + Married01", CREDIT)
    # These residuals are skewed to the left, so that the smearing factor adds no variance.
    assert_matches(fit.estimate_slopes(units="response"), "response_slopes", 1e-5)
    assert_matches(fit.estimate_means("Student", units="response"), "response_means", 1e-5)
    b = fit.coefficients["estimate"]
    gap = b["Student[Yes]"] + b["Income:Student[Yes]"] * CREDIT.Income.mean()
    percent = fit.estimate_contrasts("Student", units="percent")
    assert percent.loc["Yes - No", "estimate"] == pytest.approx(100 * np.expm1(gap))
    assert_allclose(
        fit.estimate_slopes("Married01", by="Student", units="response")["estimate"],
        fit.estimate_contrasts("Married01", by="Student", units="response")["estimate"],
    )


def test_tukey_contrasts_covariance_and_delta_method_match_r():
    fit = regkit.ols("Limit ~ poly(Age, 2) + Income + Ethnicity", CREDIT)
    assert_matches(fit.estimate_contrasts("Ethnicity"), "tukey", 1e-6)
    assert_allclose(fit.covariance_matrix["Age"], R["covariance"], rtol=1e-8)
    tests = [
        fit.test(text)
        for text in ("-Age / (2 * Age^2)", "exp(Age / 100) * sqrt(Income)", "Income^2 / log(Income)")
    ]
    assert_matches(pd.concat(test.differences for test in tests), "delta", 1e-8)
    assert "delta method" in str(tests[0]) and "delta method" not in str(fit.test("2 * Age = Income / 3"))


@pytest.mark.parametrize(("mean_count", "df", "t"), [(3, 1.5, 9.0), (12, 20.0, 3.5), (60, 3000.0, 4.5)])
def test_tukey_distribution_matches_scipy(mean_count, df, t):
    p_value = studentized_range.sf(t * 2**0.5, mean_count, df)
    assert compute_tukey_p_values(np.array([t]), np.array([df]), mean_count) == pytest.approx(
        p_value, abs=1e-8
    )
    assert compute_tukey_critical_values(1 - p_value, np.array([df]), mean_count) == pytest.approx(t)


def test_thresholds_dates_and_skewed_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"age": rng.integers(18, 80, 300), "size": rng.lognormal(0, 4, 300), "y": rng.normal(size=300)}
    )
    frame["day"] = pd.date_range("2024-01-01", periods=300)
    fit = regkit.ols("y ~ age + I(age >= 60) + log(size) + poly(day, 2)", frame)
    b, slopes = fit.coefficients["estimate"], fit.estimate_slopes()["estimate"]
    mean_day = (frame.day.mean() - pd.Timestamp(0)) / pd.Timedelta(days=1)
    expected = [b["age"], b["log(size)"] * (1 / frame["size"]).mean(), b["day"] + 2 * b["day^2"] * mean_day]
    assert_allclose(slopes, expected, rtol=1e-5)
    step_fit = regkit.ols("y ~ I(age >= 60)", frame)
    contrasts = step_fit.estimate_contrasts("age")
    assert list(contrasts.index) == ["(60 – 79) - (18 – 59)"] and step_fit.estimate_slopes().empty
    assert_allclose(contrasts.iloc[0], step_fit.coefficients.iloc[1])
    assert len(fit.estimate_slopes("day", by="day")) == 4 and len(fit.estimate_means("day")) == 5


def test_an_effect_that_aliasing_hides_is_nan():
    fit = regkit.ols(
        "Limit ~ Age + Cards + total + Income + I(2 * Income)", CREDIT.assign(total=CREDIT.Age + CREDIT.Cards)
    )
    assert fit.estimate_slopes()["estimate"].isna().tolist() == [True, True, True, False]
    rows = CREDIT[(CREDIT.Student == "No") | (CREDIT.Ethnicity != "Asian")]
    means = regkit.ols("Limit ~ Student * Ethnicity", rows).estimate_means("Ethnicity")
    assert means["estimate"].isna().tolist() == [False, True, False]


def test_contributions_are_shapley_values():
    rows, names = CREDIT[:60], ["Income", "Student", "Age"]
    fit = regkit.ols("Limit ~ log(Income) * Student * Age", rows)
    expected = pd.Series(0.0, names)
    for order in permutations(names):
        values = [
            fit.predict(rows.assign(**rows.iloc[1][list(order[:size])]))["prediction"].mean()
            for size in range(4)
        ]
        expected[list(order)] += np.diff(values) / 6
    contributions = fit.compute_contributions(rows[:2].assign(Student=["unseen", rows.Student.iloc[1]]))
    assert contributions.iloc[0].isna().all()
    assert_allclose(contributions.iloc[1], expected)


@dataclass(frozen=True)
class Product(Equation):
    centre: np.ndarray
    slope_count = 1

    def evaluate_centred(self, centred):
        return centred[:, 0] ** 2 * centred[:, 1]


def test_models_without_a_covariance_give_estimates_alone():
    ridge = regkit.ridge("Limit ~ Income + Student", CREDIT).at()
    slopes = ridge.estimate_slopes()
    assert slopes["estimate"].tolist() == [ridge.equation.slopes[0]] and slopes["std_error"].isna().all()
    assert_allclose(ridge.estimate_contrasts("Student")["estimate"], ridge.equation.slopes[1])
    model, is_student = Model(ridge.estimator, ridge.sample, Product(np.zeros(2))), CREDIT.Student == "Yes"
    assert_allclose(model.estimate_slopes()["estimate"], (2 * CREDIT.Income * is_student).mean())
    assert_allclose(model.estimate_means("Student")["estimate"], [0, (CREDIT.Income**2).mean()], atol=1e-9)
    fitted = CREDIT.Income**2 * is_student
    assert_allclose(model.compute_contributions(CREDIT[:20]).sum(axis=1), fitted[:20] - fitted.mean())


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("estimate_slopes", {"column": "Student"}, "estimate_contrasts"),
        ("estimate_slopes", {"column": "income"}, "Did you mean Income"),
        ("estimate_slopes", {"by": "student"}, "no column named student"),
        ("estimate_slopes", {"units": "percent"}, "logarithm"),
        ("estimate_means", {"column": "Student", "units": "euros"}, "euros"),
    ],
)
def test_invalid_requests_name_the_cause(method, options, message):
    with pytest.raises(regkit.RegkitError, match=message):
        getattr(regkit.ols("Limit ~ Income + Student", CREDIT), method)(**options)


def test_sampling_the_rows_of_a_large_table_adds_to_the_standard_errors():
    rng = np.random.default_rng(0)
    x, z, error = rng.normal(size=(3, 60_000))
    frame = pd.DataFrame({"x": x, "z": z, "g": rng.choice(["a", "b"], len(x)), "y": x * z + error / 100})
    exact, sampled = (
        regkit.ols("y ~ x * z + g", data) for data in (frame, dd.from_pandas(frame, npartitions=2))
    )
    for by in (None, "g"):
        slopes, expected = sampled.estimate_slopes("x", by), exact.estimate_slopes("x", by)["estimate"]
        assert (abs(slopes["estimate"] - expected) < 3 * slopes["std_error"]).all()
        assert (slopes["std_error"] < 0.012).all()
    assert_allclose(sampled.estimate_contrasts("g"), exact.estimate_contrasts("g"), rtol=1e-6)
