"""Locate the last data row, above any footer, from the last rows of a sheet."""

import re
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from regkit.io.structure.classified_rows import ClassifiedRows
from regkit.io.structure.layout import ANNOTATION
from regkit.tables.parsing.patterns import EMPTY, MISSING, TEXT

_CITATION = re.compile(r"(?:sources?|notes?) ?:", re.IGNORECASE)


def find_last_data_row(tail: ClassifiedRows, widths: NDArray[np.int64], header_cells: list[str]) -> int:
    """Return the index of the last data row above any footer or second table; -1 if `tail` has none."""
    last_row = len(tail.nonempty_counts) - 1
    for row in (
        np.flatnonzero((tail.nonempty_counts[1:] > 0) & (tail.nonempty_counts[:-1] == 0)) + 1
    ).tolist():
        if not tail.data_mask[:row].any() or tail.data_mask[row] or any(tail.flag_repeated_labels(row)):
            continue
        header_rows = [r for r in range(row, min(row + 3, last_row)) if _is_table_header(tail, r)]
        starts_second_table = (
            header_rows
            and tail.list_nonempty_cells(header_rows[0]) != header_cells
            and tail.data_mask[header_rows[0] + 1]
        )
        if starts_second_table or (not tail.data_mask[row:].any() and tail.classes[row].max() != MISSING):
            last_row = row - 1
            break
    median_width = np.median(widths[tail.wide_mask]) if tail.wide_mask.any() else 1
    while last_row >= 0 and (
        not tail.nonempty_counts[last_row] or _is_footer_row(tail, last_row, widths[last_row] < median_width)
    ):
        last_row -= 1
    return _skip_scattered_notes(tail, last_row)


def _skip_scattered_notes(tail: ClassifiedRows, last_row: int) -> int:
    """Return the last row, up to `last_row`, above notes that are typed in several columns.

    They are rows with gaps or several phrases, and without numbers, missing-value tokens or levels. At
    least one has words under a numeric column, and is a phrase or not in line with the first column.
    """
    data_rows = np.flatnonzero(tail.data_mask[: last_row + 1])
    if not len(data_rows) or tail.typical_width < 2:
        return last_row
    first_field = int(tail.classes[data_rows].any(axis=0).argmax())
    first_note_row, has_evidence = last_row + 1, False
    for row in range(len(tail.nonempty_counts) - 1, data_rows[-1], -1):
        if not tail.nonempty_counts[row]:
            continue
        is_blank_start, is_known_note = not tail.classes[row, first_field], row > last_row
        words = list(compress(tail.grid.extract_row(row), tail.numeric_columns & (tail.classes[row] == TEXT)))
        is_note = bool(words) and (is_blank_start or any(" " in word for word in words))
        if not is_known_note and (
            (
                tail.nonempty_counts[row] >= tail.typical_width
                and len({word for word in words if " " in word}) < 2
            )
            or not np.isin(tail.classes[row], (EMPTY, TEXT)).all()
            or any(tail.flag_repeated_labels(row))
            or tail.has_numeric_placeholders(row)
            or not (is_note or is_blank_start or _has_levels(tail, first_field))
        ):
            break
        first_note_row, has_evidence = (
            row,
            has_evidence or (is_note and (is_blank_start or not is_known_note)),
        )
    return min(last_row, first_note_row - 1) if has_evidence else last_row


def _has_levels(tail: ClassifiedRows, field_index: int) -> bool:
    """Return whether the labels at `field_index` recur, so that a new one is unlikely to name a row."""
    counts = tail.label_counts.get(field_index)
    return counts is None or 2 * len(counts) < counts.total()


def _is_table_header(tail: ClassifiedRows, row: int) -> bool:
    """Return whether `row` is the header of another table.

    A single text cell in a numeric column is sufficient only if the rows also become narrower.
    """
    is_narrower = (
        1 < tail.nonempty_counts[row] < tail.typical_width
        and (tail.nonempty_counts[row:] <= tail.nonempty_counts[row]).all()
    )
    return bool(not tail.numeric_counts[row] and tail.text_counts[row] > (not is_narrower))


def _is_footer_row(tail: ClassifiedRows, row: int, is_short: bool) -> bool:
    """Return whether `row` is an annotation. `is_short` means that it has fewer fields than a data row."""
    first_class = tail.classes[row][tail.classes[row] != EMPTY][0]
    if first_class != TEXT or any(tail.flag_repeated_labels(row)):
        return False
    if not tail.data_mask[:row].any():
        # In a text-only table, only an empty line distinguishes a footer from a value that starts with
        # "Note:".
        follows_blank_line = (
            tail.nonempty_counts[:row].any()
            and not tail.nonempty_counts[row - 1]
            and not tail.numeric_columns.any()
        )
        return bool(follows_blank_line and _CITATION.match(tail.list_nonempty_cells(row)[0]))
    is_annotation = ANNOTATION.fullmatch(tail.list_nonempty_cells(row)[0]) is not None
    if tail.numeric_counts[row]:
        is_citation = tail.text_counts[row] and _CITATION.match(tail.list_nonempty_cells(row)[0])
        is_key_value = tail.nonempty_counts[row] < tail.typical_width and (
            is_short or tail.list_nonempty_cells(row)[0].endswith(":")
        )
        return bool(is_citation or (is_annotation and is_key_value))
    if tail.nonempty_counts[row] == 1 and tail.typical_width > 1:
        return bool(is_annotation or is_short or tail.text_counts[row])
    # A row with a label and no numeric values is still a data row.
    return (
        is_annotation and bool(tail.text_counts[row] or is_short) and not (tail.classes[row] == MISSING).any()
    )
