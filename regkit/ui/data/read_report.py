"""Report how the file was read, with controls that override each inferred option."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from regkit.io.text import ENCODINGS
from regkit.messages import Note, _, ngettext
from regkit.tables import Decisions, ReadingNote, ReadOptions, Table
from regkit.tables.options import ALIGNED, SINGLE, OptionChanges
from regkit.tables.parsing.formats import MARK_NAMES, ORDER_NAMES
from regkit.ui import controls, show
from regkit.ui.data.source_picker import try_read
from regkit.ui.runtime import session
from regkit.ui.runtime.actions import record_view_change
from regkit.ui.runtime.user_session import get_user_session
from regkit.ui.text import to_markdown

# The read options that the controls edit. Where it is optional, the default is those of the analysis.
type ReadingBinding = controls.Binding[ReadOptions]

MAX_VISIBLE_NOTES = 14
_ANALYSIS_KEY = "option"
_SEPARATORS = {
    ",": _("Comma"),
    ";": _("Semicolon"),
    "\t": _("Tab"),
    "|": _("Vertical bar"),
    " ": _("Spaces"),
    ALIGNED: _("Aligned columns"),
    SINGLE: _("None: one column"),
}
_EXTRA_ENCODINGS = {
    "iso8859-15": "ISO 8859-15",
    "cp1250": "Windows-1250",
    "cp1251": "Windows-1251",
    "cp850": "DOS 850",
}


def _reload_with_options(options: ReadOptions) -> None:
    current_analysis = session.get_analysis()
    if options.sheet == current_analysis.reading.sheet:
        try_read(lambda read_options: session.edit_analysis(reading=read_options), options)
    else:
        # Another sheet is a different table, to which the other read options do not apply.
        try_read(session.open_sheet, ReadOptions(options.sheet))


def _bind_analysis_reading() -> ReadingBinding:
    return controls.Binding(_ANALYSIS_KEY, session.get_analysis().reading, _reload_with_options)


def _bind_read_option(
    reading: ReadingBinding, name: str, inferred_value: Any = None
) -> controls.Binding[Any]:
    """Return a binding to the option `name` of `reading`, which displays `inferred_value` while unset."""
    value = getattr(reading.value, name)
    return controls.Binding(
        f"{reading.key}-{name}",
        inferred_value if value is None else value,
        lambda new_value: reading.on_change(replace(reading.value, **{name: new_value})),
    )


def render_sheet_select(decisions: Decisions, reading: ReadingBinding | None = None) -> None:
    if len(decisions.sheets) > 1:
        binding = _bind_read_option(reading or _bind_analysis_reading(), "sheet", decisions.sheet)
        controls.render_select(_("Sheet"), decisions.sheets, binding, width=320)


def render_reading_notes(reading_notes: list[Note], key: str, reading: ReadingBinding | None = None) -> None:
    """Render each of `reading_notes` with a button for each of its alternatives."""
    reading = reading or _bind_analysis_reading()
    for note_index, note in enumerate(reading_notes[:MAX_VISIBLE_NOTES]):
        with st.container(horizontal=True, vertical_alignment="center", border=note.warning, gap="xsmall"):
            icon = ":orange[:material/warning:]" if note.warning else ":gray[:material/check:]"
            st.markdown(f"{icon} {to_markdown(note)}", width="content")
            for choice in getattr(note, "alternatives", ()):
                controls.render_button(
                    choice.label,
                    f"{key}-{note_index}",
                    partial(_apply_option_changes, reading, choice.changes),
                    (choice.label, choice.changes),
                    colour="primary",
                    type="tertiary",
                )
    if len(reading_notes) > MAX_VISIBLE_NOTES:
        show.render_caption(
            ngettext("{n} more note", "{n} more notes", len(reading_notes) - MAX_VISIBLE_NOTES)
        )


def _apply_option_changes(reading: ReadingBinding, changes: OptionChanges) -> None:
    reading.on_change(reading.value.changed(changes))


def render_read_report(raw_table: Table, reading: ReadingBinding | None = None) -> None:
    reading = reading or _bind_analysis_reading()
    if info_notes := [note for note in raw_table.notes if not note.warning]:
        with st.container(gap="xsmall"):
            render_reading_notes(info_notes, "note", reading)
    elif not raw_table.notes:
        show.render_caption(_("The file was read as it stands: nothing was skipped, converted or guessed."))
    panels = {_("Change how it is read"): partial(render_overrides, raw_table, reading)}
    if len(raw_table.notes) > MAX_VISIBLE_NOTES or any(
        len(getattr(note, "lines", ())) > 8 for note in raw_table.notes
    ):
        panels[_("Every note and line")] = partial(_render_all_notes, raw_table)
    for panel_index, (label, render_panel) in enumerate(panels.items()):
        key = f"{get_user_session().page}-receipt-{panel_index}"
        with (expander := st.expander(to_markdown(label), key=key, on_change=record_view_change)):
            if expander.open:
                render_panel()


def _render_all_notes(raw_table: Table) -> None:
    reading_notes = [note for note in raw_table.notes[:2000] if isinstance(note, ReadingNote)]
    display_columns = {
        str(_("Note")): map(str, reading_notes),
        str(_("Lines")): (_format_line_ranges(note.lines) for note in reading_notes),
    }
    st.dataframe(
        pd.DataFrame({title: list(cells) for title, cells in display_columns.items()}), hide_index=True
    )


def _format_line_ranges(lines: tuple[int, ...], max_lines: int = 2000) -> str:
    """Format the first `max_lines` of `lines` as ranges, such as "1–3, 7"."""
    runs: list[list[int]] = []
    for line in lines[:max_lines]:
        if runs and runs[-1][-1] == line - 1:
            runs[-1][1:] = [line]
        else:
            runs.append([line])
    return ", ".join("–".join(map(str, run)) for run in runs) + "…" * (len(lines) > max_lines)


def render_overrides(raw_table: Table | None, reading: ReadingBinding) -> None:
    """Render a control for each read option that applies; all of them if the file could not be read."""
    decisions = (None if raw_table is None else raw_table.decisions) or Decisions()

    def render_option_select(
        label: controls.Label, name: str, choices: dict[Any, Any], inferred_value: str | None
    ) -> None:
        automatic_label = (
            _("Automatic: {guess}", guess=choices.get(inferred_value, inferred_value))
            if inferred_value
            else _("Automatic")
        )
        current_value = getattr(reading.value, name)
        extra_choices = (
            {} if current_value is None or current_value in choices else {current_value: current_value}
        )
        controls.render_select(
            label,
            {None: automatic_label, **choices, **extra_choices},
            _bind_read_option(reading, name),
            width=215,
        )

    def render_line_input(label: controls.Label, name: str, inferred_value: int, min_value: int) -> None:
        help = ReadOptions.__dataclass_fields__[name].metadata["help"]
        controls.render_number_input(
            label,
            _bind_read_option(reading, name, inferred_value),
            min_value=min_value,
            max_value=10**9,
            step=1,
            help=help,
            width=215,
        )

    with st.container(horizontal=True):
        if raw_table is None or decisions.format == "text":
            render_option_select(_("Separator"), "separator", _SEPARATORS, decisions.separator)
            render_option_select(_("Encoding"), "encoding", ENCODINGS | _EXTRA_ENCODINGS, decisions.encoding)
        if raw_table is None or decisions.header_cells:
            render_option_select(_("Decimal mark"), "decimal", MARK_NAMES, decisions.decimal)
            render_option_select(_("Order of dates"), "date_order", ORDER_NAMES, decisions.date_order)
        if decisions.header_cells:
            render_line_input(_("Line of the names"), "header", decisions.header, 0)
            render_line_input(_("First line of data"), "first_line", decisions.first_line, 1)
            render_line_input(_("Last line of data"), "last_line", decisions.last_line, 1)
        if raw_table is not None:
            columns = {name: name for name in raw_table.frame.columns[:500]}
            render_option_select(
                _("Names of the rows"), "label", {"": _("Their line"), **columns}, raw_table.label
            )
        for label, name in (
            (_("Also read as missing"), "missing"),
            (_("Never read as missing"), "not_missing"),
        ):
            binding = _bind_read_option(reading, name)
            controls.render_multiselect(
                label, binding.value, binding, accept_new_options=True, placeholder=" ", width=215
            )
    with st.container(horizontal=True, vertical_alignment="center"):
        if reading.key == _ANALYSIS_KEY:
            controls.render_toggle(_("Keep totals"), _bind_read_option(reading, "keep_totals"))
        controls.render_toggle(_("Capitals tell labels apart"), _bind_read_option(reading, "exact_labels"))
        default_options = ReadOptions(reading.value.sheet)
        is_default = default_options == reading.value
        controls.render_button(
            _("Back to automatic"),
            f"{reading.key}-reset",
            partial(reading.on_change, default_options),
            disabled=is_default,
        )
