"""The parts common to the steps that take an expression: its form field and its check against the table."""

import operator
from functools import partial

import pandas as pd

from regkit.expressions import check_expression, encode_labels, normalize_label, quote_name
from regkit.messages import Message, Note, RegkitError, _
from regkit.tables.steps.base import TableLike, list_columns_of_kind
from regkit.tables.steps.forms import TextField


def build_expression_field(table: TableLike, label: Message, example: str) -> TextField:
    """Return a field whose placeholder is `example`, with `{}` replaced by a numeric column of `table`."""
    column = quote_name(next(iter(list_columns_of_kind(table, "number")), "x"))
    help_message = _(
        "Arithmetic, comparisons, and, or, in, and functions such as log, sqrt, abs, round, min, max, "
        "ifelse, is_missing, year, month and weekday. "
        "Put labels and dates in quotes, and backticks round a name with spaces."
    )
    return TextField(label, placeholder=example.format(column), help=help_message)


def check_step_expression[T: TableLike](text: str, table: T, strict: bool) -> T:
    """Type-check `text` against `table`. Unless `strict`, a fault becomes a warning on the table returned."""
    try:
        check_expression(text, table.frame, partial(_table_has_label, table))
    except RegkitError as error:
        if strict:
            raise
        return table.replace_fields(notes=(*table.notes, Note(error.message, "expression", warning=True)))
    return table


def _table_has_label(table: TableLike, column: str, label: str) -> bool:
    has_label = partial(_frame_has_label, column, {label, normalize_label(label)})
    return has_label(table.frame) or table.reduce(has_label, operator.or_, [column])


def _frame_has_label(column: str, labels: set[str], frame: pd.DataFrame) -> bool:
    # The categories include the levels that an earlier filter removed.
    series = frame[column]
    is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
    return not labels.isdisjoint(
        encode_labels(series.cat.categories.to_series() if is_categorical else series)[1]
    )
