"""Locate the header and the first data row, below any title and unit rows, from the first rows of a sheet."""

import re
from itertools import compress
from typing import cast

import numpy as np

from regkit.io.structure.classified_rows import ClassifiedRows
from regkit.io.structure.header_patterns import find_single_column_header
from regkit.tables.parsing.patterns import NUMERIC, SPACES
from regkit.tables.parsing.strings import Floats

ANNOTATION = re.compile(
    r"[*#©(\[¹²`].*|.*: .*|.*:|(?:sources?|notes?|champ|lecture|nb|export\w*|end|fin)\b.*|(?:\S+ ){4}.*",
    re.IGNORECASE | re.DOTALL,
)


def find_header_row(head: ClassifiedRows, expected_names: set[str]) -> int | None:
    """Return the index of the header row, or None. A row that matches `expected_names` takes priority."""
    nonempty_rows = np.flatnonzero(head.nonempty_counts).tolist()
    for row in nonempty_rows[:30] if expected_names else ():
        if 2 * len(expected_names.intersection(head.list_nonempty_cells(row))) > min(
            head.nonempty_counts[row], len(expected_names)
        ):
            return row
    if head.known_header:
        return head.known_header[0]
    if head.nonempty_counts.max() == 1 and not head.data_mask[nonempty_rows[1:2]].any():
        row = find_single_column_header(
            ["".join(head.list_nonempty_cells(row)) for row in range(len(head.nonempty_counts))]
        )
        if not head.data_mask.any() or (
            row != nonempty_rows[0]
            and head.text_counts[row]
            and head.data_mask[row + 1]
            and not head.is_units_row(row)
        ):
            return row
    if not head.data_mask.any():
        row = next(
            row
            for row in nonempty_rows
            if head.nonempty_counts[row] >= head.typical_width - (head.typical_width > 2)
        )
        return (
            None
            if head.typical_width > 1
            and all(head.flag_repeated_labels(row) or [False])
            and not head.text_counts[row]
            else row
        )
    # A header of years separated by an empty line from export metadata, as in Eurostat spreadsheets.
    for row in np.flatnonzero(head.data_mask)[:4].tolist():
        has_metadata = any(head.list_nonempty_cells(r)[0].endswith(":") for r in nonempty_rows if r < row)
        if (
            has_metadata
            and not head.nonempty_counts[row - 1]
            and _is_year_header(*_parse_header_and_data(head, row))
        ):
            return cast("int | None", row)
    first_data_row = _find_first_numeric_row(head)
    rows_above = [row for row in nonempty_rows if row < first_data_row]
    candidates = [
        r
        for r in rows_above
        if head.wide_mask[r] and not (head.numeric_counts[r] and any(head.flag_repeated_labels(r)))
    ]
    candidates = [
        r
        for r in candidates
        if head.text_counts[r] or (not head.numeric_counts[r] and not any(head.flag_repeated_labels(r)))
    ]
    candidates = [r for r in candidates if not _is_account_summary(head, r)]
    if len(candidates) > 1:
        candidates = [
            r
            for r in candidates
            if not (
                r - 1 in candidates and (_is_units_below_header(head, r) or head.has_numeric_placeholders(r))
            )
        ]
    full_width_rows = [row for row in candidates if head.nonempty_counts[row] >= head.typical_width - 1]
    if (not full_width_rows and _has_numeric_names(head, first_data_row)) or (
        candidates and _is_year_subheader(head, candidates[-1], first_data_row)
    ):
        return first_data_row
    if not candidates:
        # Accept a short header, as when R omits the name of the row-label column, unless it resembles a
        # title.
        if (
            not rows_above
            or rows_above[-1] != first_data_row - 1
            or head.numeric_counts[first_data_row - 1]
            or not head.text_counts[first_data_row - 1]
        ):
            return None
        cells = head.list_nonempty_cells(first_data_row - 1)
        return (
            first_data_row - 1
            if len(cells) > (head.typical_width > 2) and not any(" " in cell for cell in cells)
            else None
        )

    def score_row(row: int) -> tuple[int, int]:
        non_numeric_count = (
            np.count_nonzero(head.classes[row, head.numeric_columns]) - head.numeric_counts[row]
        )
        return int(non_numeric_count), min(len(set(head.list_nonempty_cells(row))), head.typical_width)

    best_score = max(map(score_row, candidates))
    best_rows = [row for row in candidates if score_row(row) == best_score]
    row = best_rows[-1]
    # Of two adjacent tied rows, the lower may be survey questions, or data with one invalid cell.
    while row - 1 in best_rows and (
        _compute_mean_cell_length(head, row) > 25 + _compute_mean_cell_length(head, row - 1)
        or head.numeric_columns.sum() == 1
    ):
        if head.list_nonempty_cells(row - 1)[0].endswith(":") or (
            head.typical_width <= 2 and row - 2 in rows_above
        ):
            break
        row -= 1
    return row


def _is_account_summary(head: ClassifiedRows, row: int) -> bool:
    """Return whether `row` is the account line of a bank export without a header.

    Such a line has an amount beyond the last data column, and no number in the numeric columns.
    """
    extra_numeric_mask = ~head.classes[row + 1 :].any(axis=0) & (head.classes[row] == NUMERIC)
    has_amount = any(
        re.search("[.,][0-9]{2}", cell) for cell in compress(head.grid.extract_row(row), extra_numeric_mask)
    )
    return bool(has_amount and not head.numeric_counts[row])


def _is_units_below_header(head: ClassifiedRows, row: int) -> bool:
    """Return whether `row` contains the units of a header in the previous row."""
    previous_is_header = (
        head.nonempty_counts[row - 1] >= head.nonempty_counts[row]
        and head.text_counts[row - 1] >= head.text_counts[row]
    )
    # Above a two-column table, several such rows are export metadata.
    is_metadata = head.typical_width <= 2 and row > 1 and head.nonempty_counts[row - 2] == 2
    return bool(previous_is_header and not is_metadata) and head.is_units_row(row)


def _compute_mean_cell_length(head: ClassifiedRows, row: int) -> float:
    return float(np.mean([len(cell) for cell in head.list_nonempty_cells(row)]))


def _find_first_numeric_row(head: ClassifiedRows) -> int:
    """Return the first row of numeric data, skipping metadata such as "Year;2024".

    Metadata can resemble data, but differs from the header below it in width or wording, or is followed
    by an empty line.
    """
    first_data_row = int(head.data_mask.argmax())
    for row in np.flatnonzero(
        (head.numeric_counts == 0) & (head.text_counts > 0) & (head.nonempty_counts >= head.typical_width - 1)
    ).tolist():
        data_count_before, data_count_after = (
            np.count_nonzero(head.data_mask[:row]),
            np.count_nonzero(head.data_mask[row:]),
        )
        if (
            row < first_data_row
            or not data_count_before < data_count_after
            or any(head.flag_repeated_labels(row))
        ):
            continue
        are_annotations = all(
            ANNOTATION.fullmatch(head.list_nonempty_cells(r)[0])
            for r in np.flatnonzero(head.data_mask[:row]).tolist()
        )
        is_repeated_header = head.list_nonempty_cells(row) in map(
            head.list_nonempty_cells, range(first_data_row)
        )
        follows_blank_line = (
            not head.nonempty_counts[row - 1] and data_count_before <= 4 and head.typical_width <= 2
        )
        if not is_repeated_header and (
            are_annotations
            or follows_blank_line
            or head.nonempty_counts[:row].max() < head.nonempty_counts[row]
        ):
            return row + int(head.data_mask[row:].argmax())
    return first_data_row


def _parse_header_and_data(head: ClassifiedRows, row: int) -> tuple[Floats, list[Floats]]:
    """Return the numbers in `row`, and those in the same fields of the next 30 data rows."""
    field_indices = np.flatnonzero(head.numeric_columns & (head.classes[row] == NUMERIC))[:40]
    rows_below = np.flatnonzero(head.data_mask)
    rows_below = rows_below[rows_below > row][:30]
    header_values, *data_values = (
        np.array([_parse_approximate_number(cells[field_index]) for field_index in field_indices])
        for cells in map(head.grid.extract_row, [row, *rows_below])
    )
    return header_values, data_values


def _is_year_subheader(head: ClassifiedRows, group_row: int, row: int) -> bool:
    """Return whether `row` contains years, directly below the multi-column names of `group_row`."""
    has_spanning_names = (
        len(set(compress(head.grid.extract_row(group_row), head.numeric_columns)) - {""})
        < head.numeric_columns.sum()
    )
    return bool(has_spanning_names and row == group_row + 1) and _is_year_header(
        *_parse_header_and_data(head, row)
    )


def _has_numeric_names(head: ClassifiedRows, row: int) -> bool:
    """Return whether `row` is a numeric header, such as years or wavelengths.

    The evidence is a monotonic or evenly spaced sequence, and values unlike those of the rows below.
    """
    if any(head.flag_repeated_labels(row)):
        return False
    header_values, data_values = _parse_header_and_data(head, row)
    if not data_values:
        return bool(head.text_counts[row])
    if np.isnan(header_values).all():
        # Dates as the header of numeric columns.
        return not np.isnan(data_values).all()
    with np.errstate(all="ignore"):
        minimum, maximum = np.fmin.reduce(data_values), np.fmax.reduce(data_values)
        is_outlying = (
            np.mean((header_values < 2 * minimum - maximum) | (header_values > 2 * maximum - minimum)) > 0.5
        )
        differences = np.diff(header_values)
        is_monotonic = bool((differences > 0).all() or (differences < 0).all())
        is_evenly_spaced = (
            is_monotonic and len(header_values) > 2 and np.allclose(differences, differences[0])
        )
        is_evenly_spaced = is_evenly_spaced and not np.allclose(
            np.diff(data_values[0]), np.diff(data_values[0])[0]
        )
    if head.text_counts[row]:
        return is_monotonic or bool(is_outlying)
    if _is_year_header(header_values, data_values) and abs(differences).max() <= 10:
        return True
    # pandas numbers unnamed columns from 0.
    is_range_index = header_values[0] == 0 and header_values[-1] == len(header_values) - 1
    is_range_index = is_range_index and (
        len(data_values) > 4 or (np.array(data_values) % 1 > 0).any(axis=0).all()
    )
    has_years = _are_years(header_values)
    if is_evenly_spaced and (
        len(header_values) > 4
        or is_range_index
        or has_years
        or (header_values > 10 * np.maximum(maximum, -minimum)).all()
    ):
        return True
    has_years = has_years and not _are_years(data_values[0])
    return bool(
        is_monotonic and is_outlying and (has_years or (len(header_values) > 2 and len(data_values) > 4))
    )


def _is_year_header(header_values: Floats, data_values: list[Floats]) -> bool:
    """Return whether `header_values` are at least two years, and no column below contains only years.

    Two non-consecutive years within the range of their columns are treated as coincidence.
    """
    if (
        len(header_values) < 2
        or not data_values
        or not _are_years(header_values)
        or any(map(_are_years, np.array(data_values).T))
    ):
        return False
    in_range_mask = (np.fmin.reduce(data_values) < header_values) & (
        header_values < np.fmax.reduce(data_values)
    )
    return bool(
        len(header_values) > 2 or abs(header_values[1] - header_values[0]) == 1 or not in_range_mask.all()
    )


def _are_years(values: Floats) -> bool:
    return bool(((values >= 1900) & (values <= 2100) & (values == np.round(values))).all())


def _parse_approximate_number(cell: str) -> float:
    """Parse a unitless number approximately, with either decimal mark; return NaN on failure."""
    cell = re.sub(rf"[{SPACES}'’]|[.,](?=[0-9]{{3}}[.,])", "", cell).replace(",", ".").replace("−", "-")
    return float(cell) if re.fullmatch(r"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?", cell) else np.nan


def find_first_data_row(head: ClassifiedRows, header_row: int | None) -> int:
    """Return the index of the first data row, after `header_row` and any unit or description rows."""
    if header_row is None:
        return int((head.data_mask if head.data_mask.any() else head.wide_mask).argmax())
    if head.known_header and head.known_header[0] == header_row:
        return head.known_header[1]
    first_data_row = header_row + 1
    for row in range(first_data_row, min(first_data_row + 3, len(head.nonempty_counts) - 1)):
        is_description = (
            head.text_counts[row] > 1
            and not head.numeric_counts[row]
            and not any(head.flag_repeated_labels(row))
        )
        if (
            head.data_mask[row + 1 :].any()
            and (is_description or head.is_units_row(row))
            and not head.has_numeric_placeholders(row)
        ):
            first_data_row = row + 1
        elif head.nonempty_counts[row]:
            break
    return first_data_row
