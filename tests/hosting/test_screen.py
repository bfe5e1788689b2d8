"""The serialised screen state, and the actions and prompts that keep a tab's work."""

import json
from datetime import date

import pandas as pd
import pytest

from regkit.analysis import Analysis, ModelSpec, Source
from regkit.messages import RegkitError
from regkit.tables import Filter
from regkit.ui.runtime import hosting, session
from regkit.ui.runtime.screen import ScreenState, parse_screen, serialize_screen
from regkit.ui.runtime.streamlit_internals import RunInterrupted
from regkit.ui.runtime.tab import TabIdentity
from regkit.ui.runtime.user_session import AnalysisState
from tests.pages.page import PageDriver, simulate_data

MODELS = {
    "multiple_regression": ModelSpec.from_options("y ~ x", covariance="hc3", level=0.9),
    "regularization": ModelSpec.from_options("y ~ .", "lasso", tuning=0.25),
}
SCREEN = ScreenState(
    AnalysisState(Analysis(Source("file", "é.csv", "a" * 64), steps=(Filter("x > 0"),)), MODELS),
    "predict",
    {
        ("predict", "details-tab"): ("Score a file",),
        ("predict", "values"): {"x": 1.5, "day": pd.Timestamp("2024-02-29 09:30"), "items": "a"},
        ("simple_regression", "at"): date(2024, 2, 29),
        ("", "export-rows"): False,
    },
    "fr",
)


def test_screen_state_survives_serialisation():
    assert parse_screen(serialize_screen(SCREEN)) == SCREEN


@pytest.mark.parametrize("name", ["analysis", "models", "page", "settings", "language"])
def test_damaged_screen_state_is_refused(name):
    with pytest.raises(RegkitError):
        parse_screen(json.dumps(json.loads(serialize_screen(SCREEN)) | {name: [[1]]}))


@pytest.mark.parametrize("browser_id", ["", "local", None, 7])
def test_malformed_browser_id_is_replaced(browser_id):
    assert len(TabIdentity.from_report({"browser_id": browser_id}).browser_id) == 32


def test_interrupted_action_is_retried_once():
    page, attempts = PageDriver("data", "advertising"), []

    def add_filter():
        attempts.append(len(attempts))
        if len(attempts) == 1:
            raise RunInterrupted
        session.edit_analysis(steps=(Filter("TV > 1"),))

    assert page.run_action(add_filter).analysis.steps == ()
    assert page.rerun_app().rerun_app().analysis.steps == (Filter("TV > 1"),) and attempts == [0, 1]


def test_published_file_that_is_gone_is_not_replaced_silently():
    page = PageDriver("multiple_regression", "advertising")
    page.run_action(session.open_analysis, Analysis(Source("published", "sales.csv", "a" * 64)))
    assert "no longer published" in page.text and not page.errors and not page.charts


def test_unrelated_upload_starts_without_steps():
    page = PageDriver("multiple_regression", simulate_data(40, 2, 1))
    page.run_action(session.edit_analysis, steps=(Filter("x1 > -9"),))
    page.run_action(session.open_upload, "other.csv", b"x1,z\n1,2\n2,5\n4,4\n7,9\n")
    assert page.analysis.steps == () and "left out" not in page.text


def test_unwritable_state_directory_is_reported(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setattr(hosting, "get_state_directory", lambda: tmp_path / "file")
    page = PageDriver("data", simulate_data(40, 2, 1))
    assert page.text.count("will not survive a restart") == 1 and "has 40 rows" in page.text
