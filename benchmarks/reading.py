"""Benchmark regkit's reader, which infers the format, against pandas with explicit format options.

python -m benchmarks.reading [--quick]
"""

import argparse
import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xlsxwriter

from benchmarks.measure import format_duration, measure_best_time, measure_peak_memory, print_table
from regkit import read_table
from regkit.io import get_example_path

PeerReader = Callable[[Path], pd.DataFrame]


def simulate_numeric_frame(row_count: int, column_count: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(100, 30, (row_count, column_count)).round(5)
    return pd.DataFrame(values).add_prefix("x")


def to_csv_bytes(frame: pd.DataFrame) -> bytes:
    sink = pa.BufferOutputStream()
    write_options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), sink, write_options)
    return cast("bytes", (",".join(frame.columns) + "\n").encode() + sink.getvalue().to_pybytes())


def simulate_mixed_frame(row_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    frame = simulate_numeric_frame(row_count, 8).mask(rng.random((row_count, 8)) < 0.02)
    frame["city"] = rng.choice(["Lille", "Lyon", "Nantes", "Rennes"], row_count)
    frame["day"] = (np.datetime64("2020-01-01") + rng.integers(0, 1500, row_count)).astype(str)
    return frame


def write_workbook(path: Path, frame: pd.DataFrame) -> None:
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for column_index, (name, column) in enumerate(frame.items()):
            sheet.write_column(0, column_index, [name, *column.astype(object).where(column.notna(), None)])


def generate_cases(data_directory: Path, size_divisor: int) -> Iterator[tuple[str, Path, PeerReader]]:
    path, row_count = data_directory / "table.csv", 790_000 // size_divisor
    yield "The Advertising example", get_example_path("advertising"), pd.read_csv
    for title, case_row_count in (
        ("Clean CSV, a tenth of the rows", row_count // 10),
        ("Clean CSV", row_count),
    ):
        path.write_bytes(to_csv_bytes(simulate_numeric_frame(case_row_count, 20)))
        yield title, path, pd.read_csv
    path.write_bytes(path.read_bytes().translate(bytes.maketrans(b",.", b";,")).replace(b"\n", b"\r\n"))
    yield "Semicolons and decimal commas", path, partial(pd.read_csv, sep=";", decimal=",")
    path.write_bytes(to_csv_bytes(simulate_mixed_frame(row_count)))
    yield (
        "Labels, dates and gaps",
        path,
        partial(pd.read_csv, parse_dates=["day"], dtype={"city": "category"}),
    )
    path.write_bytes(to_csv_bytes(simulate_numeric_frame(500 // size_divisor, 20_000)))
    yield "Wide CSV", path, pd.read_csv
    path, row_count = data_directory / "table.xlsx", 100_000 // size_divisor
    for title, frame in (
        ("Workbook", simulate_numeric_frame(row_count, 10)),
        ("Workbook with labels, dates and gaps", simulate_mixed_frame(row_count).astype({"day": "M8[us]"})),
    ):
        write_workbook(path, frame)
        yield title, path, partial(pd.read_excel, engine="calamine")


def measure_read_memory(path: Path) -> int:
    # Imports are not counted.
    write_workbook(small_path := path.with_name("small.xlsx"), simulate_mixed_frame(20))
    for warm_up_path in (get_example_path("auto"), small_path):
        read_table(warm_up_path)
    return measure_peak_memory(partial(read_table, path))


def benchmark_case(title: str, path: Path, read_with_pandas: PeerReader) -> list[str]:
    frame = read_table(path).frame
    (row_count, column_count), frame_bytes = frame.shape, frame.memory_usage(deep=True).sum()
    del frame
    regkit_seconds, pandas_seconds = (
        measure_best_time(partial(read_table, path)),
        measure_best_time(partial(read_with_pandas, path)),
    )
    # Use a new process, which has no freed memory to reuse.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        memory_ratio = (
            f"{pool.submit(measure_read_memory, path).result() / frame_bytes:.1f}"
            if frame_bytes > 1e6
            else "–"
        )
    shape, megabytes = f"{row_count:,} × {column_count:,}", f"{path.stat().st_size / 1e6:.4g}"
    return [
        title,
        shape,
        megabytes,
        format_duration(regkit_seconds),
        format_duration(pandas_seconds),
        f"{regkit_seconds / pandas_seconds:.2f}",
        memory_ratio,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the sizes")
    with tempfile.TemporaryDirectory() as data_directory:
        result_rows = (
            benchmark_case(*case)
            for case in generate_cases(Path(data_directory), 10 if parser.parse_args().quick else 1)
        )
        print_table(
            ["File", "Size", "MB", "regkit", "pandas", "regkit / pandas", "Peak memory / table"], result_rows
        )


if __name__ == "__main__":
    main()
