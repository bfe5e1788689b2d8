"""The `Append` step."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from regkit.limits import check_cell_count
from regkit.messages import Message, Note, RegkitError, _, ngettext
from regkit.tables.steps.base import ColumnStep, TableLike, append_notes, list_replayed_steps
from regkit.tables.steps.files import FileStep
from regkit.tables.steps.forms import FormField
from regkit.tables.steps.row_identity import build_row_index
from regkit.tables.steps.stacking import extend_row_keys, stack_columns


@dataclass(frozen=True)
class Append(FileStep):
    """Add the rows of a second table, matching columns by name.

    The earlier steps that compute or change a column are applied to those rows, so that a column has one
    meaning. Earlier filters are not.

    Parameters
    ----------
    file : Table, DataFrame, dict of columns or path
        The second table. A column that only one table has is missing in the rows of the other.
    """

    kind = "append"
    title = _("Append a file")

    @classmethod
    def build_form(cls, table: TableLike, other: TableLike | None = None) -> dict[str, FormField]:
        return {}

    def describe(self) -> Message:
        return _("Append the rows of {name}", name=self.file.name)

    def combine[T: TableLike](self, table: T, other: T) -> T:
        appended_files = [step.file for step in table.steps if isinstance(step, Append)]
        identities = {
            (table.digest, table.reading),
            *((file.digest, file.reading) for file in appended_files),
        }
        if (self.file.digest, self.file.reading) in identities:
            raise RegkitError(_("The rows of {name} are already in the table.", name=self.file.name))
        frame, other_frame = table.frame, other.frame
        if frame.columns.intersection(other_frame.columns).empty:
            raise RegkitError(_("{name} has none of the table's columns.", name=self.file.name))
        check_cell_count(len(frame) + len(other_frame), len(frame.columns.union(other_frame.columns)))
        for step in list_replayed_steps(table.steps):
            if isinstance(step, ColumnStep) and set(step.input_columns) <= set(other_frame.columns):
                other_frame = step.apply_to_frame(other_frame)
        names = frame.columns.union(other_frame.columns, sort=False)
        first, second = frame.reindex(columns=names), other_frame.reindex(columns=names)
        columns = {
            name: stack_columns([(name, first[name]), (self.format_column(name), second[name])])
            for name in names
        }
        salt = (self.kind, self.file.digest, self.file.reading.sheet)
        other_index = build_row_index(pd.DataFrame({"row": other_frame.index.to_flat_index()}), salt)
        index = frame.index.append(other_index)
        if not index.is_unique:
            index = build_row_index(pd.DataFrame({"row": frame.index.to_flat_index()}), self.kind).append(
                other_index
            )
        message = ngettext(
            "{n} row of {name} was appended.",
            "{n} rows of {name} were appended.",
            len(second),
            name=self.file.name,
        )
        notes = [Note(message, "append")]
        if unshared_names := frame.columns.symmetric_difference(other_frame.columns).tolist():
            message = _(
                "Only one of the tables has {names}: the other's cells are missing.", names=unshared_names
            )
            notes.append(Note(message, "unshared_columns", warning=True))
        lines, row_keys = self._locate_rows(table, other)
        return append_notes(table, *notes).replace_fields(
            frame=pd.DataFrame(columns).set_axis(index),
            lines=None if lines is None else lines.set_axis(index),
            row_keys=row_keys.set_axis(index),
        )

    def _locate_rows(self, table: TableLike, other: TableLike) -> tuple[pd.Series | None, pd.DataFrame]:
        """Return the lines and the keys of the rows of both tables. The keys name each row's file."""
        lines = [part.lines.loc[part.frame.index] for part in (table, other) if part.lines is not None]
        if len(lines) < 2:
            table, other = table.replace_fields(lines=None), other.replace_fields(lines=None)
        sheet = self.file.reading.sheet
        other_name = f"{self.file.name} ({sheet})" if sheet else self.file.name
        row_keys = [
            extend_row_keys(table, np.arange(len(table.frame)), table.name or None)
            if table.row_keys is None
            else table.row_keys.loc[table.frame.index],
            extend_row_keys(other, np.arange(len(other.frame)), other_name),
        ]
        return pd.concat(lines) if len(lines) == 2 else None, pd.concat(row_keys)
