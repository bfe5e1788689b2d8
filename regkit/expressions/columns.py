"""Convert a DataFrame column to numbers or to labels."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.expressions.kinds import ColumnKind
from regkit.messages import RegkitError, _, build_unknown_name_error

# Each row's code (-1 for missing), and the labels that the codes index.
type Labels = tuple[NDArray[np.intp], list[str]]
# A column, or its array if that is categorical or of strings. Building a Series is slow.
type ColumnValues = pd.Series | pd.api.extensions.ExtensionArray

LABEL_DTYPES = (pd.CategoricalDtype, pd.StringDtype)
_DAY = pd.Timedelta(days=1)
_OBJECT_KINDS: dict[str, ColumnKind] = {
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["date", "datetime", "datetime64"], "date"),
}


def build_unknown_column_error(name: str, columns: Iterable[str]) -> RegkitError:
    return build_unknown_name_error(_("There is no column named {name}.", name=name), name, columns)


def infer_kind(column: ColumnValues | NDArray[Any]) -> ColumnKind:
    dtype = column.dtype
    if isinstance(dtype, LABEL_DTYPES):
        return "category"
    if dtype == "object":
        return _OBJECT_KINDS.get(pd.api.types.infer_dtype(column), "category")
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        return "date"
    is_number = dtype.kind in "fium" or (dtype.kind not in "bc" and pd.api.types.is_numeric_dtype(dtype))
    return "number" if is_number else "category"


def to_numbers(column: pd.Series) -> NDArray[np.float64]:
    """Convert `column` to float64, with NaN for missing values.

    Dates become days since 1970-01-01, durations become days, and booleans become 0 and 1.
    """
    kind = infer_kind(column)
    if kind == "date":
        if not isinstance(column.array, pd.arrays.DatetimeArray):
            timestamps = column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column
            column = pd.to_datetime(timestamps, utc=True)
        # The conversion gives UTC, and NumPy's arithmetic is far quicker than pandas' on a short column.
        instants = column.to_numpy(f"datetime64[{column.array.unit}]")
        return cast("NDArray[np.float64]", (instants - np.datetime64(0, "s")) / np.timedelta64(1, "D"))
    if kind == "category" and pd.api.types.infer_dtype(column) != "boolean":
        raise RegkitError(
            _("{name} holds text or categories, where numbers are needed.", name=str(column.name))
        )
    if column.dtype.kind == "m":
        column = column / _DAY
    return cast("NDArray[np.float64]", column.to_numpy(dtype=np.float64, na_value=np.nan))


def encode_labels(column: ColumnValues) -> Labels:
    """Return each row's code (-1 for missing) and the labels that occur in `column`.

    The labels are sorted, except that an ordered categorical keeps its order.
    """
    codes, values, present_codes = _factorize_column(column)
    ranks, labels = _rank_values(values, present_codes, getattr(column.dtype, "ordered", False))
    return np.array([*ranks, -1], dtype=np.intp)[codes], labels


def has_implicit_order(dtype: object) -> bool:
    """Return whether `dtype` is an unordered categorical whose categories are not in sorted order."""
    if not isinstance(dtype, pd.CategoricalDtype) or dtype.ordered:
        return False
    values = dtype.categories.tolist()
    ranks = _rank_values(values, range(len(values)), False)[0]
    return ranks != sorted(ranks)


def _rank_values(
    values: list[Any], present_codes: Sequence[int], keeps_order: bool
) -> tuple[list[int], list[str]]:
    """Return the label index of each of `values` (-1 unless in `present_codes`), and the labels."""
    labels_by_code = {code: _format_label(values[code]) for code in present_codes}
    if not keeps_order:
        sort_keys: Any = (
            values if all(isinstance(values[code], Real) for code in present_codes) else labels_by_code
        )
        present_codes = sorted(present_codes, key=sort_keys.__getitem__)
    ranks, ranks_by_label = [-1] * len(values), dict[str, int]()
    for code in present_codes:
        ranks[code] = ranks_by_label.setdefault(labels_by_code[code], len(ranks_by_label))
    return ranks, list(ranks_by_label)


def _factorize_column(column: ColumnValues) -> tuple[NDArray[np.intp], list[Any], Sequence[int]]:
    """Return each row's code, the values that the codes index, and the codes that occur."""
    if isinstance(array := getattr(column, "array", column), pd.Categorical):
        codes = array.codes.astype(np.intp)
        return codes, array.categories.tolist(), np.bincount(codes + 1)[1:].nonzero()[0].tolist()
    try:
        codes, unique_values = array.factorize()
    except TypeError as error:
        raise RegkitError(
            _("{name} holds values that are neither numbers nor text.", name=str(column.name))
        ) from error
    return codes, unique_values.tolist(), range(len(unique_values))


def normalize_label(text: str) -> str:
    """Return `text` without a trailing midnight time, which the label of a date omits."""
    return text.removesuffix(" 00:00:00")


def _format_label(value: object) -> str:
    if type(value) is str:
        return value
    if isinstance(value, float | np.floating):
        return str(value + 0.0).removesuffix(".0")
    return normalize_label(str(value)) if isinstance(value, pd.Timestamp) else str(value)
