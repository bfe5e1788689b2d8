"""Build a `Table` from columns whose types a file stores, as Parquet, Stata and JSON do."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from regkit.expressions import build_unknown_column_error, infer_kind, to_numbers
from regkit.io import note_builders
from regkit.io.frame import build_frame, choose_label_column, record_integer_dtype
from regkit.io.sources import FileContent, translate_read_errors
from regkit.io.structure.plan import make_unique_names
from regkit.messages import Note, RegkitError, _
from regkit.tables.decisions import ColumnFormat, Decisions
from regkit.tables.options import ReadOptions
from regkit.tables.parsing.column import TextColumn
from regkit.tables.parsing.formats import FormatDetector
from regkit.tables.parsing.labels import build_label_array
from regkit.tables.reading_notes import make_note
from regkit.tables.table import Table

# Each column's stored name and its values. The kind of a `TextColumn` is detected, as in a text file.
StoredColumns = list[tuple[str, pd.Series | TextColumn]]
type ColumnReader = Callable[[FileContent, FormatDetector], StoredColumns]


def read_typed_file(
    read_columns: ColumnReader, content: FileContent, options: ReadOptions, like: Decisions
) -> Table:
    """Read `content`, keeping each column's stored type unless `options` or `like` overrides it.

    Row numbers, starting at 1, serve as line numbers.
    """
    notes: list[Note] = []
    detector = FormatDetector(options, like, None, False, notes)
    with translate_read_errors(content.format):
        stored_columns = read_columns(content, detector)
    row_counts = (len(c.codes if isinstance(c, TextColumn) else c) for _name, c in stored_columns)
    if not len(lines := np.arange(next(row_counts, 0)) + 1):
        raise RegkitError(_("The file has a header but no rows of data."))
    names = make_unique_names([str(name).strip() for name, _column in stored_columns], None, notes)
    for name in dict(options.kinds).keys() - names if not like.columns else ():
        raise build_unknown_column_error(name, names)
    columns = [
        _prepare_column(name, column, detector)
        for name, (_stored_name, column) in zip(names, stored_columns, strict=True)
    ]
    formats, numbers, non_numeric_columns = [], [], {}
    for field_index, (name, column) in enumerate(zip(names, columns, strict=True)):
        if isinstance(column, TextColumn):
            column_format = detector.resolve_format(name, field_index, column)
            values, missing_mask = column.convert_values(column_format)
            notes += note_builders.build_column_notes(column_format, column, missing_mask, lines)
        else:
            column_format = ColumnFormat(name, field_index, infer_kind(column))
            values = convert_typed_series(column, column_format)
        formats.append(record_integer_dtype(column_format, values))
        if values.dtype == np.float64:
            numbers.append(values)
        else:
            non_numeric_columns[name] = values
    frame = build_frame(list(names), np.array(numbers).reshape(len(numbers), len(lines)), non_numeric_columns)
    label = choose_label_column(frame, options.label, None, notes)
    decisions = Decisions(content.format, last_line=len(lines), columns=tuple(formats))
    return Table(frame, tuple(notes), label=label, lines=pd.Series(lines), decisions=decisions)


def _prepare_column(
    name: str, column: pd.Series | TextColumn, detector: FormatDetector
) -> pd.Series | TextColumn:
    """Return `column` as cells, added to `detector`, unless its stored values can be used as they are."""
    if isinstance(column, pd.Series):
        kind = infer_kind(column)
        if detector.kinds.setdefault(name, kind) == kind and not detector.get_missing_tokens(name):
            return column
        column = TextColumn.from_series(column)
    detector.add_column(name, column)
    return column


def convert_typed_series(series: pd.Series, column_format: ColumnFormat) -> Any:
    """Convert `series` to the dtype used for `column_format.kind`. Dates become naive UTC."""
    if column_format.kind == "number":
        return series.array if isinstance(series.array, pd.arrays.IntegerArray) else to_numbers(series)
    if column_format.kind == "date":
        datetimes = series.dt.to_timestamp() if isinstance(series.dtype, pd.PeriodDtype) else series
        return pd.to_datetime(datetimes, utc=True, errors="coerce").dt.tz_localize(None).to_numpy("M8[us]")
    if isinstance(series.dtype, pd.CategoricalDtype) or series.dtype == bool:
        return series.array if series.dtype != bool else series.to_numpy()
    column = TextColumn.from_series(series)
    return build_label_array(column.texts, column.codes, column.empty_mask)


def describe_skipped_columns(names: list[str]) -> list[Note]:
    message = _("Columns of lists or bytes were left out: {names}.", names=names)
    return [make_note("empty_column", message)] if names else []
