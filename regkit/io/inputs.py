"""Convert the `data` argument of a public function: a path, a dict of columns, or a non-pandas frame."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from regkit.io.formats.columnar import convert_arrow_cells
from regkit.io.read import read_table
from regkit.messages import RegkitError, _
from regkit.tables import Decisions, Table


def load_input(data: object, like: Decisions | None = None) -> Table | pd.DataFrame:
    """Return `data` as a table or a pandas frame. A path is read with the decisions `like`.

    Numeric columns share memory with `data`, unless they have nulls or several chunks.
    """
    if isinstance(data, str | PathLike):
        # Each new row gets a prediction, even one that looks like a total.
        return read_table(data, like=like, keep_totals=True) if like else read_table(data)
    try:
        if isinstance(data, Mapping):
            return _convert_mapping(data)
        if (frame := convert_foreign_frame(data)) is not None:
            return frame
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise RegkitError(
            _("The data cannot be converted to a table: {reason}", reason=str(error))
        ) from error
    raise RegkitError(
        _(
            "The data must be a DataFrame (pandas, polars or Arrow), a dict of columns, a path or a table "
            "from read_table, not {type}.",
            type=type(data).__name__,
        )
    )


def convert_foreign_frame(data: Any) -> pd.DataFrame | None:
    """Return the non-pandas frame `data` as a pandas frame; None if it is not a frame with named columns."""
    if isinstance(data, np.ndarray):
        return pd.DataFrame(data) if data.dtype.names else None
    frame = nw.from_native(
        pa.table(data) if isinstance(data, pa.RecordBatch | pa.RecordBatchReader) else data, pass_through=True
    )
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    # pandas stores an unnamed index in Arrow under such names. It is not a predictor.
    names = [name for name in frame.columns if not str(name).startswith("__index_level_")]
    return pd.DataFrame({name: _convert_series(frame.get_column(name)) for name in names}, copy=False)


def _convert_series(series: nw.Series[Any]) -> pd.Series:
    if series.implementation.is_polars() and series.dtype == nw.Categorical:
        # Unlike that of an Enum, the dictionary of a polars Categorical is in order of first appearance.
        series = series.cast(nw.String)
    if series.dtype == nw.Int128:
        # Arrow has no such integer type.
        series = series.cast(nw.Decimal(38, 0))
    cells = series.to_native() if series.implementation.is_pyarrow() else series.to_arrow()
    return convert_arrow_cells(cells, None)


def _convert_mapping(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """Build a frame from `columns`. A scalar is repeated, and scalars alone make one row."""
    if columns and all(map(pd.api.types.is_scalar, columns.values())):
        columns = {name: [value] for name, value in columns.items()}
    converted = {name: _convert_values(values) for name, values in columns.items()}
    lengths = {name: len(values) for name, values in converted.items() if pd.api.types.is_list_like(values)}
    if len(set(lengths.values())) > 1:
        shortest, longest = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
        raise RegkitError(
            _(
                "The columns differ in length: {first} has {first_count} values, and {second} has "
                "{second_count}.",
                first=str(longest),
                first_count=lengths[longest],
                second=str(shortest),
                second_count=lengths[shortest],
            )
        )
    return pd.DataFrame(converted, copy=False)


def _convert_values(values: Any) -> Any:
    """Return one column of a dict in a form that pandas accepts without loss."""
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, list | tuple):
        # Beside a None, pandas would round long integers. Arrow refuses mixed types, which pandas keeps.
        try:
            values = pa.array(values, from_pandas=True)
        except pa.ArrowException, OverflowError:
            return np.fromiter(values, object)
    if isinstance(values, pa.Array):
        values = pa.chunked_array([values])
    series = nw.from_native(values, series_only=True, pass_through=True)
    return _convert_series(series).array if isinstance(series, nw.Series) else values
