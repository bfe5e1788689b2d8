"""Read Parquet and Arrow IPC (Feather) files."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from regkit.expressions import infer_kind
from regkit.io.formats.record_batches import unpack_record_batches
from regkit.io.formats.stored_numbers import (
    convert_long_integers,
    convert_times_to_days,
    has_typed_decimals,
    widen_floats,
)
from regkit.io.formats.subprocess_reader import read_in_subprocess
from regkit.io.sources import FileContent, check_unpacked_size
from regkit.io.typed_formats import StoredColumns, describe_skipped_columns
from regkit.limits import check_cell_count
from regkit.tables.parsing.formats import FormatDetector

# pandas registers its Arrow extension types on their first use. Until then, a period is read as an integer.
pa.array(pd.array([], dtype="period[D]"))


def read_parquet(content: FileContent, detector: FormatDetector) -> StoredColumns:
    metadata = pq.read_metadata(pa.BufferReader(content.data))
    row_groups = [metadata.row_group(group_index) for group_index in range(metadata.num_row_groups)]
    check_cell_count(
        max(metadata.num_rows, sum(group.num_rows for group in row_groups)), metadata.num_columns
    )
    check_unpacked_size(sum(group.total_byte_size for group in row_groups))
    schema = metadata.schema.to_arrow_schema()
    scalar_names = [field.name for field in schema if _is_scalar(field.type)]
    detector.notes += describe_skipped_columns([field.name for field in schema if not _is_scalar(field.type)])
    file = pq.ParquetFile(pa.BufferReader(content.data), read_dictionary=list_string_columns(schema))
    table = file.read(scalar_names)
    table.validate(full=True)
    return _convert_table(table, detector.options.reader_version)


def list_string_columns(schema: pa.Schema) -> list[str]:
    """Return the columns to read with dictionary encoding, which stores a long, repeated string once.

    Listing a column that already is a dictionary would make it lose its order.
    """
    return [field.name for field in schema if str(field.type) in ("string", "large_string", "string_view")]


def read_arrow(content: FileContent, detector: FormatDetector) -> StoredColumns:
    # Compressed record batches declare no size that pyarrow exposes, so a subprocess bounds their memory.
    table = pa.ipc.open_stream(read_in_subprocess(unpack_record_batches, content, None)).read_all()
    detector.notes += describe_skipped_columns([f.name for f in table.schema if not _is_scalar(f.type)])
    return _convert_table(table.select([i for i, f in enumerate(table.schema) if _is_scalar(f.type)]), None)


def _is_scalar(arrow_type: pa.DataType) -> bool:
    storage_type = getattr(arrow_type, "storage_type", arrow_type)
    return not pa.types.is_nested(storage_type) and "binary" not in str(arrow_type)


def find_range_indices(schema: pa.Schema, row_count: int) -> dict[str, range]:
    """Return the named range index of a file written by pandas, which only its metadata holds."""
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict) and index.get("kind") == "range" and index.get("name") is not None
    }
    # Other tools keep the metadata when they filter the rows or store the index as a column.
    return {
        name: values
        for name, values in ranges.items()
        if len(values) == row_count and name not in schema.names
    }


def _convert_table(table: pa.Table, reader_version: int | None) -> StoredColumns:
    """Return the columns of `table`. An unnamed pandas index is dropped if numeric, else called `row`."""
    columns = StoredColumns()
    for name, cells in zip(table.column_names, table.columns, strict=True):
        series = convert_arrow_cells(cells, reader_version)
        if not name.startswith("__index_level_") or infer_kind(series) != "number":
            columns.append(("row" if name == "__index_level_0__" else name, series))
    ranges = {} if reader_version == 1 else find_range_indices(table.schema, len(table))
    return [*((name, pd.Series(np.arange(r.start, r.stop, r.step))) for name, r in ranges.items()), *columns]


def convert_arrow_cells(cells: Any, reader_version: int | None) -> pd.Series:
    """Convert the Arrow array `cells`, keeping every digit of long integers even beside nulls."""
    if (integers := convert_long_integers(cells)) is not None:
        return integers
    if reader_version == 1:
        is_period = getattr(cells.type, "extension_name", "") == "pandas.period"
        series = (cells.cast(pa.int64()) if is_period else cells).to_pandas(date_as_object=False)
        return series.cat.as_unordered() if series.dtype == "category" else series
    if pa.types.is_time(cells.type):
        return pd.Series(convert_times_to_days(cells))
    series = cells.to_pandas(date_as_object=False)
    if series.dtype == np.float32 and has_typed_decimals(series.to_numpy()):
        return pd.Series(widen_floats(series.to_numpy()))
    return series
