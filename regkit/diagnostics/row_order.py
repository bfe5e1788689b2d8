"""Infer from a table's columns what the order of its rows represents."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from regkit.expressions import encode_labels, find_columns, infer_kind, to_numbers
from regkit.models.estimators.least_squares.fit import Fit
from regkit.tables.structure import has_time_name

# In order of precedence. Sorting by the response or another measurement itself correlates adjacent rows.
RowOrderKind = Literal["time", "response", "groups", "counter", "sorted", "unknown"]
_PRECEDENCE = ("time", "response", "groups", "counter", "sorted", "unknown")
INSPECTED_ROWS = 1000
INSPECTED_COLUMNS = 40


class RowOrder(NamedTuple):
    kind: RowOrderKind
    column: str = ""


def infer_row_orders(fit: Fit) -> list[RowOrder]:
    """Return the candidate row orders by precedence, inferred from the first rows and evenly spaced
    others.
    """
    frame, formula = fit.sample.table.frame, fit.design.formula
    responses, predictors = find_columns(formula.response), set(formula.predictors)
    names = [*responses, *frame.columns[:INSPECTED_COLUMNS], *formula.predictors[:INSPECTED_COLUMNS]]
    if len(frame) > 2 * INSPECTED_ROWS:
        frame = frame.iloc[np.r_[:INSPECTED_ROWS, INSPECTED_ROWS : len(frame) : len(frame) // INSPECTED_ROWS]]
    orders = [
        RowOrder(kind, name)
        for name in dict.fromkeys(names)
        for kind in _classify_column_order(frame[name], name in responses, name in predictors)
    ]
    return sorted([*orders, RowOrder("unknown")], key=lambda order: _PRECEDENCE.index(order.kind))


def _classify_column_order(
    column: pd.Series, is_response: bool, is_predictor: bool
) -> Iterator[RowOrderKind]:
    """Yield each kind of row order that the sequence of values in `column` indicates."""
    kind = infer_kind(column)
    if kind == "category" and column.dtype == object:
        column = column.astype(str)
    values = encode_labels(column)[0] if kind == "category" else to_numbers(column)
    differences = np.diff(values[np.isfinite(values)])
    increase_count, decrease_count = np.count_nonzero(differences > 0), np.count_nonzero(differences < 0)
    if not increase_count + decrease_count:
        return
    is_monotone = not (increase_count and decrease_count)
    leading_differences = differences[: INSPECTED_ROWS // 2]
    if is_response:
        # Nearly monotone, as when it is sorted within groups.
        if is_monotone or min(increase_count, decrease_count) < 0.05 * (increase_count + decrease_count):
            yield "response"
        return
    is_time = kind == "date" or has_time_name(str(column.name))
    is_grouped = 2 * np.count_nonzero(leading_differences) <= len(leading_differences) and (
        is_monotone or (kind == "category" and increase_count + decrease_count < len(np.unique(values)))
    )
    if is_monotone and is_time:
        yield "time"
    if is_grouped and not is_predictor:
        yield "groups"
    elif is_monotone and kind != "category":
        is_evenly_spaced = np.ptp(leading_differences) < 1e-6 * np.abs(leading_differences).max()
        yield "counter" if is_evenly_spaced else "sorted"
