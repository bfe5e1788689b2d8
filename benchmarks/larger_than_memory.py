"""Benchmark least squares and the cross-validated LASSO on Parquet files against the time to read them.

python -m benchmarks.larger_than_memory [--million-rows 10]

Each measurement runs in its own process, whose total peak memory is reported. The files are generated
in a temporary directory (26 MB for each million rows), and deleted at the end.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import format_duration, print_table
from regkit.solvers.threads import CPU_COUNT

ROWS_PER_FILE = 1_000_000
PREDICTOR_NAMES = [f"x{column_number}" for column_number in range(1, 21)]
SLOPES = np.where(np.arange(20) < 8, np.linspace(1, -1, 20), 0.0)
PEERS = ("statsmodels OLS", "scikit-learn LassoCV")
# The peers hold about 1 GB for each million rows, so they read fewer files.
PEER_FILE_COUNT = 2

FilePaths = list[Path]
# A task does its imports and returns the workload to time, which returns the slopes and the pass count.
Workload = Callable[[], tuple[np.ndarray | None, int]]


def write_file(data_directory: Path, is_mixed: bool, file_index: int) -> Path:
    """Write one file. If `is_mixed`, it has a factor of 8 levels, and 2% of 3 predictors are missing."""
    rng = np.random.default_rng(file_index)
    x = rng.standard_normal((len(PREDICTOR_NAMES), ROWS_PER_FILE), np.float32)
    x += 0.5 * rng.standard_normal(ROWS_PER_FILE, np.float32)
    columns = [(column * 100).round().astype(np.float64) / 100 for column in x]
    y = sum(map(np.multiply, SLOPES, columns, strict=False)) + 3 + 2 * rng.standard_normal(ROWS_PER_FILE)
    path = data_directory / f"part-{file_index}.parquet"
    arrays = dict(zip([*PREDICTOR_NAMES, "y"], [*columns, y.round(2)], strict=True))
    if is_mixed:
        for name in PREDICTOR_NAMES[:3]:
            arrays[name] = pa.array(arrays[name], mask=rng.random(ROWS_PER_FILE) < 0.02)
        arrays["zone"] = pa.array(list("abcdefgh")).take(rng.integers(0, 8, ROWS_PER_FILE))
    pq.write_table(pa.table(arrays), path, row_group_size=ROWS_PER_FILE // 2)
    return path


def prepare_read(files: FilePaths) -> Workload:
    """Return a workload that reads and discards batches on all cores.

    This is faster than `read_parquet` in pandas or Dask.
    """
    import pandas  # noqa: F401

    def count_rows(path: Path) -> int:
        return sum(map(len, pq.ParquetFile(path).iter_batches(65_536, use_threads=False)))

    def run_workload() -> tuple[None, int]:
        with ThreadPoolExecutor(CPU_COUNT) as pool:
            assert sum(pool.map(count_rows, files)) == len(files) * ROWS_PER_FILE
        return None, 1

    return run_workload


def prepare_fit(method: str, use_dask: bool, files: FilePaths) -> Workload:
    """Return a workload that fits `method` with regkit, on a Dask DataFrame if `use_dask` is true."""
    import regkit

    def fit_slopes(pattern: Path) -> np.ndarray:
        if use_dask:
            import dask.dataframe as dd

            data = dd.read_parquet(sorted(map(str, pattern.parent.glob(pattern.name))))
        else:
            data = regkit.read_blocks(pattern)
        result = getattr(regkit, method.split()[0])("y ~ .", data)
        if method == "ols printed":
            str(result)
        coefficients = (result.at() if method == "lasso" else result).coefficients
        return cast("np.ndarray", coefficients["estimate"][PREDICTOR_NAMES].to_numpy())

    def run_workload() -> tuple[np.ndarray, int]:
        passes: list[bool] = []
        with patch(
            "regkit.partitioned.engine.report_progress", lambda done, total: passes.append(done == total)
        ):
            return fit_slopes(files[0].with_name("part-*.parquet")), sum(passes)

    # Warm up, so that imports and kernel compilation are not timed. The peers' imports are also excluded.
    fit_slopes(files[0])
    return run_workload


def prepare_peer_fit(name: str, files: FilePaths) -> Workload:
    from sklearn.linear_model import LassoCV
    from statsmodels.api import OLS, add_constant

    def run_workload() -> tuple[np.ndarray, int]:
        frame = pq.read_table(files).to_pandas(self_destruct=True)
        y = frame.pop("y").to_numpy()
        if name == "statsmodels OLS":
            fit = OLS(y, add_constant(frame.to_numpy())).fit()
            return fit.params[1:] + 0 * fit.bse[1:], 1
        return LassoCV(cv=10, precompute=True).fit(frame.to_numpy(), y).coef_, 1

    return run_workload


def _measure_task(
    task: Callable[[FilePaths], Workload], files: FilePaths, repeat_count: int
) -> tuple[float, int, int]:
    """Return the minimum seconds, the pass count and the process's peak bytes for `task`."""
    run_workload, times = task(files), []
    for _repeat in range(repeat_count):
        start = time.perf_counter()
        slopes, pass_count = run_workload()
        times.append(time.perf_counter() - start)
    assert slopes is None or np.abs(slopes - SLOPES).max() < 0.05
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return min(times), pass_count, peak_bytes


def run_in_subprocess(action: Callable[..., Any], *arguments: object) -> tuple[float, int, int]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return cast("tuple[float, int, int]", pool.submit(action, *arguments).result())


def generate_files(data_directory: Path, is_mixed: bool, file_count: int) -> None:
    with ThreadPoolExecutor(CPU_COUNT) as pool:
        list(pool.map(partial(write_file, data_directory, is_mixed), range(file_count)))


def run_benchmarks(data_directory: Path, is_mixed: bool, file_count: int) -> Iterator[list[object]]:
    tasks: dict[str, Callable[[FilePaths], Workload]] = {
        "Reading into Arrow": prepare_read,
        "regkit OLS": partial(prepare_fit, "ols", False),
        "regkit LASSO, 10 folds": partial(prepare_fit, "lasso", False),
    }
    if not is_mixed:
        tasks["regkit OLS and its influential rows"] = partial(prepare_fit, "ols printed", False)
        tasks["regkit OLS, Dask DataFrame"] = partial(prepare_fit, "ols", True)
        tasks |= {name: partial(prepare_peer_fit, name) for name in PEERS}
    # A child process inherits its parent's peak RSS, so the parent must not generate the data.
    run_in_subprocess(generate_files, data_directory, is_mixed, file_count)
    all_files, read_seconds = [data_directory / f"part-{index}.parquet" for index in range(file_count)], 0.0
    for name, task in tasks.items():
        files, repeat_count = (all_files[:PEER_FILE_COUNT], 1) if name in PEERS else (all_files, 3)
        seconds, pass_count, peak_bytes = run_in_subprocess(_measure_task, task, files, repeat_count)
        read_seconds = read_seconds or seconds
        yield [
            f"{len(files) * ROWS_PER_FILE:,}" + ", a factor and gaps" * is_mixed,
            name,
            format_duration(seconds / len(files)),
            pass_count,
            f"{seconds / pass_count / read_seconds:.2f}" if "regkit" in name else "",
            f"{peak_bytes / 1e9:.2f} GB",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--million-rows", type=int, default=10)
    parser.add_argument("--temp-directory", type=Path, help="where to make the temporary directory")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.temp_directory) as data_directory:
        result_rows = (
            row
            for is_mixed in (False, True)
            for row in run_benchmarks(Path(data_directory), is_mixed, options.million_rows)
        )
        print_table(
            ["Rows", "Task", "Per million rows", "Passes", "Each pass ÷ Arrow", "Peak memory"], result_rows
        )


if __name__ == "__main__":
    main()
