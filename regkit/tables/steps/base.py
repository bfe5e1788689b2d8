"""The contract of a preparation step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, Protocol, Self

import pandas as pd

from regkit.expressions import ColumnKind, build_unknown_column_error, infer_kind
from regkit.messages import Message, Note, RegkitError, _, ngettext
from regkit.tables.decisions import Decisions
from regkit.tables.options import ReadOptions
lazy from regkit.tables.steps.forms import FormField


class TableLike(Protocol):
    """The members of `Table` that steps use. `Table` records its steps, so they cannot import it."""

    @property
    def frame(self) -> pd.DataFrame: ...
    @property
    def label(self) -> str | None: ...
    @property
    def name(self) -> str: ...
    @property
    def digest(self) -> str: ...
    @property
    def reading(self) -> ReadOptions | None: ...
    @property
    def paths(self) -> tuple[Path, ...]: ...
    @property
    def steps(self) -> tuple[Step, ...]: ...
    @property
    def lines(self) -> pd.Series | None: ...
    @property
    def row_keys(self) -> pd.DataFrame | None: ...
    @property
    def notes(self) -> tuple[Note, ...]: ...
    @property
    def decisions(self) -> Decisions | None: ...
    def reduce[T](
        self, summarise: Callable[[pd.DataFrame], T], merge: Callable[[T, T], T], columns: Collection[str]
    ) -> T: ...
    def build_row_labels(self, rows: Iterable[object]) -> list[Message]: ...
    def apply_row_step(self, step: RowStep) -> Self: ...
    def replace_fields(self, **changes: Any) -> Self: ...


def load_table(data: Any) -> Any:
    """Return `as_table(data)`, which is resolved at the call for the reason that `TableLike` gives."""
    return resolve_name("regkit.tables.table:as_table")(data)


class Step(ABC):
    """A preparation step: a frozen dataclass of JSON-typed fields, with nothing learned from rows.

    A direct subclass has the scope "table": it needs all rows in memory, and is not replayed on new rows.
    """

    # The name under which the step is stored.
    kind: ClassVar[str]
    # The name of its form on the Prepare tab.
    title: ClassVar[Message]
    scope: ClassVar[Literal["row", "table"]] = "table"
    # Whether every column keeps its meaning, so that the steps before this one are replayed on new rows.
    keeps_columns: ClassVar[bool] = True

    @classmethod
    @abstractmethod
    def build_form(cls, table: TableLike) -> dict[str, FormField]:
        """Return the fields of the step's form by name, or raise `RegkitError` if it cannot apply."""

    @classmethod
    def from_form(cls, table: TableLike, values: Mapping[str, Any]) -> Self:
        """Create the step from the `values` of its form's fields."""
        return cls(**values)

    @property
    def replaces_rows(self) -> bool:
        """Whether the step's rows are new rows, so that an excluded row must be dropped before the step."""
        return False

    def list_consumed_columns(self, table: TableLike) -> list[str]:
        """Return the columns whose values the step moves or combines. They must hold no unresolved cell."""
        return []

    def list_compared_columns(self, table: TableLike) -> list[str]:
        """Return the columns that the step tests for equality. They must hold no censored cell."""
        return []

    @abstractmethod
    def describe(self) -> Message:
        """Return what the step does, in one line."""

    @abstractmethod
    def apply[T: TableLike](self, table: T) -> T:
        """Return `table` transformed, with the step's notes appended."""


class RowStep(Step):
    """A step whose result for a row depends on that row only, so it runs on partitions and on new rows."""

    scope = "row"

    @property
    @abstractmethod
    def input_columns(self) -> tuple[str, ...]:
        """The columns that the step reads."""

    def apply[T: TableLike](self, table: T) -> T:
        return table.apply_row_step(self)

    @abstractmethod
    def apply_to_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return `frame` transformed, without modifying it. Rows keep their index and their order."""

    def measure_effect(self, before: pd.DataFrame, after: pd.DataFrame | None = None) -> StepEffect:
        """Count the effect of the step on `before`. `after` is computed if it is None."""
        return StepEffect(len(before), len(self.apply_to_frame(before) if after is None else after))

    @abstractmethod
    def build_notes(self, effect: StepEffect, table: TableLike) -> tuple[Note, ...]:
        """Return the notes on the `effect` on all of `table`; raise `RegkitError` if no data remain."""


class ColumnStep(RowStep):
    """A row-wise step that sets the column `column` and keeps every row."""

    column: str

    @property
    def input_columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def adds_column(self) -> bool:
        """Whether `column` is new, rather than a changed input."""
        return self.column not in self.input_columns

    @abstractmethod
    def compute_values(self, frame: pd.DataFrame) -> Any:
        """Return the values of `column`."""

    def apply_to_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        return assign_column(frame, self.column, self.compute_values(frame))

    def measure_effect(self, before: pd.DataFrame, after: pd.DataFrame | None = None) -> StepEffect:
        is_missing = (self.apply_to_frame(before) if after is None else after)[self.column].isna()
        new_missing_rows = before.index[is_missing & before[list(self.input_columns)].notna().all(axis=1)]
        return StepEffect(
            len(before), int((~is_missing).sum()), len(new_missing_rows), next(iter(new_missing_rows), None)
        )

    def build_notes(self, effect: StepEffect, table: TableLike) -> tuple[Note, ...]:
        if not effect.new_missing_count:
            return ()
        message = ngettext(
            "{step}: {n} cell became missing, at {row}.",
            "{step}: {n} cells became missing, the first at {row}.",
            effect.new_missing_count,
            step=self.describe(),
            row=table.build_row_labels([effect.first_missing_row])[0],
        )
        return (Note(message, "step_missing", warning=True),)


@dataclass(frozen=True)
class StepEffect:
    """Row and cell counts after a step. `a + b` merges the counts of consecutive blocks of rows."""

    row_count: int
    # The rows kept; for a `ColumnStep`, the non-missing cells.
    remaining_count: int
    # The number of cells that became missing, and the row index of the first.
    new_missing_count: int = 0
    first_missing_row: Any = None

    def __add__(self, other: StepEffect) -> StepEffect:
        first_missing_row = self.first_missing_row if self.new_missing_count else other.first_missing_row
        return StepEffect(
            self.row_count + other.row_count,
            self.remaining_count + other.remaining_count,
            self.new_missing_count + other.new_missing_count,
            first_missing_row,
        )


def get_column(frame: pd.DataFrame, name: str) -> pd.Series:
    if name not in frame.columns:
        raise build_unknown_column_error(name, frame.columns)
    return frame[name]


def select_columns(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    if unknown_names := [name for name in names if name not in frame.columns]:
        raise build_unknown_column_error(unknown_names[0], frame.columns)
    return frame[list(names)]


def freeze_names(step: Step, *field_names: str) -> None:
    """Convert fields of `step`, each a name or a sequence of names, to tuples of distinct names."""
    for field_name in field_names:
        names = getattr(step, field_name)
        object.__setattr__(step, field_name, (names,) if isinstance(names, str) else (*dict.fromkeys(names),))


def require_unique_names(names: Sequence[str]) -> None:
    """Raise unless `names`, the columns of a step's result, are distinct and not blank."""
    if not all(name.strip() for name in names):
        raise RegkitError(_("Give the new column a name."))
    if not (index := pd.Index(names)).is_unique:
        raise RegkitError(_("There is already a column named {name}.", name=index[index.duplicated()][0]))


def append_notes[T: TableLike](table: T, *notes: Note) -> T:
    return table.replace_fields(notes=(*table.notes, *notes))


def list_replayed_steps(steps: Sequence[Step]) -> list[RowStep]:
    """Return the row-wise steps after the last step that changes the form of the rows."""
    replayed_steps: list[RowStep] = []
    for step in steps:
        if isinstance(step, RowStep):
            replayed_steps.append(step)
        elif not step.keeps_columns:
            replayed_steps = []
    return replayed_steps


def assign_column(frame: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    """Return a shallow copy of `frame` with the column `name` set to `values`."""
    frame = frame.copy(deep=False)
    frame[name] = values
    return frame


def list_columns_of_kind(table: TableLike, kind: ColumnKind) -> list[str]:
    """Return the columns of `table` of the given `kind`, except its label column."""
    return [
        str(name)
        for name, dtype in table.frame.dtypes.items()
        if name != table.label
        and ("number" if dtype.kind in "fiu" else infer_kind(table.frame[name])) == kind
    ]
