"""Compare intervals with R (reference.R), and check their coverage by simulation."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit

R = json.loads(Path(__file__).with_name("reference.json").read_text())
AUTO = regkit.load_example("auto")
NEW_ROWS = pd.DataFrame({"horsepower": [60, 150], "weight": [2000, 4100], "cylinders": [4, 8]})


@pytest.mark.parametrize("options", [{"covariance": "hc3"}, {"covariance": "cluster", "cluster": "year"}])
def test_intervals_follow_the_covariance(options):
    predictions = regkit.ols("mpg ~ horsepower + log(weight)", AUTO, **options).predict(NEW_ROWS, 0.9)
    for column, expected in R[options["covariance"]].items():
        if not column.startswith("pi_"):
            assert_allclose(predictions[column], expected, rtol=1e-9)


@pytest.mark.parametrize("formula", ["y ~ shop", "y ~ shop + x"])
def test_a_single_cluster_mean_has_no_interval(formula):
    """A cluster's residuals sum to zero, so the clustered variance of its mean is always zero."""
    y = np.random.default_rng(0).normal(size=20)
    frame = pd.DataFrame({"shop": np.repeat(list("abcd"), 5), "x": np.tile(np.arange(5), 4), "y": y})
    new_rows = pd.DataFrame({"shop": ["a", "c", "c"], "x": [2, 2, 4]})
    predictions = regkit.ols(formula, frame, covariance="cluster", cluster="shop").predict(new_rows)
    assert_allclose(predictions["prediction"][:2], [y[:5].mean(), y[10:15].mean()])
    assert predictions["ci_low"].isna().tolist() == [True, True, "x" not in formula]
    assert "one observation or cluster" in predictions["remark"][0]


def test_intervals_use_the_row_weight_or_the_average_variance():
    fit = regkit.ols("mpg ~ horsepower", AUTO, weights="cylinders")
    assert_allclose(fit.predict(NEW_ROWS)["pi_high"], R["weighted"], rtol=1e-9)
    assert_allclose(fit.predict(NEW_ROWS[["horsepower"]])["pi_high"], R["unweighted"], rtol=1e-9)


@pytest.mark.parametrize("expected", R["transformed"], ids=lambda case: case["formula"])
def test_a_transformed_response_is_back_transformed(expected):
    fit = regkit.ols(expected["formula"], AUTO)
    predictions = fit.predict(NEW_ROWS)
    assert fit.predictor.response == "mpg"
    for column in ("prediction", "median", "own_pi_low", "own_pi_high"):
        assert_allclose(predictions[column], expected[column], rtol=1e-9)
    if "I(" in expected["formula"]:
        # A reciprocal's mean comes from a hundred quantiles of the residuals.
        assert_allclose(predictions["mean"][1], expected["mean"][1], rtol=5e-3)
    else:
        assert_allclose(predictions["mean"], expected["mean"], rtol=1e-9)


def test_a_square_of_signed_values_is_not_back_transformed():
    frame = AUTO.frame.assign(gap=AUTO.frame["mpg"] - 20)
    assert "median" not in regkit.ols("I(gap^2) ~ weight", frame).predict(NEW_ROWS)


def test_an_undefined_robust_interval_is_nan():
    frame = pd.DataFrame({"y": [1, 3, 2, 5, 4, 6, 9], "x": range(7), "g": list("aaaaaab")})
    predictions = regkit.ols("y ~ x + g", frame, covariance="hc3").predict(frame.tail(2))
    assert predictions["prediction"].notna().all() and predictions["ci_low"].notna().tolist() == [True, False]
    assert "robust" in predictions["remark"].iloc[1]


def test_a_path_without_folds_has_a_remark_and_no_interval():
    predictions = (
        regkit.ridge("mpg ~ horsepower", AUTO, penalties=[1.0], folds=None).at(1.0).predict(NEW_ROWS)
    )
    assert predictions["prediction"].notna().all() and predictions["pi_low"].isna().all()
    assert predictions["remark"].str.contains("not cross-validated").all()


def simulate_frame(rng, n, p, error_distribution):
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    noise = rng.normal(size=n) if error_distribution == "normal" else rng.exponential(size=n) - 1
    true_mean = x[:, :3].sum(axis=1)
    return pd.DataFrame(x).add_prefix("x").assign(y=true_mean + noise), true_mean


def fit_model(method, formula, frame, **options):
    result = getattr(regkit, method)(formula, frame, **options)
    return result if method == "ols" else result.at()


PATH_METHODS = ["ridge", "lasso", "elastic_net", "pcr", "pls"]


@pytest.mark.parametrize(
    ("method", "p", "error_distribution"),
    [
        ("ols", 8, "normal"),
        *(
            (method, p, error_distribution)
            for method in PATH_METHODS
            for p, error_distribution in [(8, "skewed"), (150, "normal")]
        ),
    ],
)
def test_95_percent_prediction_intervals_cover_about_95_percent(method, p, error_distribution):
    rng, coverage_rates, extrapolation_rates = np.random.default_rng(1), [], []
    for _run in range(30):
        frame = simulate_frame(rng, 400, p, error_distribution)[0]
        new_rows = frame[100:]
        predictions = fit_model(method, "y ~ .", frame[:100]).predict(new_rows)
        coverage_rates.append(new_rows["y"].between(predictions["pi_low"], predictions["pi_high"]).mean())
        extrapolation_rates.append(predictions["extrapolates"].mean())
    assert np.mean(coverage_rates) == pytest.approx(0.95, abs=0.02)
    assert np.mean(extrapolation_rates) < 0.2


@pytest.mark.parametrize("covariance", ["classical", "hc3"])
def test_95_percent_intervals_of_the_mean_cover_about_95_percent(covariance):
    rng, coverage_rates = np.random.default_rng(2), []
    for _run in range(120):
        frame, true_mean = simulate_frame(rng, 100, 5, "normal")
        predictions = regkit.ols("y ~ .", frame[:80], covariance=covariance).predict(frame[80:])
        coverage_rates.append(
            ((predictions["ci_low"] < true_mean[80:]) & (true_mean[80:] < predictions["ci_high"])).mean()
        )
    assert np.mean(coverage_rates) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("method", ["ols", "lasso"])
def test_weighted_lognormal_rows_are_covered_and_their_mean_is_right(method):
    rng = np.random.default_rng(3)
    x, w = rng.normal(size=24_000), rng.choice([100.0, 900.0], 24_000)
    frame = pd.DataFrame({"x": x, "w": w, "y": np.exp(x / 2 + 7 * rng.normal(size=24_000) / np.sqrt(w))})
    model = fit_model(method, "log(y) ~ x", frame[:4000], weights="w")
    for _weight, new_rows in frame[4000:].groupby("w"):
        predictions = model.predict(new_rows)
        assert new_rows["y"].between(
            predictions["own_pi_low"], predictions["own_pi_high"]
        ).mean() == pytest.approx(0.95, abs=0.015)
        assert predictions["mean"].sum() == pytest.approx(new_rows["y"].sum(), rel=0.03)
        assert (new_rows["y"] < predictions["median"]).mean() == pytest.approx(0.5, abs=0.03)
