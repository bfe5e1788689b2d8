"""Single pass over the blocks of a sheet: plain numbers are parsed directly, other columns are kept as
text.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regkit.io.cells import CellGrid, RaggedRows, build_interleaved_array, unpack_numbers
from regkit.io.parallel import map_in_threads
from regkit.progress import report_progress
from regkit.tables.parsing.strings import (
    NATIVE_PREFIX,
    Bytes,
    Floats,
    Ints,
    Mask,
    is_digit,
    match_pattern,
    to_mask,
)

_PLAIN_NUMBER = r"^[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?$"


def map_blocks[T](
    function: Callable[[RaggedRows], T], blocks: Sequence[Callable[[], RaggedRows]]
) -> Iterator[T]:
    """Yield `function(block())` for each of `blocks`, in order, and report progress."""
    for completed_count, result in enumerate(map_in_threads(lambda block: function(block()), blocks)):
        report_progress(completed_count, len(blocks))
        yield result


def select_data_rows(
    rows: RaggedRows, header: tuple[str, ...], excluded_lines: tuple[int, ...] = ()
) -> tuple[CellGrid, Ints, Ints]:
    """Return the data rows, the empty line numbers, and those of comments and repeated headers."""
    grid = rows.to_grid(len(header))
    raw, nonempty_mask = np.frombuffer(grid.data, np.uint8), grid.nonempty_mask
    empty_mask = (
        np.zeros(len(nonempty_mask), dtype=bool) if nonempty_mask[:, 0].all() else ~nonempty_mask.any(axis=1)
    )
    skip_mask = np.zeros_like(empty_mask)
    if len(header) > 1 and b"#" in grid.data:
        # Where spaces separate the fields, a comment's words are fields too.
        is_lone_mark = (grid.ends[:, 0] - grid.starts[:, 0] == 1) & (raw[grid.ends[:, 0]] == ord(" "))
        skip_mask = (raw[grid.starts[:, 0]] == ord("#")) & ((rows.widths == 1) | is_lone_mark)
    if any(header):
        field_index = max(range(len(header)), key=lambda field_index: len(header[field_index]))
        name = header[field_index].encode()
        candidate_rows = np.flatnonzero(raw[grid.starts[:, field_index]] == name[0])
        candidate_rows = candidate_rows[
            grid.ends[candidate_rows, field_index] - grid.starts[candidate_rows, field_index] == len(name)
        ]
        if len(candidate_rows):
            texts = grid.take_rows(candidate_rows).extract_texts()
            match_mask = to_mask(pc.equal(texts, pa.array(header * len(candidate_rows), texts.type)))
            skip_mask[candidate_rows[match_mask.reshape(len(candidate_rows), -1).all(axis=1)]] = True
    drop_mask = (
        empty_mask | skip_mask | np.isin(grid.lines, excluded_lines)
        if excluded_lines
        else empty_mask | skip_mask
    )
    return (
        grid.take_rows(~drop_mask) if drop_mask.any() else grid,
        grid.lines[empty_mask],
        grid.lines[skip_mask],
    )


@dataclass(frozen=True)
class ParsedNumbers:
    """Cells parsed as plain numbers. Others are NaN in `values` and, unless empty, in `unparsed_mask`."""

    values: Floats
    unparsed_mask: Mask
    # Columns with a cell such as 1.234, whose mark could also be a thousands separator.
    ambiguous_mask: Mask
    grid: CellGrid


def parse_plain_numbers(
    grid: CellGrid, field_indices: list[int], decimal_mark: str, unconfirmed_mask: Mask
) -> ParsedNumbers:
    """Parse the cells at `field_indices` that are plain numbers with `decimal_mark`.

    Only the columns in `unconfirmed_mask` are checked for ambiguous marks. The values are a strided view of
    shape (len(field_indices), row_count).
    """
    if len(field_indices) < grid.starts.shape[1]:
        grid = CellGrid(
            grid.data,
            grid.starts.take(field_indices, axis=1),
            grid.ends.take(field_indices, axis=1),
            grid.lines,
        )
    raw, starts, ends = np.frombuffer(grid.data, np.uint8), grid.starts, grid.ends
    first_bytes, ambiguous_mask = raw.take(starts, mode="clip"), np.zeros_like(unconfirmed_mask)
    if NATIVE_PREFIX.encode() in grid.data:
        # In a workbook, numbers stored as text are left to the full parser.
        numeric_mask = (first_bytes == ord(NATIVE_PREFIX)) & grid.nonempty_mask
        values = unpack_numbers(raw, starts)
    else:
        raw = _swap_decimal_marks(raw) if decimal_mark == "," else raw
        numeric_mask = grid.nonempty_mask & is_digit(raw.take(ends - 1)) & (first_bytes <= ord("9"))
        if (zero_mask := first_bytes == ord("0")).any():
            numeric_mask &= ~(zero_mask & is_digit(raw[1:].take(starts, mode="clip")))
        values, numeric_mask = _cast_cells(raw, grid, numeric_mask)
        if unconfirmed_mask.any():
            mark_offsets = ends[:, unconfirmed_mask] - 4
            ambiguous_mask[unconfirmed_mask] = (
                (raw.take(mark_offsets, mode="clip") == ord("."))
                & (mark_offsets > starts[:, unconfirmed_mask])
            ).any(axis=0)
    values = values if numeric_mask.all() else np.where(numeric_mask, values, np.nan)
    return ParsedNumbers(values.T, grid.nonempty_mask & ~numeric_mask, ambiguous_mask, grid)


def _swap_decimal_marks(raw: Bytes) -> Bytes:
    """Exchange the points and commas in `raw`, which differ in one bit. `bytes.translate` holds the GIL."""
    flipped_bits: Bytes = ((raw | 2) == ord(".")).view(np.uint8)
    flipped_bits += flipped_bits
    flipped_bits ^= raw
    return flipped_bits


def _cast_cells(raw: Bytes, grid: CellGrid, candidate_mask: Mask) -> tuple[Floats, Mask]:
    """Return the values of the cells in `candidate_mask`, and the mask of those that are valid numbers."""
    texts = build_interleaved_array(raw, grid.starts, grid.ends, candidate_mask)
    try:
        numbers = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        regex_matches = pc.match_substring_regex(texts, _PLAIN_NUMBER).fill_null(False)
        candidate_mask = to_mask(regex_matches)[::2].reshape(candidate_mask.shape)
        numbers = build_interleaved_array(raw, grid.starts, grid.ends, candidate_mask).cast(pa.float64())
    values = np.frombuffer(numbers.buffers()[1] or b"", np.float64)[: len(texts) : 2]
    return values.reshape(candidate_mask.shape), candidate_mask


def sniff_numeric_columns(sample_grid: CellGrid, decimal_marks: str) -> tuple[str, Mask, Mask]:
    """Choose among `decimal_marks` from the first rows, `sample_grid`.

    Return the mark, the mask of the plain numeric columns, and the mask of the columns that confirm the mark.
    """
    texts, shape = sample_grid.extract_texts(), sample_grid.starts.shape
    best = ".", np.zeros(shape[1], dtype=bool), np.zeros(shape[1], dtype=bool)
    present_mask = ~match_pattern(texts, "|NA|NaN").reshape(shape)
    for mark in decimal_marks:
        number_pattern = (
            rf"{NATIVE_PREFIX}.*|[-+]?(?:0|[1-9][0-9]*)?(?:[0-9]|[{mark}][0-9]+)?(?:e[-+]?[0-9]+)?"
        )
        unambiguous_pattern = (
            rf"[-+]?(?:(?:0?|[0-9]{{4,}})[{mark}][0-9]+|[0-9]+[{mark}](?:[0-9]{{1,2}}|[0-9]{{4,}}))(?:e.*)?"
        )
        numeric_mask = match_pattern(texts, number_pattern).reshape(shape) & present_mask
        plain_mask = 2 * numeric_mask.sum(axis=0) >= present_mask.sum(axis=0)
        confirmed_mask = plain_mask & match_pattern(texts, unambiguous_pattern).reshape(shape).any(axis=0)
        if (confirmed_mask.sum(), plain_mask.sum()) > (best[2].sum(), best[1].sum()):
            best = mark, plain_mask, confirmed_mask
    return best
