"""Folds on panels and time series, unseen levels, and searches inside folds. Truths are simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.analysis import ModelSpec
from regkit.solvers.paths.complexity import compute_pls_degrees_of_freedom


def simulate_panel(seed=0, unit_count=20, time_count=8):
    """The slope is 1 within firms, and negative between them."""
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(unit_count * time_count), time_count)
    effect = rng.normal(size=unit_count)[firm] * 3
    x = -effect / 2 + rng.normal(size=len(firm))
    y = x + 2 * effect + rng.normal(size=len(firm))
    return pd.DataFrame({"firm": [f"f{k}" for k in firm], "year": 2000 + year, "x": x, "y": y})


def simulate_noise(seed, n, p):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, p + 1))).add_prefix("x")


def list_codes(result):
    return [note.code for note in result.notes]


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + firm", "y ~ x + firm + C(year)"])
def test_errors_depend_on_neither_row_order_nor_labels(formula):
    frame = simulate_panel()
    shuffled = frame.sample(frac=1, random_state=1).assign(firm=lambda rows: rows["firm"].str[::-1] + "z")
    first, second = (
        regkit.compare([regkit.ols(formula, rows, groups="firm", time="year")]) for rows in (frame, shuffled)
    )
    assert_allclose(first.statistics["rmse"], second.statistics["rmse"], rtol=1e-9)


@pytest.mark.parametrize("fit_path", [regkit.lasso, regkit.pls])
def test_a_path_accepts_groups_and_time(fit_path):
    frame = simulate_panel()
    path = fit_path("y ~ .", frame, groups="firm", time="year")
    assert path.design.names == ["x"]
    assert str(path.describe_validation()) == "160 rows predicted, in 10 folds, keeping each firm together."
    few_firms = fit_path("y ~ .", frame[:24], groups="firm", time="year")
    assert str(few_firms.describe_validation()) == (
        "18 of 24 rows predicted, in 3 folds forward in time, by year."
    )


def test_a_term_for_the_unit_gets_folds_within_units():
    frame = simulate_panel()
    comparison = regkit.compare(
        {name: regkit.ols(name, frame, cluster="firm") for name in ("y ~ x", "y ~ x + firm")}
    )
    assert comparison.recommended == "y ~ x + firm" and "within_units" in list_codes(comparison)
    assert comparison.statistics.loc["y ~ x + firm", "rmse"] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("covariance", ["hac", "hac_rows"])
def test_newey_west_models_get_forward_folds(covariance):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"day": pd.date_range("2020-01-01", periods=120), "y": rng.normal(size=120).cumsum()}
    )
    comparison = regkit.compare(
        {text: regkit.ols(f"y ~ {text}", frame, covariance=covariance) for text in ("day", "poly(day, 8)")}
    )
    assert comparison.recommended == "day" and "109 of 120 rows predicted" in str(comparison)


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x * g", "y ~ 0 + g + x", "y ~ g + x:g"])
@pytest.mark.parametrize("rare_label", ["a", "z"])
@pytest.mark.parametrize("folds", [np.arange(60) % 3, np.arange(60) // 2])
def test_an_unseen_level_is_predicted_as_the_average_level(formula, rare_label, folds):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=60), "g": rng.choice(["b", "c", "d"], 60)})
    frame["y"] = frame["x"] + 5 * (frame["g"] == "b") + rng.normal(size=60)
    frame.loc[0, "g"] = rare_label
    squared_errors = []
    for fold in set(folds):
        training_rows, test_rows = frame[folds != fold], frame[folds == fold]
        fit, shares = regkit.ols(formula, training_rows), training_rows["g"].value_counts(normalize=True)
        is_seen = test_rows["g"].isin(shares.index)
        predictions = sum(
            share * fit.predict(test_rows.assign(g=test_rows["g"].where(is_seen, level)))["prediction"]
            for level, share in shares.items()
        )
        squared_errors += list((test_rows["y"] - predictions) ** 2)
    comparison = regkit.compare([regkit.ols(formula, frame)], folds=folds)
    assert comparison.statistics["rmse"].item() ** 2 == pytest.approx(np.mean(squared_errors), rel=1e-8)


@pytest.mark.parametrize("folds", [3, "loo"])
@pytest.mark.parametrize("rare_label", ["a", "z"])
def test_a_path_averages_unseen_levels_as_compare_does(folds, rare_label):
    frame = simulate_panel(unit_count=4, time_count=15)
    frame.loc[0, "firm"] = rare_label
    path = regkit.ridge("y ~ x + firm", frame, penalties=1e-7, folds=folds)
    comparison = regkit.compare([regkit.ols("y ~ x + firm", frame)], folds=folds)
    assert path.cv["mse"].item() == pytest.approx(comparison.statistics["rmse"].item() ** 2, rel=1e-4)


def test_random_folds_that_flatter_are_reported_with_both_figures():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(30), 10)
    frame = simulate_noise(1, 30, 60).loc[subjects].reset_index(drop=True) + 0.1 * rng.normal(size=(300, 61))
    frame["subject"] = [f"s{k}" for k in subjects]
    path, declared_path = regkit.lasso("x0 ~ .", frame), regkit.lasso("x0 ~ .", frame, groups="subject")
    (note,) = (note for note in path.at().notes if note.code == "optimistic_folds")
    assert path.at().statistics["cv_r2"] > 0.9 > 0.3 > declared_path.at().statistics["cv_r2"]
    assert note.warning and "subject" in str(note) and "0.9" in str(note)
    assert "optimistic_folds" not in list_codes(declared_path)
    assert "optimistic_folds" in list_codes(regkit.compare([regkit.ols("x0 ~ . - subject", frame)]))


def test_random_folds_on_a_series_are_reported_only_if_they_flatter():
    frame = simulate_noise(0, 150, 30).assign(date=pd.date_range("2020-01-01", periods=150))
    sound = regkit.ridge("x0 ~ . - date", frame.assign(x0=frame["x0"] + frame.iloc[:, 1:31].sum(axis=1)))
    assert "optimistic_folds" not in list_codes(sound)
    walks = frame.drop(columns="date").cumsum().assign(date=frame["date"])
    assert "optimistic_folds" in list_codes(regkit.ridge("x0 ~ . - date", walks))


@pytest.mark.parametrize("criterion", ["aic", "bic", "cv"])
def test_compare_repeats_the_search_inside_each_fold(criterion):
    frame, folds = simulate_noise(3, 60, 8).eval("x0 = x0 + 0.4 * x1"), np.arange(60) % 4
    errors = []
    for fold in range(4):
        mask = folds != fold
        fit = regkit.select("x0 ~ .", frame[mask], criterion=criterion, folds=folds[mask]).fit
        errors += list(frame["x0"][~mask] - fit.equation(frame.loc[~mask, fit.design.names].to_numpy()))
    comparison = regkit.compare([regkit.select("x0 ~ .", frame, criterion=criterion).fit], folds=folds)
    assert comparison.statistics["rmse"].item() == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_a_subset_of_noise_has_no_skill_and_wide_intervals():
    frame, new_rows = simulate_noise(0, 100, 80), simulate_noise(1, 2000, 80)
    selection = regkit.select("x0 ~ .", frame, criterion="aic")
    predictions = selection.fit.predict(new_rows)
    assert new_rows["x0"].between(predictions["pi_low"], predictions["pi_high"]).mean() > 0.92
    options = {"search": "forward", "candidates": "x0 ~ .", "criterion": "aic"}
    assert regkit.contest(selection.formula, frame).table.loc["ols", "held_out_r2"] > 0.2
    assert regkit.contest(selection.formula, frame, folds=5, **options).recommended == "mean"


def test_another_formula_forgets_the_search():
    spec = ModelSpec.from_options("y ~ a", search="best", candidates="y ~ .")
    assert spec.with_changes(level=0.9).options["search"] == "best"
    assert spec.with_changes("y ~ a + b").options["search"] is None


def test_the_search_skips_the_groups_and_the_time():
    selection = regkit.select("y ~ .", simulate_panel(), groups="firm", time="year")
    assert selection.sample.design.names == ["x"] and selection.fit.sample.groups == "firm"


def test_forward_search_takes_a_factor_of_many_levels():
    frame = simulate_panel(unit_count=250, time_count=5)
    assert regkit.select("y ~ x + firm", frame, search="forward").formula == "y ~ x + firm"


def test_fewer_components_are_simpler():
    frame = simulate_noise(0, 300, 10).eval("x0 = x0 + x1 + x2")
    path = regkit.pls("x0 ~ .", frame, folds=None)
    comparison = regkit.compare({"seven": path.at(7), "six": path.at(6)})
    assert comparison.recommended == "six" and "six · 6 components" in str(comparison)


def test_pls_degrees_of_freedom_are_the_divergence_of_the_fit():
    frame = simulate_noise(0, 25, 6).cumsum(axis=1).eval("y = x1 + x5")
    frame["y"] += np.random.default_rng(1).normal(size=25)

    def fit_pls(rows):
        return regkit.pls("y ~ .", rows, components=1, folds=None)

    fitted = fit_pls(frame).at(1).observations["fitted"]
    divergence = sum(
        fit_pls(frame.assign(y=frame["y"] + 1e-6 * (frame.index == row))).at(1).observations["fitted"][row]
        - fitted[row]
        for row in frame.index
    )
    tuned = fit_pls(frame).tuned
    df = compute_pls_degrees_of_freedom(tuned.method, tuned.problem, 1)
    assert df == pytest.approx(divergence / 1e-6 - 1, rel=1e-4) and df > 1
