"""Select the data source (upload, pasted cells or example), and resolve ambiguous files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import streamlit as st

from regkit.analysis import Analysis, Source
from regkit.io import EXAMPLES
from regkit.messages import _
from regkit.tables import Ambiguous, ReadOptions
from regkit.ui import controls, show
from regkit.ui.runtime import session
from regkit.ui.runtime.published import get_published_datasets
from regkit.ui.text import to_markdown

ReadCallback = Callable[[ReadOptions], object]


@dataclass(frozen=True)
class PendingAmbiguity:
    """An `Ambiguous` error, with the callback and options needed to retry the read."""

    error: Ambiguous
    read: ReadCallback
    options: ReadOptions


def _bind_pending_ambiguity() -> controls.Binding[PendingAmbiguity | None]:
    return controls.bind_setting("question", None)


def try_read(read: ReadCallback, options: ReadOptions) -> None:
    """Call `read(options)`. If the file is ambiguous, keep the current analysis and prompt the user."""
    _bind_pending_ambiguity().on_change(None)
    try:
        read(options)
    except Ambiguous as error:
        # Drop the traceback, whose frames reference the reader's memory.
        _bind_pending_ambiguity().on_change(PendingAmbiguity(error.with_traceback(None), read, options))


def _open_file(name: str, content: bytes) -> None:
    try_read(partial(session.open_upload, name, content), ReadOptions())


def _open_pasted_cells() -> None:
    _open_file(str(_("Pasted cells")), st.session_state.get("data-pasted", "").encode(errors="replace"))
    st.session_state["data-pasted"] = ""


def _open_listed_dataset(analysis: Analysis | None) -> None:
    if analysis is not None:
        try_read(lambda _options: session.open_analysis(analysis), analysis.reading)


def render_source_picker() -> None:
    upload_column, alternatives_column = st.columns([3, 2])
    with upload_column:
        formats_help = _(
            "CSV, TSV, text, Excel, OpenDocument, HTML, JSON, Parquet, Arrow, Stata, SPSS, SAS; also zipped."
        )
        controls.render_uploader(_("Your file"), "upload", _open_file, help=formats_help)
    with alternatives_column:
        _render_dataset_select()
        with st.popover(to_markdown(_("Paste cells")), icon=":material/content_paste:", type="tertiary"):
            st.text_area(
                to_markdown(_("Cells copied from a spreadsheet, with their names")),
                key="data-pasted",
                height=160,
            )
            controls.render_button(_("Read these cells"), "paste", _open_pasted_cells, type="primary")
    if ambiguity := _bind_pending_ambiguity().value:
        _render_ambiguity_prompt(ambiguity)


def _render_dataset_select() -> None:
    dataset_labels = {analysis: name for name, analysis in get_published_datasets().data_sets.items()}
    dataset_labels |= {Analysis(Source("example", name)): example.title for name, example in EXAMPLES.items()}
    current_analysis = next(
        (candidate for candidate in dataset_labels if candidate.source == session.get_analysis().source), None
    )
    choices: dict[Analysis | None, controls.Label] = {} if current_analysis else {None: _("Choose…")}
    choices.update(dataset_labels.items())
    controls.render_select(
        _("Or an example"), choices, controls.Binding("example", current_analysis, _open_listed_dataset)
    )


def _render_ambiguity_prompt(ambiguity: PendingAmbiguity) -> None:
    with st.container(border=True):
        show.render_heading(_("One question before reading this file"))
        show.render_text(ambiguity.error.question)
        with st.container(horizontal=True):
            for choice in ambiguity.error.alternatives:
                action = partial(try_read, ambiguity.read, ambiguity.options.changed(choice.changes))
                controls.render_button(choice.label, "answer", action, (ambiguity.options, choice.changes))
            controls.render_button(
                _("Cancel"), "no-answer", partial(_bind_pending_ambiguity().on_change, None), type="tertiary"
            )
