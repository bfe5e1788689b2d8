"""Standard errors, intervals and sentences of quantile and robust fits, against a simulated truth."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import regkit

FIT_FUNCTIONS = {"robust": regkit.fit_robust, "quantile": partial(regkit.fit_quantile, quantile=0.75)}
each_estimator = pytest.mark.parametrize("fit_model", FIT_FUNCTIONS.values(), ids=FIT_FUNCTIONS)


def simulate_rows(row_count, seed=0, growth=0.0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, row_count)
    return pd.DataFrame({"x": x, "y": 1 + 2 * x + (1 + growth * x) * rng.normal(size=row_count)})


@each_estimator
def test_copies_of_a_row_add_no_information_once_clustered(fit_model):
    frame = simulate_rows(1500).assign(unit=range(1500))
    expected = fit_model("y ~ x", frame).coefficients["std_error"]
    copies = pd.concat([frame] * 4, ignore_index=True)
    clustered = fit_model("y ~ x", copies, groups="unit")
    assert_allclose(clustered.coefficients["std_error"], expected, rtol=0.25)
    assert "Clustered by unit (1,500 groups)" in repr(clustered)


@each_estimator
def test_time_gives_newey_west_errors_in_any_row_order(fit_model):
    frame = simulate_rows(400).loc[np.repeat(range(400), 4)].reset_index(drop=True).assign(t=range(1600))
    frame["y"] += np.random.default_rng(1).normal(0, 0.05, 1600)
    independent, serial = fit_model("y ~ x", frame), fit_model("y ~ x", frame, time="t")
    shuffled = fit_model("y ~ x", frame.sample(frac=1, random_state=0), time="t")
    assert (serial.coefficients["std_error"] > 1.5 * independent.coefficients["std_error"]).all()
    assert_allclose(shuffled.coefficients["std_error"], serial.coefficients["std_error"], rtol=1e-3)


@each_estimator
def test_prediction_intervals_hold_for_low_and_high_predictions(fit_model):
    fit, new = fit_model("y ~ x", simulate_rows(3000, growth=0.5)), simulate_rows(8000, 1, 0.5)
    predictions = fit.predict(new, level=0.9)
    for outside_mask in (new["y"] < predictions["pi_low"], new["y"] > predictions["pi_high"]):
        assert_allclose(outside_mask.groupby(new["x"] > 5).mean(), 0.05, atol=0.02)


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("value", [1e3, 1e9])
def test_robust_fit_rejects_a_mistyped_value(column, value):
    frame = simulate_rows(200)
    expected = regkit.fit_robust("y ~ x", frame.drop(7)).coefficients
    frame.loc[7, column] = value
    fit = regkit.fit_robust("y ~ x", frame)
    assert_allclose(
        fit.coefficients[["estimate", "std_error"]], expected[["estimate", "std_error"]], rtol=0.02
    )
    assert list(fit.outliers.index) == [7] and not fit.notes


@each_estimator
def test_level_with_one_row_has_no_standard_error(fit_model):
    fit = fit_model("y ~ x + site", simulate_rows(200).assign(site=["a", "b"] * 99 + ["a", "c"]))
    assert fit.coefficients["std_error"].isna().tolist() == [False, False, False, True]
    assert "no_variance" in [note.code for note in fit.notes]


@each_estimator
def test_exact_fit_has_no_tests(fit_model):
    fit = fit_model("y ~ x", simulate_rows(40).assign(y=lambda rows: 3 * rows["x"] + 1))
    assert_allclose(fit.coefficients["estimate"], [1, 3])
    assert fit.coefficients["p_value"].isna().all() and [note.code for note in fit.notes] == ["exact"]


@pytest.mark.parametrize(
    ("fit_model", "code"), [(regkit.fit_quantile, "tied_response"), (regkit.fit_robust, "zero_scale")]
)
def test_response_that_is_mostly_zero_gets_a_warning(fit_model, code):
    frame = simulate_rows(200).assign(y=lambda rows: rows["y"] * (rows.index % 4 == 0))
    fit = fit_model("y ~ x", frame)
    assert code in [note.code for note in fit.notes] and fit.coefficients["p_value"].isna().all()
    assert_allclose(fit.predict(frame)["prediction"], 0, atol=1e-9)
    assert fit.findings()


def test_slopes_across_quantiles_follow_the_spread():
    table = regkit.fit_quantile("y ~ x", simulate_rows(2000, growth=0.5)).estimate_quantiles().loc["x"]
    assert (abs(table["estimate"] - (2 + 0.5 * norm.ppf(table.index))) < 3 * table["std_error"]).all()


def test_quantile_is_never_called_a_mean_or_a_median():
    frame = simulate_rows(300).assign(y=lambda rows: np.exp(rows["y"] / 10))
    fit = regkit.fit_quantile("log(y) ~ x", frame, quantile=0.9)
    assert all("y at the 0.9 quantile" in str(sentence) for sentence in fit.sentences().values())
    predictions = fit.predict(frame)
    assert {"mean", "median"}.isdisjoint(predictions)
    assert (frame["y"] < predictions["quantile"]).mean() == pytest.approx(0.9, abs=0.01)
    assert_allclose(
        fit.estimate_slopes("x", units="response")["estimate"],
        predictions["quantile"].mean() * fit.coefficients.at["x", "estimate"],
        rtol=1e-5,
    )
    assert "quantile_errors" in [
        note.code for note in regkit.compare([fit, regkit.ols("y ~ x", frame)]).notes
    ]
