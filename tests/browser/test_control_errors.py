"""Errors and panels appear in view, and each has the control that resolves it."""

import io

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.dashboard import BrowserSession, run_server
from tests.browser.test_row_selection import click_lowest_point


def build_workbook(**sheets):
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        for name, columns in sheets.items():
            pd.DataFrame(columns).to_excel(writer, sheet_name=name, index=False)
    return buffer.getvalue()


def test_typed_numbers_selection_and_scoring(open_session):
    session = open_session("regularization", viewport={"width": 1280, "height": 720})
    session.fill_input("Value of λ", "0,123")
    assert "λ = 0.123" in session.text
    session.fill_input("Value of λ", "abc")
    error, text_input = session.main.get_by_text("must be a number"), session.page.get_by_label("Value of λ")
    expect(error).to_be_in_viewport()
    assert 0 < error.bounding_box()["y"] - text_input.bounding_box()["y"] < 150 and "abc" in session.text

    session.navigate_to("Simple regression")
    for text, expected_level in (("90", "90"), ("0.95", "95"), ("80 %", "80"), ("", "95")):
        session.fill_input("Level (%)", text)
        assert session.page.get_by_label("Level (%)", exact=True).input_value() == expected_level
        assert f"{expected_level}% interval" in session.text
    session.fill_input("Formula", "log(Sales) ~ TV")
    session.click_control("Residuals", "tab")
    click_lowest_point(session)
    expect(session.main.get_by_role("button", name="Refit without this row")).to_be_in_viewport(ratio=1)
    assert "1 row is selected" in session.text

    session.navigate_to("Predict")
    workbook = build_workbook(old={"TV": range(20)}, new={"TV": [50, 100, 200], "Sales": [9, 12, 40]})
    session.upload_file("rows.xlsx", workbook)
    session.main.get_by_text("20 rows of 20").wait_for()
    session.select_option("Sheet", "new")
    assert all(text in session.text for text in ("3 rows of 3", "log scale", "RMSE", "cover 67%"))
    with session.page.expect_download() as download:
        session.click_control("Download as CSV")
    scored = pd.read_csv(download.value.path())
    assert scored.columns[:4].tolist() == ["TV", "Sales", "median", "mean"]
    assert np.exp(scored["prediction"]).tolist() == pytest.approx(scored["median"].tolist())
    session.upload_file("rows.csv", b"TV;day\n50;01/02/2024\n100;03/04/2024\n")
    session.page.get_by_text("Change how it is read").click()
    expect(session.page.get_by_role("combobox", name="Order of dates")).to_be_visible()


def test_launcher_options_a_replaced_file_and_an_upload_past_the_limit(browser, tmp_path):
    (path := tmp_path / "rows.csv").write_text("x,y\n1,2\n2,3\n3,77\n4,8\n")
    with run_server(path, "--public", "--last-line=4", environment={"REGKIT_FILE_MB": "1"}) as (
        url,
        _process,
    ):
        session = BrowserSession(browser, url, "data")
        assert "3 rows" in session.sidebar.inner_text()
        path.write_text("x,y\n5,5\n6,8\n")
        session.page.get_by_text("Change how it is read").click()
        session.click_control("Back to automatic")
        assert "4 rows" in session.sidebar.inner_text()
        later_session = BrowserSession(browser, url, "data")
        assert "3 rows" in later_session.sidebar.inner_text()
        later_session.upload_file("rows.csv", b"x,y\n" + b"1,2\n2,5\n" * 3)
        later_session.reload_page()
        assert "6 rows" in later_session.sidebar.inner_text()
        later_session.context.close()
        session.main.locator("input[type=file]").set_input_files(
            {"name": "large.csv", "mimeType": "text/plain", "buffer": b"1,2\n" * 500_000}
        )
        session.main.locator("[data-testid=stFileChip][aria-invalid]").wait_for()
        message = session.main.get_by_test_id("stFileUploader").evaluate(
            "element => getComputedStyle(element, '::after').content"
        )
        assert "The limit is 1 MB" in message
        session.context.close()
