"""Helpers that run a loopback server and drive it with Chromium, for the browser tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[2]
CHROMIUM_PATH = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
# Headless Chromium needs the SwiftShader flag to render WebGL in software.
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-quic", "--enable-unsafe-swiftshader"]
TIMEOUT_SECONDS = 90
# Sets `isAwaitingServer` from each request until the server's next message.
REQUEST_TRACKER_SCRIPT = """window.WebSocket = class extends WebSocket {
    constructor(...parameters) {
        super(...parameters);
        for (const name of ['message', 'close']) {
            this.addEventListener(name, () => { window.isAwaitingServer = false; });
        }
    }
    send(data) { window.isAwaitingServer = true; super.send(data); }
};"""
# Resolves once no script has run and no element has changed for 100 ms and four frames. Frames are counted
# because a chart is drawn some frames after its element, however slow the machine is.
IDLE_SCRIPT = """async () => {
    let idleSince, frameCount;
    const restart = () => { idleSince = performance.now(); frameCount = 0; };
    const observer = new MutationObserver(restart);
    observer.observe(document, {subtree: true, childList: true, attributeFilter: ['data-test-script-state']});
    for (restart(); frameCount < 4 || performance.now() - idleSince < 100; frameCount++) {
        await new Promise(requestAnimationFrame);
        const isIdle = document.querySelector('[data-testid=stApp]')?.dataset.testScriptState === 'notRunning'
            && !window.isAwaitingServer && !window.regkitTab?.messageQueue?.length
            && !document.querySelector('[data-stale=true], [data-testid=stSkeleton]');
        if (!isIdle) restart();
    }
    observer.disconnect();
    return true;
}"""


@contextmanager
def run_server(*arguments, script=None, environment=None, log=None, port=0):
    """Run `regkit app ARGUMENTS`, or `streamlit run SCRIPT`, and yield the server's URL and process.

    Its state directory is temporary, unless `environment` names one.
    """
    with socket.create_server(("127.0.0.1", port)) as probe:
        port = probe.getsockname()[1]
    state_directory = tempfile.TemporaryDirectory()
    if script:
        command = [
            "streamlit",
            "run",
            str(script),
            f"--server.port={port}",
            "--server.address=127.0.0.1",
            "--server.headless=true",
        ]
    else:
        command = ["regkit", "app", *map(str, arguments), f"--port={port}", "--no-browser"]
    process = subprocess.Popen(
        [sys.executable, "-m", *command],
        cwd=PROJECT_ROOT,
        env=os.environ
        | {"REGKIT_STATE_DIRECTORY": state_directory.name, "PYTHONUNBUFFERED": "1"}
        | (environment or {}),
        # Streamlit prints an uncaught exception on standard output if rich is installed.
        stdout=log or subprocess.DEVNULL,
        stderr=log,
    )
    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None and time.monotonic() < deadline, "the server did not start"
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}", process
    finally:
        process.kill()
        process.wait()
        state_directory.cleanup()


@contextmanager
def launch_chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=TIMEOUT_SECONDS * 500)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=CHROMIUM_FLAGS)


class BrowserSession:
    """One user session in its own browser context. Each action waits until the page has rerendered."""

    def __init__(self, browser, address, path="", context=None, **context_options):
        """Pass another session's `context` to open a second tab in its browser."""
        self.address = address
        self.context = context or browser.new_context(
            **{"viewport": {"width": 1280, "height": 900}, "locale": "en-US", **context_options}
        )
        self.page = self.context.new_page()
        self.page.add_init_script(REQUEST_TRACKER_SCRIPT)
        self.page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        self.request_urls = []
        self.page.on("request", lambda request: self.request_urls.append(request.url))
        self.main = self.page.get_by_test_id("stMain")
        self.sidebar = self.page.get_by_test_id("stSidebar")
        self.open_path(path)

    def open_path(self, path):
        self.page.goto(f"{self.address}/{path}")
        self.wait_for_page()

    def reload_page(self):
        self.page.reload()
        self.wait_for_page()

    def wait_for_page(self):
        self.page.locator("h1").first.wait_for()
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_function(IDLE_SCRIPT)

    def navigate_to(self, title):
        self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
        self.page.get_by_role("heading", level=1, name="regkit" if title == "Home" else title).wait_for()
        self.wait_until_idle()

    def click_control(self, name, role="button"):
        self.page.get_by_role(role, name=name).first.click()
        self.wait_until_idle()

    def fill_input(self, label, text):
        input_box = self.page.get_by_label(label, exact=True).first
        input_box.fill(text)
        input_box.press("Enter")
        self.wait_until_idle()

    def select_option(self, label, option):
        input_box = self.page.get_by_role("combobox", name=label).first
        input_box.click()
        input_box.fill(option)
        self.page.get_by_role("option", name=option, exact=True).click()
        self.page.keyboard.press("Escape")
        self.wait_until_idle()

    def upload_file(self, name, content):
        with self.page.expect_response(lambda response: "upload_file" in response.url):
            self.main.locator("input[type=file]").first.set_input_files(
                {"name": name, "mimeType": "text/plain", "buffer": content}
            )
        self.wait_until_idle()

    @property
    def text(self):
        return self.main.inner_text()

    @property
    def chart_count(self):
        """The number of charts with rendered content."""
        return self.main.locator(".js-plotly-plot:has(.trace, .hm, canvas)").count()

    def save_screenshot(self, path):
        """Save a full-page screenshot. The viewport is enlarged because Streamlit scrolls an inner
        element.
        """
        viewport_size = self.page.viewport_size
        self.page.set_viewport_size(
            {**viewport_size, "height": self.main.evaluate("element => element.scrollHeight")}
        )
        self.wait_until_idle()
        self.page.screenshot(path=path)
        self.page.set_viewport_size(viewport_size)
