"""Workflows that span pages, languages and data sets."""

import json

import pytest

from regkit.analysis import Analysis, Source
from regkit.tables import Filter
from regkit.ui.checks import selection
from regkit.ui.navigation import PAGES
from regkit.ui.runtime import results, session
from regkit.ui.runtime.page_defaults import PAGE_DEFAULTS
from tests.pages.page import PageDriver, simulate_data


def switch_to_french(page):
    page.app.session_state["visitor"].language = "fr"
    return page.rerun_app()


def test_from_a_file_to_a_prediction_in_either_language(monkeypatch):
    frame = simulate_data(60, 2, 2)
    page = PageDriver("data", frame.assign(y=frame.y + 3 * frame.x0 * frame.x1))
    page.run_action(session.edit_analysis, steps=(Filter("x0 > -2"),)).navigate_to("multiple_regression")
    page.run_action(selection.set_selected_rows, [3]).click_control("Refit without this row")
    additive_spec = page.spec
    page.run_action(session.save_named_model, "additive", additive_spec).open_tab("Checks")
    remedy_label = next(
        button.label for button in page.app.main.button if "x0" in button.label and "x1" in button.label
    )
    interaction_spec = page.click_control(remedy_label).spec
    assert page.run_action(session.undo_last_change).spec == additive_spec != interaction_spec
    page.click_control(remedy_label).run_action(session.save_named_model, "crossed", interaction_spec)
    assert "crossed predicts best" in page.navigate_to("compare").text
    assert "y is predicted at" in page.navigate_to("predict").text

    original_analysis = page.analysis
    monkeypatch.setattr(results, "fit_spec", lambda *_: pytest.fail("a change of language refitted"))
    assert "la prédiction de y" in switch_to_french(page).text
    for name in ("compare", "multiple_regression", "data"):
        assert page.navigate_to(name).errors == []
    assert page.analysis == original_analysis and original_analysis.excluded == (3,)


def test_opening_another_data_set_resets_page_state():
    page = PageDriver("simple_regression", simulate_data(40, 1, 1)).set_widget(
        "text_input", "Predict at ` x0 `", "50"
    )
    page.run_action(selection.set_selected_rows, [3]).open_tab("Tests").set_widget(
        "text_input", "Hypothesis", "x0 = 1"
    )
    assert "outside the data" in page.text and "1 row is selected" in page.text
    page.run_action(
        session.open_upload, "other.csv", simulate_data(40, 1, 1, seed=1).to_csv(index=False).encode()
    )
    assert "outside the data" not in page.text and "selected" not in page.text
    assert page.find_widget("text_input", "Hypothesis").value == ""
    page.run_action(session.open_analysis, Analysis(Source("example", "auto")))
    assert all(page.navigate_to(name).errors == [] for name in PAGES)


@pytest.mark.parametrize("content", [b"x\n1\n2\n4\n", b"a,b\nu,v\nw,v\nu,z\n"])
def test_table_without_usable_columns_shows_an_error(content):
    page = PageDriver("data", content)
    for name in (*PAGE_DEFAULTS, "compare", "predict"):
        (error,) = page.navigate_to(name).errors
        assert "column" in error


def test_widgets_and_charts_follow_the_language():
    page = switch_to_french(PageDriver("data", b"year,price\n2020,1.25\n2021,14.891\n2022,3\n"))
    columns = json.loads(page.app.dataframe[0].proto.columns)
    assert columns["0"]["type_config"]["format"] == "%.15g"
    assert columns["1"]["type_config"].items() >= {"format": "localized", "step": 0.001}.items()
    config = json.loads(page.app.get("plotly_chart")[0].proto.config)
    assert config["locales"][config["locale"]]["format"]["months"][7] == "août"
    assert {slider.proto.format for slider in page.navigate_to("lab").app.slider} == {"localized"}


def test_default_model_selected_from_many_columns_warns_of_selection_bias():
    page = PageDriver("multiple_regression", simulate_data(40, 300, 0))
    assert (
        "p-values are optimistic" in page.text
        and "p-values are optimistic" in page.navigate_to("simple_regression").text
    )
    other_column = "x1" if page.spec.formula == "y ~ x0" else "x0"
    assert "optimistic" not in page.run_action(session.edit_model, formula=f"y ~ {other_column}").text
    assert "optimistic" not in PageDriver("multiple_regression", simulate_data(40, 3, 0)).text


def test_stale_widget_value_does_not_revert_undo():
    page = PageDriver("multiple_regression", "advertising")
    initial_spec = page.spec
    page.run_action(session.edit_model, formula="Sales ~ TV").run_action(
        session.edit_model, formula="Sales ~ Radio"
    )
    page.run_action(session.undo_last_change).find_widget("text_input", "Formula").set_value("Sales ~ Radio")
    assert page.run_action(session.undo_last_change).spec == initial_spec
    # Without a concurrent undo, the same value is treated as user input.
    assert page.set_widget("text_input", "Formula", "Sales ~ Radio").spec.formula == "Sales ~ Radio"


def test_selectbox_value_is_resent_after_a_possible_race_with_undo():
    page = PageDriver("multiple_regression", "advertising").set_widget("selectbox", "Response", "Radio")
    assert not page.find_widget("selectbox", "Response").proto.set_value
    page.run_action(session.undo_last_change).set_widget("selectbox", "Response", "TV")
    selectbox = page.find_widget("selectbox", "Response").proto
    assert selectbox.set_value and selectbox.raw_value == "TV"


def test_response_can_be_changed_for_a_method_without_variable_selection():
    page = PageDriver("pcr_pls", "advertising").set_widget("selectbox", "Response", "Radio")
    assert page.spec.formula.startswith("Radio ~") and not page.errors
