"""The data rows of a sheet, collected from its blocks."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from regkit.io.cells import RaggedRows
from regkit.io.parallel import map_in_threads
from regkit.io.scan import map_blocks, parse_plain_numbers, select_data_rows
from regkit.io.structure.plan import ReadPlan
from regkit.io.structure.sections import MAX_TITLE_LINES, find_second_table
from regkit.io.text import Sheet
from regkit.limits import check_cell_count
from regkit.tables.parsing.column import TextColumn
from regkit.tables.parsing.strings import Ints, Mask, get_buffers, match_pattern


@dataclass
class SheetBody:
    """The cells of the data rows, as a numeric matrix and text columns.

    `matrix` has shape (field_count, max_row_count); its rows for text columns are never accessed.
    """

    sheet: Sheet
    plan: ReadPlan
    excluded_lines: tuple[int, ...]
    text_columns: dict[int, TextColumn] = field(default_factory=dict)

    def read_blocks(self, plain_mask: Mask, decimal_mark: str, confirmed_mask: Mask) -> None:
        """Parse the columns in `plain_mask` as numbers, and keep the others as text.

        Cells that fail to parse are collected in `unparsed_cells`. Columns outside `confirmed_mask` are
        checked for cells in which `decimal_mark` could be a thousands separator.
        """
        plan, width = self.plan, len(plain_mask)
        plain_fields, text_fields = np.flatnonzero(plain_mask), np.flatnonzero(~plain_mask).tolist()
        capacity = plan.last_line - plan.first_line + 1
        check_cell_count(capacity, width)
        self.matrix = np.empty((width, capacity))
        self.ambiguous_mask = np.zeros(width, dtype=bool)

        def parse_block(rows: RaggedRows) -> tuple[Any, ...]:
            rows = rows.slice_lines(plan.first_line, plan.last_line)
            grid, empty_lines, skipped_lines = select_data_rows(rows, plan.header_cells, self.excluded_lines)
            parsed = parse_plain_numbers(
                grid, plain_fields.tolist(), decimal_mark, ~confirmed_mask[plain_fields]
            )
            unparsed_rows, unparsed_columns = np.divmod(
                np.flatnonzero(parsed.unparsed_mask), max(len(plain_fields), 1)
            )
            extra_lines, extra_cells = rows.find_extra_cells(width)
            short_lines = rows.lines[rows.widths < width]
            short_lines = short_lines[np.isin(short_lines, grid.lines)] if len(short_lines) else short_lines
            index_arrays = (
                grid.lines,
                empty_lines,
                skipped_lines,
                extra_lines,
                short_lines,
                grid.lines[unparsed_rows],
                plain_fields[unparsed_columns],
                rows.lines[[0, -1]] if len(rows.lines) else np.array([-1, -1]),
            )
            text_arrays = (
                extra_cells,
                parsed.grid.extract_texts(parsed.unparsed_mask),
                *grid.extract_columns(text_fields),
            )
            return parsed.values, parsed.ambiguous_mask, index_arrays, text_arrays

        row_count, block_index_arrays, block_text_arrays = 0, [], []
        for values, ambiguous_mask, index_arrays, text_arrays in map_blocks(parse_block, self.sheet.blocks):
            self.matrix[plain_fields, row_count : row_count + values.shape[1]] = values
            self.ambiguous_mask[plain_fields] |= ambiguous_mask
            row_count += values.shape[1]
            block_index_arrays.append(index_arrays)
            block_text_arrays.append(text_arrays)
        concatenated: list[Ints] = [np.concatenate(parts) for parts in zip(*block_index_arrays, strict=True)]
        self.lines, self.empty_lines, self.skipped_lines, self.extra_lines = concatenated[:4]
        self.short_lines, self.unparsed_lines, self.unparsed_fields = concatenated[4:7]
        self.block_line_ranges = concatenated[7].reshape(-1, 2).tolist()
        extra_cells, unparsed_cells, *columns = map(pa.chunked_array, zip(*block_text_arrays, strict=True))
        self.extra_cells, self.unparsed_cells = TextColumn(extra_cells), TextColumn(unparsed_cells)
        self._encode_columns(text_fields, columns)

    def _encode_columns(self, field_indices: list[int], columns: list[pa.ChunkedArray]) -> None:
        """Add `columns` to `text_columns`, in threads if they are long enough to repay the overhead."""
        map_columns = map_in_threads if len(self.lines) > 200_000 else map
        self.text_columns |= zip(field_indices, map_columns(TextColumn, columns), strict=True)

    def find_second_table(self) -> int | None:
        """Return the line at which another table starts among the rows read, or None.

        Only lines that `read_blocks` found irregular are examined, so that a clean file costs nothing.
        """
        plan, unparsed_cells = self.plan, self.unparsed_cells
        word_lines = self.unparsed_lines[~unparsed_cells.missing_mask[unparsed_cells.codes]]
        line_groups = [self.empty_lines, self.skipped_lines, self.short_lines, word_lines]
        for field_index, column in self.text_columns.items():
            if plan.numeric_mask[field_index] and _may_have_words(column.raw_texts):
                line_groups.append(self.lines[match_pattern(column.raw_texts, "[a-z][^0-9]*")[column.codes]])
        suspect_lines = np.concatenate(line_groups)
        suspect_lines = suspect_lines[(suspect_lines > self.lines[0]) & (suspect_lines < self.lines[-1])]
        previous_rows = None
        for block, (first_line, last_line) in zip(self.sheet.blocks, self.block_line_ranges, strict=True):
            margin = MAX_TITLE_LINES + 2
            if not ((suspect_lines >= first_line - margin) & (suspect_lines <= last_line + margin)).any():
                previous_rows = None
                continue
            rows = block().slice_lines(plan.first_line, plan.last_line)
            # A title and its table may lie in two blocks.
            joined_rows = rows if previous_rows is None else previous_rows[-2 * margin :].concatenate(rows)
            line = find_second_table(
                joined_rows, suspect_lines, plan.header_cells, plan.numeric_mask, plan.titles
            )
            if line is not None and line > self.lines[0]:
                return line
            previous_rows = rows
        return None

    def reread_as_text(self, field_indices: list[int]) -> None:
        """Read the columns at `field_indices` again as text, when they prove not to be plain numbers."""
        plan = self.plan

        def extract_columns(rows: RaggedRows) -> list[pa.Array]:
            rows = rows.slice_lines(plan.first_line, plan.last_line)
            return select_data_rows(rows, plan.header_cells, self.excluded_lines)[0].extract_columns(
                field_indices
            )

        if field_indices:
            column_chunks = zip(*map_blocks(extract_columns, self.sheet.blocks), strict=True)
            self._encode_columns(field_indices, list(map(pa.chunked_array, column_chunks)))

    def compact_matrix(self, field_indices: list[int]) -> np.ndarray:
        """Return the rows `field_indices` of `matrix`, compacted in place to avoid a copy."""
        n = len(self.lines)
        if (len(field_indices), n) == self.matrix.shape:
            return self.matrix
        flat = self.matrix.reshape(-1)
        for output_row, field_index in enumerate(field_indices):
            flat[output_row * n : (output_row + 1) * n] = self.matrix[field_index, :n]
        return flat[: len(field_indices) * n].reshape(len(field_indices), n)


def _may_have_words(texts: pa.Array) -> bool:
    """Return False if none of `texts` starts with a letter. This costs less than a pattern."""
    offsets, data = get_buffers(texts)
    return bool((data[offsets[offsets < len(data)]] >= ord("A")).any())
