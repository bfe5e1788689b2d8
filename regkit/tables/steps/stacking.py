"""Stack columns, and repeat rows with their provenance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from regkit.expressions import encode_labels, infer_kind, sort_naturally
from regkit.messages import RegkitError, _
from regkit.tables.steps.base import TableLike, assign_column
from regkit.tables.steps.row_identity import build_row_index

_KIND_NAMES = {"number": _("numbers"), "date": _("dates"), "category": _("text")}


def require_same_kind(named_columns: Sequence[tuple[Any, pd.Series]]) -> None:
    """Raise unless the columns have one kind, and dates have a time zone in all of them or in none."""
    (first_name, first), *others = named_columns
    for name, column in others:
        if infer_kind(column) != infer_kind(first):
            message = _(
                "{first} holds {first_kind}, but {second} holds {second_kind}. Give them the same kind.",
                first=first_name,
                first_kind=_KIND_NAMES[infer_kind(first)],
                second=name,
                second_kind=_KIND_NAMES[infer_kind(column)],
            )
            raise RegkitError(message)
        if hasattr(column.dtype, "tz") != hasattr(first.dtype, "tz"):
            raise RegkitError(_("Only one of {names} has a time zone.", names=[first_name, name]))


def stack_columns(named_columns: Sequence[tuple[Any, pd.Series]]) -> pd.Series:
    """Concatenate columns of one kind. An empty column takes any kind; an error shows their names."""
    filled_columns = [pair for pair in named_columns if pair[1].notna().any()] or named_columns[:1]
    require_same_kind(filled_columns)
    first = filled_columns[0][1]
    columns = [
        column
        if column.notna().any()
        else pd.Series(first.array.take(np.full(len(column), -1), allow_fill=True))
        for _name, column in named_columns
    ]
    if hasattr(first.dtype, "tz"):
        columns = [column.dt.tz_convert(first.dt.tz) for column in columns]
    if infer_kind(first) != "category" or all(column.dtype == first.dtype for column in columns):
        return pd.concat(columns, ignore_index=True)
    labels = pd.concat([to_label_column(column) for column in columns], ignore_index=True)
    if not getattr(first.dtype, "ordered", False):
        return labels.astype("category")
    levels = to_label_column(first.cat.categories.to_series()).tolist()
    levels += sort_naturally([*set(labels.dropna().unique()).difference(levels)])
    return labels.astype(pd.CategoricalDtype(levels, ordered=True))


def to_label_column(column: pd.Series) -> pd.Series:
    """Return the label of each value of `column`, as strings."""
    codes, labels = encode_labels(column)
    return pd.Series(pd.array(labels, dtype="str").take(codes, allow_fill=True))


def extend_row_keys(table: TableLike, row_indices: np.ndarray, keys: Any) -> pd.DataFrame:
    """Return the `row_keys` of the rows of `table` at positions `row_indices`, with the column `keys`."""
    rows = table.frame.index[row_indices]
    if table.row_keys is not None:
        row_keys = table.row_keys.loc[rows].reset_index(drop=True)
    else:
        row_keys = pd.DataFrame(
            {"row": rows.to_flat_index()} if table.lines is None else {}, range(len(rows))
        )
    return assign_column(row_keys, f"key {row_keys.shape[1]}", keys)


def repeat_rows[T: TableLike](table: T, row_indices: np.ndarray, keys: Any, salt: object) -> T:
    """Return the rows of `table` at positions `row_indices`, as new rows that `keys` tell apart."""
    rows = table.frame.index[row_indices]
    index = build_row_index(pd.DataFrame({"row": rows.to_flat_index(), "key": keys}), salt)
    return table.replace_fields(
        frame=table.frame.iloc[row_indices].set_axis(index),
        lines=None if table.lines is None else table.lines.loc[rows].set_axis(index),
        row_keys=extend_row_keys(table, row_indices, keys).set_axis(index),
    )
