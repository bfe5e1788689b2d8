"""`compare` and the contest. Expected values come from R (reference.R)."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import regkit

R = json.loads(Path(__file__).with_name("reference.json").read_text())
METRICS = ["rmse", "mae", "held_out_r2"]
HITTERS = regkit.load_example("hitters")
COMPLETE_HITTERS = HITTERS.frame.dropna()
FOLDS = np.arange(len(COMPLETE_HITTERS)) % 5
CARSEATS = pd.read_csv(Path(__file__).parents[1] / "data/textbook/carseats.csv")


def assert_scores(row, expected, rtol=1e-9):
    assert_allclose(row[METRICS].astype(float), [expected[name] for name in METRICS], rtol=rtol)


def make_noise_frame(n, p, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, p + 1))).add_prefix("x")


def test_the_contest_matches_nested_cross_validation_in_r():
    contest = regkit.contest("Salary ~ .", COMPLETE_HITTERS, folds=FOLDS)
    expected_methods = ["mean", "ols", "ridge", "lasso", "elastic_net", "pcr", "pls"]
    assert contest.table.index.tolist()[:7] == expected_methods and "additive" in contest.table.index
    for method, expected in R["contest"].items():
        assert_scores(contest.table.loc[method], expected, 1e-5 if method == "lasso" else 1e-8)
    assert contest.recommended != "mean"


def test_the_interval_of_a_difference_is_the_paired_t_interval():
    frame, folds = COMPLETE_HITTERS[:260], FOLDS[:260]
    models = {"mean": "Salary ~ 1", "hits": "Salary ~ Hits"}
    table = regkit.compare(
        {name: regkit.ols(text, frame) for name, text in models.items()}, folds=folds
    ).statistics
    x, y = frame["Hits"].to_numpy(), frame["Salary"].to_numpy()
    mse = [
        [
            np.mean((y - np.polyval(np.polyfit(x[folds != k], y[folds != k], degree), x))[folds == k] ** 2)
            for k in range(5)
        ]
        for degree in (0, 1)
    ]
    expected = np.array(stats.ttest_rel(*mse).confidence_interval()) / np.sqrt(np.mean(mse, axis=1)).sum()
    assert_allclose(table.loc["mean", ["difference_low", "difference_high"]].astype(float), expected)


@pytest.mark.parametrize(("n", "p"), [(200, 10), (40, 100)])
def test_mean_model_is_recommended_for_pure_noise(n, p):
    contests = [regkit.contest("x0 ~ .", make_noise_frame(n, p, seed), folds=5) for seed in range(10)]
    assert sum(contest.recommended == "mean" for contest in contests) >= 8
    assert np.mean([contest.table.loc["lasso", "held_out_r2"] for contest in contests]) < 0
    assert ("ols" in contests[0].table.index) == (p < n)


def test_simplest_model_is_recommended_on_a_tie():
    frame = make_noise_frame(500, 3).eval("y = x1 + x0")
    comparison = regkit.compare(
        {"big": regkit.ols("y ~ x1 + x2", frame), "small": regkit.ols("y ~ x1", frame)}
    )
    assert comparison.recommended == "small" and "Too close to call" in str(comparison)
    comparison = regkit.compare([regkit.ols("y ~ x2", frame), regkit.lasso("y ~ x1 + x2", frame)])
    assert comparison.recommended == "Model 2" and "predicts best" in str(comparison)


def test_group_and_time_folds_prevent_leakage():
    # Each group repeats one row, so a flexible model memorises it if its duplicates are in the training set.
    frame = (
        make_noise_frame(30, 25).assign(group=range(30)).loc[np.repeat(range(30), 6)].reset_index(drop=True)
    )
    formula = "x0 ~ . - group"
    assert regkit.contest(formula, frame).table.loc["ols", "held_out_r2"] > 0.5
    for column in ("groups", "time"):
        assert regkit.contest(formula, frame, **{column: "group"}).table["held_out_r2"].max() < 0.2
    clustered = regkit.ols(formula, frame, covariance="cluster", cluster="group")
    table = regkit.compare({"clustered": clustered, "plain": regkit.ols(formula, frame)}).statistics
    assert (table["held_out_r2"] < 0).all()


def test_a_path_is_tuned_again_inside_each_fold():
    comparison = regkit.compare(
        {
            "pls": regkit.pls("Salary ~ .", COMPLETE_HITTERS),
            "ols": regkit.ols("Salary ~ .", COMPLETE_HITTERS),
        },
        folds=FOLDS,
    )
    for method in ("pls", "ols"):
        assert_scores(comparison.statistics.loc[method], R["contest"][method], 1e-8)


def test_transformed_responses_are_compared_on_the_original_scale():
    models = {
        "plain": regkit.ols("Salary ~ Hits + Years", COMPLETE_HITTERS),
        "logged": regkit.ols("log(Salary) ~ Hits + Years", COMPLETE_HITTERS),
    }
    comparison = regkit.compare(models, folds=FOLDS)
    for name in models:
        assert_scores(comparison.statistics.loc[name], R[name])
    assert comparison.statistics.loc["logged", "aic"] == pytest.approx(R["lognormal_aic"], rel=1e-9)
    assert comparison.response == "Salary" and comparison.tests.empty


def test_models_are_refitted_on_common_rows():
    incomplete_frame = CARSEATS.assign(Income=CARSEATS["Income"].mask(CARSEATS.index < 50))
    models = {
        "price": regkit.ols("Sales ~ Price", CARSEATS[::-1][:380]),
        "income": regkit.ols("Sales ~ Price + Income", incomplete_frame),
        "ridge": regkit.ridge("Sales ~ Price + ShelveLoc", CARSEATS, unpenalized="ShelveLoc").at(2.0),
    }
    comparison = regkit.compare(models, folds=np.arange(380) % 4)
    assert (comparison.statistics["n"] == 350).all() and comparison.notes[0].code == "common_rows"
    assert_allclose(
        comparison.coefficients["price"].dropna(),
        np.polyfit(CARSEATS["Price"][50:], CARSEATS["Sales"][50:], 1)[::-1],
    )
    assert comparison.models["ridge"].value == 2.0 and len(comparison.tests) == 1


@pytest.mark.parametrize(("name", "weights"), [("anova", None), ("weighted_anova", "Age")])
def test_nested_fits_get_the_f_test_of_anova(name, weights):
    formulas = {"large": "poly(Price, 2) + Urban + US", "small": "Price", "other": "Income + Education"}
    tests = regkit.compare(
        {key: regkit.ols(f"Sales ~ {text}", CARSEATS, weights=weights) for key, text in formulas.items()}
    ).tests
    assert tests[["smaller", "larger"]].to_numpy().tolist() == [["small", "large"]]
    assert_allclose(
        tests.loc[0, ["df", "sum_sq", "f", "p_value"]].astype(float), list(R[name].values()), rtol=1e-8
    )


def test_the_f_test_follows_the_larger_models_covariance():
    large = regkit.ols("Sales ~ poly(Price, 2) + Urban + US", CARSEATS, covariance="hc3")
    assert regkit.compare([regkit.ols("Sales ~ Price", CARSEATS), large]).tests["f"][0] == pytest.approx(
        R["hc3_f"]
    )


def test_incomparable_models_raise():
    fit = regkit.ols("Sales ~ Price", CARSEATS)
    for models, message in [
        ([fit, regkit.ols("Income ~ Price", CARSEATS)], "same values of the response"),
        ([fit, regkit.ols("Sales ~ Price", CARSEATS[::-1].reset_index())], "same values of the response"),
        ([regkit.ols("Sales ~ Price", part) for part in (CARSEATS[:200], CARSEATS[200:])], "in common"),
        ({}, "by name"),
        ({"a": "Sales ~ Price"}, "by name"),
    ]:
        with pytest.raises(regkit.RegkitError, match=message):
            regkit.compare(models)
    with pytest.raises(regkit.RegkitError, match="at least 3 folds"):
        regkit.contest("Sales ~ Price", CARSEATS, folds=2)
