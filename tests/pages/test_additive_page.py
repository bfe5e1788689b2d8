"""The Additive model page, and the waterfall on the Predict page."""

import numpy as np
import pytest

from tests.additive.test_additive import simulate
from tests.pages.page import PageDriver, simulate_data


def get_waterfall_bars(page):
    return next(
        chart["data"][0] for chart in page.charts if "base" in chart["data"][0] and "text" in chart["data"][0]
    )


def test_page_answers_then_shows_curves_and_every_tab():
    page = PageDriver("additive_model", "weather")
    assert "less than with straight lines" in page.text and "depends most on month" in page.text
    assert float(page.metrics["Held-out RMSE"]) < float(page.metrics["With straight lines"])
    assert page.charts[0]["layout"]["xaxis"]["title"]["text"] == "month"
    assert page.charts[-1]["data"][0]["type"] == "heatmap"
    assert page.open_tab("Importance").rows["month"][1] == "rises and falls"
    for label in ("Effects", "Residuals", "Why this prediction?"):
        assert page.open_tab(label).errors == []
    assert "The largest part: month = 1, which takes off" in page.text


def test_formula_goes_to_multiple_regression_as_selected():
    frame = simulate(300)[0]
    frame.loc[::7, "a"] = np.nan
    page = PageDriver("additive_model", frame, formula="y ~ .").click_control("Turn into a formula")
    assert "ns(a, 4)" in page.spec.formula and page.errors == []
    assert (page.spec.method, page.spec.options["selected"], page.spec.options["missing"]) == (
        "ols",
        True,
        "impute_mean",
    )


def test_noise_gives_the_mean_and_no_chart():
    page = PageDriver("additive_model", simulate_data(100, 5, 0), formula="y ~ .")
    assert "the model is its mean" in page.text and not page.charts
    assert page.find_widget("button", "Turn into a formula").disabled
    for label in ("Why this prediction?", "Importance"):
        assert page.open_tab(label).errors == []


def test_predict_explains_a_linear_model():
    frame = simulate_data(60, 2, 2)
    page = PageDriver("multiple_regression", frame, formula="y ~ x0 + x1").navigate_to("predict")
    bars = get_waterfall_bars(page.open_tab("Why this prediction?"))
    x = frame[["x0", "x1"]]
    slopes = np.linalg.lstsq(x - x.mean(), frame["y"])[0]
    assert sorted(bars["x"]) == pytest.approx(sorted(slopes * (x.median() - x.mean())))
    assert bars["base"][0] == pytest.approx(frame["y"].mean())
