"""Test data that exposes differences between partitioned and in-memory fits, and partitioning helpers."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

FORMULA = "y ~ x * city + poly(z, 2) + when"


def make_sales(n=900, seed=0):
    """Return time-sorted rows with missing values, a zero weight, and levels only in the last rows."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n).round(4),
            "z": rng.uniform(1990, 2020, n).round(2),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n) * 7, "s"),
            "city": rng.choice(["Lyon", "Nice", "Paris"], n),
            "shop": rng.integers(1, 40, n),
            "w": rng.uniform(0.5, 2, n).round(3),
        }
    )
    frame.loc[n - 12 :, ["city", "shop"]] = "Agen", 0
    noise = rng.standard_t(6, n) * (1 + frame.x.abs() / 2)
    frame["y"] = (50 + 2 * frame.x + 3 * (frame.city == "Nice") + (frame.z - 2005) ** 2 / 50 + noise).round(4)
    frame.loc[5 : n - 20 : 37, "x"] = np.nan
    frame.loc[11 : n - 20 : 101, "city"] = None
    frame.loc[3, "w"] = 0
    return frame


def partition_frame(frame, *bounds):
    """Return a Dask DataFrame split at the row positions `bounds`; a repeated bound gives an empty block."""
    edges = [0, *bounds, len(frame)]
    partitions = [dask.delayed(frame.iloc[start:stop], traverse=False) for start, stop in pairwise(edges)]
    return dd.from_delayed(partitions, meta=frame.iloc[:0])


def write_partitions(frame, directory, suffix="parquet", files=3, **options):
    directory.mkdir(exist_ok=True)
    for file_number, rows in enumerate(np.array_split(np.arange(len(frame)), files), 9):
        write_part = getattr(frame.iloc[rows], "to_" + suffix.split(".")[0])
        write_part(directory / f"part-{file_number}.{suffix}", index=False, **options)
    return directory


def assert_close(actual, expected, tolerance=1e-9):
    if isinstance(expected, pd.DataFrame):
        assert actual.index.tolist() == expected.index.tolist()
        actual, expected = actual.select_dtypes("number"), expected.select_dtypes("number")
        # A p-value amplifies the rounding error of its statistic.
        actual, expected = (table.drop(columns="p_value", errors="ignore") for table in (actual, expected))
    elif hasattr(expected, "keys"):
        names = [name for name in expected.keys() if not name.endswith("p_value")]  # noqa: SIM118
        actual, expected = [actual[name] for name in names], [expected[name] for name in names]
    assert_allclose(np.asarray(actual, float), np.asarray(expected, float), rtol=tolerance, atol=1e-12)


def format_notes(notes):
    return [str(note) for note in notes if note.code != "sampled"]
