"""The page, the sidebar, the export and the link all name the same model on the same data."""

from urllib.parse import urlsplit

import pytest
import statsmodels.formula.api as smf

import regkit
from regkit.storage.saved import deserialize_analysis
from tests.browser.test_export import download_export, open_export_tab, upload_to_container
from tests.browser.work import FRAME, add_filter, encode_csv, keep_model


def get_link_path(session):
    return "?".join(urlsplit(session.page.url)[2:4]).lstrip("/")


def get_input_value(session, label):
    return session.page.get_by_label(label, exact=True).first.input_value()


def open_saved_analysis(session, content):
    upload_to_container(session, open_export_tab(session, "Save and open"), "saved.json", content)
    session.page.keyboard.press("Escape")
    session.wait_until_idle()


def test_kept_model_is_displayed_exported_linked_and_saved(open_session):
    session = open_session("multiple_regression")
    keep_model(session, "Sales ~ TV", "all rows")
    session.fill_input("Level (%)", "0.9")
    session.fill_input("Formula", "Sales ~ TV + Radio")
    session.navigate_to("Data")
    add_filter(session, "TV > 100")
    session.navigate_to("Predict")
    session.select_option("Model", "all rows")
    session.page.get_by_text("Type the values").click()
    (text_input := session.main.get_by_role("textbox", name="TV")).fill("100,5")
    text_input.press("Enter")
    session.wait_until_idle()
    # R: 7.0326 + 0.047537 × 100.5, on all 200 rows.
    assert "predicted at 11.81" in session.text
    sidebar_text = session.sidebar.inner_text()
    assert "kept as all rows" in sidebar_text and "200 rows" in sidebar_text
    content = download_export(session, "Save and open", "Save the analysis").read_bytes()
    assert deserialize_analysis(content).coefficients["estimate"].tolist() == pytest.approx(
        [7.032594, 0.047537], abs=1e-6
    )
    link_path = get_link_path(session)
    session.page.keyboard.press("Escape")

    session.navigate_to("Compare")
    assert "fitted on different rows" in session.text
    session.click_control("Use this model")
    assert get_input_value(session, "Formula") == "Sales ~ TV" and "200 rows" in session.sidebar.inner_text()

    open_saved_analysis(session, content)
    for restored_session in (session, open_session(link_path)):
        assert "predicted at 11.81" in restored_session.text
        restored_session.navigate_to("Multiple regression")
        assert get_input_value(restored_session, "Formula") == "Sales ~ TV + Radio"
        assert get_input_value(restored_session, "Level (%)") == "90"
        assert "TV > 100" in restored_session.sidebar.inner_text()


def test_link_restores_the_terms_of_compare(open_session):
    session = open_session("simple_regression")
    session.navigate_to("Compare")
    session.click_control("Those of the current model", "radio")
    assert open_session(get_link_path(session)).text == session.text


def test_saved_analysis_asks_before_refitting_on_other_content(open_session, tmp_path):
    model = regkit.ols("y ~ x0", regkit.read_table(encode_csv(FRAME), name="mine.csv"))
    regkit.save(model, tmp_path / "saved.json")
    session = open_session("data")
    session.upload_file("mine.csv", encode_csv(FRAME[:30]))
    open_saved_analysis(session, (tmp_path / "saved.json").read_bytes())
    assert "no data here have the same content" in session.text
    session.click_control("Refit on your upload")
    assert f"{smf.ols('y ~ x0', FRAME[:30]).fit().params['x0']:.2f}"[:-1] in session.text
    assert "were refitted on mine.csv" in session.sidebar.inner_text()


def test_edits_keep_the_model_and_name_dependents(open_session):
    session = open_session("simple_regression")
    session.fill_input("Formula", "Sales ~ TV")
    session.fill_input("Formula", "Sales ~ TVV")
    session.main.locator("[class*='-remedy-'] button").first.click()
    session.wait_until_idle()
    assert "Applied:" in session.text and "last model that worked" not in session.text
    session.fill_input("Formula", "Sales ~ TVV")
    assert "Applied:" not in session.text and "last model that worked" in session.text

    session.fill_input("Formula", "Sales ~ 0 + TV")
    session.select_option("Predictor", "Radio")
    assert get_input_value(session, "Formula") == "Sales ~ 0 + Radio"

    session.navigate_to("Data")
    session.click_control("Prepare", "tab")
    session.click_control("Compute", "radio")
    name_input, expression_input = session.main.get_by_test_id("stForm").get_by_role("textbox").all()
    name_input.fill("total")
    expression_input.fill("TV + Radio")
    session.click_control("Apply")
    session.click_control("Filter", "radio")
    add_filter(session, "total > 50")
    session.sidebar.get_by_role("button", name="Remove").first.click()
    session.wait_until_idle()
    assert "total > 50" in session.sidebar.get_by_test_id("stAlert").inner_text()
    assert "Remove them all" not in session.text
    session.click_control("Remove them all")
    assert "200 rows" in session.sidebar.inner_text()
