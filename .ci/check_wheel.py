"""Check an installed regkit from an empty directory: `regkit fit` runs, and the dashboard renders a page.

Usage: python .ci/check_wheel.py PATH_OF_THE_INSTALLED_REGKIT_COMMAND
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.browser.dashboard import BrowserSession, launch_chromium


def check_fit(command, **process_options):
    arguments = ["fit", "advertising", "Sales ~ TV", "--json", "--lang=fr", "--report=report.html"]
    output = subprocess.check_output([command, *arguments], **process_options)
    # From An Introduction to Statistical Learning, table 3.2.
    assert round(json.loads(output)["statistics"]["r2"], 3) == 0.612


def check_dashboard(command, **process_options):
    with subprocess.Popen(
        [command, "--no-browser"], stdout=subprocess.PIPE, text=True, **process_options
    ) as server:
        try:
            address = next(
                match[0] for line in server.stdout if (match := re.search(r"http://[\d.:]+", line))
            )
            with launch_chromium() as browser:
                session = BrowserSession(browser, address, "simple_regression")
                assert session.chart_count and "0.612" in session.text, session.text
        finally:
            server.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment["REGKIT_STATE_DIRECTORY"] = directory
        for check in (check_fit, check_dashboard):
            check(Path(sys.argv[1]).resolve(), cwd=directory, env=environment)
    print("The installed regkit fits a model and serves the dashboard.")
