"""Test lag, diff, adstock, saturate, month, weekday and fourier against direct computations."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.design import build_model_frame, parse_formula
from regkit.messages import RegkitError

STRUCTURE = {"time": "week", "groups": "region"}
NESTED = "y ~ saturate(adstock(tv, 0.6), 80) + lag(price, 2) + diff(log(price)) + adstock(lag(tv), 0.3)"


def accumulate(values, decay):
    stocks, stock = [], 0.0
    for value in values:
        stock = stock if np.isnan(value) else value + decay * stock
        stocks.append(np.nan if np.isnan(value) else stock)
    return np.array(stocks)


def build_panel():
    rng, weeks = np.random.default_rng(0), pd.date_range("2023-01-02", periods=40, freq="7D")
    frame = pd.DataFrame({"region": np.repeat(["north", "south"], 40), "week": np.tile(weeks, 2)})
    return frame.assign(tv=rng.gamma(2, 30, 80), price=rng.uniform(5, 9, 80), y=rng.normal(size=80))


def compute_nested_columns(frame):
    """Return the columns of `NESTED` for a sorted and complete `frame`."""
    groups = frame.groupby("region")
    stock = groups.tv.transform(accumulate, 0.6)
    columns = [
        stock / (stock + 80),
        groups.price.shift(2),
        np.log(frame.price / groups.price.shift()),
        groups.tv.transform(lambda tv: accumulate(tv.shift(), 0.3)),
    ]
    return pd.concat(columns, axis=1)


PANEL = build_panel()
SHUFFLED = PANEL.sample(frac=1, random_state=0)
PAST = SHUFFLED[SHUFFLED.week < "2023-09-01"]


@pytest.mark.parametrize(
    "text",
    [
        "lag(tv)",
        "lag(diff(tv), 3)",
        "saturate(adstock(tv, 0.5), 100)",
        "fourier(tv, 2, period=52)",
        "diff(sqrt(log1p(adstock(tv))))",
    ],
)
def test_a_call_round_trips_through_text(text):
    assert str(parse_formula(f"y ~ {text}", PANEL.columns)) == f"y ~ {text}"


def test_windows_follow_time_within_groups_before_rows_are_dropped():
    frame = SHUFFLED.assign(y=SHUFFLED.y.mask(SHUFFLED.index % 7 == 3))
    model_frame = build_model_frame(NESTED, frame, **STRUCTURE)
    expected = compute_nested_columns(PANEL).loc[frame.index[frame.y.notna()]].dropna()
    assert model_frame.index.equals(expected.index)
    np.testing.assert_allclose(model_frame.rows.x, expected)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-01-31", periods=30, freq="ME"),
        pd.date_range("2020-01-01", periods=30, freq="QS", tz="Europe/Paris"),
        pd.date_range("2020-01-01", periods=30, freq="B"),
        pd.date_range("2020-03-28 12:00", periods=30, freq="h", tz="Europe/Paris"),
        pd.period_range("2000", periods=30, freq="Y"),
        (2020 + np.arange(30) / 12).round(3),
        1900 + 5 * np.arange(30),
    ],
)
def test_an_absent_period_gives_a_missing_lag(times):
    frame = pd.DataFrame({"t": times, "x": np.arange(30.0), "y": np.arange(30) % 4}).drop(12)
    model_frame = build_model_frame("y ~ lag(x)", frame, time="t")
    assert model_frame.rows.x[:, 0].tolist() == [index - 1 for index in range(30) if index not in (0, 12, 13)]


@pytest.mark.parametrize(
    ("formula", "frame", "options", "expected"),
    [
        ("y ~ lag(tv)", PANEL, {}, "Declare the time column"),
        ("y ~ lag(tv)", PANEL, {"time": "week"}, "Several rows have week = 2023-01-02"),
        ("y ~ adstock(tv, 0.5)", PANEL.drop(42), STRUCTURE, "week = 2023-01-16 for region = south"),
        ("y ~ adstock(tv)", PANEL.assign(tv=PANEL.tv.mask(PANEL.index == 1)), STRUCTURE, "2023-01-09"),
        ("y ~ adstock(tv, 1)", PANEL, STRUCTURE, "from 0 to below 1"),
        ("y ~ saturate(diff(tv), 5)", PANEL, STRUCTURE, "negative"),
        ("y ~ lag(log(tv - 20))", PANEL, STRUCTURE, "cannot be computed"),
        ("y ~ log(diff(tv))", PANEL, STRUCTURE, "cannot be computed"),
        ("diff(y) ~ tv", PANEL, STRUCTURE, "cannot be the response"),
        ("y ~ month(tv)", PANEL, {}, "needs dates"),
        ("y ~ fourier(tv, 2)", PANEL, {}, "period=52"),
        ("y ~ lag(tv)", dd.from_pandas(PANEL, 2), STRUCTURE, "fits in memory"),
    ],
)
def test_an_unusable_series_is_refused_by_name(formula, frame, options, expected):
    with pytest.raises(RegkitError, match=expected):
        regkit.ols(formula, frame, **options)


def test_new_rows_continue_from_the_end_of_the_history(tmp_path):
    fit = regkit.ols(NESTED, PAST, **STRUCTURE)
    intercept, *slopes = fit.coefficients["estimate"]
    expected = intercept + compute_nested_columns(PANEL) @ slopes
    future = SHUFFLED.drop(PAST.index).drop(columns="y")
    regkit.save(fit, tmp_path / "model.json")
    for model in (fit, regkit.load(tmp_path / "model.json")):
        for rows in (future, future.astype({"week": "str"}), SHUFFLED):
            np.testing.assert_allclose(model.predict(rows)["prediction"], expected[rows.index])
        after_gap = model.predict(future[future.week > future.week.min()])
        assert after_gap["prediction"].isna().all()
        assert after_gap["remark"].str.contains("needs earlier periods").all()
    np.testing.assert_allclose(fit.predict(PANEL[10:12])["prediction"], expected[10:12])
    histories = json.loads((tmp_path / "model.json").read_text())["model"]["design"]["timeline"]["histories"]
    assert max(len(history["keys"]) for history in histories) == 6


def test_prepared_rows_are_in_steady_state():
    fit = regkit.ols(NESTED, PANEL, **STRUCTURE)
    expected = fit.coefficients["estimate"] @ [1, 100 / 180, 7, 0, 40 / 0.7]
    rows = pd.DataFrame({"tv": [40.0], "price": [7.0]})
    assert fit.predictor.predict_prepared(rows)["prediction"].item() == pytest.approx(expected)


def test_a_comparison_on_common_rows_keeps_the_earlier_periods():
    formulas = {"carried": "y ~ adstock(tv, 0.6)", "lagged": "y ~ lag(tv, 3)"}
    frame = PANEL.assign(a=PANEL.groupby("region").tv.transform(accumulate, 0.6))
    frame = frame.assign(b=PANEL.groupby("region").tv.shift(3))
    actual, expected = (
        regkit.compare({name: regkit.ols(text, frame, **STRUCTURE) for name, text in texts.items()}, folds=4)
        for texts in (formulas, {"carried": "y ~ a", "lagged": "y ~ b"})
    )
    np.testing.assert_allclose(actual.statistics["rmse"], expected.statistics["rmse"])


def test_calendar_terms_use_the_local_date_and_predict_saved(tmp_path):
    dates = pd.date_range("2023-01-01", periods=400, tz="Europe/Paris")
    frame = pd.DataFrame({"d": dates, "y": np.random.default_rng(0).normal(size=400)})
    fit = regkit.ols("y ~ month(d) + weekday(d)", frame)
    x = pd.get_dummies(
        pd.DataFrame({"m": dates.month, "w": dates.day_of_week}).astype("category"), drop_first=True
    )
    np.testing.assert_array_equal(fit.sample.rows.x, x)
    assert fit.design.names[::16] == ["month(d)[Feb]", "weekday(d)[Sun]"]
    regkit.save(fit, tmp_path / "model.json")
    predictions = regkit.load(tmp_path / "model.json").predict(frame)["prediction"]
    np.testing.assert_allclose(predictions, fit.observations["fitted"], atol=1e-12)


def test_fourier_has_a_yearly_cycle():
    angles = 2 * np.pi * (PANEL.week - pd.Timestamp(0)).dt.days / 365.25
    expected = np.column_stack([wave(k * angles) for k in (1, 2) for wave in (np.sin, np.cos)])
    np.testing.assert_allclose(build_model_frame("y ~ fourier(week, 2)", PANEL).rows.x, expected, atol=1e-9)


def test_effects_of_the_time_and_the_groups_leave_the_rows_in_their_periods():
    frame = PANEL.assign(a=PANEL.groupby("region").tv.transform(accumulate, 0.6))
    actual, expected = (
        regkit.ols(f"y ~ {term} * (region + week)", frame, **STRUCTURE, covariance="classical")
        for term in ("adstock(tv, 0.6)", "a")
    )
    pd.testing.assert_frame_equal(actual.estimate_contrasts("region"), expected.estimate_contrasts("region"))
    pd.testing.assert_frame_equal(actual.estimate_slopes("week"), expected.estimate_slopes("week"))


def test_findings_name_a_lag_and_a_lasting_change():
    findings = regkit.ols("y ~ lag(y) + diff(price) + adstock(tv, 0.5)", PANEL, **STRUCTURE).findings()
    text = " ".join(map(str, findings))
    for expected in (
        "1 more of lag(y) goes",
        "1 more of diff(price) goes",
        "more of tv in every period goes",
    ):
        assert expected in text
