"""The steps `ReshapeLong` and `ReshapeWide`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from regkit.expressions import encode_labels
from regkit.limits import check_cell_count, check_term_count
from regkit.messages import Message, Note, RegkitError, _
from regkit.tables.steps.base import (
    Step,
    TableLike,
    append_notes,
    freeze_names,
    get_column,
    require_unique_names,
    select_columns,
)
from regkit.tables.steps.forms import ChoiceField, ColumnsField, FormField, TextField
from regkit.tables.steps.row_identity import build_row_index, format_keys, group_rows
from regkit.tables.steps.stacking import repeat_rows, stack_columns


@dataclass(frozen=True)
class ReshapeLong(Step):
    """Replace each row with one row for each of `columns`. The other columns and the line are repeated.

    Parameters
    ----------
    columns : sequence of str
        Columns to stack, all of one kind.
    names_to, values_to : str
        Names of the new columns, which hold the names and the values of `columns`.
    """

    columns: tuple[str, ...]
    names_to: str = "variable"
    values_to: str = "value"

    kind = "reshape_long"
    title = _("Wide to long")
    replaces_rows = True
    keeps_columns = False

    def __post_init__(self) -> None:
        freeze_names(self, "columns")
        if not self.columns:
            raise RegkitError(_("Choose the columns to stack."))

    @classmethod
    def build_form(cls, table: TableLike) -> dict[str, FormField]:
        return {
            "columns": ColumnsField(_("Columns to stack"), list(table.frame.columns)),
            "names_to": TextField(_("Column for their names"), "variable"),
            "values_to": TextField(_("Column for their values"), "value"),
        }

    def describe(self) -> Message:
        return _("Stack {names} into {name}", names=self.columns, name=self.values_to)

    def list_consumed_columns(self, table: TableLike) -> list[str]:
        return list(self.columns)

    def apply[T: TableLike](self, table: T) -> T:
        stacked_frame = select_columns(table.frame, self.columns)
        other_frame = table.frame.drop(columns=list(self.columns))
        require_unique_names([*other_frame.columns, self.names_to, self.values_to])
        row_count, column_count = stacked_frame.shape
        check_cell_count(row_count * column_count, other_frame.shape[1] + 2)
        values = stack_columns([(str(name), column) for name, column in stacked_frame.items()])
        row_indices, column_indices = np.divmod(np.arange(len(values)), column_count)
        names = pd.Categorical.from_codes(column_indices, pd.Index(self.columns), ordered=True)
        table = repeat_rows(table.replace_fields(frame=other_frame), row_indices, names, self.kind)
        frame = table.frame.copy(deep=False)
        frame[self.names_to] = names
        frame[self.values_to] = values.array.take(column_indices * row_count + row_indices)
        message = _(
            "{step}: {before} rows became {after}.", step=self.title, before=row_count, after=len(frame)
        )
        return append_notes(table, Note(message, "reshape")).replace_fields(
            frame=frame, label=table.label if table.label in other_frame else None
        )


@dataclass(frozen=True)
class ReshapeWide(Step):
    """Spread `values_from` over one column for each value of `names_from`. An absent cell is missing.

    Parameters
    ----------
    names_from : str
        Column whose values name the new columns.
    values_from : sequence of str
        Columns that fill them. With several, a new column is named `<column>_<value>`.
    by : sequence of str
        Columns that identify a new row; all the others by default.
    """

    names_from: str
    values_from: tuple[str, ...]
    by: tuple[str, ...] = ()

    kind = "reshape_wide"
    title = _("Long to wide")
    replaces_rows = True
    keeps_columns = False

    def __post_init__(self) -> None:
        freeze_names(self, "values_from", "by")
        if not self.values_from:
            raise RegkitError(_("Choose the columns whose values to spread."))
        names = pd.Index([self.names_from, *self.values_from, *self.by])
        if not names.is_unique:
            raise RegkitError(_("{name} is chosen for two roles.", name=names[names.duplicated()][0]))

    @classmethod
    def build_form(cls, table: TableLike) -> dict[str, FormField]:
        names = list(table.frame.columns)
        return {
            "names_from": ChoiceField(_("One column for each"), {name: name for name in names}),
            "values_from": ColumnsField(_("With the values of"), names),
            "by": ColumnsField(_("One row for each"), names, _("All other columns")),
        }

    def describe(self) -> Message:
        return _("Spread {names} by {name}", names=self.values_from, name=self.names_from)

    def _list_key_columns(self, table: TableLike) -> list[str]:
        used_columns = {self.names_from, *self.values_from}
        return list(self.by) or [name for name in table.frame.columns if name not in used_columns]

    def list_consumed_columns(self, table: TableLike) -> list[str]:
        return [self.names_from, *self.values_from, *self._list_key_columns(table)]

    def apply[T: TableLike](self, table: T) -> T:
        values = select_columns(table.frame, self.values_from)
        name_codes, labels = encode_labels(get_column(table.frame, self.names_from))
        if (name_codes < 0).any():
            row = table.build_row_labels(table.frame.index[name_codes < 0][:1])[0]
            raise RegkitError(
                _("{name} is missing at {row}, so it names no column.", name=self.names_from, row=row)
            )
        row_codes, keys = group_rows(select_columns(table.frame, self._list_key_columns(table)))
        check_cell_count(len(keys), keys.shape[1] + len(labels) * values.shape[1])
        check_term_count(len(labels) * values.shape[1])
        names = [f"{name}_{label}" if values.shape[1] > 1 else label for name in values for label in labels]
        require_unique_names([*keys.columns, *names])
        self._require_unique_cells(table, row_codes * len(labels) + name_codes)
        source_rows = np.full((len(labels), len(keys)), -1)
        source_rows[name_codes, row_codes] = np.arange(len(values))
        arrays = (values[name].array.take(rows, allow_fill=True) for name in values for rows in source_rows)
        frame = pd.DataFrame(dict(keys.items()) | dict(zip(names, arrays, strict=True)))
        index = build_row_index(keys, (self.kind, list(keys)))
        message = _(
            "{step}: {before} rows became {after}.", step=self.title, before=len(values), after=len(keys)
        )
        lines = None
        if table.lines is not None:
            # A row keeps its line if all its cells come from that line.
            source_lines = table.lines.loc[table.frame.index].groupby(row_codes)
            lines = source_lines.first().set_axis(index) if (source_lines.nunique() == 1).all() else None
        return append_notes(table, Note(message, "reshape")).replace_fields(
            frame=frame.set_axis(index),
            lines=lines,
            row_keys=keys.iloc[:, :4].set_axis(index),
            label=table.label if table.label in keys else None,
        )

    def _require_unique_cells(self, table: TableLike, cell_codes: np.ndarray) -> None:
        if (duplicate_mask := pd.Index(cell_codes).duplicated()).any():
            row_indices = np.flatnonzero(cell_codes == cell_codes[duplicate_mask][0])[:2]
            keys = table.frame.iloc[row_indices[:1]][[*self._list_key_columns(table)[:4], self.names_from]]
            raise RegkitError(
                _(
                    "Several rows would fill the cell of {key}, such as {rows}. Aggregate them first.",
                    key=format_keys(keys)[0],
                    rows=table.build_row_labels(table.frame.index[row_indices]),
                )
            )
