"""Downloads are current, complete and private, and their errors are explained."""

import hashlib
import random

import pandas as pd
import pytest

from tests.browser.dashboard import BrowserSession, run_server

# A dashboard whose only page has one file of several chunks and one that cannot be built.
SCRIPT_SOURCE = """
import random

import streamlit as st

from regkit.messages import RegkitError, _
from regkit.ui.errors import handle_errors
from regkit.ui.export import downloads
from regkit.ui.runtime import actions, jobs

def raise_error():
    raise RegkitError(_("The sheet has too many rows."))

downloads.CHUNK_BYTES = 100_000
st.title("Downloads")
jobs.reserve_progress_placeholder()
actions.execute_actions(handle_errors)
downloads.render_download_button(_("Large"), "large.bin", lambda: random.Random(0).randbytes(350_000))
downloads.render_download_button(_("Broken"), "broken.bin", raise_error)
downloads.send_downloads()
"""


@pytest.fixture(scope="module")
def download_session(browser, tmp_path_factory):
    script = tmp_path_factory.mktemp("downloads") / "script.py"
    script.write_text(SCRIPT_SOURCE, encoding="utf-8")
    with run_server(script=script) as (address, _process):
        session = BrowserSession(browser, address)
        yield session
        session.context.close()


def download_file(session, label):
    with session.page.expect_download() as download_info:
        session.click_control(label)
    return download_info.value


def test_download_follows_a_change_of_one_cell(open_session):
    session = open_session("simple_regression")
    session.navigate_to("Predict")
    rows = pd.DataFrame({"TV": 100.0, "code": ["a"] * 20_000})
    for code in "ab":
        # Streamlit's media files are identified by samples of the start, middle and end.
        rows.loc[5_000, "code"] = code
        session.upload_file("rows.csv", rows.to_csv(index=False).encode())
        path = download_file(session, "Download as CSV").path()
        assert path.stat().st_size > 2**20 and pd.read_csv(path)["code"][5_000] == code


def test_file_arrives_once_and_whole_beside_other_sessions_and_has_no_address(browser, download_session):
    other_session = BrowserSession(browser, download_session.address)
    other_session.page.evaluate(
        "setInterval(() => document.querySelectorAll('.stButton button')[1].click(), 100)"
    )
    downloads = []
    download_session.page.on("download", lambda download: downloads.append(download))
    expected_digest = hashlib.sha256(random.Random(0).randbytes(350_000)).digest()
    for _attempt in range(3):
        download = download_file(download_session, "Large")
        assert hashlib.sha256(download.path().read_bytes()).digest() == expected_digest
    other_session.context.close()
    assert [download.url.split(":")[0] for download in downloads] == ["blob"] * 3
    assert not [url for url in download_session.request_urls if "/media/" in url and "/static/" not in url]


def test_error_while_building_is_displayed(download_session):
    download_session.click_control("Broken")
    assert "The sheet has too many rows." in download_session.text
