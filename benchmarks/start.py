"""Time whole commands, from the start of the process to its exit: python -m benchmarks.start [--cold-only].

regkit is byte-compiled first, as pip does when it installs a package. A cold run has an empty numba cache.
"""

import argparse
import compileall
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import regkit
from benchmarks.measure import format_duration, print_table

PACKAGE_DIRECTORY = Path(regkit.__file__).parent
RUN_COUNT = 3
PLAIN_FIT = '-m regkit fit advertising "Sales ~ TV"'
SCRIPT = 'import regkit; print(regkit.ols("Sales ~ TV", regkit.load_example("advertising")))'
COMMANDS = {
    '`regkit fit advertising "Sales ~ TV"`': PLAIN_FIT,
    "with `--lang fr`": f"{PLAIN_FIT} --lang fr",
    "with `--report`": f"{PLAIN_FIT} --report report.html",
    "`fit` on a CSV file": '-m regkit fit credit.csv "Balance ~ ."',
    "`fit` on a workbook": '-m regkit fit credit.xlsx "Balance ~ ."',
    "`fit --method lasso`": '-m regkit fit hitters "Salary ~ ." --method lasso',
    "`predict`": "-m regkit predict model.json credit.csv",
    "`table`": '-m regkit table advertising "Sales ~ TV" "Sales ~ TV + Radio"',
    "`ols` in a script": f"-c {shlex.quote(SCRIPT)}",
}
COLD_METHODS = ("lasso", "elastic_net", "ridge", "group_lasso")


def time_python(arguments: str, directory: Path, is_cold: bool) -> float:
    """Return the time of `python arguments`, run in `directory`."""
    environment = os.environ | {"PYTHONPATH": str(PACKAGE_DIRECTORY.parent)}
    if is_cold:
        environment["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=directory)
    command, start = [sys.executable, *shlex.split(arguments)], time.perf_counter()
    subprocess.run(command, cwd=directory, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start


def compare_times(arguments: str, reference: str, directory: Path, is_cold: bool) -> tuple[str, float]:
    """Return the best time of `arguments` and its ratio to that of `reference`, from alternating runs."""
    runs = [
        [time_python(side, directory, is_cold) for side in (arguments, reference)] for _ in range(RUN_COUNT)
    ]
    seconds, reference_seconds = map(min, zip(*runs, strict=True))
    return format_duration(seconds), seconds / reference_seconds


def measure_commands(directory: Path) -> Iterator[tuple[str, str, str]]:
    frame = regkit.load_example("credit").frame
    frame.to_csv(directory / "credit.csv", index=False)
    frame.to_excel(directory / "credit.xlsx", index=False)
    regkit.save(regkit.ols("Balance ~ .", frame), directory / "model.json")
    regkit.lasso("Salary ~ .", regkit.load_example("hitters"))
    for label, arguments in COMMANDS.items():
        duration, ratio = compare_times(arguments, '-c "import pandas"', directory, is_cold=False)
        yield label, duration, f"{ratio:.2f} × `import pandas`"


def measure_cold_fits(directory: Path) -> Iterator[tuple[str, str, str]]:
    reference = '-m regkit fit hitters "Salary ~ ."'
    for method in COLD_METHODS:
        duration, ratio = compare_times(f"{reference} --method {method}", reference, directory, is_cold=True)
        yield f"cold `--method {method}`", duration, f"{ratio:.2f} × `ols`"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cold-only", action="store_true")
    measurements = (
        [measure_cold_fits] if parser.parse_args().cold_only else [measure_commands, measure_cold_fits]
    )
    compileall.compile_dir(PACKAGE_DIRECTORY, quiet=1)
    with tempfile.TemporaryDirectory() as directory:
        rows = (row for measure_rows in measurements for row in measure_rows(Path(directory)))
        print_table(("Command", "Time", "Ratio"), rows)


if __name__ == "__main__":
    main()
