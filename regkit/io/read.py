"""Entry point of the reader: `read_table`."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regkit.io.assemble import read_sheet
from regkit.io.cells import RaggedRows
from regkit.io.formats.uncalculated import name_uncalculated_columns
from regkit.io.scan import map_blocks
from regkit.io.sources import FileContent, InputSource, get_source_name, load_bytes, unpack_content
from regkit.io.text import Sheet, open_text
from regkit.limits import MB
from regkit.messages import _
from regkit.progress_bar import show_progress_bar
from regkit.tables.decisions import Decisions
from regkit.tables.options import READER_VERSION, ReadOptions
from regkit.tables.parsing.strings import NATIVE_PREFIX
from regkit.tables.table import Table
from regkit.tables.unresolved import treat_missing_codes
lazy from regkit.io.formats.columnar import read_arrow, read_parquet
lazy from regkit.io.formats.html import open_html
lazy from regkit.io.formats.json_records import read_json
lazy from regkit.io.formats.sheets import describe_sheet_choice
lazy from regkit.io.formats.statistical import read_statistical_file
lazy from regkit.io.formats.workbook import open_workbook
lazy from regkit.io.records import index_input_rows, summarize_records
lazy from regkit.io.typed_formats import ColumnReader, read_typed_file

# These formats hold a grid in which the table must be found. The others store named columns.
_SHEET_FORMATS = ("text", "xlsx", "xls", "ods", "HTML")


@show_progress_bar()
def read_table(
    source: InputSource, *, name: str | None = None, like: Decisions | None = None, **options: Any
) -> Table:
    """Read a table from a file, detecting its format from its content.

    Parameters
    ----------
    source : path, file object or bytes
        The file to read. URLs are rejected.
    name : str, optional
        Name of the table; defaults to the file name.
    like : Decisions, optional
        The `decisions` of another table. Columns with the same name get the same kind and levels, and
        ambiguities are resolved in the same way.
    **options
        Fields of `ReadOptions`, which override detection.

    Returns
    -------
    Table
        The data. `table.notes` records how the file was interpreted.
    """
    read_options = ReadOptions.from_mapping(options)
    data = load_bytes(source)
    with ThreadPoolExecutor(1) as pool:
        # Hashing a small file costs less than starting a thread.
        compute_hash = pool.submit(sha256, data).result if len(data) > MB else partial(sha256, data)
        content = unpack_content(data, read_options.sheet)
        table = _read_content(content, read_options, like)
    if len(content.members) > 1 and table.decisions:
        message = _(
            "The archive has {count} files; {name} was read.", count=len(content.members), name=content.member
        )
        decisions = replace(table.decisions, sheet=content.member, sheets=content.members)
        notes = describe_sheet_choice(message, content.member, content.members)
        table = replace(table, notes=(*notes, *table.notes), decisions=decisions)
    table = replace(
        table,
        name=name or get_source_name(source),
        reading=read_options,
        digest=compute_hash().hexdigest(),
        paths=_resolve_source_paths(source),
    )
    return treat_missing_codes(table)


def _resolve_source_paths(source: InputSource) -> tuple[Path, ...]:
    """Return the absolute path of `source`, or nothing if it is not a file on disk."""
    path = source if isinstance(source, str | PathLike) else getattr(source, "name", None)
    if not isinstance(path, str | PathLike) or not Path(path).expanduser().is_file():
        return ()
    return (Path(path).expanduser().resolve(),)


def inherit_reader_version(options: ReadOptions, like: Decisions | None) -> ReadOptions:
    """Return `options` with the reader version of `like`, unless they set one."""
    inherited_version = like.reader_version if like else READER_VERSION
    return replace(options, reader_version=options.reader_version or inherited_version)


def _read_content(content: FileContent, options: ReadOptions, like: Decisions | None) -> Table:
    options = inherit_reader_version(options, like)
    if content.format in _SHEET_FORMATS:
        table = read_sheet(_open_sheet(content, options, like), options, like or Decisions())
        table = name_uncalculated_columns(table)
    else:
        table = read_typed_file(_get_column_reader(content.format), content, options, like or Decisions())
    # A text file has its percentages in points under every version, so a model of it needs points.
    if content.format != "text" and table.decisions and options.reader_version:
        return replace(table, decisions=replace(table.decisions, reader_version=options.reader_version))
    return table


def _get_column_reader(format_name: str) -> ColumnReader:
    match format_name:
        case "Parquet":
            return read_parquet
        case "Arrow":
            return read_arrow
        case "JSON":
            return read_json
    return read_statistical_file


def _open_sheet(content: FileContent, options: ReadOptions, like: Decisions | None) -> Sheet:
    options = inherit_reader_version(options, like)
    if content.format == "text":
        return open_text(content.data, options, like)
    if options.sheet in content.members:
        options = replace(options, sheet=None)
    return open_html(content, options) if content.format == "HTML" else open_workbook(content, options)


def read_raw_cells(source: InputSource, table: Table) -> pd.DataFrame:
    """Return every input row of `table` with the raw cell text of `source`, such as 007, 12,5 € or n.d.

    `table` must have been read from `source` and not modified. Values that the file format stores as
    numbers or dates keep that type. A row that the reader skipped is empty, and has a negative index.
    """
    decisions, options = table.decisions, table.reading or ReadOptions()
    if decisions is None or table.lines is None or decisions.format not in _SHEET_FORMATS:
        return table.frame
    field_indices, lines = (
        [column_format.place for column_format in decisions.columns],
        table.lines.to_numpy(),
    )

    def extract_columns(rows: RaggedRows) -> tuple[list[pa.Array], pd.DataFrame]:
        grid = rows.to_grid(len(decisions.header_cells))
        return grid.take_rows(np.isin(grid.lines, lines)).extract_columns(field_indices), summarize_records(
            rows
        )

    sheet = _open_sheet(unpack_content(load_bytes(source), options.sheet), options, decisions)
    block_columns, block_records = zip(*map_blocks(extract_columns, sheet.blocks), strict=True)
    raw_columns = {}
    for column_format, chunks in zip(decisions.columns, zip(*block_columns, strict=True), strict=True):
        texts = pd.Series(pc.utf8_ltrim(pa.chunked_array(chunks), NATIVE_PREFIX), dtype="str")
        is_fully_parsed = (table.frame[column_format.name].notna() | (texts == "")).all()
        use_stored_values = (
            decisions.format != "text" and column_format.kind != "category" and is_fully_parsed
        )
        raw_columns[column_format.name] = table.frame[column_format.name] if use_stored_values else texts
    records = pd.concat(block_records)
    records = records[records["line"].between(options.first_line or 1, options.last_line or np.inf)]
    return pd.DataFrame(raw_columns).reindex(index_input_rows(records, lines, len(decisions.header_cells)))
