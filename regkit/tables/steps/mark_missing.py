"""The `MarkMissing` step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from regkit.expressions import encode_labels, infer_kind, to_numbers
from regkit.messages import Message, Note, RegkitError, _
from regkit.tables.options import ReadOptions
from regkit.tables.parsing.column import parse_numeric_sentinels
from regkit.tables.steps.base import ColumnStep, StepEffect, TableLike, get_column
from regkit.tables.steps.forms import ChoiceField, FormField, TextField


@dataclass(frozen=True)
class MarkMissing(ColumnStep):
    """Replace the listed values of a column with missing values.

    Parameters
    ----------
    column : str
        Name of the column.
    codes : sequence
        Numbers such as "-999", labels, or dates such as "1900-01-01".
    """

    column: str
    codes: tuple[str, ...]

    kind = "mark_missing"
    title = _("Mark as missing")

    def __post_init__(self) -> None:
        object.__setattr__(self, "codes", ReadOptions(missing=self.codes).missing)

    @classmethod
    def from_table(cls, table: TableLike, column: str, codes: Sequence[str]) -> Self:
        """Create the step; raise `RegkitError` if none of `codes` is in `column` (a probable typo)."""
        step = cls(column, tuple(code for code in codes if code.strip()))
        get_column(table.frame, column)
        if not table.reduce(step.measure_effect, StepEffect.__add__, [column]).new_missing_count:
            raise RegkitError(_("None of these values is in {name}.", name=column))
        return step

    @classmethod
    def build_form(cls, table: TableLike) -> dict[str, FormField]:
        return {
            "column": ChoiceField(_("Column"), {name: name for name in table.frame.columns}),
            "codes": TextField(_("Values that mean missing, separated by ;"), placeholder="-999; 9999"),
        }

    @classmethod
    def from_form(cls, table: TableLike, values: Mapping[str, Any]) -> Self:
        return cls.from_table(table, values["column"], values["codes"].split(";"))

    def build_notes(self, effect: StepEffect, table: TableLike) -> tuple[Note, ...]:
        return tuple(replace(note, warning=False) for note in super().build_notes(effect, table))

    def describe(self) -> Message:
        return _("Treat {codes} as missing in {name}", codes=self.codes, name=self.column)

    def compute_values(self, frame: pd.DataFrame) -> Any:
        series = get_column(frame, self.column)
        if infer_kind(series) == "number":
            return series.mask(np.isin(to_numbers(series), parse_numeric_sentinels(self.codes)))
        codes, labels = encode_labels(series)
        return series.mask(np.isin(codes, [code for code, label in enumerate(labels) if label in self.codes]))
