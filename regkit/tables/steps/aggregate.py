"""The `Aggregate` step."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from regkit.expressions import infer_kind, to_local_dates, to_numbers
from regkit.limits import check_cell_count
from regkit.messages import Message, Note, RegkitError, _, ngettext
from regkit.tables.steps.base import (
    Step,
    TableLike,
    append_notes,
    freeze_names,
    get_column,
    list_columns_of_kind,
    require_unique_names,
)
from regkit.tables.steps.forms import BooleanField, ChoiceField, ColumnsField, FormField, TextField
from regkit.tables.steps.row_identity import build_row_index, format_keys, group_rows

# The pandas frequency and the name of each period. A week runs from Monday to Sunday.
PERIODS = {
    "week": ("W-SUN", _("week")),
    "month": ("M", _("month")),
    "day": ("D", _("day")),
    "quarter": ("Q", _("quarter")),
    "year": ("Y", _("year")),
}
STATISTICS = {
    "sum": _("Sum of"),
    "mean": _("Mean of"),
    "median": _("Median of"),
    "min": _("Minimum of"),
    "max": _("Maximum of"),
}


@dataclass(frozen=True)
class Aggregate(Step):
    """Replace the rows with one row for each group.

    Parameters
    ----------
    by : sequence of str
        Columns whose values define the groups. A missing value defines a group too.
    date : str, optional
        Column of dates that also defines the groups. It becomes the first day of each `period`.
    period : {"week", "month", "day", "quarter", "year"}
        A week starts on Monday.
    sum, mean, median, min, max : sequence of str
        Columns to summarise. One that has several statistics gives `x_sum`, `x_mean` and so on.
    count : str, optional
        Name of a new column with the row count of each group.
    skip_missing : bool
        Whether a sum skips missing cells, rather than being missing. The other statistics always do.
    """

    by: tuple[str, ...] = ()
    date: str = field(default="", kw_only=True)
    period: Literal["week", "month", "day", "quarter", "year"] = field(default="week", kw_only=True)
    sum: tuple[str, ...] = field(default=(), kw_only=True)
    mean: tuple[str, ...] = field(default=(), kw_only=True)
    median: tuple[str, ...] = field(default=(), kw_only=True)
    min: tuple[str, ...] = field(default=(), kw_only=True)
    max: tuple[str, ...] = field(default=(), kw_only=True)
    count: str = field(default="", kw_only=True)
    skip_missing: bool = field(default=False, kw_only=True)

    kind = "aggregate"
    title = _("Aggregate")
    replaces_rows = True
    keeps_columns = False

    def __post_init__(self) -> None:
        freeze_names(self, "by", *STATISTICS)
        if self.period not in PERIODS:
            raise RegkitError(
                _("period must be {choices:or}, not {value}.", choices=list(PERIODS), value=self.period)
            )
        if not self.key_columns:
            raise RegkitError(_("Choose the columns or the date by which to group the rows."))
        if not (self.outputs or self.count):
            raise RegkitError(_("Choose at least one column to summarise."))

    @classmethod
    def build_form(cls, table: TableLike) -> dict[str, FormField]:
        fields: dict[str, FormField] = {"by": ColumnsField(_("One row for each"), list(table.frame.columns))}
        if date_columns := list_columns_of_kind(table, "date"):
            fields["date"] = ChoiceField(_("By date"), {n: n for n in date_columns} | {"": _("No date")})
            fields["period"] = ChoiceField(_("Period"), {name: PERIODS[name][1] for name in PERIODS})
        numeric_columns = list_columns_of_kind(table, "number")
        return {
            **fields,
            **{name: ColumnsField(label, numeric_columns) for name, label in STATISTICS.items()},
            "count": TextField(_("Row count column (optional)")),
            "skip_missing": BooleanField(_("Sums skip missing cells")),
        }

    @property
    def key_columns(self) -> list[str]:
        return [*filter(None, [self.date]), *(name for name in self.by if name != self.date)]

    @property
    def outputs(self) -> list[tuple[str, str, str]]:
        """The name, the input column and the statistic of each summary column."""
        pairs = [(column, statistic) for statistic in STATISTICS for column in getattr(self, statistic)]
        use_counts = Counter([*self.key_columns, *(column for column, _statistic in pairs)])
        return [
            (column if use_counts[column] == 1 else f"{column}_{statistic}", column, statistic)
            for column, statistic in pairs
        ]

    def describe(self) -> Message:
        period = _("{period} of {date}", period=PERIODS[self.period][1], date=self.date)
        keys = [period if name == self.date else name for name in self.key_columns]
        summaries = [f"{statistic}({column})" for _name, column, statistic in self.outputs]
        return _("Aggregate by {keys}: {summaries}", keys=keys, summaries=summaries or [self.count])

    def list_consumed_columns(self, table: TableLike) -> list[str]:
        return [*self.key_columns, *(column for _name, column, _statistic in self.outputs)]

    def apply[T: TableLike](self, table: T) -> T:
        names = [*self.key_columns, *(output[0] for output in self.outputs), *filter(None, [self.count])]
        require_unique_names(names)
        keys = pd.DataFrame({name: get_column(table.frame, name).array for name in self.key_columns})
        if self.date:
            days = to_local_dates(keys[self.date]).dt.normalize()
            keys[self.date] = days.dt.to_period(PERIODS[self.period][0]).dt.start_time
        codes, keys = group_rows(keys)
        check_cell_count(len(keys), len(names))
        columns, missing_columns = dict(keys.items()), dict[bool, dict[str, None]]()
        for name, column, statistic in self.outputs:
            values = pd.Series(to_numbers(series := get_column(table.frame, column)))
            if infer_kind(series) == "date":
                raise RegkitError(_("{name} holds dates, where numbers are needed.", name=column))
            skips_missing = statistic != "sum" or self.skip_missing
            options = {"min_count": 1} if statistic == "sum" else {}
            columns[name] = values.groupby(codes).agg(statistic, skipna=skips_missing, **options)
            if values.hasnans:
                missing_columns.setdefault(skips_missing, {})[column] = None
        if self.count:
            columns[self.count] = pd.Series(np.bincount(codes))
        index = build_row_index(keys, (self.key_columns, self.date and self.period))
        message = _(
            "{step}: {before} rows became {after}.", step=self.title, before=len(codes), after=len(keys)
        )
        notes = [Note(message, "aggregate"), *_build_missing_notes(missing_columns)]
        if self.date and (self.sum or self.count):
            notes += self._build_partial_period_notes(days, keys[self.date].to_numpy()[codes])
        return append_notes(table, *notes).replace_fields(
            frame=pd.DataFrame(columns).set_axis(index),
            lines=None,
            row_keys=keys.set_axis(index),
            label=table.label if table.label in keys else None,
        )

    def _build_partial_period_notes(self, days: pd.Series, starts: np.ndarray) -> Iterator[Note]:
        """Warn if the first or the last period has fewer distinct days than every other."""
        day_counts = days.groupby(starts).nunique()
        if len(day_counts) < 3:
            return
        # A month between them may have 31 days, or 5 weeks, where a complete one has 28, or 4.
        tolerance = 1.0 if self.period == "week" else 0.79
        end_counts = day_counts.iloc[[0, -1]]
        partial_starts = end_counts.index[end_counts < tolerance * day_counts.iloc[1:-1].min()]
        if len(partial_starts):
            message = ngettext(
                "The period that starts on {dates} covers fewer days than the others, so its sums are low.",
                "The periods that start on {dates} cover fewer days than the others, so their sums are low.",
                len(partial_starts),
                dates=format_keys(partial_starts.to_frame()),
            )
            yield Note(message, "partial_period", warning=True)


def _build_missing_notes(columns_by_skipping: dict[bool, dict[str, None]]) -> Iterator[Note]:
    for skips_missing, columns in columns_by_skipping.items():
        message = (
            _("The missing cells of {names} were skipped.", names=list(columns))
            if skips_missing
            else _("The sum of {names} is missing for each group with a missing cell.", names=list(columns))
        )
        yield Note(message, "aggregate_missing", warning=True)
