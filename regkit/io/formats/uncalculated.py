"""Report the formula cells that a program wrote to a workbook without calculating them."""

from dataclasses import dataclass, replace

from regkit.messages import Note, _
from regkit.tables.reading_notes import make_note
from regkit.tables.table import Table
from regkit.tables.unresolved import UNCALCULATED

UNCALCULATED_MESSAGE = _(
    "Some formulas were never calculated, so their cells are missing. Open the workbook in Excel or "
    "LibreOffice, recalculate it and save it."
)


@dataclass(frozen=True, repr=False)
class UncalculatedCells(Note):
    """The uncalculated cells of one field of a sheet, before the table and its names are found."""

    field_index: int = 0
    lines: tuple[int, ...] = ()


def name_uncalculated_columns(table: Table) -> Table:
    """Replace each `UncalculatedCells` with a warning on its column, or drop it if it is outside the data."""
    if table.decisions is None or not any(isinstance(note, UncalculatedCells) for note in table.notes):
        return table
    names = {column_format.place: column_format.name for column_format in table.decisions.columns}
    data_lines, notes = range(table.decisions.first_line, table.decisions.last_line + 1), list[Note]()
    for note in table.notes:
        if not isinstance(note, UncalculatedCells):
            notes.append(note)
        elif (name := names.get(note.field_index)) and (lines := [n for n in note.lines if n in data_lines]):
            message = _("{name}: {problem}", name=name, problem=note.message)
            notes.append(make_note(UNCALCULATED, message, lines=lines, column=name, warning=True))
    return replace(table, notes=tuple(notes))
