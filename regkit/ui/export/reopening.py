"""Open a link or a saved analysis on data of the same content, or ask which data to use."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import streamlit as st

from regkit.analysis import Analysis, Source
from regkit.messages import Message, Note, RegkitError, _
from regkit.storage.envelope import AnalysisDescription
from regkit.storage.replay import adapt_read_options, is_same_file, resolve_ambiguities, transfer_analysis
from regkit.ui import controls, navigation, show
from regkit.ui.runtime import results, session, uploads
from regkit.ui.runtime.published import build_other_content_note, get_published_datasets
from regkit.ui.text import to_markdown
lazy from regkit.storage.saved import deserialize_analysis


@dataclass
class _ReopenStatus:
    # The analysis whose data file is missing, and the error from the last file tried.
    pending_description: AnalysisDescription | None = None
    error_message: Message | None = None
    # The page that a link names.
    page: str | None = None
    # The source on which an analysis was opened, and notes on the adjustments that this required.
    source: Source | None = None
    notes: tuple[Note, ...] = ()
    is_announced: bool = False


def _get_status() -> _ReopenStatus:
    return cast("_ReopenStatus", st.session_state.setdefault("reopening", _ReopenStatus()))


def _reset_status() -> None:
    st.session_state["reopening"] = _ReopenStatus()


def is_pending() -> bool:
    return _get_status().pending_description is not None


def get_reopen_notes() -> tuple[Note, ...]:
    return _get_status().notes if _get_status().source == session.get_analysis().source else ()


def _open_on_source(description: AnalysisDescription, source: Source, page: str | None = None) -> None:
    """Open `description` on `source`. If that is not its original file, its model must fit successfully."""
    if is_same_file(description.analysis.source, source):
        description = resolve_ambiguities(
            description, lambda read_options: results.get_raw_table(Analysis(source, read_options))
        )
    raw_table = results.get_raw_table(Analysis(source, adapt_read_options(description, source)))
    analysis, notes = transfer_analysis(description, source, raw_table)
    if not is_same_file(description.analysis.source, source):
        if analysis.model and uploads.load_data(analysis):
            results.get_fit(analysis.model, analysis)
        notes = (build_other_content_note(source), *notes)
    session.open_analysis(analysis, page, description.view)
    st.session_state["reopening"] = _ReopenStatus(source=source, notes=notes)


def _list_available_sources() -> list[Source]:
    """Return the published sources and the current one, which comes first."""
    current_source = session.get_analysis().source
    sources = [
        *[current_source] * uploads.load_source(current_source),
        *get_published_datasets().sources.values(),
    ]
    return list(dict.fromkeys(sources))


def open_description(description: AnalysisDescription, page: str | None = None) -> None:
    """Open `description` on the data that have its content, or leave it pending. A link gives its `page`."""
    saved_source = description.analysis.source
    sources = (
        [Source("example", saved_source.name)]
        if saved_source.kind == "example"
        else _list_available_sources()
    )
    if source := next((source for source in sources if is_same_file(source, saved_source)), None):
        _open_on_source(description, source, page)
        if page is None:
            navigation.switch_page(session.get_initial_page(session.get_analysis(), description.view))
    else:
        st.session_state["reopening"] = _ReopenStatus(pending_description=description, page=page)


def handle_saved_upload(_name: str, content: bytes) -> None:
    saved = deserialize_analysis(content)
    open_description(AnalysisDescription(saved.analysis, saved.row_keys, saved.view))


def _try_open_pending(source: Source) -> None:
    status = _get_status()
    if status.pending_description is None:
        return
    try:
        _open_on_source(status.pending_description, source, status.page)
    except RegkitError as error:
        status.error_message = _(
            "It cannot open on {name}. {problem}", name=source.name, problem=error.message
        )
    else:
        view = status.pending_description.view
        navigation.switch_page(status.page or session.get_initial_page(session.get_analysis(), view))


def _handle_data_upload(name: str, content: bytes) -> None:
    source = Source("file", name, results.store_upload(content))
    try:
        _try_open_pending(source)
    finally:
        uploads.release_older_uploads()


def render_file_prompt(key: str) -> bool:
    """Prompt for the data file of a pending analysis, and return whether one is pending."""
    status, current_source = _get_status(), session.get_analysis().source
    if status.pending_description is None:
        return False
    saved_name = status.pending_description.analysis.source.name
    message = _(
        "This analysis was made on {name}, and no data here have the same content. Give that file, or "
        "choose other data on which to refit it.",
        name=saved_name or _("its table"),
    )
    st.warning(to_markdown(message), icon=":material/upload:")
    if status.error_message:
        show.render_error(RegkitError(status.error_message))
    controls.render_uploader(_("Data for the saved analysis"), f"{key}-data", _handle_data_upload)
    with st.container(horizontal=True):
        for source in _list_available_sources():
            if source.kind != "example" and (source == current_source or source.name == saved_name):
                label = (
                    _("Refit on the published {name}", name=source.name)
                    if source.kind == "published"
                    else _("Refit on your upload {name}", name=source.name)
                )
                controls.render_button(label, f"{key}-refit", partial(_try_open_pending, source), source)
        controls.render_button(_("Cancel"), f"{key}-cancel", _reset_status, type="tertiary")
    return True


def render_status() -> None:
    """Render the reopen notes in the sidebar, where they persist across pages."""
    if notes := get_reopen_notes():
        # Show a toast too, because the sidebar may be collapsed or scrolled.
        if not _get_status().is_announced:
            _get_status().is_announced = True
            st.toast(" ".join(map(to_markdown, notes)), icon=":material/info:", duration="long")
        show.render_notes(notes)
        controls.render_button(_("Dismiss"), "dismiss-remarks", _reset_status, type="tertiary")
