"""Apply existing `Decisions` to further blocks of a file, without detection.

Notes cannot list the anomalies of millions of lines, so data that violates the decisions raises an error.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from regkit.io.cells import CellGrid
from regkit.io.frame import build_frame, match_integer_dtype
from regkit.io.scan import parse_plain_numbers, select_data_rows
from regkit.io.structure.sections import find_second_table
from regkit.io.text import tokenize_block
from regkit.messages import RegkitError, _
from regkit.tables.censored import build_censored_note
from regkit.tables.decisions import ColumnFormat, Decisions
from regkit.tables.parsing.column import TextColumn, parse_numeric_sentinels
from regkit.tables.parsing.integers import exceeds_float_precision
from regkit.tables.parsing.patterns import MISSING_LABEL
from regkit.tables.parsing.strings import is_in, match_pattern
from regkit.tables.reading_notes import Ambiguous, truncate_texts


def parse_block_grid(block: bytes, decisions: Decisions, first_line: int = 1) -> CellGrid:
    """Tokenise `block`: complete lines without titles or footers. Empty and header lines are skipped."""
    if b"\0" in block:
        line = first_line + block.count(b"\n", 0, block.index(b"\0"))
        raise RegkitError(_("Line {line:d} holds bytes that are not text.", line=line))
    rows, names = tokenize_block(block, decisions, first_line), decisions.header_cells
    grid, empty_lines, skipped_lines = select_data_rows(rows, names)
    numeric_mask = np.isin(
        np.arange(len(names)), [f.place for f in decisions.columns if f.kind != "category"]
    )
    if start := find_second_table(rows, np.concatenate([empty_lines, skipped_lines]), names, numeric_mask):
        raise RegkitError(_("Another table starts at line {line:d}. Remove it from the file.", line=start))
    width = max(column_format.place for column_format in decisions.columns) + 1
    short_lines = rows.lines[rows.widths < width]
    short_lines = short_lines[np.isin(short_lines, grid.lines)] if len(short_lines) else short_lines
    for line in sorted([*short_lines[:1], *rows.find_extra_cells(len(names))[0][:1]]):
        raise RegkitError(
            _("Line {line:d} does not have {count} cells like the others.", line=line, count=width)
        )
    return grid


def read_grid(grid: CellGrid, decisions: Decisions, columns: Collection[str] | None = None) -> pd.DataFrame:
    """Convert `grid` to a DataFrame. `columns`, if set, selects and orders the columns."""
    formats_by_name = {column_format.name: column_format for column_format in decisions.columns}
    formats = [formats_by_name[name] for name in (formats_by_name if columns is None else columns)]
    numeric_formats = [f for f in formats if f.kind == "number" and not f.integer_dtype]
    decimal_mark, field_indices = (
        decisions.decimal or ".",
        sorted(column_format.place for column_format in numeric_formats),
    )
    parsed = parse_plain_numbers(
        grid, field_indices, decimal_mark, np.zeros(len(numeric_formats), dtype=bool)
    )
    order = np.searchsorted(field_indices, [column_format.place for column_format in numeric_formats])
    numbers = np.ascontiguousarray(parsed.values[order])
    has_unparsed = np.asarray(parsed.unparsed_mask.any(axis=0))[order]
    has_long_values = exceeds_float_precision(numbers)
    for column_index, column_format in enumerate(numeric_formats):
        if (
            has_unparsed[column_index]
            or has_long_values[column_index]
            or column_format.decimal != decimal_mark
            or len(parse_numeric_sentinels(column_format.missing))
        ):
            numbers[column_index] = _convert_strictly(
                TextColumn(grid.extract_columns([column_format.place])[0]), column_format, grid
            )
    non_numeric_formats = [f for f in formats if f.kind != "number" or f.integer_dtype]
    cells = grid.extract_columns([column_format.place for column_format in non_numeric_formats])
    non_numeric_columns = {
        column_format.name: _convert_strictly(TextColumn(texts), column_format, grid)
        for column_format, texts in zip(non_numeric_formats, cells, strict=True)
    }
    return build_frame([column_format.name for column_format in formats], numbers, non_numeric_columns)


def _convert_strictly(column: TextColumn, column_format: ColumnFormat, grid: CellGrid) -> Any:
    """Convert `column`; raise `RegkitError` at the first cell that is neither valid nor a missing token."""
    if column_format.kind == "category":
        missing_mask = match_pattern(column.texts, MISSING_LABEL) & ~is_in(column.texts, column_format.levels)
        return column.convert_values(
            replace(column_format, missing=(*column_format.missing, *column.list_texts(missing_mask)))
        )[0]
    values, invalid_mask = column.convert_values(column_format)
    if (
        invalid_mask := invalid_mask & ~column.missing_mask & ~is_in(column.texts, column_format.missing)
    ).any():
        if column_format.kind == "number":
            invalid_mask &= ~np.isin(
                column.parse_numbers(column_format), parse_numeric_sentinels(column_format.missing)
            )
            bound_mask = invalid_mask & column.notations.bound_mask
            # With "ask", the table has a note from its first lines, which stops a model.
            if bound_mask.any() and column_format.censored not in ("ask", "missing"):
                lines = grid.lines[bound_mask[column.codes]]
                note = build_censored_note(column_format, column.list_examples(bound_mask), lines, False)
                raise Ambiguous(note.message, note.alternatives)
            invalid_mask &= ~bound_mask
        for row in np.flatnonzero(invalid_mask[column.codes])[:1]:
            message = _(
                "On line {line:d}, {name} holds {text}, which is unlike its other values. Correct it, or set "
                "the option missing or kinds.",
                line=grid.lines[row],
                name=column_format.name,
                text=truncate_texts([column.texts[column.codes[row]].as_py()])[0],
            )
            raise RegkitError(message)
    return match_integer_dtype(values, column_format)
