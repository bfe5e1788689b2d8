"""The `DropDuplicates` step."""

from dataclasses import dataclass

from regkit.messages import Message, Note, _, ngettext
from regkit.tables.steps.base import Step, TableLike, append_notes, freeze_names, select_columns
from regkit.tables.steps.forms import ColumnsField, FormField


@dataclass(frozen=True)
class DropDuplicates(Step):
    """Keep the first of each set of equal rows.

    Parameters
    ----------
    columns : sequence of str
        Columns to compare; all by default. Two missing cells are equal.
    """

    columns: tuple[str, ...] = ()

    kind = "drop_duplicates"
    title = _("Drop duplicates")

    def __post_init__(self) -> None:
        freeze_names(self, "columns")

    @classmethod
    def build_form(cls, table: TableLike) -> dict[str, FormField]:
        return {"columns": ColumnsField(_("Columns to compare"), list(table.frame.columns), _("All columns"))}

    def describe(self) -> Message:
        return _("Drop duplicates of {names}", names=self.columns) if self.columns else self.title

    def list_compared_columns(self, table: TableLike) -> list[str]:
        return list(self.columns or table.frame.columns)

    def apply[T: TableLike](self, table: T) -> T:
        duplicate_mask = select_columns(table.frame, self.list_compared_columns(table)).duplicated()
        notes = [Note(_("No row is a duplicate."), "duplicates")]
        if duplicate_count := int(duplicate_mask.sum()):
            message = ngettext(
                "{n} duplicate row was dropped, at {row}.",
                "{n} duplicate rows were dropped, the first at {row}.",
                duplicate_count,
                row=table.build_row_labels(table.frame.index[duplicate_mask][:1])[0],
            )
            notes = [Note(message, "duplicates")]
        frame = table.frame[~duplicate_mask]
        if differing_count := len(table.frame.drop_duplicates()) - len(frame) if self.columns else 0:
            message = ngettext(
                "{n} dropped row differs from the row kept, in another column.",
                "{n} dropped rows differ from the rows kept, in other columns.",
                differing_count,
            )
            notes.append(Note(message, "duplicates_differ", warning=True))
        return append_notes(table, *notes).replace_fields(frame=frame)
