"""Upload the second file of a step, and ask how to read it."""

from dataclasses import replace
from functools import partial

import streamlit as st

from regkit.messages import _
from regkit.tables import Ambiguous, ReadOptions, Table
from regkit.tables.options import OptionChanges
from regkit.tables.steps.files import TableFile
from regkit.tables.unresolved import require_resolved_cells
from regkit.ui import controls, show
from regkit.ui.runtime import results, uploads


def bind_second_file() -> controls.Binding[TableFile | None]:
    return controls.bind_setting("second-file", None)


def _store_second_file(name: str, content: bytes) -> None:
    digest = results.store_upload(content)
    uploads.release_older_uploads(digest)
    bind_second_file().on_change(TableFile(name, digest))


def _change_reading(file: TableFile, changes: OptionChanges) -> None:
    bind_second_file().on_change(replace(file, reading=file.reading.changed(changes)))


def _select_sheet(file: TableFile, sheet: str) -> None:
    bind_second_file().on_change(replace(file, reading=ReadOptions(sheet=sheet)))


def render_second_file() -> tuple[TableFile, Table] | None:
    """Render the uploader, and return the file and its table once it is read without a question."""
    controls.render_uploader(_("Second file"), "second-upload", _store_second_file)
    if (file := bind_second_file().value) is None or not uploads.has_file(file):
        return None
    try:
        table = results.get_file_table(file)
        if table.decisions and len(table.decisions.sheets) > 1:
            controls.render_select(
                _("Sheet"),
                {sheet: sheet for sheet in table.decisions.sheets},
                controls.Binding("second-sheet", table.decisions.sheet or "", partial(_select_sheet, file)),
            )
        require_resolved_cells(table, table.frame.columns)
    except Ambiguous as error:
        show.render_text(_("{title}: {finding}", title=file.name, finding=error.question))
        with st.container(horizontal=True):
            for choice in error.alternatives:
                action = partial(_change_reading, file, choice.changes)
                controls.render_button(choice.label, "second-answer", action, (file, choice.changes))
        return None
    show.render_caption(
        _(
            "{name}: {rows} rows, with {columns}.",
            name=file.name,
            rows=table.row_count,
            columns=[*table.frame],
        )
    )
    return file, table
