"""Kept models with their own rows, and the screen that a link restores. Numbers come from R's lm."""

from dataclasses import replace

import pytest
from streamlit.testing.v1 import AppTest

from regkit.analysis import Analysis, ModelSpec, NamedModelSpec, Source, View
from regkit.io import read_table
from regkit.locations import DATA_DIRECTORY
from regkit.storage.envelope import AnalysisDescription
from regkit.storage.links import decode_link, encode_link
from regkit.storage.replay import build_description, transfer_analysis
from regkit.tables import Compute, Filter
from regkit.ui.navigation import PAGES
from regkit.ui.runtime import session
from tests.pages.page import PageDriver, simulate_data
from tests.pages.test_compare_page import save_named_model


def get_link(page):
    link = page.app.query_params["analysis"]
    return link if isinstance(link, str) else link[0]


def open_link(name, link):
    page = PageDriver.__new__(PageDriver)
    page.name, page.app = name, AppTest.from_file(str(DATA_DIRECTORY.parent / "app.py"), default_timeout=120)
    page.app.query_params["analysis"] = link
    return page.rerun_app().navigate_to(name)


def test_a_kept_model_keeps_its_rows():
    page = save_named_model(PageDriver("multiple_regression", "advertising", formula="Sales ~ ."), "all")
    page.run_action(session.edit_analysis, excluded=(130,)).navigate_to("compare")
    assert page.rows["Rows"] == ["200", "199"]
    estimates = [float(cell.split()[0].rstrip("*")) for cell in page.rows["TV"]]
    assert estimates == pytest.approx([0.04576, 0.04485], abs=6e-5)
    page.click_control("Use this model")
    assert page.analysis.excluded == () and "steps and rows of all" in page.text


def test_exclusions_of_kept_models_follow_their_rows_to_another_file():
    lines = ["name,x,y", "ann,1,2", "bob,2,5", "cy,3,4", "di,4,9"]
    old_table, new_table = (
        read_table("\n".join([lines[0], *rows]).encode(), label="name") for rows in (lines[1:], lines[:0:-1])
    )
    kept = (NamedModelSpec("a", ModelSpec("y ~ x"), excluded=(0, 1)),)
    analysis = Analysis(Source("published", "a.csv", old_table.digest), excluded=(1,), kept=kept)
    description = decode_link(encode_link(build_description(analysis, old_table)))
    transferred, _notes = transfer_analysis(description, Source("file", "b", new_table.digest), new_table)
    assert (transferred.excluded, transferred.kept[0].excluded) == ((2,), (2, 3))


def test_a_link_holds_no_setting_of_an_earlier_upload():
    page = PageDriver("predict", simulate_data(30, 2, 2).add_prefix("secret_"))
    page.set_widget("slider", "` secret_x0 `", 0.5).navigate_to("data")
    page.set_widget("selectbox", "Look closer at", "secret_x1")
    page.run_action(session.open_analysis, Analysis(Source("example", "auto")))
    assert "secret" not in repr(decode_link(get_link(page)))


def test_settings_of_another_type_are_ignored():
    settings = {
        "predict": {"values@data": 3, "level": {"items": []}, "model@data": [[1]], "details-tab": 1},
        "": {"export-rows": False},
    }
    analysis = replace(Analysis(), model=ModelSpec("Sales ~ TV"))
    view = View(models={"regularization": analysis.model}, settings=settings)
    page = open_link("predict", encode_link(AnalysisDescription(analysis, view=view)))
    assert not page.errors and "is predicted at" in page.text
    assert ("", "export-rows") not in page.app.session_state["settings"]
    assert not page.navigate_to("regularization").errors


def test_removing_a_step_names_its_dependents():
    page = PageDriver("multiple_regression", "advertising")
    steps = (Compute("total", "TV + Radio"), Filter("total > 20"), Filter("TV > 1"))
    page.run_action(session.edit_analysis, steps=steps).run_action(
        session.edit_model, formula="Sales ~ total"
    )
    next(button for button in page.app.sidebar.button if button.label == "Remove").click()
    (error,) = page.rerun_app().errors
    assert "total > 20" in error and "Sales ~ total" in error and page.analysis.steps == steps
    next(button for button in page.app.button if button.label == "Remove them all").click()
    assert not page.rerun_app().errors and page.analysis.steps == steps[2:]


@pytest.mark.parametrize(("text", "expected"), [("0.9", 0.9), ("", 0.95), ("97,5 %", 0.975), ("100", 0.8)])
def test_level_input(text, expected):
    page = PageDriver("simple_regression", "advertising", level=0.8).set_widget(
        "text_input", "Level (%)", text
    )
    assert page.spec.options["level"] == expected and bool(page.errors) == (text == "100")


def test_no_page_has_more_than_six_tabs():
    page = PageDriver("data", "advertising")
    tab_counts = {name: len(page.navigate_to(name).app.main.tabs) for name in PAGES}
    assert {name: count for name, count in tab_counts.items() if count > 6} == {}
