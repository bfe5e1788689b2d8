"""`Table`: a DataFrame with its provenance."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from html import escape
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
lazy from narwhals.stable.v2.typing import IntoFrame

from regkit.expressions import has_implicit_order
from regkit.messages import Message, Note, RegkitError, _
from regkit.tables.decisions import Decisions
from regkit.tables.missing_codes import CodeScreen
from regkit.tables.options import ReadOptions
from regkit.tables.pandas_internals import list_blocks
from regkit.tables.steps import RowStep, Step
lazy from regkit.tables.steps.row_identity import format_keys

type TableLike = Table | pd.DataFrame | IntoFrame | Mapping[str, Any] | str | PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A DataFrame with its reading notes, source line numbers and preparation steps.

    The index of `frame` identifies rows: it is 0, 1, 2… after reading, and every filter and fit preserves it.
    A row that a step creates gets a hash: see `steps/row_identity.py`.
    """

    frame: pd.DataFrame
    notes: tuple[Note, ...] = ()
    name: str = ""
    # The column that contains the row labels, if any. `.` in a formula excludes it.
    label: str | None = None
    # Source line number of each row, indexed by the row index assigned at reading.
    lines: pd.Series | None = field(default=None)
    # The preparation steps already applied, which a model replays on new rows.
    steps: tuple[Step, ...] = ()
    # Reading decisions: `read_table(other, like=table.decisions)` reapplies them to another file.
    decisions: Decisions | None = None
    # The reading options, and the SHA-256 of the file's bytes.
    reading: ReadOptions | None = None
    digest: str = ""
    # The absolute paths of the files that were read, which no output may overwrite.
    paths: tuple[Path, ...] = ()
    # The values that identify each row that a step created, such as its week, by row index.
    row_keys: pd.DataFrame | None = None
    # For a wrapped DataFrame, the source of the notes on missing-value codes, which `notes` then lacks.
    code_screen: CodeScreen | None = None

    # Whether `frame` holds only a subset of the rows: see `LargeTable`.
    is_large: ClassVar[bool] = False

    @property
    def row_count(self) -> int:
        return len(self.frame)

    def reduce[T](
        self, summarise: Callable[[pd.DataFrame], T], merge: Callable[[T, T], T], columns: Collection[str]
    ) -> T:
        """Map `summarise` over blocks of rows that contain at least `columns`, and `merge` the results."""
        return summarise(self.frame)

    def load_sample(self) -> Table:
        """Return a table whose `frame` is representative of all rows; in memory, the table itself."""
        return self

    def replace_fields(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def with_code_notes(self, names: Collection[str]) -> Self:
        """Return the table with the notes of `code_screen` on the columns `names`."""
        notes = self.code_screen.build_notes(names) if self.code_screen else []
        return replace(self, notes=(*notes, *self.notes)) if notes else self

    def is_known_finite(self, names: Collection[str]) -> bool:
        """Return whether `code_screen` shows that the numeric columns among `names` are finite."""
        screen = self.code_screen
        return screen is not None and screen.frame is self.frame and screen.are_finite(names)

    def apply_row_step(self, step: RowStep) -> Self:
        """Return the table transformed by `step`, with the step's notes appended."""
        frame = step.apply_to_frame(self.frame)
        notes = step.build_notes(step.measure_effect(self.frame, frame), self)
        return replace(self, frame=frame, notes=(*self.notes, *notes))

    def drop_rows(self, rows: Collection[int]) -> tuple[Table, pd.Index]:
        """Return the table without the row indices `rows`, and the indices actually dropped."""
        drop_mask = self.frame.index.isin(rows)
        return replace(self, frame=self.frame[~drop_mask]), self.frame.index[drop_mask]

    def build_row_labels(self, rows: Iterable[object]) -> list[Message]:
        """Return display labels, such as "Paris (line 12)", for the row indices `rows`."""
        index = pd.Index(list(rows))
        locations = self.format_row_locations(index)
        if self.label not in self.frame.columns or (
            self.row_keys is not None and self.label in self.row_keys
        ):
            return locations
        names = self.frame[self.label].reindex(index).tolist()
        return [
            location if pd.isna(name) else _("{name} ({place})", name=str(name), place=location)
            for name, location in zip(names, locations, strict=True)
        ]

    def format_row_locations(self, index: pd.Index) -> list[Message]:
        """Return "line N" for each row of `index`, or "row N" if line numbers are unknown.

        The keys of a row that a step created follow its line, or replace "row N".
        """
        if self.row_keys is not None:
            keys = format_keys(self.row_keys.loc[index])
            if self.lines is None:
                return [_("{text}", text=key) for key in keys]
            lines = self.lines.loc[index].tolist()
            return [_("line {line:d}, {key}", line=n, key=key) for n, key in zip(lines, keys, strict=True)]
        if self.lines is None:
            return [_("row {row}", row=str(row)) for row in index]
        return [_("line {line:d}", line=line) for line in self.lines.loc[index].tolist()]

    def _format_notes(self) -> list[str]:
        return [str(note) for note in self.notes]

    def format_row_labels(self, rows: Iterable[object]) -> list[str]:
        """Return the result of `build_row_labels` as translated strings."""
        return [str(label) for label in self.build_row_labels(rows)]

    def _get_displayed_frame(self) -> pd.DataFrame:
        return self.frame if self.row_keys is None else self.frame.reset_index(drop=True)

    def __repr__(self) -> str:
        return "\n".join([repr(self._get_displayed_frame()), *self._format_notes()])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._format_notes())
        return cast(
            "str", self._get_displayed_frame().to_html(max_rows=10, max_cols=20, show_dimensions=True) + notes
        )


def as_table(data: TableLike, like: Decisions | None = None) -> Table:
    """Return `data` as a `Table`. A DataFrame gets string column names and native byte order.

    A path is read with the decisions `like`.
    """
    table = wrap_table(data, like)
    if table.code_screen is None:
        return table
    return replace(table.with_code_notes(table.frame.columns.tolist()), code_screen=None)


def wrap_table(data: TableLike, like: Decisions | None = None) -> Table:
    """Like `as_table`, but leave the search for missing-value codes in a DataFrame to `code_screen`."""
    if not isinstance(data, Table | pd.DataFrame):
        # The reader is built on this module, so it is resolved at the call.
        data = resolve_name("regkit.io.inputs:load_input")(data, like)
    if isinstance(data, Table):
        return data
    assert isinstance(data, pd.DataFrame)
    # Shallow copy, so that later writes to the caller's frame do not affect lazily computed results.
    frame = data.copy(deep=False)
    if frame.columns.inferred_type != "string":
        frame.columns = pd.Index([str(name) for name in frame.columns])
    if not frame.columns.is_unique:
        name = frame.columns[frame.columns.duplicated()][0]
        raise RegkitError(_("Several columns are named {name}. Rename all but one.", name=name))
    dtypes = [block.values.dtype for block in list_blocks(frame)]
    # pandas cannot take rows from big-endian columns.
    if any(map(_is_byte_swapped, dtypes)):
        frame = frame.astype(
            {name: t.newbyteorder() for name, t in frame.dtypes.items() if _is_byte_swapped(t)}
        )
    if any(map(has_implicit_order, dtypes)):
        frame = adopt_category_orders(frame)
    return Table(frame, code_screen=CodeScreen(frame))


def adopt_category_orders(frame: Any) -> Any:
    """Return the pandas or Dask `frame` with its unsorted categoricals marked as ordered.

    Only an ordered categorical keeps its order of levels.
    """
    for name, dtype in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True):
        if has_implicit_order(dtype):
            frame = frame.copy(deep=False)
            frame[name] = frame[name].cat.as_ordered()
    return frame


def _is_byte_swapped(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and not dtype.isnative
