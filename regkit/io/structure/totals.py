"""Detect summary rows. A label alone is insufficient evidence: Total is also a company name."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from regkit.tables.parsing.column import TextColumn
from regkit.tables.parsing.strings import Floats, Mask, match_pattern

_SUM_PATTERN = (
    r"(?:(?:grand|sous|sub)[- ]?)?tota(?:l|ls|ux|le|al)(?:[ :(].*)?|.* total|sum|s[ou]mme|(?:ins)?gesamt|"
    r"ensemble(?: .*)?|all|overall|france (?:m[eé]tro|enti[eè]re|hors ).*"
)
_STATISTICS: dict[str, Callable[..., Any]] = {
    _SUM_PATTERN: np.nansum,
    r"mean|average|avg|moyenne(?: .*)?": np.nanmean,
    r"m[eé]diane?": np.nanmedian,
    r"min(?:imum)?": np.nanmin,
    r"max(?:imum)?": np.nanmax,
    r"sd|std\.? ?(?:dev)?|standard deviation|[eé]cart[- ]type": lambda x, axis: np.nanstd(x, axis, ddof=1),
}
SUMMARY_LABEL_PATTERN = "(?:" + "|".join(_STATISTICS) + ") ?:?"
# Total: Search, or Total - France.
_QUALIFIED_TOTAL = r"(?:sous[- ]|sub-?)?total ?(?::|[-–] ) ?\S.*"
_MAX_CANDIDATES = 500


def classify_summary_rows(numbers: Floats, columns: dict[TextColumn, bool]) -> tuple[list[int], ...]:
    """Return three lists of row indices: summary rows, unverified rows and coincidental rows.

    An unverified row is a last row with a summary label whose values match no aggregate. A coincidental
    row matches an aggregate but is classified as data.

    `numbers` has shape (numeric_column_count, row_count). `columns` maps each text column to whether it
    is categorical.
    """
    n = numbers.shape[1]
    if n < 3 or not len(numbers):
        return [], [], []
    candidates: dict[int, tuple[str, bool]] = {}
    for column, is_categorical in columns.items():
        rows = np.flatnonzero(match_pattern(column.texts, SUMMARY_LABEL_PATTERN)[column.codes])
        # A frequent level named Total, for example in a table by sex, is data.
        if len(rows) > max(6, min(n / 4, _MAX_CANDIDATES)):
            rows = rows[column.counts[column.codes[rows]] == 1][-_MAX_CANDIDATES:]
        candidates |= {
            row: (column.texts[column.codes[row]].as_py(), is_categorical) for row in rows.tolist()
        }
    numbers, label_columns = (
        numbers[:50],
        [column for column, is_categorical in columns.items() if is_categorical],
    )
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        summary_rows = _find_summary_rows(numbers, candidates, list(candidates))
        level_rows = _find_level_rows(numbers, candidates, summary_rows)
        candidates = {row: name for row, name in candidates.items() if row not in level_rows}
        summary_rows = [row for row in summary_rows if row in candidates]
        single_summary = summary_rows if len(summary_rows) == 1 else []
        coincidental_rows = [
            row
            for row in single_summary
            if _is_coincidental_total(numbers, label_columns, row, candidates[row][0])
        ]
        candidates = {row: name for row, name in candidates.items() if row not in coincidental_rows}
        summary_rows = [row for row in summary_rows if row in candidates]
        if coincidental_rows or level_rows or len(summary_rows) < len(candidates):
            # A rejected candidate, such as the department Somme, is data and contributes to the other totals.
            summary_rows = sorted({*summary_rows, *_find_summary_rows(numbers, candidates, summary_rows)})
        summary_rows = _add_breakdown_rows(numbers, label_columns, candidates, summary_rows)
        is_unlabelled = any(
            column.empty_mask[column.codes[-1]] and column.count_cells(column.empty_mask) == 1
            for column in columns
        )
        if (
            not summary_rows
            and n - 1 not in [*candidates, *coincidental_rows]
            and _is_last_row_sum(numbers, is_unlabelled)
        ):
            summary_rows = [n - 1]
    return (
        summary_rows,
        [n - 1] if n - 1 in candidates and n - 1 not in summary_rows else [],
        coincidental_rows,
    )


def _find_summary_rows(
    numbers: Floats, candidates: dict[int, tuple[str, bool]], excluded_rows: list[int]
) -> list[int]:
    """Return the candidate row indices whose values equal an aggregate of the rows not in `excluded_rows`."""
    data_mask, rows = ~np.isin(np.arange(numbers.shape[1]), excluded_rows), np.arange(numbers.shape[1])
    masks_by_row = ((row, data_mask & (rows != row)) for row in sorted(candidates))
    return [
        row
        for row, other_rows in masks_by_row
        if other_rows.sum() > 1 and _is_summary_row(numbers, other_rows, row, *candidates[row])
    ]


def _find_level_rows(
    numbers: Floats, candidates: dict[int, tuple[str, bool]], matched_rows: list[int]
) -> set[int]:
    """Return the candidates whose label is a level, such as All or Average: most of its rows match nothing.

    Among many rows, some match by chance. A row that is the exact sum of all the others is not a chance.
    """
    row_counts = Counter(name for name, _is_categorical in candidates.values())
    match_counts = Counter(candidates[row][0] for row in matched_rows)
    level_rows = {
        row
        for row, (name, is_categorical) in candidates.items()
        if is_categorical and row_counts[name] > 2 and 2 * match_counts[name] < row_counts[name]
    }
    if level_rows:
        data_sums = np.nansum(np.delete(numbers, list(candidates), axis=1), axis=1)
        for row in matched_rows:
            if any(
                _count_matches(numbers[:, row], sums, 1e-6)
                for sums in (data_sums, np.nansum(numbers, axis=1) / 2)
            ):
                # The candidates next to a grand total may be its breakdown.
                level_rows -= set(next(run for run in _split_runs(candidates) if row in run))
    return level_rows


def _split_runs(rows: Iterable[int]) -> list[list[int]]:
    """Return `rows` as sorted runs of consecutive indices."""
    sorted_rows = np.array(sorted(rows))
    return [run.tolist() for run in np.split(sorted_rows, np.flatnonzero(np.diff(sorted_rows) > 1) + 1)]


def _add_breakdown_rows(
    numbers: Floats,
    label_columns: list[TextColumn],
    candidates: dict[int, tuple[str, bool]],
    summary_rows: list[int],
) -> list[int]:
    """Return `summary_rows` and the totals by type, such as "Total: Search", that stand together with others.

    Such a row is worded as a total of something, or sums the rows of a level. It need not be below them.
    """
    data_mask, rows = ~np.isin(np.arange(numbers.shape[1]), list(candidates)), set(summary_rows)

    def is_breakdown(row: int) -> bool:
        name = candidates[row][0]
        if re.fullmatch(_QUALIFIED_TOTAL, name, re.IGNORECASE):
            return True
        for column in label_columns:
            is_level = np.array([text in name for text in column.texts[:1000].to_pylist()])
            for code in {column.codes[row], *np.flatnonzero(is_level)}:
                level_mask = data_mask & (column.codes == code)
                sums = np.nansum(numbers[:, level_mask], axis=1)
                if level_mask.sum() > 1 and 2 * _count_matches(numbers[:, row], sums, 1e-6) >= len(sums):
                    return True
        return False

    for run in _split_runs(candidates):
        if len(run) > 1 and not rows.issuperset(run):
            breakdown_rows = [row for row in run if row not in rows and is_breakdown(row)]
            if len(breakdown_rows) > 1 or rows.intersection(run):
                rows.update(breakdown_rows)
    return sorted(rows)


def _is_coincidental_total(numbers: Floats, label_columns: list[TextColumn], row: int, name: str) -> bool:
    """Return whether the only matching `row` is data, such as the company Total or the department Somme."""
    if name.lower() not in ("total", "somme", "all", "overall", "ensemble"):
        return False
    values, sum_above = numbers[:, row], np.nansum(numbers[:, :row], axis=1)
    sums = sum_above, sum_above + np.nansum(numbers[:, row + 1 :], axis=1)
    match_count = max(_count_matches(values, total) for total in sums)
    has_level = any(_has_shared_level(column, row) for column in label_columns)
    if row in (0, numbers.shape[1] - 1):
        return has_level and match_count < 2
    # For an interior row, a single match with few significant digits is treated as coincidence.
    has_exact_match = any(
        (np.isclose(values, total, 1e-9, 0) & _has_four_significant_digits(values)).any() for total in sums
    )
    return has_level or not (match_count > 1 or has_exact_match)


def _has_shared_level(column: TextColumn, row: int) -> bool:
    """Return whether the level of `row` is shared by some rows but not all, as a sector is.

    In a summary row, the cell is either empty or equal to that of every other row.
    """
    level_mask, code = (
        ~column.missing_mask & ~match_pattern(column.texts, SUMMARY_LABEL_PATTERN),
        column.codes[row],
    )
    return bool(level_mask[code] and column.counts[code] > 1 and level_mask.sum() > 1)


def _has_four_significant_digits(values: Floats) -> Mask:
    """Return the mask of `values` that have at least four significant digits."""
    return np.array([float(f"{value:.3g}") != value for value in values])


def _is_summary_row(
    numbers: Floats, data_mask: Mask, row: int, name: str, in_categorical_column: bool
) -> bool:
    """Return whether `row` matches the statistic that `name` denotes.

    The statistic is computed over the rows in `data_mask`, and over the contiguous data rows just above
    `row`.
    """
    name = name.rstrip(" :")
    pattern = next(pattern for pattern in _STATISTICS if match_pattern(pa.array([name]), pattern)[0])
    values, data_values = numbers[:, row], numbers[:, data_mask]
    value_count = int(np.count_nonzero(~np.isnan(values)))
    is_last = not data_mask[row:].any()
    if is_last and not in_categorical_column:
        return True
    start = row - int(np.argmin(np.append(data_mask[:row][::-1], False)))
    row_groups = (
        [data_values, numbers[:, start:row]]
        if row - start > (not start or pattern != _SUM_PATTERN)
        else [data_values]
    )
    match_count = max(_count_matches(values, _STATISTICS[pattern](group, axis=1)) for group in row_groups)
    if pattern != _SUM_PATTERN:
        # Max is also a first name, and that row may contain the maximum.
        return 2 * match_count > value_count and (
            value_count > 1 or (is_last and name.lower() not in ("min", "max"))
        )
    if match_count < value_count and not is_last:
        # For an interior row, ignore matches of small integers when other columns do not match.
        large_values = np.where((np.abs(values) < 10) & (values % 1 == 0), np.nan, values)
        match_count = max(_count_matches(large_values, np.nansum(group, axis=1)) for group in row_groups)
    # A totals row often contains the mean of rate columns, and may include rows omitted from the file. Somme
    # (also a department) must match a sum, not a mean.
    mean_match_count = (
        0 if name.lower() == "somme" else _count_matches(values, np.nanmean(data_values, axis=1))
    )
    near_sum_count = np.count_nonzero(
        (values > 1.5 * np.nanmax(data_values, axis=1))
        & np.isclose(values, np.nansum(data_values, axis=1), 0.2, 0)
    )
    return 4 * match_count >= max(value_count, 1) or (
        is_last and (2 * max(mean_match_count, int(near_sum_count)) > value_count or not value_count)
    )


def _count_matches(values: Floats, expected: Floats, tolerance: float = 2e-3) -> int:
    """Count the non-zero `values` equal to `expected`, within `tolerance` or rounded to 0-3 decimals."""
    rounded_matches = [
        (np.round(expected, decimals) == values) & (np.abs(values) >= 10.0 ** (1 - decimals))
        for decimals in range(4)
    ]
    return int(
        np.count_nonzero(
            (np.isclose(values, expected, tolerance, 0) | np.any(rounded_matches, axis=0)) & (values != 0)
        )
    )


def _is_last_row_sum(numbers: Floats, is_unlabelled: bool) -> bool:
    """Return whether a last row without a summary label equals the column sums wherever it has a value."""
    values = numbers[:, -1]
    present_mask = ~np.isnan(values)
    if is_unlabelled:
        # If a column matches a precise sum, ignore values within their column's range: they are rates.
        preceding_values = numbers[:, :-1]
        rate_mask = (np.nanmin(preceding_values, axis=1) <= values) & (
            values <= np.nanmax(preceding_values, axis=1)
        )
        if (
            np.isclose(values, np.nansum(preceding_values, axis=1), 1e-9, 0)
            & _has_four_significant_digits(values)
            & ~rate_mask
        ).any():
            values = np.where(rate_mask, np.nan, values)
    is_unlabelled = is_unlabelled or not present_mask.all()
    # With fewer columns, more rows are required to exclude coincidence.
    if present_mask.sum() < 2 - is_unlabelled or numbers.shape[1] < (
        4 if is_unlabelled and present_mask.sum() > 1 else 7
    ):
        return False
    pairs = [
        (value, column[:-1]) for value, column in zip(values, numbers, strict=True) if not np.isnan(value)
    ]
    if not all(np.isclose(value, np.nansum(preceding_values), 1e-4, 0) for value, preceding_values in pairs):
        return False
    # Exclude doubling series, in which every term is the sum of the preceding terms.
    return any(
        abs(value) > 5
        and np.count_nonzero(np.nan_to_num(preceding_values)) > 2
        and not np.isclose(value, 2 * preceding_values[-1], 0.01)
        for value, preceding_values in pairs
    )
