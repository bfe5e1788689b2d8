"""Lost connections, idle browsers and "Forget my data", under `streamlit run` with short timeouts."""

import time
from contextlib import contextmanager

import pytest

from tests.browser.dashboard import PROJECT_ROOT, TIMEOUT_SECONDS, BrowserSession, run_server
from tests.browser.work import FRAME, assert_work_is_shown, encode_csv, start_work

# Runs at server start-up. The file "held" exists until the uploaded table is garbage collected, and the
# idle timeout is zero while the file "expire" exists.
SITECUSTOMIZE_SOURCE = """
import pathlib, weakref
from regkit.ui.runtime import hosting, results

directory, read_table = pathlib.Path(__file__).parent, results.read_table

def read_and_watch(*arguments, **options):
    table = read_table(*arguments, **options)
    if options.get("name") == "mine.csv":
        (directory / "held").touch()
        weakref.finalize(table.frame, (directory / "held").unlink)
    return table

results.read_table = read_and_watch
hosting.get_retention_policy = lambda: hosting.RetentionPolicy(0 if (directory / "expire").exists() else 1800)
"""
# Lets a test close the page's WebSocket, and make each attempt to reconnect fail.
OUTAGE_SCRIPT = """
window.WebSocket = class extends WebSocket {
  constructor(url, protocols) {
    super(window.isOffline ? url.replace("/stream", "/absent") : url, protocols);
    window.socket = this;
  }
};
"""
RECONNECTION_SECONDS = 2


@pytest.fixture(scope="module")
def marker_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("markers")
    (directory / "sitecustomize.py").write_text(SITECUSTOMIZE_SOURCE)
    return directory


@pytest.fixture(scope="module")
def address(browser, marker_directory):
    environment = {
        "PYTHONPATH": f"{marker_directory}:{PROJECT_ROOT}",
        "REGKIT_STATE_DIRECTORY": str(marker_directory / "state"),
        "STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL": str(RECONNECTION_SECONDS),
    }
    with run_server(script=PROJECT_ROOT / "app.py", environment=environment) as (address, _process):
        yield address


def wait_until_freed(marker_directory):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while (marker_directory / "held").exists():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextmanager
def expire_idle_browsers(marker_directory):
    assert (marker_directory / "held").exists()
    (marker_directory / "expire").touch()
    yield
    (marker_directory / "expire").unlink()


def test_work_survives_a_disconnection_and_the_loss_of_its_data(browser, address, marker_directory):
    context = browser.new_context(locale="en-US")
    context.add_init_script(OUTAGE_SCRIPT)
    session = BrowserSession(browser, address, "data", context=context)
    start_work(session)
    request = session.page.evaluate("regkitTab.answeredRequest")
    session.page.evaluate("window.isOffline = true; socket.close()")
    session.page.wait_for_timeout(2000 * RECONNECTION_SECONDS)
    session.page.evaluate("window.isOffline = false")
    # A new request for the tab's identity shows that the server has started a new session.
    session.page.wait_for_function("request => regkitTab.answeredRequest !== request", arg=request)
    session.wait_for_page()
    assert_work_is_shown(session)

    with expire_idle_browsers(marker_directory):
        wait_until_freed(marker_directory)
    session.click_control("Checks", "tab")
    session.main.get_by_text("is no longer on the server").wait_for()
    session.wait_until_idle()
    assert "Advertising" not in session.sidebar.inner_text() and "x2 > -1" in session.sidebar.inner_text()
    session.upload_file("mine.csv", encode_csv(FRAME))
    assert_work_is_shown(session)
    assert not (marker_directory / "state").exists()

    session.reload_page()
    session.click_control("Forget my data")
    wait_until_freed(marker_directory)
    context.close()


def test_upload_of_a_closed_tab_is_freed_on_an_idle_server(browser, address, marker_directory):
    session = BrowserSession(browser, address, "data")
    session.upload_file("mine.csv", encode_csv(FRAME))
    session.navigate_to("Multiple regression")
    session.context.close()
    with expire_idle_browsers(marker_directory):
        wait_until_freed(marker_directory)
