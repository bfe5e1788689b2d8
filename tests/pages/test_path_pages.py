"""The Regularization page and the PCR and PLS page. Expected numbers come from R's glmnet, lm and pls."""

import json
import re

import numpy as np
import pytest

import regkit
from regkit.analysis import ModelSpec, fit_spec
from regkit.io import EXAMPLES
from regkit.messages import format_number
from regkit.tables.steps import Filter
from regkit.ui.runtime import jobs, results, session
from tests.pages.page import PageDriver, simulate_data

PAGES = ("regularization", "pcr_pls")


def assert_every_tab_renders(page):
    labels = [tab.label for tab in page.app.tabs]
    assert len(labels) >= 2
    for label in labels:
        assert page.open_tab(label).errors == [], label
        assert page.charts


def test_the_lasso_shows_glmnets_coefficients_beside_least_squares():
    page = PageDriver("regularization", tuning=20.0)
    assert "With λ = 20, the LASSO keeps 6 terms of 19" in page.text
    assert page.rows["Hits"][:2] == ["1.840", "7.501"]
    assert page.rows["Division[W]"][:2] == ["−97.73", "−116.8"]
    assert page.rows["AtBat"][0] == "0"
    assert page.metrics["Training R²"] == "0.481"
    assert "p-value" not in page.rows["Term"]
    page.set_widget("toggle", "Relaxed", True)
    assert page.rows["Hits"][0] == "2.008"
    assert "the relaxed LASSO" in page.text


def test_pls_explained_variance_matches_r_and_plots_a_spectrum():
    page = PageDriver("pcr_pls", "gasoline", tuning=3).open_tab("Variance explained")
    assert page.rows["1"][:2] == ["64.97", "30.54"]
    assert page.rows["3"][:2] == ["93.72", "97.73"]
    assert page.charts[1]["layout"]["xaxis"]["title"]["text"] == "Terms, from nm900 to nm1700"
    table = page.open_tab("Coefficients").app.dataframe[0].value.set_index("0")
    assert table.loc["nm1208", "2"] == pytest.approx(-0.0458458977 * np.sqrt(59 / 60))


@pytest.mark.parametrize("name", PAGES)
def test_marker_moves_without_refitting_and_supports_undo(name, monkeypatch):
    page = PageDriver(name)
    path = getattr(regkit, page.spec.method)("Salary ~ .", regkit.load_example("hitters"))
    # Wait for the background solver warm-up, which would otherwise call the patched functions.
    jobs.solvers_ready.wait(120)
    for module in ("regkit.models.validation.cross_validation", "regkit.solvers.paths.tuning"):
        monkeypatch.setattr(f"{module}.tune", None)
    monkeypatch.setattr(results, "fit_spec", None)
    page.app.select_slider[0].set_value(8)
    assert page.rerun_app().spec.options["tuning"] == path.values[8]
    assert page.charts[0]["layout"]["shapes"][-1]["x0"] == path.values[8]
    assert page.metrics["Held-out RMSE"] == f"{path.cv['mse'].iloc[8] ** 0.5:.1f}"
    page.find_widget("button", "1 SE").click()
    assert "the simplest model within one standard error" in page.rerun_app().text
    page.run_action(session.undo_last_change)
    assert page.spec.options["tuning"] != "one_se"
    assert page.errors == []


@pytest.mark.parametrize("method", ["ridge", "lasso", "elastic_net"])
def test_displayed_sklearn_call_reproduces_the_coefficients(method):
    linear_model = pytest.importorskip("sklearn.linear_model")
    page = PageDriver("regularization", "advertising", method=method, tuning=0.4)
    displayed_coefficients = [
        float(page.rows[name][2].replace("−", "-")) for name in ("TV", "Radio", "Newspaper")
    ]
    name, arguments = page.open_tab("λ in other tools").app.code[0].value[:-1].split("(")
    options = {key: float(value) for key, value in re.findall(r"(\w+)=([^,]+)", arguments)}
    frame = regkit.load_example("advertising").frame
    x = frame[["TV", "Radio", "Newspaper"]]
    sklearn_model = getattr(linear_model, name)(**options, tol=1e-12).fit(x / x.std(ddof=0), frame["Sales"])
    assert displayed_coefficients == pytest.approx(sklearn_model.coef_, rel=1e-3)


def test_unavailable_component_count_falls_back_to_best():
    page = PageDriver("pcr_pls", "gasoline", tuning=40)
    page.run_action(session.edit_analysis, steps=(Filter("octane > 88"),))
    assert "The chosen value, 40, does not exist" in page.text
    assert (page.spec.options["tuning"], page.errors) == ("best", [])
    assert page.run_action(session.undo_last_change).spec.options["tuning"] == 40


@pytest.mark.parametrize("tuning", [0.0, -1.0, 1e200, 1e-3])
def test_any_penalty_from_a_link_renders(tuning):
    assert_every_tab_renders(PageDriver("regularization", simulate_data(30, 50, 2), tuning=tuning))


def test_zero_penalty_equals_least_squares():
    page = PageDriver("regularization", tuning=0.0)
    assert page.rows["Hits"][:2] == ["7.501", "7.501"]
    assert_every_tab_renders(page)


def test_inapplicable_options_are_dropped():
    page = PageDriver("regularization", unpenalized=("Years", "League"), relaxed=True, tuning=1000.0)
    assert page.metrics["Terms kept"] == "2 of 19"
    page.run_action(session.edit_model, formula="Salary ~ Hits + Years + Walks", method="ridge")
    assert (page.spec.options["unpenalized"], "relaxed" in page.spec.options, page.errors) == (
        ("Years",),
        False,
        [],
    )


def test_invalid_formula_keeps_the_last_path_and_its_marker_still_moves():
    page = PageDriver("regularization").set_widget("text_input", "Formula", "Salary ~ Hitz")
    page.app.select_slider[0].set_value(0)
    assert page.rerun_app().metrics["Terms kept"] == "0 of 19"
    assert page.spec.formula == "Salary ~ Hitz"
    assert "Hits" in page.errors[0]


def test_options_are_stored_in_the_model_spec():
    page = PageDriver("data", "auto").set_widget("selectbox", "Time column", "year")
    page.navigate_to("regularization")
    for widget_type, label, value in [
        ("selectbox", "Folds", "5"),
        ("number_input", "Seed", 7),
        ("toggle", "Standardise the predictors", False),
        ("multiselect", "Unpenalised terms", ["weight"]),
    ]:
        page.open_options().set_widget(widget_type, label, value)
    options = {"time": "year", "folds": 5, "seed": 7, "standardize": False, "unpenalized": ("weight",)}
    assert page.spec == ModelSpec.from_options(page.spec.formula, "lasso", **options)
    assert "5 folds forward in time, by year" in page.text


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize("shape", [(200, 10), (60, 300), (100, 1)])
def test_pure_noise_is_reported_as_unpredictable(name, shape):
    page = PageDriver(name, simulate_data(*shape, effect_count=0))
    assert "Nothing here predicts y" in page.text
    assert_every_tab_renders(page)


def test_stability_selection_recovers_the_true_terms():
    page = PageDriver("regularization", simulate_data(150, 60, 3), tuning="one_se").open_tab(
        "Which variables can I trust?"
    )
    assert "Kept in at least 80% of the subsamples: x0, x1 and x2." in page.text


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize("example", EXAMPLES)
def test_every_example_renders(name, example):
    page = PageDriver(name, example)
    expected = fit_spec(page.spec, regkit.load_example(example)).at()
    assert f"with a held-out RMSE of {format_number(expected.statistics['cv_mse'] ** 0.5)}" in page.text
    assert_every_tab_renders(page)


@pytest.mark.parametrize("name", PAGES)
def test_column_names_are_escaped_in_charts(name):
    page = PageDriver(
        name, simulate_data(50, 3, 3).rename(columns={"x0": "<a href='x'>%{y}</a>", "y": "<i>y</i>"})
    )
    chart_texts = [
        json.dumps(chart)
        for label in [tab.label for tab in page.app.tabs]
        for chart in page.open_tab(label).charts
    ]
    assert page.errors == []
    assert any("&lt;a href=" in text for text in chart_texts)
    assert not any(re.search("<a |<i>", text) for text in chart_texts)
