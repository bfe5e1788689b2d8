"""The cells of a worksheet as arrays, corrected to the values that the user sees."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import chain, count, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from python_calamine import CalamineSheet, CellError

from regkit.io.cells import RaggedRows, pack_numbers
from regkit.io.formats.cell_details import CellDetails, Position
from regkit.io.formats.extent import check_dimensions
from regkit.io.formats.percentages import convert_to_points, select_cells_to_scale
from regkit.io.formats.sheets import build_rows
from regkit.io.formats.uncalculated import UNCALCULATED_MESSAGE, UncalculatedCells
from regkit.io.sources import check_unpacked_size
from regkit.limits import check_cell_count
from regkit.messages import Note, RegkitError, _
from regkit.tables.parsing.strings import NATIVE_PREFIX, Floats, Ints, Mask, get_buffers
from regkit.tables.reading_notes import make_note

# The positions of the first and last cells.
type CellRange = tuple[Position, Position]
# Indices, in the smallest type that holds them.
type _Codes = NDArray[np.unsignedinteger]

# The minimum size of a block. `BLOCK_ROWS` exceeds the rows in which the header and the footer are sought.
BLOCK_CELLS, BLOCK_ROWS = 25_000, 500


@dataclass(eq=False)
class SheetCells:
    """The bounding rectangle of a sheet's cells, whose first cell is at `origin`.

    `numbers` is NaN for any other cell, which is then `values[code]`. `values[0]` is the empty text.
    """

    origin: Position
    numbers: Floats
    codes: _Codes
    values: NDArray[np.object_]
    details: CellDetails = field(default_factory=CellDetails)
    merged_ranges: list[CellRange] = field(default_factory=list)

    @classmethod
    def from_calamine(cls, sheet: CalamineSheet) -> SheetCells | None:
        """Return the cells of `sheet`, or None if it is empty."""
        if sheet.start is None:
            return None
        check_cell_count(*(shape := (sheet.height, sheet.width)))
        rows = sheet.to_python(preserve_errors=True)
        cells = np.fromiter(chain.from_iterable(rows), object, sheet.height * sheet.width)
        numeric_mask = np.fromiter(map({float, int}.__contains__, map(type, cells)), bool, len(cells))
        other_indices = np.flatnonzero(~numeric_mask)
        other_cells = [cell.value if type(cell) is CellError else cell for cell in cells[other_indices]]
        codes_by_value = dict(zip(dict.fromkeys(["", *other_cells]), count()))
        codes = np.zeros(len(cells), np.min_scalar_type(len(codes_by_value)))
        codes[other_indices], cells[other_indices] = [codes_by_value[c] for c in other_cells], np.nan
        values = np.fromiter(codes_by_value, object)
        return cls(sheet.start, cells.astype(np.float64).reshape(shape), codes.reshape(shape), values)

    @classmethod
    def concatenate(cls, parts: list[SheetCells]) -> SheetCells:
        """Return the cells of all `parts` of a sheet. Where they overlap, the last non-empty cell counts."""
        origins = np.array([part.origin for part in parts])
        stops = origins + [part.numbers.shape for part in parts]
        check_dimensions(*stops.max(axis=0).tolist())
        origin = origins.min(axis=0)
        shape = stops.max(axis=0) - origin
        values, value_count = np.concatenate([part.values for part in parts]), 0
        numbers, codes = np.full(shape, np.nan), np.zeros(shape, np.min_scalar_type(len(values)))
        for part, start, stop in zip(parts, origins - origin, stops - origin, strict=True):
            area, text_mask = tuple(map(slice, start, stop, strict=True)), part.codes > 0
            np.copyto(numbers[area], part.numbers, where=text_mask | ~np.isnan(part.numbers))
            np.copyto(codes[area], part.codes.astype(codes.dtype) + value_count, where=text_mask)
            value_count += len(part.values)
        return cls(tuple(origin.tolist()), numbers, codes, values)

    @property
    def lines(self) -> Ints:
        return np.arange(len(self.numbers)) + self.origin[0] + 1

    def _mask_positions(self, positions: list[Position] | Ints) -> Mask:
        indices = np.array(positions, np.int64).reshape(-1, 2) - self.origin
        mask = np.zeros(self.numbers.shape, dtype=bool)
        mask[*indices[((indices >= 0) & (indices < mask.shape)).all(axis=1)].T] = True
        return mask

    def clear_uncalculated(self) -> list[Note]:
        """Empty the uncalculated cells and return their warnings; raise if no number remains."""
        if not (positions := self.details.uncalculated_cells):
            return []
        mask = self._mask_positions(positions)
        self.numbers[mask], self.codes[mask] = np.nan, 0
        if np.isnan(self.numbers).all():
            raise RegkitError(UNCALCULATED_MESSAGE)
        lines_by_field = defaultdict[int, list[int]](list)
        for row, column in sorted(positions):
            lines_by_field[column - self.origin[1]].append(row + 1)
        return [
            UncalculatedCells(UNCALCULATED_MESSAGE, field_index=field_index, lines=tuple(lines))
            for field_index, lines in lines_by_field.items()
        ]

    def convert_percentages(self) -> list[Note]:
        if not len(positions := self.details.percent_cells):
            return []
        mask = select_cells_to_scale(self.numbers, self._mask_positions(positions))
        self.numbers[mask] = convert_to_points(self.numbers[mask])
        return [make_note("percent", _("Percent cells were read in points: 20% is 20."))] * bool(mask.any())

    def convert_durations(self) -> list[Note]:
        """Convert durations to days. Times of day stay text, unless their column goes past 24 hours."""
        if {time, timedelta}.isdisjoint(map(type, self.values)):
            return []
        days = np.array([_count_days(value, self.details.date_system) for value in self.values])
        duration_mask, time_mask, date_mask = (
            (np.array([isinstance(value, kind) for value in self.values]) & ~np.isnan(days))[self.codes]
            for kind in (timedelta, time, date)
        )
        duration_mask |= (time_mask | date_mask) & time_mask.any(axis=0) & date_mask.any(axis=0)
        self.numbers[duration_mask] = days[self.codes[duration_mask]]
        return [make_note("duration", _("Durations are counted in days."))] * bool(duration_mask.any())

    def restore_long_integers(self) -> None:
        """Replace the numbers that float64 may have rounded with their digits as text."""
        (top, left), first_code = self.origin, len(self.values)
        self.values = np.append(self.values, np.fromiter(self.details.long_integers.values(), object))
        self.codes = self.codes.astype(np.min_scalar_type(len(self.values)), copy=False)
        for code, (row, column) in enumerate(self.details.long_integers, first_code):
            if not np.isnan(self.numbers[index := (row - top, column - left)]):
                self.numbers[index], self.codes[index] = np.nan, code

    def repeat_merged_cells(self) -> list[Note]:
        """Repeat each vertically merged cell in its rows."""
        (height, width), (top, left) = self.numbers.shape, self.origin
        merged_mask = np.zeros(height, dtype=bool)
        for (first_row, column), (last_row, last_column) in self.merged_ranges:
            is_inside = 0 <= first_row - top < height and 0 <= column - left < width
            if column == last_column and first_row < last_row and is_inside:
                rows_below = slice(first_row - top + 1, last_row - top + 1)
                for grid in (self.numbers, self.codes):
                    grid[rows_below, column - left] = grid[first_row - top, column - left]
                merged_mask[rows_below] = True
        if not merged_mask.any():
            return []
        message = _("A merged cell was repeated in each of its rows.")
        return [make_note("merged_cells", message, lines=self.lines[merged_mask])]

    def split_blocks(self, start_line: int) -> list[Callable[[], RaggedRows]]:
        """Return the rows in blocks. The first extends past `start_line`, and the last holds the footer."""
        texts = pa.array(map(_format_cell, self.values), pa.large_string())
        texts = pc.utf8_trim(texts, " \t\r\n" + NATIVE_PREFIX)
        text_lengths = np.diff(get_buffers(texts)[0]).astype(np.int32)[self.codes].sum(axis=1)
        check_unpacked_size(int(text_lengths.sum()))
        has_numbers = ~np.isnan(self.numbers).all(axis=1)
        nonempty_rows = np.flatnonzero(has_numbers | (text_lengths > 0)).tolist() or [0]
        block_rows = max(BLOCK_ROWS, BLOCK_CELLS // self.numbers.shape[1])
        first_stop = max(nonempty_rows[0], start_line) + block_rows
        bounds = [0, *range(first_stop, nonempty_rows[-1] - block_rows, block_rows), len(self.numbers)]
        # The prefix tells `parse_plain_numbers` that the sheet has numbers, even if one block has none.
        terminator, lines = "\n" + NATIVE_PREFIX * bool(has_numbers.any()), self.lines
        return [
            partial(_build_block, self.numbers[rows], self.codes[rows], texts, lines[rows], terminator)
            for rows in (slice(*pair) for pair in pairwise(bounds))
        ]


def _build_block(numbers: Floats, codes: _Codes, texts: pa.Array, lines: Ints, terminator: str) -> RaggedRows:
    cells = pack_numbers(numbers.ravel())
    if (text_mask := np.isnan(numbers.ravel())).any():
        cells = pc.if_else(text_mask, texts.take(codes.ravel()), cells)
    return build_rows(cells, lines, terminator)


def _count_days(value: object, date_system: int) -> float:
    """Return the length in days of the duration that `value` can stand for, or NaN."""
    origin = datetime(1899, 12, 31) if date_system == 1900 else datetime(1904, 1, 1)
    if isinstance(value, time):
        value = datetime.combine(origin, value) - origin
    elif isinstance(value, date) and value.year == date_system and value.month < 3:
        # Under a clock format, calamine gives 30 hours as 06:00 on the day after `origin`.
        value = datetime.fromisoformat(value.isoformat()) - origin
    return value / timedelta(days=1) if isinstance(value, timedelta) else np.nan


def _format_cell(cell: object) -> str:
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
