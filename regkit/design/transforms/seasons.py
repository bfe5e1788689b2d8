"""`month(date)`, `weekday(date)` and `fourier(date, order)`."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from regkit.design.timeline import read_local_days, to_month_numbers
from regkit.design.transforms.arguments import Argument, ColumnArgument, IntegerArgument, NumberArgument
from regkit.design.transforms.base import CategoricalTransform, NumericTransform, State
from regkit.expressions import Expression, Labels, infer_kind, to_numbers
from regkit.messages import Message, RegkitError, _
from regkit.solvers import Array

DAYS_PER_YEAR = 365.25
MAX_ORDER = 100


@dataclass(frozen=True)
class CalendarFactor(CategoricalTransform):
    """A factor of the dates in `column`, whose levels are `labels`, in order."""

    labels: ClassVar[tuple[str, ...]]
    # The `strftime` code of a level's position, from 1.
    position_format: ClassVar[str]
    arguments: ClassVar[Mapping[str, Argument[Any]]] = {"column": ColumnArgument()}

    @property
    def needs_dates(self) -> bool:
        return True

    @abstractmethod
    def count_units(self, days: Array) -> Array:
        """Return the number of months or days since one that has the first label."""

    def encode_labels(self, frame: pd.DataFrame) -> Labels:
        column = frame[self.column]
        if infer_kind(column) != "date" and column.notna().any():
            raise RegkitError(
                _("{name} needs dates, and {column} holds none.", name=self.label, column=self.column)
            )
        positions = self.count_units(read_local_days(column)) % len(self.labels)
        codes, present_positions = pd.factorize(positions, sort=True)
        return codes, [self.labels[int(position)] for position in present_positions]

    def order_levels(self, levels: list[str]) -> tuple[str, ...]:
        return tuple(label for label in self.labels if label in levels)

    def format_r(self, format_name: Callable[[str], str]) -> str:
        labels = ", ".join(f'"{label}"' for label in self.labels)
        return (
            f'c({labels})[as.integer(format(as.Date({format_name(self.column)}), "{self.position_format}"))]'
        )


@dataclass(frozen=True)
class Month(CalendarFactor):
    function = "month"
    labels = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
    position_format = "%m"

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {cls(column): _("Month of the year")}

    def count_units(self, days: Array) -> Array:
        return to_month_numbers(days)


@dataclass(frozen=True)
class Weekday(CalendarFactor):
    function = "weekday"
    labels = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
    position_format = "%u"

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {cls(column): _("Day of the week")}

    def count_units(self, days: Array) -> Array:
        # 1970-01-01 was a Thursday.
        return np.floor(days) + 3


@dataclass(frozen=True)
class Fourier(NumericTransform):
    """The sine and cosine of the first `order` harmonics of a cycle, which for dates is a year by default.

    `period` is in days for dates, and otherwise in the unit of `column`.
    """

    column: str
    order: int
    period: float | None = None

    function = "fourier"
    arguments: ClassVar[Mapping[str, Argument[Any]]] = {
        "column": ColumnArgument(),
        "order": IntegerArgument(MAX_ORDER),
        "period": NumberArgument(),
    }

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {cls(column, 2): _("Yearly season")}

    @property
    def needs_dates(self) -> bool:
        return self.period is None

    @property
    def output_names(self) -> list[str]:
        label = self.label
        return [f"{label}[{wave}{number}]" for number in range(1, self.order + 1) for wave in ("sin", "cos")]

    def evaluate(self, frame: pd.DataFrame) -> Array:
        column = frame[self.column]
        if self.needs_dates and infer_kind(column) != "date" and column.notna().any():
            message = _(
                "{column} holds no dates, so give the length of its cycle, as in {example}.",
                column=self.column,
                example=Fourier(self.column, self.order, 52).format(),
            )
            raise RegkitError(message)
        return to_numbers(column)

    def transform(self, values: Array, state: State) -> Array:
        angles = np.outer(2 * np.pi * (values / (self.period or DAYS_PER_YEAR) % 1), range(1, self.order + 1))
        return np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(len(values), 2 * self.order)

    def format_r(self, format_operand: Callable[[Expression], str], state: State) -> str:
        cycles = f"{format_operand(self.column)} / {self.period or DAYS_PER_YEAR!r}"
        waves = "function(cycles, j) sin(2 * pi * cycles * ceiling(j / 2) + pi / 2 * (j %% 2 == 0))"
        return f"outer({cycles}, 1:{2 * self.order}, {waves})"
