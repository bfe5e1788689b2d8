"""Tokenise bytes into cells, stored as (start, end) offsets so that no cell becomes a Python object.

CSV libraries reject or reshape ragged rows, discard line numbers, and have a per-column overhead on wide
files. A number that a workbook stores is packed: its cell is `NATIVE_PREFIX` and the 8 bytes of a float64.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regkit.limits import check_cell_count, get_limits
from regkit.tables.parsing.strings import (
    NATIVE_PREFIX,
    Bytes,
    Floats,
    Ints,
    Mask,
    add_native_prefix,
    from_buffers,
    get_buffers,
)
lazy from regkit.io.quotes import drop_stray_quotes, find_enclosing_quotes, strip_formula_quotes

_NEWLINE, _QUOTE, _SPACE, _TAB = b'\n" \t'
_PACKED_NUMBER = np.dtype([("prefix", "S1"), ("value", np.float64)])


@dataclass(frozen=True, eq=False)
class CellGrid:
    """Rows of equal width. `starts` and `ends` are offsets into `data`, of shape (len(lines), width)."""

    data: bytes
    starts: Ints
    ends: Ints
    lines: Ints

    @cached_property
    def nonempty_mask(self) -> Mask:
        return self.ends > self.starts

    def take_rows(self, rows: Mask | slice) -> CellGrid:
        return CellGrid(self.data, self.starts[rows], self.ends[rows], self.lines[rows])

    def extract_texts(self, cell_mask: Mask | None = None) -> pa.Array:
        """Return the cells selected by `cell_mask` (by default, all) in row-major order."""
        selection = slice(None) if cell_mask is None else cell_mask
        return _extract_texts(self.data, self.starts[selection].ravel(), self.ends[selection].ravel())

    def extract_columns(self, field_indices: list[int]) -> list[pa.Array]:
        """Return one string array for each of `field_indices`."""
        n = len(self.lines)
        starts, ends = (offsets.take(field_indices, axis=1) for offsets in (self.starts, self.ends))
        order = np.arange(starts.size).reshape(starts.shape).T.ravel()
        texts = _extract_texts(self.data, starts.ravel(), ends.ravel(), order)
        return [texts.slice(n * column_index, n) for column_index in range(len(field_indices))]

    @cached_property
    def _extracted_rows(self) -> dict[int, list[str]]:
        return {}

    def extract_row(self, row: int) -> list[str]:
        """Return the cells of `row`, which are cached: layout detection asks for the same rows many times."""
        if row not in self._extracted_rows:
            texts = self.take_rows(slice(row, row + 1)).extract_texts().to_pylist()
            self._extracted_rows[row] = [text.removeprefix(NATIVE_PREFIX) for text in texts]
        return self._extracted_rows[row].copy()


@dataclass(frozen=True, eq=False)
class RaggedRows:
    """Rows of variable width. `starts` and `ends` are flat arrays of offsets into `data`, one per cell."""

    data: bytes
    starts: Ints
    ends: Ints
    widths: Ints
    lines: Ints

    def __getitem__(self, rows: slice) -> RaggedRows:
        first, last, _step = rows.indices(len(self.lines))
        cells = slice(self.widths[:first].sum(), self.widths[:last].sum())
        return RaggedRows(
            self.data, self.starts[cells], self.ends[cells], self.widths[rows], self.lines[rows]
        )

    def concatenate(self, other: RaggedRows) -> RaggedRows:
        """Return these rows followed by those of `other`, which has other `data`."""
        return RaggedRows(
            self.data + other.data,
            np.concatenate([self.starts, other.starts + len(self.data)]),
            np.concatenate([self.ends, other.ends + len(self.data)]),
            np.concatenate([self.widths, other.widths]),
            np.concatenate([self.lines, other.lines]),
        )

    def slice_lines(self, first_line: int, last_line: int) -> RaggedRows:
        """Return the rows from `first_line` to `last_line`, inclusive."""
        return self[slice(*np.searchsorted(self.lines, [first_line, last_line + 1]))]

    @property
    def nonempty_line_range(self) -> list[int]:
        """The first and last non-empty line numbers; [0, 0] if all lines are empty."""
        nonempty_mask = self.ends > self.starts
        if not nonempty_mask.any():
            return [0, 0]
        cell_indices = [nonempty_mask.argmax(), len(nonempty_mask) - 1 - nonempty_mask[::-1].argmax()]
        return cast(
            "list[int]",
            self.lines[np.searchsorted(np.cumsum(self.widths), cell_indices, side="right")].tolist(),
        )

    def extract_texts(self) -> pa.Array:
        return _extract_texts(self.data, self.starts, self.ends)

    def to_grid(self, width: int) -> CellGrid:
        """Return a grid of `width` columns, padding short rows with empty cells and truncating long rows."""
        check_cell_count(len(self.lines), width)
        if (self.widths == width).all():
            return CellGrid(
                self.data, self.starts.reshape(-1, width), self.ends.reshape(-1, width), self.lines
            )
        stops = np.cumsum(self.widths)[:, None]
        cell_indices = stops - self.widths[:, None] + np.arange(width)
        ends = self.ends[np.minimum(cell_indices, stops - 1)]
        starts = np.where(cell_indices < stops, self.starts[np.minimum(cell_indices, stops - 1)], ends)
        return CellGrid(self.data, starts, ends, self.lines)

    def find_extra_cells(self, width: int) -> tuple[Ints, pa.Array]:
        """Return the line numbers and texts of the non-empty cells that `to_grid(width)` truncates."""
        cell_indices = row_indices = np.empty(0, dtype=np.int64)
        if (self.widths > width).any():
            row_indices = np.repeat(np.arange(len(self.lines)), self.widths)
            field_indices = np.arange(len(row_indices)) - (np.cumsum(self.widths) - self.widths)[row_indices]
            cell_indices = np.flatnonzero((field_indices >= width) & (self.ends > self.starts))
        return self.lines[row_indices[cell_indices]], _extract_texts(
            self.data, self.starts[cell_indices], self.ends[cell_indices]
        )


def pack_numbers(numbers: Floats) -> pa.Array:
    """Return one packed cell for each of `numbers`, which saves formatting and parsing them."""
    cells = np.empty(len(numbers), _PACKED_NUMBER)
    cells["prefix"], cells["value"] = NATIVE_PREFIX, numbers
    return from_buffers(np.arange(len(numbers) + 1) * cells.itemsize, cells.view(np.uint8))


def unpack_numbers(raw: Bytes, starts: Ints) -> Floats:
    """Return the values of the packed cells at the offsets `starts` of `raw`; arbitrary for other cells."""
    padded = np.append(raw, np.zeros(_PACKED_NUMBER.itemsize, np.uint8))
    return cast("Floats", np.ndarray(len(raw), np.float64, padded, offset=1, strides=(1,))[starts])


def build_interleaved_array(
    data: bytes | Bytes, starts: Ints, ends: Ints, cell_mask: Mask | bool = True
) -> pa.Array:
    """Return a zero-copy string array in which each cell is followed by a null.

    Each null spans the bytes up to the next cell. Cells outside `cell_mask` are also null.
    """
    offsets = np.empty(2 * starts.size + 1, dtype=np.int64)
    offsets[:-1:2], offsets[1::2], offsets[-1] = starts.ravel(), ends.ravel(), len(data)
    # Widened to two bytes, each flag is followed by the False of its null.
    valid = np.empty(starts.size, "<u2")
    valid[:] = np.ravel(cell_mask)
    return from_buffers(offsets, data, valid.view(bool))


def _extract_texts(data: bytes, starts: Ints, ends: Ints, order: Ints | None = None) -> pa.Array:
    """Copy the cells into a string array, in `order` if set. Format packed numbers and unescape quotes."""
    if not len(starts):
        return pa.nulls(0, pa.large_string())
    indices = np.arange(0, 2 * len(starts), 2) if order is None else 2 * order
    texts = build_interleaved_array(data, starts, ends).take(indices)
    text_bytes = (texts.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    if NATIVE_PREFIX.encode() in text_bytes:
        offsets, raw = get_buffers(texts)
        packed_mask = (raw.take(offsets[:-1], mode="clip") == ord(NATIVE_PREFIX)) & (np.diff(offsets) > 0)
        numbers = pa.array(unpack_numbers(raw, offsets[:-1][packed_mask])).cast(texts.type)
        texts = pc.replace_with_mask(texts, packed_mask, add_native_prefix(numbers))
        text_bytes = get_buffers(texts)[1].tobytes()
    return pc.replace_substring_regex(texts, r'["\\]"', '"') if b'"' in text_bytes else texts


def split_cells(data: bytes, separator: str, first_line: int = 1) -> RaggedRows:
    """Tokenise `data`, which is UTF-8 ending in a line feed. `separator=" "` matches any run of blanks."""
    if separator == " ":
        data = data.replace(b"\t", b" ")
    raw = np.frombuffer(data, np.uint8)
    delimiter_mask = raw == ord(separator)
    delimiter_mask |= raw == _NEWLINE
    if len(data) > get_limits().cells:
        line_count = data.count(b"\n")
        check_cell_count(line_count, int(np.count_nonzero(delimiter_mask)) // line_count)
    ends = np.flatnonzero(delimiter_mask)
    is_row_end = raw.take(ends, mode="clip") == _NEWLINE
    if has_quotes := _QUOTE in data:
        quotes = find_enclosing_quotes(data, raw, separator)
        unquoted_mask = np.searchsorted(quotes, ends) % 2 == 0
        if not unquoted_mask[is_row_end].all():
            quotes = drop_stray_quotes(data, quotes, ends[is_row_end], separator)
            unquoted_mask = np.searchsorted(quotes, ends) % 2 == 0
        line_ends = np.flatnonzero(unquoted_mask[is_row_end]) + 1
        ends, is_row_end = ends[unquoted_mask], is_row_end[unquoted_mask]
    starts = np.empty_like(ends)
    starts[:1] = 0
    np.add(ends[:-1], 1, out=starts[1:])
    if separator == " ":
        blank_line = is_row_end & np.concatenate([[True], is_row_end[:-1]])
        keep_mask = (ends > starts) | blank_line
        row_indices = np.cumsum(is_row_end) - is_row_end
        keep_mask |= is_row_end & (np.bincount(row_indices, keep_mask) == 0)[row_indices]
        starts, ends, widths = starts[keep_mask], ends[keep_mask], np.bincount(row_indices[keep_mask])
    else:
        widths = np.diff(np.flatnonzero(is_row_end), prepend=-1)
    has_padding = _SPACE in data or (separator != "\t" and _TAB in data)
    if has_padding:
        _trim_whitespace(raw, starts, ends)
    lines = np.arange(len(widths))
    if has_quotes:
        lines = np.concatenate([[0], line_ends[:-1]])
        quoted_mask = (raw[starts] == _QUOTE) & (raw[ends - 1] == _QUOTE) & (ends - starts > 1)
        starts, ends = starts + quoted_mask, ends - quoted_mask
        if b"=" in data:
            strip_formula_quotes(raw, starts, ends)
        if has_padding:
            _trim_whitespace(raw, starts, ends)
    return RaggedRows(data, starts, ends, widths, lines + first_line)


def _trim_whitespace(raw: Bytes, starts: Ints, ends: Ints) -> None:
    """Adjust `starts` and `ends` in place to exclude leading and trailing spaces and tabs."""
    blank_mask = (raw == _SPACE) | (raw == _TAB)
    padded_cells = np.flatnonzero((blank_mask[starts] | blank_mask[ends - 1]) & (ends > starts))
    if len(padded_cells):
        nonblank_offsets = np.flatnonzero(~blank_mask)
        starts[padded_cells] = np.minimum(
            nonblank_offsets[np.searchsorted(nonblank_offsets, starts[padded_cells])], ends[padded_cells]
        )
        trimmed_ends = nonblank_offsets[np.searchsorted(nonblank_offsets, ends[padded_cells]) - 1] + 1
        ends[padded_cells] = np.where(
            starts[padded_cells] < ends[padded_cells], trimmed_ends, ends[padded_cells]
        )
