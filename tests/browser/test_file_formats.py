"""Uploads in formats other than CSV, and long integers on the pages."""

import json

import pandas as pd

from tests.tables.files import HOUSES

ACCOUNTS = [str(91 * 10**15 + row) for row in range(3)]


def test_an_html_export_named_xls_is_read(open_session):
    session = open_session("data")
    session.upload_file("export.xls", HOUSES.to_html(index=False).encode())
    assert "export.xls has 20 rows and 3 columns" in session.text


def test_long_integers_are_shown_and_downloaded_with_every_digit(open_session):
    session = open_session("simple_regression")
    session.navigate_to("Predict")
    records = [{"account": int(account), "TV": 20} for account in ACCOUNTS]
    session.upload_file("shops.json", json.dumps([*records, {"TV": 30}]).encode())
    session.main.locator("td", has_text=ACCOUNTS[1]).first.wait_for(state="attached")
    with session.page.expect_download() as download:
        session.click_control("Download as CSV")
    assert pd.read_csv(download.value.path(), dtype="str")["account"][:3].tolist() == ACCOUNTS
