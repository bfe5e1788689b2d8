"""Parquet files as partitions of row groups."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from operator import itemgetter
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from regkit.expressions import infer_kind
from regkit.io import read_table
from regkit.io.formats.columnar import convert_arrow_cells, find_range_indices, list_string_columns
from regkit.io.formats.stored_numbers import can_hold_long_integers
from regkit.io.frame import build_frame, match_integer_dtype
from regkit.io.read import inherit_reader_version
from regkit.io.typed_formats import convert_typed_series
from regkit.limits import MB
from regkit.messages import RegkitError, _
from regkit.partitioned.files import DataFile, FileListing, FilePartition
from regkit.partitioned.passes import CHUNK_CELLS, CHUNK_ROWS
from regkit.tables import ColumnFormat, ReadOptions, Table
from regkit.tables.parsing.column import TextColumn
from regkit.tables.parsing.integers import FLOAT_INTEGER_LIMIT

PARTITION_ROWS = 500_000
HEAD_ROWS, HEAD_CELLS = 20_000, 2_000_000


@dataclass(frozen=True)
class ParquetPartition(FilePartition):
    row_groups: tuple[int, ...]
    # Each column's name in the file, and how it is read.
    formats: dict[str, tuple[str, ColumnFormat]]
    # The constant columns encoded in directory names, as in year=2024/.
    constants: dict[str, pa.Scalar]
    # The values, in these rows, of a named range index that pandas stored as metadata.
    ranges: dict[str, range]
    reader_version: int | None

    def iter_batches(self, names: Sequence[str], batch_size: int) -> Iterator[pa.RecordBatch]:
        """Yield the columns `names` in batches of `batch_size` rows. Raise `EOFError` if rows are missing."""
        stored_names = [name for name in names if name not in self.constants | self.ranges]
        metadata = pq.read_metadata(self.file.path)
        schema = metadata.schema.to_arrow_schema()
        string_columns = [name for name in list_string_columns(schema) if name in stored_names]
        options = {"buffer_size": MB, "pre_buffer": False, "page_checksum_verification": True}
        with pq.ParquetFile(
            self.file.path, metadata=metadata, read_dictionary=string_columns, **options
        ) as file:
            remaining_rows = sum(metadata.row_group(group).num_rows for group in self.row_groups)
            for batch in (
                file.iter_batches(batch_size, self.row_groups, stored_names, use_threads=False)
                if remaining_rows
                else ()
            ):
                batch.validate(full=any(map(pa.types.is_dictionary, batch.schema.types)))
                for name in self.ranges.keys() & names:
                    values = self.ranges[name][-remaining_rows:][: len(batch)]
                    batch = batch.append_column(name, np.arange(values.start, values.stop, values.step))
                remaining_rows -= len(batch)
                for name in self.constants.keys() & names:
                    batch = batch.append_column(name, pa.repeat(self.constants[name], len(batch)))
                yield batch
                del batch
            if remaining_rows:
                raise EOFError(self.file.name)

    def iter_frames(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        return map(itemgetter(0), self._iter_parsed_batches(columns))

    def iter_frames_with_cells(self, columns: Sequence[str]) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        for frame, batch in self._iter_parsed_batches(columns):
            stored_arrays = (batch[self.formats[name][0]] for name in columns)
            decoded_arrays = [
                array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
                for array in stored_arrays
            ]
            yield frame, pa.table(decoded_arrays, list(columns)).to_pandas(types_mapper=pd.ArrowDtype)

    def _iter_parsed_batches(self, columns: Sequence[str]) -> Iterator[tuple[pd.DataFrame, pa.RecordBatch]]:
        formats = [self.formats[name] for name in columns]
        float_formats = [(name, f) for name, f in formats if f.kind == "number" and not f.integer_dtype]
        batch_size = max(min(CHUNK_ROWS, CHUNK_CELLS // max(len(columns), 1)), 1000)

        def parse_batch(batch: pa.RecordBatch) -> tuple[pd.DataFrame, pa.RecordBatch]:
            # Arrow's pool reuses the pages of the previous batch, whereas NumPy would fault new ones in.
            shape = len(float_formats), len(batch)
            numbers = np.ndarray(shape, np.float64, pa.allocate_buffer(8 * shape[0] * shape[1]))
            for destination, (name, column_format) in zip(numbers, float_formats, strict=True):
                destination[:] = _convert_cells(batch[name], column_format, self.reader_version)
            other_columns = {
                column_format.name: _convert_cells(batch[name], column_format, self.reader_version)
                for name, column_format in formats
                if column_format.kind != "number" or column_format.integer_dtype
            }
            return build_frame(list(columns), numbers, other_columns), batch

        with self.file.open_validated():
            yield from map(parse_batch, self.iter_batches([name for name, _format in formats], batch_size))


def _convert_cells(cells: pa.Array, column_format: ColumnFormat, reader_version: int | None) -> Any:
    if cells.type == pa.float64() and column_format.kind == "number" and not column_format.missing:
        return match_integer_dtype(cells.to_numpy(zero_copy_only=False), column_format)
    series = convert_arrow_cells(cells, reader_version)
    if column_format.missing or infer_kind(series) != column_format.kind:
        values = TextColumn.from_series(series).convert_values(column_format)[0]
    else:
        values = convert_typed_series(series, column_format)
    return match_integer_dtype(values, column_format)


def _find_integer_dtypes(metadata: pq.FileMetaData, types: dict[str, pa.DataType]) -> dict[str, str]:
    """Return the dtype of each integer column that float64 may round, going by the file's statistics."""
    dtypes = {}
    for column_index in range(metadata.num_columns):
        name = metadata.schema.column(column_index).path
        if name in types and can_hold_long_integers(types[name]):
            for group_index in range(metadata.num_row_groups):
                column = metadata.row_group(group_index).column(column_index)
                bounds = column.statistics
                if column.num_values and (
                    bounds is None
                    or (bounds.has_min_max and max(-bounds.min, bounds.max) >= FLOAT_INTEGER_LIMIT)
                ):
                    dtypes[name] = "UInt64" if types[name] == pa.uint64() else "Int64"
    return dtypes


def open_parquet(
    listing: FileListing, options: dict[str, Any]
) -> tuple[Table, list[ParquetPartition], list[int]]:
    """Return the first rows of the Parquet files as a table, the partitions and their row counts."""
    partitions, sizes, types = [], [], dict[str, pa.DataType]()
    formats: dict[str, tuple[str, ColumnFormat]] = {}
    reader_version = inherit_reader_version(
        ReadOptions(reader_version=options["reader_version"]), options["like"]
    ).reader_version
    integer_dtypes: dict[str, str] = {}
    for file, constants in zip(listing.files, _parse_hive_columns(listing.files), strict=True):
        with file.open_validated() as path:
            metadata = pq.read_metadata(path)
            schema = metadata.schema.to_arrow_schema().with_metadata(metadata.metadata or {})
            ranges = {} if reader_version == 1 else find_range_indices(schema, metadata.num_rows)
            file_types = dict.fromkeys(ranges, pa.int64()) | {field.name: field.type for field in schema}
            constants = {name: value for name, value in constants.items() if name not in file_types}
            _check_columns(file_types | {name: value.type for name, value in constants.items()}, types)
            integer_dtypes |= _find_integer_dtypes(metadata, file_types)
        group_row_counts = np.array(
            [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)], np.int64
        )
        first_rows = np.cumsum(group_row_counts) - group_row_counts
        for partition_index in np.unique(first_rows // PARTITION_ROWS):
            groups = np.flatnonzero(first_rows // PARTITION_ROWS == partition_index)
            sizes.append(int(group_row_counts[groups].sum()))
            row_ranges = {
                name: values[first_rows[groups[0]] :][: sizes[-1]] for name, values in ranges.items()
            }
            partitions.append(
                ParquetPartition(file, tuple(groups.tolist()), formats, constants, row_ranges, reader_version)
            )
    if not sum(sizes):
        raise RegkitError(_("The table has no rows."))
    head = _read_head(partitions, types, options)
    assert head.decisions is not None
    stored_names = {"row" if name == "__index_level_0__" else name.strip(): name for name in types}
    for column_format in head.decisions.columns:
        if (name := stored_names.get(column_format.name)) is not None:
            integer_dtype = integer_dtypes.get(name, column_format.integer_dtype)
            formats[column_format.name] = name, replace(column_format, integer_dtype=integer_dtype)
    return head, partitions, sizes


def _read_head(
    partitions: list[ParquetPartition], types: dict[str, pa.DataType], options: dict[str, Any]
) -> Table:
    """Read the first rows with `read_table`, which infers the names, the kinds and the row label column."""
    head_row_count, tables = max(min(HEAD_ROWS, HEAD_CELLS // len(types)), 100), list[pa.Table]()
    for partition in partitions:
        if sum(map(len, tables)) < head_row_count:
            with partition.file.open_validated():
                if batch := next(partition.iter_batches(list(types), head_row_count), None):
                    tables.append(pa.Table.from_batches([batch]).select(list(types)))
    head = pa.concat_tables([table for table in tables if table.schema == tables[0].schema])
    # A column that is all null so far takes its type from a later file.
    for column_index, field in enumerate(head.schema):
        if pa.types.is_null(field.type):
            head = head.set_column(column_index, field.name, pa.nulls(len(head), types[field.name]))
    pq.write_table(head.replace_schema_metadata(), buffer := BytesIO())
    return read_table(buffer, **options)


def _classify_type(arrow_type: pa.DataType) -> str:
    """Return a name shared by the Arrow types that are compatible with `arrow_type`."""
    arrow_type = arrow_type.value_type if pa.types.is_dictionary(arrow_type) else arrow_type
    name = re.sub(r"large_|_view|[^a-z_].*", "", str(arrow_type))
    numeric_type_names = ("int", "uint", "halffloat", "float", "double", "decimal")
    return "number" if name in numeric_type_names else "date" if name == "timestamp" else name


def _check_columns(file_types: dict[str, pa.DataType], types: dict[str, pa.DataType]) -> None:
    """Validate `file_types` against `types`, the schema of the earlier files, and update `types` in place."""
    mismatched_names = [
        name for name in file_types.keys() ^ types.keys() if types and not name.startswith("__")
    ]
    if mismatched_names:
        raise RegkitError(
            _("Its columns are not those of the first file: see {names}.", names=sorted(mismatched_names))
        )
    for name, arrow_type in file_types.items():
        if name.startswith("__") and _classify_type(arrow_type) == "number":
            continue
        if pa.types.is_null(types.setdefault(name, arrow_type)):
            types[name] = arrow_type
        elif not pa.types.is_null(arrow_type) and _classify_type(arrow_type) != _classify_type(types[name]):
            message = _(
                "{name} is stored as {kind}, but as {other} in an earlier file.",
                name=name,
                kind=str(arrow_type),
                other=str(types[name]),
            )
            raise RegkitError(message)


def _parse_hive_columns(files: list[DataFile]) -> list[dict[str, pa.Scalar]]:
    """Return each file's `name=value` directory columns: Hive's convention, which Spark and Dask follow."""
    pairs_by_file = [
        {unquote(name): unquote(text) for name, text in re.findall(r"([^/=]+)=([^/]*)/", file.name)}
        for file in files
    ]
    columns = {}
    for name in dict.fromkeys(name for pairs in pairs_by_file for name in pairs):
        texts = [
            None if (value := pairs.get(name)) == "__HIVE_DEFAULT_PARTITION__" else value
            for pairs in pairs_by_file
        ]
        is_integer = all(re.fullmatch(r"-?(0|[1-9][0-9]{0,14})", text) for text in texts if text is not None)
        columns[name] = pa.array(texts, pa.string()).cast(pa.int64() if is_integer else pa.string())
    return [
        {name: column[file_index] for name, column in columns.items()} for file_index in range(len(files))
    ]
