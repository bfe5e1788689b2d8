"""Expected values come from R (reference.R) or from exact equations."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.models.prediction.profiles import list_adjustable_columns, predict_scenario

R = json.loads(Path(__file__).with_name("reference.json").read_text())
ADVERTISING = regkit.load_example("advertising")
X = np.linspace(0, 10, 41)
JITTER = 1e-9 * (-1) ** np.arange(41)


def test_a_profile_holds_other_predictors_fixed():
    frame = pd.DataFrame({"x": X, "z": X**2 % 7, "g": list("ab") * 20 + ["b"]})
    frame["y"] = frame["x"] * frame["z"] + 3 * (frame["g"] == "b")
    fit = regkit.ols("y ~ x * z + g", frame)
    curve = regkit.profile(fit, "x", {"z": 2})
    assert (curve.index[0], curve.index[-1]) == (0, 10)
    assert_allclose(curve["prediction"], 2 * curve.index + 3)
    levels = regkit.profile(fit, "g")["prediction"]
    assert levels.to_dict() == pytest.approx({"a": 5 * frame["z"].median(), "b": 5 * frame["z"].median() + 3})
    with pytest.raises(regkit.RegkitError, match="no column named zz"):
        regkit.profile(fit, "x", {"zz": 2})


def test_the_profiler_works_on_aliased_designs():
    frame = pd.DataFrame({"a": X, "b": X**2 % 7}).eval("total = a + b").eval("y = 2 * a + b")
    fit = regkit.ols("y ~ a + b + total", frame)
    assert sorted(list_adjustable_columns(fit.predictor)) == ["a", "b"]
    curve = regkit.profile(fit, "a", {"b": 1})
    assert_allclose(curve["prediction"], 2 * curve.index + 1)
    with pytest.raises(regkit.RegkitError, match="cannot move alone"):
        regkit.profile(fit, "total")
    # The most frequent levels, a and u, never occur together.
    cells = pd.DataFrame([*["av", "aw"] * 3, *["bu"] * 4, "bv"])[0].str.extract("(?P<f>.)(?P<g>.)")
    assert predict_scenario(regkit.ols("y ~ f * g", cells.assign(y=[1, 5] * 3 + [2, 3, 4, 6, 7])))[
        "prediction"
    ] == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "formula", "target"),
    [("target", "Sales ~ TV * Radio", 20), ("curved_target", "log(Sales) ~ log(TV) + Radio", 15)],
)
def test_a_target_and_its_bounds_match_r(name, formula, target):
    solution = regkit.reach(regkit.ols(formula, ADVERTISING), "TV", target, {"Radio": 30})
    assert solution.in_range
    assert solution.solutions.iloc[0].drop("extrapolates").to_dict() == pytest.approx(R[name], rel=1e-8)


def test_a_parabola_has_two_solutions_or_none():
    fit = regkit.ols("y ~ poly(x, 2)", pd.DataFrame({"x": X, "y": 25 - (X - 5) ** 2 + JITTER}))
    assert_allclose(regkit.reach(fit, "x", 16).solutions["value"], [2, 8], rtol=1e-8)
    unreachable = regkit.reach(fit, "x", 30)
    assert not unreachable.in_range and unreachable.solutions.empty and "out of reach" in str(unreachable)


def test_targets_at_the_boundary_out_of_range_and_at_a_discontinuity():
    frame = pd.DataFrame({"x": X, "y": 2 * X + JITTER, "jump": (X > 5) + JITTER})
    linear_fit = regkit.ols("y ~ x", frame)
    extrapolated = regkit.reach(linear_fit, "x", 100)
    assert (
        not extrapolated.in_range
        and extrapolated.solutions["value"][0] == pytest.approx(50)
        and extrapolated.solutions["extrapolates"][0]
    )
    assert regkit.reach(linear_fit, "x", 19.999).in_range
    assert regkit.reach(regkit.ols("jump ~ I(x > 5)", frame), "x", 0.5).solutions.empty


def test_a_predictor_without_a_clear_effect_gives_no_bounds():
    fit = regkit.ols("Sales ~ TV + Radio + Newspaper", ADVERTISING)
    solution = regkit.reach(fit, "Newspaper", predict_scenario(fit)["prediction"])
    assert np.isinf(solution.solutions["ci_high"][0]) and "too uncertain" in str(solution)
    sparse_model = regkit.lasso("Sales ~ TV + Radio + Newspaper", ADVERTISING).at("one_se")
    assert "does not move" in str(regkit.reach(sparse_model, "Newspaper", 20))


def test_a_date_is_solved_for():
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=41), "y": np.arange(41) + JITTER})
    assert "day = 2024-01-11" in str(regkit.reach(regkit.ols("y ~ day", frame), "day", 10))


@pytest.mark.parametrize(("column", "target"), [("tv", 20), ("TV", np.nan), ("TV", "20")])
def test_invalid_column_or_target_raises(column, target):
    with pytest.raises(regkit.RegkitError):
        regkit.reach(regkit.ols("Sales ~ TV", ADVERTISING), column, target)


def test_many_targets_are_solved_at_once():
    fit = regkit.ols("y ~ poly(x, 2)", pd.DataFrame({"x": X, "y": 25 - (X - 5) ** 2 + JITTER}))
    result = regkit.reach(fit, "x", pd.Series([16, 30, np.nan, 21]))
    assert_allclose(result.solutions.index, [16, 16, 30, np.nan, 21, 21])
    assert_allclose(result.solutions["value"], [2, 8, np.nan, np.nan, 3, 7], rtol=1e-8)
    assert_allclose(result.solutions["pi_low"][-2:], regkit.reach(fit, "x", 21).solutions["pi_low"])
    assert not result.in_range and "2 of 4" in str(result)


def test_the_fixed_values_are_named():
    fit = regkit.ols("Sales ~ TV + Radio + Newspaper", ADVERTISING)
    assert "Held fixed: Radio = 30 and Newspaper = 25.75." in str(regkit.reach(fit, "TV", 20, {"Radio": 30}))
