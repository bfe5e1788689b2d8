"""Compatibility with firms.json, saved by regkit 0.1.0, which assumed day-first dates and dropped the firm
Total.
"""

import json
from pathlib import Path

import pandas as pd
import pytest
import statsmodels.formula.api as smf

from regkit.cli import main
from regkit.ui.export import reopening
from regkit.ui.runtime import published
from tests.pages.page import PageDriver

DATA_PATH, SAVED_PATH = (Path(__file__).with_name("version1") / name for name in ("firms.csv", "firms.json"))


def test_the_command_keeps_the_dates_and_the_excluded_firm(capsys):
    frame = pd.read_csv(DATA_PATH).query("firm != 'Faurecia'")
    frame["listed"] = (pd.to_datetime(frame["listed"], format="%d-%m-%y") - pd.Timestamp(0)).dt.days
    expected = smf.ols("sales ~ staff + listed", frame).fit().params
    assert main(["fit", str(DATA_PATH), str(SAVED_PATH), "--json"]) == 0
    coefficients = json.loads(capsys.readouterr().out)["coefficients"]
    assert [row["estimate"] for row in coefficients.values()] == pytest.approx(expected.tolist())


def test_another_file_is_still_ambiguous(capsys, tmp_path):
    (modified_path := tmp_path / "firms.csv").write_text(DATA_PATH.read_text().replace("Bic", "BIC"))
    assert main(["fit", str(modified_path), str(SAVED_PATH)]) == 2
    assert "start or end with the year" in capsys.readouterr().err


def assert_as_saved(analysis):
    assert (analysis.reading.formats, analysis.excluded) == ((("listed", "dmy"),), (5,))


def test_the_saved_analysis_can_be_published():
    datasets = published.PublishedDatasets()
    datasets.add_paths([str(DATA_PATH), str(SAVED_PATH)])
    assert_as_saved(datasets.default_analysis)


def test_a_user_session_can_open_the_saved_analysis():
    page = PageDriver("data").run_action(
        reopening.handle_saved_upload, SAVED_PATH.name, SAVED_PATH.read_bytes()
    )
    assert_as_saved(
        page.run_action(reopening._handle_data_upload, DATA_PATH.name, DATA_PATH.read_bytes()).analysis
    )
