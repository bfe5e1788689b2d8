"""Long jobs wait for a slot, and are cancelled when Streamlit stops their script."""

import contextlib
import threading
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.progress import report_progress
from regkit.solvers.threads import map_parallel
from regkit.ui.runtime import jobs


class ScriptInterrupted(BaseException):
    """Simulates the exception that Streamlit raises from a rendering call once a newer run has started."""


@pytest.fixture
def progress_bar(monkeypatch):
    monkeypatch.setattr(jobs, "_slots", threading.Semaphore(1))
    placeholder = Mock()
    token = jobs._progress_placeholder.set(placeholder)
    yield placeholder.progress
    jobs._progress_placeholder.reset(token)


def test_short_job_runs_without_a_free_slot(progress_bar, monkeypatch):
    monkeypatch.setattr(jobs, "SLOT_THRESHOLD_SECONDS", 1000)
    with jobs._slots, jobs.track_job():
        report_progress(1, 2)
    progress_bar.assert_not_called()


def test_queued_job_shows_waiting_message(progress_bar, monkeypatch):
    monkeypatch.setattr(jobs, "SLOT_THRESHOLD_SECONDS", 0)
    progress_bar.side_effect = ScriptInterrupted
    with jobs._slots, contextlib.suppress(ScriptInterrupted), jobs.track_job():
        report_progress(1, 2)
    progress_bar.assert_called_once_with(0.5, "Waiting for another long computation to end…")


@pytest.mark.parametrize("method", ["ols", "lasso", "pls"])
def test_cancelled_fit_releases_its_slot(progress_bar, monkeypatch, method):
    monkeypatch.setattr(jobs, "SLOT_THRESHOLD_SECONDS", 0)
    progress_bar.side_effect = ScriptInterrupted
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300_000, 10))).add_prefix("x")
    with pytest.raises(ScriptInterrupted), jobs.track_job():
        getattr(regkit, method)("x0 ~ .", frame)
    assert jobs._slots.acquire(blocking=False)


@pytest.mark.parametrize("is_contended", [False, True])
def test_job_on_a_shared_server_stays_on_its_thread_and_yields(progress_bar, monkeypatch, is_contended):
    monkeypatch.setattr(jobs, "run_scheduler", Mock(is_contended=is_contended))
    with jobs.track_job():
        thread_ids = set(map_parallel(lambda _index: threading.get_ident(), range(4)))
    assert (threading.get_ident() in thread_ids) == is_contended
    assert jobs.run_scheduler.yield_to_queued_runs.call_count == 1 + 4
