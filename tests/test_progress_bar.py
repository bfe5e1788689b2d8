import io
import sys
import threading
import time

import nbformat
import pytest
from nbclient import NotebookClient

import regkit
from regkit import progress_bar
from regkit.messages import use_language
from regkit.progress import get_progress_callback, report_progress, use_progress_callback
from regkit.progress_bar import show_progress_bar

TIMEOUT_SECONDS = 60


class Terminal(io.StringIO):
    encoding = "utf-8"

    def isatty(self):
        return True


@pytest.fixture
def open_terminal(monkeypatch):
    """Return a function that replaces the standard streams, which pytest resets after a fixture's setup."""

    def replace_streams(delay_seconds=0.0):
        monkeypatch.setattr(progress_bar, "DELAY_SECONDS", delay_seconds)
        monkeypatch.setattr(progress_bar, "REFRESH_INTERVAL_SECONDS", 0.005)
        monkeypatch.setattr(sys, "stdout", Terminal())
        monkeypatch.setattr(sys, "stderr", Terminal())
        return sys.stderr

    return replace_streams


def wait_for_text(terminal, text):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while text not in terminal.getvalue():
        assert time.monotonic() < deadline, terminal.getvalue()
        time.sleep(0.005)


def get_visible_line(terminal):
    line = ""
    for update in terminal.getvalue().split("\r"):
        line = update + line[len(update) :]
    return line.strip()


def test_bar_shows_the_time_then_the_fraction_and_is_erased_after_an_interrupt(open_terminal):
    terminal = open_terminal()
    with pytest.raises(KeyboardInterrupt), use_language("fr"), show_progress_bar():
        wait_for_text(terminal, "Calcul")
        assert "|" not in terminal.getvalue()
        with show_progress_bar():
            report_progress(1, 2)
        wait_for_text(terminal, "|█████")
        raise KeyboardInterrupt
    assert get_visible_line(terminal) == "" and sys.stdout.getvalue() == ""


def test_quick_call_prints_nothing(open_terminal):
    terminal = open_terminal(delay_seconds=3600)
    regkit.ols("Sales ~ TV", regkit.load_example())
    assert terminal.getvalue() == ""


def test_fit_runs_under_a_bar(open_terminal, monkeypatch):
    terminal = open_terminal()
    table = regkit.load_example()
    estimator_type = type(regkit.ols("Sales ~ TV", table).estimator)
    terminal.truncate(0)
    monkeypatch.setattr(estimator_type, "fit", lambda *_: wait_for_text(terminal, "Computing"))
    regkit.ols("Sales ~ Radio", table)
    assert "Computing" in terminal.getvalue()


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
@pytest.mark.parametrize("replacement", [io.StringIO(), None])
def test_no_bar_if_a_stream_is_redirected(open_terminal, monkeypatch, stream, replacement):
    open_terminal()
    monkeypatch.setattr(sys, stream, replacement)
    with show_progress_bar():
        assert get_progress_callback() is None


def test_no_bar_in_another_thread_or_under_a_callback(open_terminal):
    open_terminal()
    callbacks = []
    record_callback = show_progress_bar()(lambda: callbacks.append(get_progress_callback()))
    thread = threading.Thread(target=record_callback)
    thread.start()
    thread.join()
    with use_progress_callback(print):
        record_callback()
    assert callbacks == [None, print]


def test_notebook_bar_is_drawn_in_its_cell_then_emptied():
    code = """
import time
from regkit import progress, progress_bar

progress_bar.DELAY_SECONDS = 0
with progress_bar.show_progress_bar():
    progress.report_progress(1, 4)
    while progress_bar._refresher.bar.handle is None:
        time.sleep(0.01)
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    bundles = []

    class RecordingClient(NotebookClient):
        def process_message(self, message, *arguments):
            bundles.append(message["content"].get("data", {}))
            return super().process_message(message, *arguments)

    RecordingClient(notebook, timeout=TIMEOUT_SECONDS).execute()
    assert any('<progress value="0.250"' in bundle.get("text/html", "") for bundle in bundles)
    assert [output.data for output in notebook.cells[0].outputs] == [{"text/plain": "", "text/html": ""}]
