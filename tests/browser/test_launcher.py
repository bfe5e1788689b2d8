"""`regkit app` refuses at launch what no page could resolve."""

import subprocess
import sys

import pandas as pd
import pytest

import regkit
from tests.browser.dashboard import PROJECT_ROOT, TIMEOUT_SECONDS


@pytest.mark.parametrize(
    ("names", "expected_message"),
    [
        (["other.csv", "saved.json"], "saved.json does not fit other.csv"),
        (["other.csv", "copy/other.csv"], "Two of the files are named other.csv"),
        (["rows.csv", "saved.json", "copy/saved.json"], "Two of the files are named saved.json"),
    ],
)
def test_launcher_refuses_files_that_conflict(tmp_path, names, expected_message):
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "y": [2, 3, 7, 8]})
    for directory in (tmp_path, tmp_path / "copy"):
        directory.mkdir(exist_ok=True)
        frame.to_csv(directory / "rows.csv", index=False)
        frame.add_prefix("other_").to_csv(directory / "other.csv", index=False)
        regkit.save(regkit.ols("y ~ x", regkit.read_table(directory / "rows.csv")), directory / "saved.json")
    command = [sys.executable, "-m", "regkit", "app", "--no-browser", *(tmp_path / name for name in names)]
    result = subprocess.run(
        command, cwd=PROJECT_ROOT, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert result.returncode and expected_message in result.stderr and "Traceback" not in result.stderr
