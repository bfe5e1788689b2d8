import os
from importlib.util import find_spec

import pytest

from tests.browser.dashboard import CHROMIUM_PATH, BrowserSession, launch_chromium, run_server


@pytest.fixture(scope="session")
def browser():
    if not (CHROMIUM_PATH and find_spec("playwright")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on PATH and Playwright")
    with launch_chromium() as chromium_browser:
        yield chromium_browser


@pytest.fixture(scope="session")
def server_url(browser, tmp_path_factory):
    """Yield the URL of a shared `--public` server, and fail at teardown if it logged a traceback."""
    log = tmp_path_factory.mktemp("server") / "log"
    with log.open("w") as file, run_server("--public", log=file) as (address, _process):
        yield address
    assert "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture
def open_session(browser, server_url):
    """Yield a function that opens `path` in a new browser session. All sessions are closed at teardown."""
    sessions = []

    def create_session(path="", **context_options):
        sessions.append(BrowserSession(browser, server_url, path, **context_options))
        return sessions[-1]

    yield create_session
    for session in sessions:
        session.context.close()
