"""Build the final DataFrame and select its row-label column."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from regkit.expressions import build_unknown_column_error, infer_kind
from regkit.messages import Note, RegkitError, _
from regkit.tables.decisions import ColumnFormat
from regkit.tables.parsing.kinds import IDENTIFIER
from regkit.tables.parsing.labels import is_identifier_like
from regkit.tables.parsing.strings import Floats
from regkit.tables.reading_notes import make_alternative, make_note


def build_frame(names: list[str], numbers: Floats, non_numeric_columns: dict[str, Any]) -> pd.DataFrame:
    """Build a DataFrame from `numbers`, which has one row per name not in `non_numeric_columns`.

    `numbers` remains a single pandas block, so that models can use it without copying.
    """
    is_non_numeric = np.array([name in non_numeric_columns for name in names], dtype=bool)
    blocks = [(numbers, np.flatnonzero(~is_non_numeric))] if len(numbers) else []
    for column_index in np.flatnonzero(is_non_numeric):
        values = non_numeric_columns[names[column_index]]
        blocks.append((values[None] if isinstance(values, np.ndarray) else values, np.array([column_index])))
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(numbers.shape[1]), pd.Index(names, dtype="str"))


def record_integer_dtype(column_format: ColumnFormat, values: Any) -> ColumnFormat:
    """Return `column_format` with the dtype of `values`, if they are integers too long for float64."""
    is_integer = isinstance(values, pd.arrays.IntegerArray)
    return replace(column_format, integer_dtype=values.dtype.name) if is_integer else column_format


def match_integer_dtype(values: Any, column_format: ColumnFormat) -> Any:
    """Return one block's `values` in the dtype of the whole column; raise if that would lose a digit."""
    if column_format.kind != "number" or (values.dtype == np.float64 and not column_format.integer_dtype):
        return values
    if column_format.integer_dtype:
        with suppress(TypeError, ValueError, OverflowError):
            return pd.array(values, dtype=column_format.integer_dtype)
    raise RegkitError(
        _(
            "{name} holds whole numbers of 16 digits or more in only a part of the data. Set the option "
            "kinds to read it as categories.",
            name=column_format.name,
        )
    )


def choose_label_column(
    frame: pd.DataFrame, requested_name: str | None, unnamed_column: str | None, notes: list[Note]
) -> str | None:
    """Return the name of the row-label column, or None.

    `requested_name` overrides detection, and "" disables it. `unnamed_column` takes priority over other
    candidates. A detected label is reported in `notes`.
    """
    if requested_name is not None:
        if requested_name and requested_name not in frame.columns:
            raise build_unknown_column_error(requested_name, frame.columns)
        return requested_name or None
    text_names = [
        name
        for name, dtype in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True)
        if dtype.kind == "O"
    ]
    candidates = [*text_names[:20], *filter(IDENTIFIER.fullmatch, frame.columns[:3])]
    label = (
        unnamed_column
        if unnamed_column in frame.columns
        else next((name for name in candidates if _is_label_column(frame[name])), None)
    )
    if label is not None:
        message = _("{name} names the rows.", name=label)
        if label == unnamed_column:
            message = _("The unnamed first column names the rows, and was called {name}.", name=label)
        notes.append(
            make_note(
                "row_names", message, make_alternative(_("Name rows by their line"), label=""), column=label
            )
        )
    return label


def _is_label_column(column: pd.Series) -> bool:
    """Return whether `column` identifies rows: nearly unique text, or unique integers."""
    if infer_kind(column) == "category":
        return column.dtype == "str" or is_identifier_like(column.nunique(), len(column))
    return len(column) > 2 and infer_kind(column) == "number" and column.is_unique and (column % 1 == 0).all()
