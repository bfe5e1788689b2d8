"""The `Compute` step."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from regkit.expressions import evaluate_expression, evaluate_labels, list_expression_columns, parse_expression
from regkit.limits import check_cell_count
from regkit.messages import Message, RegkitError, _
from regkit.tables.steps.base import ColumnStep, TableLike
from regkit.tables.steps.expression_checks import build_expression_field, check_step_expression
from regkit.tables.steps.forms import FormField, TextField


@dataclass(frozen=True)
class Compute(ColumnStep):
    """Add a column computed from an expression.

    Parameters
    ----------
    column : str
        Name of the new column.
    expression : str
        Expression over existing columns. A condition yields 1 or 0; non-finite results become missing.
    strict : bool
        Whether a probable mistake, such as a level that the table lacks, is an error rather than a warning.
    linked : bool
        Whether `.` in a formula skips the inputs if this column is the response, and the reverse.
    """

    column: str
    expression: str
    strict: bool = field(default=True, kw_only=True, compare=False)
    linked: bool = field(default=True, kw_only=True)

    kind = "compute"
    title = _("Compute a column")

    @classmethod
    def build_form(cls, table: TableLike) -> dict[str, FormField]:
        return {
            "column": TextField(_("New column")),
            "expression": build_expression_field(table, _("Computed as"), "log({})"),
        }

    def describe(self) -> Message:
        return _("Compute {name} as {expression}", name=self.column, expression=self.expression)

    @property
    def input_columns(self) -> tuple[str, ...]:
        return list_expression_columns(self.expression)

    def apply[T: TableLike](self, table: T) -> T:
        if not self.column.strip():
            raise RegkitError(_("Give the new column a name."))
        if self.column in table.frame.columns:
            raise RegkitError(_("There is already a column named {name}.", name=self.column))
        check_cell_count(len(table.frame), table.frame.shape[1] + 1)
        return super().apply(check_step_expression(self.expression, table, self.strict))

    def compute_values(self, frame: pd.DataFrame) -> Any:
        node = parse_expression(self.expression, frame.columns)
        if (labels := evaluate_labels(node, frame)) is not None:
            return labels
        values = evaluate_expression(node, frame)
        return np.where(np.isfinite(values), values, np.nan)
