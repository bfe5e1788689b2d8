"""The `OrderLevels` step."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import or_
from typing import Any, Self

import pandas as pd

from regkit.expressions import encode_labels, order_for_display
from regkit.messages import Message, RegkitError, _, build_unknown_name_error
from regkit.tables.options import ReadOptions
from regkit.tables.steps.base import ColumnStep, TableLike, get_column, list_columns_of_kind
from regkit.tables.steps.forms import ChoiceField, FormField, TextField


@dataclass(frozen=True)
class OrderLevels(ColumnStep):
    """Set the order of a column's levels. The first is the reference level of every model.

    Parameters
    ----------
    column : str
        Name of the column.
    levels : sequence of str, optional
        The leading levels, in order. The others follow in natural order.
    """

    column: str
    levels: tuple[str, ...] = ()

    kind = "order_levels"
    title = _("Order levels")

    def __post_init__(self) -> None:
        object.__setattr__(self, "levels", tuple(dict.fromkeys(ReadOptions(missing=self.levels).missing)))

    @classmethod
    def build_form(cls, table: TableLike) -> dict[str, FormField]:
        if not (columns := list_columns_of_kind(table, "category")):
            raise RegkitError(_("This table has no column of categories."))
        help = _(
            "Separate the levels with semicolons. The first is the reference, and those not listed follow in "
            "natural order."
        )
        return {
            "column": ChoiceField(_("Column"), {name: name for name in columns}),
            "levels": TextField(_("First levels"), placeholder=str(_("control; low; high")), help=help),
        }

    @classmethod
    def from_form(cls, table: TableLike, values: Mapping[str, Any]) -> Self:
        column, text = values["column"], values["levels"].strip()
        # A comma separates levels too, unless it is part of the only one listed.
        separator = ";" if ";" in text or text in _collect_labels(table, column) else ","
        return cls(column, tuple(filter(None, map(str.strip, text.split(separator)))))

    def describe(self) -> Message:
        if not self.levels:
            return _("Put the levels of {name} in natural order", name=self.column)
        return _("In {name}, put {levels} first", name=self.column, levels=self.levels)

    def apply[T: TableLike](self, table: T) -> T:
        labels = _collect_labels(table, self.column)
        for level in self.levels:
            if level not in labels:
                message = _("No row used has {name} equal to {level}.", name=self.column, level=level)
                raise build_unknown_name_error(message, level, sorted(labels))
        return super().apply(table)

    def compute_values(self, frame: pd.DataFrame) -> Any:
        column = get_column(frame, self.column)
        codes, labels = encode_labels(column)
        levels = list(dict.fromkeys([*self.levels, *order_for_display(column, labels)]))
        return pd.Categorical.from_codes(codes, pd.Index(labels, dtype="str")).set_categories(
            levels, ordered=True
        )


def _list_labels(name: str, frame: pd.DataFrame) -> set[str]:
    return set(encode_labels(frame[name])[1])


def _collect_labels(table: TableLike, name: str) -> set[str]:
    get_column(table.frame, name)
    return table.reduce(partial(_list_labels, name), or_, [name])
