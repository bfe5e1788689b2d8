"""CSV files as partitions of complete lines, all parsed with the format detected on the first rows."""

import bz2
import gzip
import lzma
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import islice, pairwise
from pathlib import Path
from typing import IO, Any, cast

import pandas as pd
import pyarrow.compute as pc

from regkit.io import read_table
from regkit.io.blocks import parse_block_grid, read_grid
from regkit.io.cells import CellGrid
from regkit.io.records import index_input_rows, summarize_records
from regkit.io.structure.totals import SUMMARY_LABEL_PATTERN
from regkit.io.text import open_text, tokenize_block
from regkit.limits import MB
from regkit.messages import RegkitError, _
from regkit.partitioned.files import DataFile, FileListing, FilePartition
from regkit.partitioned.passes import CHUNK_ROWS, concatenate_frames
from regkit.tables import Decisions, Table
from regkit.tables.parsing.strings import match_pattern

PARTITION_BYTES, HEAD_BYTES, BUFFER_BYTES = 32 * MB, 4 * MB, MB
# A quote that stays open for more bytes than this is treated as unmatched.
MAX_CELL_BYTES = 50_000

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def _open_binary(path: Path) -> IO[bytes]:
    return cast("IO[bytes]", _OPENERS.get(path.suffix.lower(), open)(path, "rb"))


def _read_lines(stream: IO[bytes], size: int, stop: int | None = None) -> bytes:
    """Read about `size` bytes, continuing to the next line end outside quotes but not past offset `stop`."""

    def read_line() -> bytes:
        return stream.readline() if stop is None else stream.readline(max(stop - stream.tell(), 0))

    buffer = stream.read(size if stop is None else min(size, stop - stream.tell())) + read_line()
    extra_lines, is_quote_open = list[bytes](), b'"' in buffer and buffer.count(b'"') % 2
    while is_quote_open and sum(map(len, extra_lines)) < MAX_CELL_BYTES and (extra_line := read_line()):
        extra_lines.append(extra_line)
        is_quote_open ^= extra_line.count(b'"') % 2
    return buffer + b"".join(extra_lines)


@dataclass(frozen=True)
class CsvPartition(FilePartition):
    """The lines of a CSV file between the byte offsets `start` and `stop`."""

    start: int
    # None for the end of the file.
    stop: int | None
    decisions: Decisions
    keep_totals: bool

    def _iter_parsed_buffers(
        self, columns: Sequence[str]
    ) -> Iterator[tuple[pd.DataFrame, CellGrid, bytes, bool]]:
        """Yield the rows of each buffer, their cells, the buffer, and whether it ends the file."""
        with self.file.open_validated() as path, _open_binary(path) as stream:
            stream.seek(start := self.start)
            while buffer := _read_lines(stream, BUFFER_BYTES, self.stop):
                is_last = self.stop is None and not stream.peek(1)  # type: ignore[attr-defined]
                try:
                    yield *self._parse_buffer(buffer, 1, columns, is_last), buffer, is_last
                except RegkitError:
                    # Counting the preceding lines is expensive, so it is done only to report an error's line
                    # number.
                    stream.seek(0)
                    preceding_line_count = sum(
                        stream.read(min(MB, start - offset)).count(b"\n") for offset in range(0, start, MB)
                    )
                    self._parse_buffer(buffer, preceding_line_count + 1, columns, is_last)
                    raise
                start += len(buffer)

    def _parse_buffer(
        self, buffer: bytes, line_number: int, columns: Sequence[str], is_last: bool
    ) -> tuple[pd.DataFrame, CellGrid]:
        """Parse `buffer`, which starts at `line_number`. Raise if it ends the file with a row of totals."""
        grid = parse_block_grid(buffer, self.decisions, line_number)
        if is_last and len(grid.lines) > 2 and not self.keep_totals:
            text_columns = grid.extract_columns(
                [
                    column_format.place
                    for column_format in self.decisions.columns
                    if column_format.kind == "category"
                ]
            )
            # A label that also occurs among the rows above, such as All, is a level.
            if any(
                (is_summary_name := match_pattern(cells, SUMMARY_LABEL_PATTERN))[-1]
                and pc.sum(pc.equal(cells, cells[-1])).as_py() == 1
                and not is_summary_name.all()
                for cells in text_columns
            ):
                message = _(
                    "Line {line:d} looks like a row of totals. Remove it, or set the option keep_totals.",
                    line=grid.lines[-1],
                )
                raise RegkitError(message)
        frame = read_grid(grid, self.decisions, columns) if len(grid.lines) else pd.DataFrame(columns=columns)
        return frame, grid

    def iter_frames(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        pending_frames: list[pd.DataFrame] = []
        for frame, *_rest in self._iter_parsed_buffers(columns):
            pending_frames += [frame] * bool(len(frame))
            if sum(map(len, pending_frames)) > CHUNK_ROWS / 2 or len(pending_frames) > 15:
                yield concatenate_frames(pending_frames)
                pending_frames = []
        if pending_frames:
            yield concatenate_frames(pending_frames)

    def iter_frames_with_cells(self, columns: Sequence[str]) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        column_formats = self.decisions.columns
        field_indices = [column_format.place for column_format in column_formats]
        for frame, grid, buffer, is_last in self._iter_parsed_buffers(columns):
            raw_columns = zip(column_formats, grid.extract_columns(field_indices), strict=True)
            cells = pd.DataFrame(
                {column_format.name: pd.Series(texts, dtype="str") for column_format, texts in raw_columns}
            )
            if len(frame) < buffer.count(b"\n") + (not buffer.endswith(b"\n")):
                records = summarize_records(tokenize_block(buffer, self.decisions, 1))
                index = index_input_rows(records, grid.lines, len(self.decisions.header_cells) * is_last)
                frame, cells = frame.reindex(index), cells.reindex(index)
            yield frame, cells


def open_delimited(listing: FileListing, options: dict[str, Any]) -> tuple[Table, list[CsvPartition]]:
    """Return the first rows of the CSV files in `listing` as a table, and the partitions."""
    head, head_bytes, head_file = _read_head(listing.files, options)
    table_end = _find_table_end(head, head_bytes, head_file)
    decisions, read_options = head.decisions, head.reading
    assert decisions is not None and read_options is not None
    if read_options.last_line is not None:
        raise RegkitError(_("The option last_line does not apply to a table read in blocks."))
    if open_text(head_bytes, read_options).unquoted_na_is_missing and "NA" not in read_options.not_missing:
        column_formats = tuple(
            replace(column_format, missing=(*column_format.missing, "NA"))
            for column_format in decisions.columns
        )
        decisions = replace(decisions, columns=column_formats)
    if read_options.first_line is None:
        # An empty row after the header is an input row, and other files may have data on that line.
        leading_bytes = b"".join(islice(BytesIO(head_bytes), decisions.first_line - 1))
        last_header_line = (
            tokenize_block(leading_bytes, decisions, 1).nonempty_line_range[1] if leading_bytes else 0
        )
        decisions = replace(decisions, first_line=last_header_line + 1)
    names, partitions = _parse_header(head_bytes, decisions), []
    for file in listing.files:
        with file.open_validated() as path, _open_binary(path) as stream:
            header_bytes = b"".join(islice(iter(stream.readline, b""), decisions.first_line - 1))
            if _parse_header(header_bytes, decisions) != names:
                raise RegkitError(_("Its header is not that of the first file."))
            bounds: list[int | None] = [len(header_bytes)]
            end = table_end if file is head_file else None
            while (
                not end
                and path.suffix.lower() not in _OPENERS
                and file.size - stream.tell() > PARTITION_BYTES
            ):
                # Without quotes, every line end is a record boundary, so the preceding bytes need not be
                # read.
                skipped_bytes = 0 if b'"' in head_bytes[len(header_bytes) :] else PARTITION_BYTES
                stream.seek(skipped_bytes, 1)
                _read_lines(stream, PARTITION_BYTES - skipped_bytes)
                bounds += [stream.tell()] * (stream.tell() < file.size)
        partitions += [
            CsvPartition(file, start or 0, stop, decisions, read_options.keep_totals)
            for start, stop in pairwise([*bounds, end])
        ]
    return replace(head, decisions=decisions), partitions


def _find_table_end(head: Table, head_bytes: bytes, file: DataFile) -> int | None:
    """Return the offset in `file` of a second table or of notes found in `head_bytes`, or None."""
    note_codes = {note.code for note in head.notes}
    if "second_table" not in note_codes and not ("footer" in note_codes and len(head_bytes) == file.size):
        return None
    assert head.decisions is not None and head.lines is not None
    # Rows of totals lie between the last row and the last line of the table.
    last_line = head.lines.iloc[-1] if "total" in note_codes else head.decisions.last_line
    return sum(map(len, head_bytes.splitlines(keepends=True)[:last_line]))


def _read_head(files: list[DataFile], options: dict[str, Any]) -> tuple[Table, bytes, DataFile]:
    """Return the table and the bytes of the first lines of a representative file, and that file.

    It is the first file of at least half of `min(median size, HEAD_BYTES)`, which skips header-only files.
    """
    median_size = sorted(file.size for file in files)[len(files) // 2]
    file = next(file for file in files if file.size >= min(median_size, HEAD_BYTES) / 2)
    with file.open_validated() as path, _open_binary(path) as stream:
        head_bytes = stream.read(HEAD_BYTES)
        if b"\0" in head_bytes[:4] or b"\n" not in head_bytes:
            raise RegkitError(
                _("To be read in blocks, a CSV file needs line feeds and an encoding such as UTF-8.")
            )
        stream.seek(0)
        head_bytes = _read_lines(stream, HEAD_BYTES)
        return read_table(head_bytes, **options), head_bytes, file


def _parse_header(header_bytes: bytes, decisions: Decisions) -> list[str]:
    header_line = decisions.header
    return (
        tokenize_block(header_bytes, decisions, 1)
        .slice_lines(header_line, header_line)
        .extract_texts()
        .to_pylist()
        if header_line
        else []
    )
