"""The `SetKind` step."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from operator import or_
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd

from regkit.expressions import ColumnKind, encode_labels, infer_kind, to_numbers
from regkit.messages import Message, Note, RegkitError, _
from regkit.tables.censored import TREATMENT_NAMES
from regkit.tables.decisions import ColumnFormat, Decisions
from regkit.tables.options import CensoredTreatment, DateOrder, DecimalMark, ReadOptions
from regkit.tables.parsing.column import TextColumn
from regkit.tables.parsing.formats import FormatDetector
from regkit.tables.reading_notes import truncate_texts
from regkit.tables.steps.base import ColumnStep, StepEffect, TableLike, get_column, load_table
from regkit.tables.steps.forms import ChoiceField, FormField

KIND_NAMES: dict[ColumnKind, Message] = {
    "number": _("numbers"),
    "category": _("categories"),
    "date": _("dates"),
}
KIND_LABELS: dict[str, Message | str] = {
    "category": _("Categories"),
    "number": _("Numbers"),
    "date": _("Dates"),
}


@dataclass(frozen=True)
class SetKind(ColumnStep):
    """Convert a column to another kind.

    Parameters
    ----------
    column : str
        Name of the column.
    to : {"number", "category", "date"}
        Target kind.
    format : {".", ",", "dmy", "mdy", "ymd"}
        Decimal mark or date order used to parse a text column.
    keep_label : bool
        Whether the column that names the rows goes on naming them when it becomes numbers or dates. By
        default it becomes an ordinary column, which `.` includes.
    censored : {"limit", "half", "missing"}, optional
        What replaces a censored cell, such as <8, in a conversion to numbers. Required if there is one.
    date_system : {1900, 1904}
        The year from which serial numbers count, as in the workbook that they come from.
    """

    column: str
    to: ColumnKind
    format: DecimalMark | DateOrder = "."
    keep_label: bool = field(default=False, kw_only=True)
    censored: CensoredTreatment | None = field(default=None, kw_only=True)
    date_system: Literal[1900, 1904] = field(default=1900, kw_only=True)

    kind = "set_kind"
    title = _("Change a kind")

    def __post_init__(self) -> None:
        # The reading option of the same name validates the value.
        ReadOptions(censored=self.censored)

    @classmethod
    def build_form(cls, table: TableLike) -> dict[str, FormField]:
        return {
            "column": ChoiceField(_("Column"), {name: name for name in table.frame.columns}),
            "to": ChoiceField(_("Read it as"), KIND_LABELS),
            "censored": ChoiceField(
                _("Censored values, such as <8"), {"": _("Not chosen"), **TREATMENT_NAMES}
            ),
        }

    @classmethod
    def from_form(cls, table: TableLike, values: Mapping[str, Any]) -> Self:
        column, kind = values["column"], values["to"]
        if infer_kind(get_column(table.frame, column)) == kind and not cls(column, kind).releases_label(
            table
        ):
            raise RegkitError(_("{name} is already of that kind.", name=column))
        step = cls.suited(table, column, kind)
        return replace(step, censored=values.get("censored") or None) if kind == "number" else step

    @classmethod
    def suited(cls, table: Any, column: str, to: ColumnKind) -> Self:
        """Create the step with the format that the reader detects for `column`.

        Parameters
        ----------
        table : Table or DataFrame
            Table that contains the column.
        column : str
            Name of the column.
        to : {"number", "category", "date"}
            Target kind.

        Returns
        -------
        SetKind
        """
        table = load_table(table)
        detector = FormatDetector(
            ReadOptions(kinds=((column, to),)), table.decisions or Decisions(), None, False, []
        )
        text_column = TextColumn.from_series(get_column(table.frame, column))
        detector.add_column(column, text_column)
        column_format: Any = detector.resolve_format(column, 0, text_column)
        step = cls(column, to, column_format.date_order or column_format.decimal[0])
        return replace(step, date_system=1904) if to == "date" and detector.like.date_system == 1904 else step

    def describe(self) -> Message:
        return _("Read {name} as {kind}", name=self.column, kind=KIND_NAMES[self.to])

    def releases_label(self, table: TableLike) -> bool:
        """Return whether the step turns the label column of `table` into an ordinary column."""
        return self.column == table.label and self.to != "category" and not self.keep_label

    def apply[T: TableLike](self, table: T) -> T:
        table = super().apply(table)
        return table.replace_fields(label=None) if self.releases_label(table) else table

    def build_notes(self, effect: StepEffect, table: TableLike) -> tuple[Note, ...]:
        if effect.new_missing_count and self.to == "number" and self.censored != "missing":
            self._require_treated_cells(table)
        if not effect.remaining_count:
            raise RegkitError(
                _("Nothing in {name} reads as {kind}.", name=self.column, kind=KIND_NAMES[self.to])
            )
        return super().build_notes(effect, table)

    def _require_treated_cells(self, table: TableLike) -> None:
        """Raise if the step would make censored cells of `table` missing."""
        if texts := table.reduce(self._find_untreated_texts, or_, [self.column]):
            message = _(
                "{name} holds censored values: {texts}. Dropping their rows would bias a model, so set the "
                "step's option censored: limit or half where a limit is given, or else missing.",
                name=self.column,
                texts=truncate_texts(sorted(texts)),
            )
            raise RegkitError(message, "censored")

    def _find_untreated_texts(self, frame: pd.DataFrame) -> set[str]:
        is_missing = np.asarray(pd.isna(self.compute_values(frame)))
        text_column = TextColumn.from_series(frame[self.column][is_missing])
        return set(text_column.list_examples(text_column.notations.bound_mask))

    def compute_values(self, frame: pd.DataFrame) -> Any:
        """Return the column of `frame` converted to the kind `to`."""
        if self.to not in get_args(ColumnKind):
            raise RegkitError(_("A column's kind: number, category or date."))
        series = get_column(frame, self.column)
        if infer_kind(series) == self.to:
            return series
        if self.to == "category":
            return pd.Categorical.from_codes(*encode_labels(series), ordered=True)
        if self.to == "number" and (infer_kind(series) == "date" or series.dtype == bool):
            return to_numbers(series)
        decimal_mark, date_order = (
            (self.format, "") if self.format in get_args(DecimalMark) else (".", self.format)
        )
        text_column = TextColumn.from_series(series)
        if self.to == "date" and not date_order and text_column.date_parser.is_order_dependent:
            raise RegkitError(_("Give the order of the dates in {name}: dmy or mdy.", name=self.column))
        column_format = ColumnFormat(
            self.column,
            0,
            self.to,
            decimal_mark,
            date_order,
            censored=self.censored or "",
            date_system=self.date_system,
        )
        return text_column.convert_values(column_format)[0]
