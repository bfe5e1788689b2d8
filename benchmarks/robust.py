"""Time quantile and robust regression beside quantreg and robustbase, standard errors included.

Run `python -m benchmarks.robust [ROW_COUNT ...]`. It needs Rscript with both packages.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import regkit
from benchmarks.measure import format_duration, measure_best_time, print_table
from regkit.models.estimators.m_estimation.fit import MFit

ROW_COUNTS, PREDICTOR_COUNT = (1_000, 10_000, 100_000, 1_000_000), 5
BUDGET_SECONDS = 0.5
# The largest table on which each method of `rq` can be the fastest. Beyond it, they take minutes.
MAX_ROWS_BY_METHOD = {"br": 10_000, "fn": 100_000, "pfn": np.inf}


def simulate_rows(row_count: int) -> pd.DataFrame:
    """Return a response, then its predictors. A twentieth of the responses are wrong."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, PREDICTOR_COUNT))
    y = 1 + x.sum(axis=1) + rng.normal(size=row_count) + 20 * (rng.random(row_count) < 0.05)
    return pd.DataFrame({"y": y} | {f"x{index}": column for index, column in enumerate(x.T)})


def time_r(path: Path, shape: tuple[int, int], method: str) -> tuple[float, str, list[float]]:
    """Return the best time of `method` in R on the table in `path`, `method`, and the coefficients."""
    arguments = [Path(__file__).with_suffix(".R"), path, *shape, method, BUDGET_SECONDS]
    process = subprocess.run(["Rscript", *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True)
    seconds, *estimates = map(float, process.stdout.split())
    return seconds, method, estimates


def fit_coefficients(fit_model: Callable[..., MFit], frame: pd.DataFrame) -> pd.DataFrame:
    return fit_model("y ~ .", frame).coefficients


def measure_size(row_count: int, path: Path) -> Iterator[list[object]]:
    frame = simulate_rows(row_count)
    frame.to_numpy().T.tofile(path)
    quantile_methods = [method for method, max_rows in MAX_ROWS_BY_METHOD.items() if row_count <= max_rows]
    for fit_model, methods in ((regkit.fit_quantile, quantile_methods), (regkit.fit_robust, ["lmrob"])):
        compute_table = partial(fit_coefficients, fit_model, frame)
        table, seconds = compute_table(), measure_best_time(compute_table, BUDGET_SECONDS)
        r_seconds, method, r_estimates = min(time_r(path, frame.shape, method) for method in methods)
        difference = ((table["estimate"] - r_estimates).abs() / table["std_error"]).max()
        yield [
            fit_model.__name__,
            f"{row_count:,}",
            format_duration(seconds),
            f"{format_duration(r_seconds)} ({method})",
            f"{r_seconds / seconds:.1f}",
            f"{difference:.0e}",
        ]


def main() -> None:
    header = ["Function", "Rows", "regkit", "R", "Speed-up", "Largest difference, in standard errors"]
    with tempfile.TemporaryDirectory() as directory:
        row_counts = list(map(int, sys.argv[1:])) or ROW_COUNTS
        path = Path(directory) / "rows.bin"
        print_table(header, (row for row_count in row_counts for row in measure_size(row_count, path)))


if __name__ == "__main__":
    main()
