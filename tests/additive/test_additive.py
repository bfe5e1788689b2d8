"""The additive model recovers known functions. Expected values come from the simulated truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.models.estimators.additive import fitting


def simulate(row_count, seed=0, noise=0.3):
    """Return rows with a sine of a, a line in b, a city effect, the product b × c and a useless column."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-2, 2, (row_count, 4)), columns=["a", "b", "c", "useless"])
    frame["city"] = rng.choice(["Lyon", "Metz", "Nice"], row_count)
    truth = np.sin(2 * frame.a) + frame.b + 0.5 * frame.b * frame.c + 1.5 * (frame.city == "Nice")
    return frame.assign(y=truth + rng.normal(0, noise, row_count)), truth.to_numpy()


def compute_rmse(model, frame, expected):
    return np.sqrt(np.mean((model.predict(frame)["prediction"].to_numpy() - np.asarray(expected)) ** 2))


@pytest.fixture(scope="module")
def model():
    return regkit.fit_additive("y ~ .", simulate(1500)[0])


def test_finds_the_curve_the_line_the_levels_and_the_interaction(model):
    shapes = model.terms["shape"].head(4).to_dict()
    assert shapes == {"b": "rising_line", "a": "curve", "city": "levels", "b:c": "interaction"}
    assert "useless" not in model.kept
    assert compute_rmse(model, *simulate(2000, seed=1)) < 0.06
    assert_allclose(model.importance[["b", "city", "b:c"]], [4 / 12**0.5, 0.5**0.5, 2 / 3], rtol=0.06)


def test_band_covers_the_true_curve(model):
    curve, truth = model.compute_curve("a"), np.sin(2 * model.compute_curve("a").index.to_numpy())
    truth -= np.sin(2 * model.sample.frame["a"]).mean()
    assert ((curve["ci_low"] < truth) & (truth < curve["ci_high"])).mean() > 0.85
    assert (curve["ci_high"] - curve["ci_low"]).median() < 0.15


def test_contributions_sum_to_the_prediction_less_the_average(model):
    rows = simulate(20, seed=2)[0]
    contributions = model.compute_contributions(rows)
    expected = model.predict(rows)["prediction"] - model.observations["fitted"].mean()
    assert_allclose(contributions.sum(axis=1), expected, atol=1e-9)
    assert_allclose(contributions["c"], 0.25 * rows.b * rows.c, atol=0.1)


def test_every_new_row_is_scored_and_a_distant_one_is_flagged(model):
    rows = pd.DataFrame({"a": [0, np.nan, 1e9], "b": [0, 0, -1e9], "c": 0, "useless": 0})
    predictions = model.predict(rows.assign(city=["Brest", "Lyon", "Lyon"]))
    # An unseen level and a missing value count as the average: 0.5 for the city and 0 for the sine.
    assert_allclose(predictions["prediction"][:2], [0.5, 0], atol=0.12)
    assert abs(predictions["prediction"][2]) < 2 * model.sample.rows.y.max()
    assert "Brest" in predictions["remark"][0] and predictions["remark"][1] == "a is missing"
    assert predictions["extrapolates"].tolist() == [False, False, True]


def test_intervals_hold_in_each_quartile_of_unequal_errors():
    def simulate_unequal(row_count, seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 3, row_count)
        return pd.DataFrame({"x": x, "y": np.exp(x) * (1 + 0.2 * rng.normal(size=row_count))})

    new_rows = simulate_unequal(20_000, 1)
    predictions = regkit.fit_additive("y ~ x", simulate_unequal(3000, 0)).predict(new_rows)
    is_covered = new_rows["y"].between(predictions["pi_low"], predictions["pi_high"])
    assert 0.93 < is_covered.mean() < 0.97
    assert is_covered.groupby(pd.qcut(predictions["prediction"], 4)).mean().between(0.92, 0.98).all()


def test_missing_values_have_their_own_effect():
    frame = simulate(1000)[0]
    frame.loc[::4, "y"] += 3 - np.sin(2 * frame.a)
    frame.loc[::4, "a"], frame.loc[1::10, "city"] = np.nan, None
    model = regkit.fit_additive("y ~ .", frame)
    curve = model.compute_curve("a")
    assert model.statistics["n"] == 1000 and np.isnan(curve.index[-1])
    assert curve["effect"].iloc[-1] == pytest.approx(3 * 0.75, abs=0.1)
    assert model.compute_curve("city").index[-1] == "(missing)"
    assert not model.predict(frame)["remark"].str.contains("missing").any()


@pytest.mark.parametrize(("row_count", "column_count"), [(60, 5), (300, 20), (100, 300)])
def test_pure_noise_keeps_nothing(row_count, column_count):
    rng = np.random.default_rng(0)
    frames = [pd.DataFrame(rng.normal(size=(row_count, column_count + 1))).add_prefix("x") for _ in range(5)]
    assert [regkit.fit_additive("x0 ~ .", frame).kept for frame in frames] == [[]] * 5


@pytest.mark.parametrize("draw", ["normal", "lognormal"])
def test_linear_truth_is_as_accurate_as_least_squares(draw):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(getattr(rng, draw)(size=(3500, 6))).add_prefix("x")
    frame["y"] = frame @ np.array([2, -1, 1, 0.5, 0, 0]) + rng.normal(size=3500)
    training, test = frame[:1500], frame[1500:]
    additive, least_squares = (
        compute_rmse(fit("y ~ .", training), test, test.y) for fit in (regkit.fit_additive, regkit.ols)
    )
    assert additive < 1.02 * least_squares


def test_sign_makes_the_prediction_monotone():
    frame = simulate(800)[0].assign(y=lambda d: d.y + d.a)
    model = regkit.fit_additive("y ~ .", frame, signs={"a": "+", "b": "-"})
    grid = frame.iloc[[0] * 200].assign(a=np.linspace(-5, 5, 200))
    assert (np.diff(model.predict(grid)["prediction"]) >= -1e-12).all()
    # Once monotone, a + sin(2a) rises by about 3.4 from -1 to 1. The best falling curve of b is flat.
    assert np.diff(model.predict(grid[:2].assign(a=[-1, 1]))["prediction"])[0] == pytest.approx(3.4, abs=0.6)
    assert "b" not in model.kept


@pytest.mark.parametrize(
    ("formula", "signs", "expected_message"),
    [
        ("y ~ .", {"A": "+"}, "signs names A, which is not a term.*Did you mean a"),
        ("y ~ .", {"city": "+"}, "city holds categories"),
        ("y ~ a + I(a^2)", {"a": "+"}, "a cannot have a sign, since"),
    ],
)
def test_sign_that_cannot_hold_is_refused(formula, signs, expected_message):
    with pytest.raises(regkit.RegkitError, match=expected_message):
        regkit.fit_additive(formula, simulate(30)[0], signs=signs)


def test_factor_of_thousands_of_levels_is_shrunk():
    rng = np.random.default_rng(0)
    effects, codes, x = rng.normal(size=2000), rng.integers(0, 2000, 8000), rng.normal(size=8000)
    frame = pd.DataFrame({"shop": [f"s{code}" for code in codes], "x": x})
    model = regkit.fit_additive("y ~ .", frame.assign(y=effects[codes] + x + rng.normal(size=8000)))
    # With unit variances, the best predictor of a level divides its sum of residuals by its count plus 1.
    residuals = pd.Series(model.sample.rows.y - x).groupby(frame["shop"])
    expected = residuals.sum() / (residuals.count() + 1)
    assert_allclose(model.compute_curve("shop")["effect"][expected.index], expected, atol=0.35)
    assert np.corrcoef(model.compute_curve("shop")["effect"][expected.index], expected)[0, 1] > 0.995


def test_declared_groups_keep_unit_level_noise_out():
    rng = np.random.default_rng(0)
    units = pd.DataFrame(rng.normal(size=(40, 4)), columns=["u", "v", "w", "y"]).rename_axis("unit")
    frame = units.loc[np.repeat(range(40), 25)].reset_index().assign(x=rng.normal(size=1000))
    frame["y"] += frame.x + rng.normal(0, 0.5, 1000)
    assert len(regkit.fit_additive("y ~ . - unit", frame).kept) > 1
    model = regkit.fit_additive("y ~ .", frame, groups="unit")
    assert model.kept == ["x"] and "keeping each unit together" in repr(model)


def test_new_units_are_predicted_when_the_within_slope_differs():
    # y rises by 3 with a unit's level of x, and not at all with the changes around that level.
    rng = np.random.default_rng(0)
    units = np.repeat(range(120), 10)
    levels = rng.normal(size=120)[units]
    frame = pd.DataFrame({"unit": units, "x": levels + rng.normal(0, 0.3, 1200)})
    frame["y"] = 3 * levels + rng.normal(0, 0.1, 1200)
    model = regkit.fit_additive("y ~ x", frame, groups="unit")
    # The variance of y given x is 9 * 0.09 / 1.09 + 0.01; the within slope leaves 9.
    assert model.statistics["cv_mse"] == pytest.approx(0.753, rel=0.2)


def test_rows_beyond_the_sample_improve_the_coefficients(monkeypatch):
    frame, new_rows = simulate(20_000, noise=1)[0], simulate(2000, seed=1)
    expected = compute_rmse(regkit.fit_additive("y ~ .", frame), *new_rows)
    monkeypatch.setattr(fitting, "MAX_SAMPLE_ROWS", 2000)
    assert compute_rmse(regkit.fit_additive("y ~ .", frame), *new_rows) < 1.35 * expected
    assert compute_rmse(regkit.fit_additive("y ~ .", frame[:2000]), *new_rows) > 1.7 * expected


def test_result_ignores_row_order_level_names_and_units(model):
    frame, rows = simulate(1500)[0], simulate(50, seed=3)[0]

    def convert(table):
        return table.assign(a=1e9 + 1e3 * table.a, y=table.y * 1e-8, city=table.city.str[::-1])

    converted = regkit.fit_additive("y ~ .", convert(frame)[::-1])
    assert_allclose(
        converted.predict(convert(rows))["prediction"] * 1e8, model.predict(rows)["prediction"], atol=0.01
    )


@pytest.mark.parametrize(
    "formula", ["y ~ 1", "y ~ constant", "y ~ x + constant + day", "y ~ poly(x, 2) + C(x)"]
)
@pytest.mark.parametrize("row_count", [2, 3, 12])
def test_tiny_and_exact_tables_are_fitted(formula, row_count):
    x = np.arange(row_count, dtype=float)
    frame = pd.DataFrame(
        {"x": x, "constant": 1.0, "day": pd.date_range("2024-01-01", periods=row_count), "y": 2 * x}
    )
    model = regkit.fit_additive(formula, frame)
    is_exact = row_count == 12 and "x" in formula
    assert compute_rmse(model, frame, frame.y) <= (0.01 if is_exact else frame.y.std())
    assert "Additive model" in repr(model) and model.findings()
