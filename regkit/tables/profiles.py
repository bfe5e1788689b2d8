"""Per-column summary statistics and missing-value counts."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from regkit.expressions import ColumnKind, infer_kind, to_numbers
from regkit.progress import report_progress
from regkit.tables.missing_codes import find_missing_codes
from regkit.tables.parsing.strings import Ints
from regkit.tables.table import Table, as_table

MAX_BINS = 20


@dataclass(frozen=True)
class ColumnProfile:
    """Summary statistics of one column. Dates are expressed in days since 1970-01-01."""

    name: str
    kind: ColumnKind
    missing_count: int
    distinct_count: int
    # Histogram counts, or the counts of the most frequent levels.
    bin_counts: Ints
    levels: tuple[str, ...] = ()
    minimum: float = np.nan
    median: float = np.nan
    maximum: float = np.nan
    mean: float = np.nan
    std: float = np.nan
    # An outlying value such as -999 that probably encodes a missing value.
    sentinel: float | None = None


def profile_column(column: pd.Series) -> ColumnProfile:
    """Compute the summary statistics of `column`. Non-finite values are excluded from them."""
    name, kind, missing_count = str(column.name), infer_kind(column), int(column.isna().sum())
    if kind == "category":
        level_counts = column.value_counts()
        level_counts = level_counts[level_counts > 0]
        levels = tuple(map(str, level_counts.index[:MAX_BINS]))
        return ColumnProfile(
            name, kind, missing_count, len(level_counts), level_counts.to_numpy(np.int64)[:MAX_BINS], levels
        )
    values = to_numbers(column)
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        return ColumnProfile(name, kind, missing_count, 0, np.zeros(0, dtype=np.int64))
    minimum, maximum, n = values[0], values[-1], len(values)
    distinct_count = 1 + int(np.count_nonzero(values[1:] != values[:-1]))
    with np.errstate(all="ignore"):
        bin_offsets = np.searchsorted(
            values, np.linspace(minimum, maximum, min(MAX_BINS, distinct_count) + 1)[1:-1]
        )
        median, std = (values[n // 2] + values[(n - 1) // 2]) / 2, values.std(ddof=int(n > 1))
        bin_counts, sentinel = (
            np.diff([0, *bin_offsets, n]),
            next(iter(find_missing_codes(values)), None) if kind == "number" else None,
        )
        return ColumnProfile(
            name,
            kind,
            missing_count,
            distinct_count,
            bin_counts,
            (),
            minimum,
            median,
            maximum,
            values.mean(),
            std,
            sentinel,
        )


def profiles(data: Table | pd.DataFrame, max_columns: int | None = None) -> list[ColumnProfile]:
    """Compute the summary statistics of each column.

    Parameters
    ----------
    data : Table or DataFrame
        For a large table, missing counts cover all rows; other statistics use a row sample.
    max_columns : int, optional
        Profile only the first `max_columns` columns.

    Returns
    -------
    list of ColumnProfile
        One profile per column, in column order.
    """
    table = as_table(data).load_sample()
    frame, column_profiles = table.frame.iloc[:, :max_columns], []
    for column_index, (_name, column) in enumerate(frame.items()):
        report_progress(column_index, frame.shape[1])
        column_profiles.append(profile_column(column))
    if not table.is_large:
        return column_profiles
    missing_counts = _count_missing(table)[0]
    return [
        replace(column_profile, missing_count=int(missing_count))
        for column_profile, missing_count in zip(column_profiles, missing_counts, strict=False)
    ]


def _count_missing(table: Table) -> Ints:
    """Return missing-value counts of shape (3, column_count).

    Row 0 counts each column's missing values, and row 1 those that are the only missing value in their
    row. Every entry of row 2 is the number of complete rows.
    """
    names = table.frame.columns.tolist()
    return table.reduce(partial(_count_missing_in_frame, names, table.label), np.add, names)


def _count_missing_in_frame(names: list[str], label: str | None, frame: pd.DataFrame) -> Ints:
    is_missing = (frame if frame.columns.tolist() == names else frame[names]).isna()
    counts = np.zeros((3, len(names)), np.int64)
    incomplete_columns = np.flatnonzero(is_missing.any())
    missing_mask = is_missing.iloc[:, incomplete_columns].to_numpy(dtype=bool)
    missing_per_row = missing_mask.sum(axis=1, where=is_missing.columns[incomplete_columns] != label)
    counts[0, incomplete_columns], counts[1, incomplete_columns] = (
        missing_mask.sum(axis=0),
        missing_mask[missing_per_row == 1].sum(axis=0),
    )
    counts[2] = np.count_nonzero(missing_per_row == 0)
    return counts


@dataclass(frozen=True)
class MissingValueSummary:
    """Missing-value counts of a table."""

    row_count: int
    complete_row_count: int
    # One row per column with missing values: `missing`, `share` and `regained` (rows in which only this
    # column is missing). Sorted by descending `regained`.
    columns: pd.DataFrame


def gaps(data: Table | pd.DataFrame) -> MissingValueSummary:
    """Count missing values by column, ignoring the label column, which no model uses.

    Parameters
    ----------
    data : Table or DataFrame
        The table to summarise.

    Returns
    -------
    MissingValueSummary
        The row count, the complete-row count and the counts of each incomplete column.
    """
    table = as_table(data)
    (missing_counts, regained_counts, complete_counts), names, row_count = (
        _count_missing(table),
        table.frame.columns,
        table.row_count,
    )
    summary = pd.DataFrame(
        {"missing": missing_counts, "share": missing_counts / row_count, "regained": regained_counts}, names
    )
    incomplete_columns = summary[(missing_counts > 0) & (names != table.label)]
    return MissingValueSummary(
        row_count,
        int(complete_counts[0]),
        incomplete_columns.sort_values(["regained", "missing"], ascending=False),
    )
