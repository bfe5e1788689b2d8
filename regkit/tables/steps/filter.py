"""The `Filter` step."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.expressions import evaluate_expression, is_condition, list_expression_columns, parse_expression
from regkit.messages import Message, Note, RegkitError, _, ngettext
from regkit.tables.steps.base import RowStep, StepEffect, TableLike
lazy from regkit.tables.steps.expression_checks import build_expression_field, check_step_expression
lazy from regkit.tables.steps.forms import FormField


@dataclass(frozen=True)
class Filter(RowStep):
    """Keep the rows that satisfy a condition.

    Parameters
    ----------
    condition : str
        Boolean expression. Rows where it evaluates to missing are dropped, as in R's `subset`.
    strict : bool
        Whether a probable mistake, such as a level that the table lacks, is an error rather than a warning.
    """

    condition: str
    strict: bool = field(default=True, kw_only=True, compare=False)

    kind = "filter"
    title = _("Filter rows")

    @classmethod
    def build_form(cls, table: TableLike) -> dict[str, FormField]:
        return {"condition": build_expression_field(table, _("Keep the rows where"), "{} > 0")}

    def describe(self) -> Message:
        return _("Keep the rows where {condition}", condition=self.condition)

    @property
    def input_columns(self) -> tuple[str, ...]:
        return list_expression_columns(self.condition)

    def apply[T: TableLike](self, table: T) -> T:
        return super().apply(check_step_expression(self.condition, table, self.strict))

    def evaluate_condition(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        """Return 1, 0 or NaN for each row of `frame`."""
        node = parse_expression(self.condition, frame.columns)
        values = evaluate_expression(node, frame)
        if not is_condition(node) and not np.isin(values[~np.isnan(values)], (0, 1)).all():
            raise RegkitError(
                _("{condition} is not a condition, such as age >= 18.", condition=self.condition)
            )
        return values

    def apply_to_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[self.evaluate_condition(frame) == 1]

    def build_notes(self, effect: StepEffect, table: TableLike) -> tuple[Note, ...]:
        if not effect.remaining_count:
            raise RegkitError(_("No row meets the condition {condition}.", condition=self.condition))
        message = ngettext(
            "The filter {condition} keeps {n} row of {total}.",
            "The filter {condition} keeps {n} rows of {total}.",
            effect.remaining_count,
            condition=self.condition,
            total=effect.row_count,
        )
        return (Note(message, "filter"),)
