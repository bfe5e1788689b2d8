"""`optimize_inputs`, against closed-form optima, exhaustive grids and statsmodels."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import regkit
from regkit.cli import main
from regkit.models.model import to_model
from tests.pages.page import PageDriver

RNG = np.random.default_rng(0)
INPUTS = pd.DataFrame(RNG.uniform(1, 10, (200, 3)), columns=["a", "b", "c"])
NOISE = RNG.normal(size=200)


def fit_exactly(terms, response, left_side="y"):
    return regkit.ols(f"{left_side} ~ {terms}", INPUTS.assign(y=INPUTS.eval(response)))


def optimize_values(*arguments, **options):
    return regkit.optimize_inputs(*arguments, **options).inputs["value"].tolist()


@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_square_roots_share_a_total_by_squared_coefficients(unit):
    frame = (INPUTS * unit).assign(y=INPUTS.eval("a**0.5 + 2 * b**0.5 - c"))
    model = regkit.ols("y ~ sqrt(a) + sqrt(b) + c", frame)
    values = optimize_values(model, ["a", "b", "c"], 10 * unit, dict.fromkeys("abc", (0, np.inf)))
    assert np.divide(values, unit) == pytest.approx([2, 8, 0], abs=1e-4)


def test_response_surface_has_an_interior_maximum_and_a_corner_minimum():
    model = fit_exactly("poly(a, 2) + poly(b, 2) + a:b", "-(a - 3)**2 - (b - 6)**2 + (a - 3) * (b - 6) / 2")
    assert optimize_values(model, ["a", "b"]) == pytest.approx([3, 6], abs=1e-4)
    assert optimize_values(model, ["a", "b"], goal="min") == [INPUTS["a"].max(), INPUTS["b"].min()]


def test_a_decreasing_transform_of_the_response_keeps_the_goal():
    model = fit_exactly("a", "1 / a", "I(1 / y)")
    assert optimize_values(model, ["a"]) == [INPUTS["a"].min()]


def test_a_column_without_effect_stays_and_a_logarithm_avoids_zero():
    model = fit_exactly("log(a) + log(b) + c", "log(a) + 3 * log(b)")
    assert optimize_values(model, ["a", "c"], at={"c": 4}) == [INPUTS["a"].max(), 4]
    assert optimize_values(model, ["a", "b"], 8, {"a": (0, 8), "b": (0, 8)}) == pytest.approx(
        [2, 6], abs=1e-4
    )


def test_a_target_takes_the_least_change_or_is_reported_unreachable():
    model = fit_exactly("a + b", "a + 2 * b")
    options = {"bounds": {"a": (0, 10), "b": (0, 10)}, "at": {"a": 2, "b": 2}}
    assert optimize_values(model, ["a", "b"], goal=11, **options) == pytest.approx([3, 4], abs=1e-5)
    assert optimize_values(model, ["a", "b"], 7, goal=12, **options) == pytest.approx([2, 5], abs=1e-5)
    result = regkit.optimize_inputs(model, ["a", "b"], goal=99, **options)
    assert not result.reached and result.prediction == pytest.approx(30) and result.extrapolates


def test_the_gain_has_the_interval_of_its_contrast():
    frame = INPUTS.assign(y=INPUTS.eval("a - b") + NOISE, group=["u", "v"] * 100)
    model = regkit.ols("y ~ a * group + b", frame)
    result = regkit.optimize_inputs(model, ["a", "b"], 10, {"a": (2, 7)}, {"a": 5, "b": 5, "group": "v"})
    expected = smf.ols("y ~ a * group + b", frame).fit().t_test("2 * a + 2 * a:group[T.v] - 2 * b")
    assert result.inputs["value"].tolist() == pytest.approx([7, 3])
    assert result.gain[["ci_low", "ci_high"]].tolist() == pytest.approx(expected.conf_int()[0])


def test_a_mixture_is_optimised_on_its_total():
    shares = INPUTS.div(INPUTS.sum(axis=1), axis=0)
    model = regkit.ols("y ~ a + b + c", shares.assign(y=shares.eval("a + 2 * b + 3 * c")))
    assert optimize_values(model, list("abc"), 1, dict.fromkeys("abc", (0, 1))) == pytest.approx([0, 0, 1])
    with pytest.raises(regkit.RegkitError, match="cannot estimate"):
        regkit.optimize_inputs(model, list("abc"), 2, dict.fromkeys("abc", (0, 1)))


@pytest.mark.parametrize("fit", [regkit.fit_additive, regkit.ridge])
def test_any_model_is_at_least_as_good_as_a_grid(fit):
    model = fit("y ~ a + b", INPUTS.assign(y=INPUTS.eval("a * sin(2 * a) + b * cos(b)") + NOISE))
    grid = pd.MultiIndex.from_product([np.linspace(2, 9, 60)] * 2, names=["a", "b"]).to_frame(index=False)
    result = regkit.optimize_inputs(model, ["a", "b"], bounds=dict.fromkeys("ab", (2, 9)))
    assert result.prediction >= to_model(model).predict(grid)["prediction"].max() - 1e-3
    assert np.isnan(result.gain["ci_low"]) and "no interval" in repr(result)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"columns": []}, "from 1 to 30"),
        ({"columns": ["z"]}, "no predictor named z"),
        ({"total": 99}, "total, 99, must lie between"),
        ({"total": "9"}, "total must be a number"),
        ({"bounds": {"a": (5, 2)}}, "lower bound of a"),
        ({"bounds": {"a": (0, np.inf)}}, "two finite numbers"),
        ({"bounds": {"c": (0, 1)}}, "bounds names c"),
        ({"bounds": {"a": (-2, -1)}}, "no prediction"),
        ({"at": {"z": 1}}, "z"),
        ({"goal": "best"}, "goal must be"),
    ],
)
def test_invalid_options_are_named(options, expected):
    with pytest.raises(regkit.RegkitError, match=expected):
        regkit.optimize_inputs(fit_exactly("log(a) + b", "a + b"), **{"columns": ["a", "b"], **options})


def test_command_optimises_a_saved_analysis(tmp_path, capsys):
    path = str(tmp_path / "model.json")
    assert main(["fit", "advertising", "Sales ~ TV + Radio", "--save", path]) == 0
    capsys.readouterr()
    command = ["optimize", path, "TV", "Radio", "--total", "100", "--bounds", "Radio=:30", "--at", "TV=70"]
    assert main([*command, "--json"]) == 0
    inputs = json.loads(capsys.readouterr().out)["inputs"]
    assert [inputs[name]["value"] for name in ("TV", "Radio")] == pytest.approx([70, 30])
    assert main(command) == 0 and "Proposed" in capsys.readouterr().out
    assert main([*command, "--bounds", "TV"]) == 2


def test_predict_page_shares_a_total_and_applies_it():
    page = PageDriver("multiple_regression", "advertising").navigate_to("predict").open_tab("Best inputs")
    page.set_widget("text_input", "Their total", "100")
    page.app.text_input(key="predict-high-Radio-en").set_value("30")
    page.rerun_app()
    assert [page.rows[name][1] for name in ("TV", "Radio", "Newspaper")] == ["69.70", "30", "0.3"]
    assert "current values give the same" in page.click_control("Use these values").text
