"""A script or a saved analysis replays on the data that the Export menu offers beside it."""

import runpy

import numpy as np
import pytest

import regkit
from tests.browser.dashboard import BrowserSession, run_server
from tests.browser.test_export import download_export

X, Y = [1, 2, 3, 4, 5, 6], [2.5, 3.5, 7.5, 8.5, 9.5, 13.5]
CELLS = "x\ty\n" + "".join(f"{x}\t{y}\n" for x, y in zip(X, Y, strict=True))


def assert_replays(session, monkeypatch, directory):
    directory.mkdir()
    monkeypatch.chdir(directory)
    with session.page.expect_download() as data_download:
        download_export(session, "Code", "Its data")
    data_download.value.save_as(data_path := directory / data_download.value.suggested_filename)
    scripted_model = runpy.run_path(str(download_export(session, "Code", "Script")))["model"]
    saved = regkit.load(download_export(session, "Save and open", "Save the analysis"))
    table = regkit.read_table(download_export(session, "Save and open", "Its data"))
    assert data_path.read_text() == CELLS and table.digest == saved.analysis.source.digest
    for model in (scripted_model, saved.refit(table)):
        assert model.coefficients["estimate"].tolist() == pytest.approx(np.polyfit(X, Y, 1)[::-1])


def test_published_and_pasted_data_can_be_replayed(browser, tmp_path, monkeypatch):
    (tmp_path / "cells.tsv").write_text(CELLS)
    with run_server(tmp_path / "cells.tsv", "--public") as (address, _process):
        session = BrowserSession(browser, address, "multiple_regression")
        assert_replays(session, monkeypatch, tmp_path / "published")
        session.open_path("data")
        session.click_control("Paste cells")
        session.page.get_by_label("Cells copied from a spreadsheet").fill(CELLS)
        session.page.get_by_label("Cells copied from a spreadsheet").blur()
        session.click_control("Read these cells")
        session.navigate_to("Multiple regression")
        assert "Pasted cells" in session.sidebar.inner_text()
        assert_replays(session, monkeypatch, tmp_path / "pasted")
