"""The sidebar: the data set, its preparation steps, and the controls shared by all pages."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from regkit.messages import LANGUAGES, _, get_language, ngettext
from regkit.tables.structure import Structure
from regkit.ui import controls, recovery, sharing, show
from regkit.ui.compare.save_model import render_save_control
from regkit.ui.runtime import results, session
from regkit.ui.runtime.actions import record_view_change
from regkit.ui.runtime.history import describe_change
from regkit.ui.runtime.step_removal import remove_step
from regkit.ui.runtime.user_session import get_user_session
from regkit.ui.text import MessageLike, to_markdown


def render_sidebar(has_data: bool) -> None:
    with st.sidebar:
        with show.display_errors():
            _render_dataset_summary() if has_data else _render_missing_dataset()
        if has_data:
            render_save_control()
        with st.container(horizontal=True, gap="xsmall", key="repeatable-history"):
            _render_history_buttons()
            if has_data:
                sharing.render_export_menu()
        _render_history_caption()
        _render_language_selector()
        with st.container(gap=None):
            recovery.render_forget_button()


def _render_history_buttons() -> None:
    user_session = get_user_session()
    for label, name, action, stack in (
        (_("Undo"), "undo", session.undo_last_change, user_session.history),
        (_("Redo"), "redo", session.redo_last_change, user_session.redo_history),
    ):
        controls.render_button(label, name, action, icon=f":material/{name}:", disabled=not stack)


def _render_history_caption() -> None:
    """Say what Undo and Redo would change."""
    user_session, messages = get_user_session(), []
    if user_session.history:
        change = describe_change(user_session.history[-1].state, user_session.state)
        messages.append(_("Undo reverts {change}.", change=change))
    if user_session.redo_history:
        change = describe_change(user_session.state, user_session.redo_history[-1].state)
        messages.append(_("Redo repeats {change}.", change=change))
    # The container is always present, so that the controls below it keep their position in the page.
    with st.container():
        if messages:
            show.render_caption(*messages)


def _render_missing_dataset() -> None:
    analysis = session.get_analysis()
    st.markdown(f"**{to_markdown(analysis.source.name)}**  \n:gray[{to_markdown(_('Not on the server'))}]")
    for step in analysis.steps:
        show.render_caption(step.describe())


def _render_dataset_summary() -> None:
    analysis, working_analysis = session.get_displayed_analysis(), session.get_analysis()
    table = results.get_table(analysis)
    is_editable = (analysis.steps, analysis.excluded) == (working_analysis.steps, working_analysis.excluded)
    render_item = _render_removable_item if is_editable else _render_fixed_item
    rows_label = ngettext("{n} row", "{n} rows", table.row_count)
    columns_label = ngettext("{n} column", "{n} columns", table.frame.shape[1])
    st.markdown(f"**{to_markdown(table.name)}**  \n:gray[{rows_label}, {columns_label}]")
    if len(table.frame) < table.row_count:
        show.render_caption(_("Estimates use every row. Previews and charts use a random sample."))
    if not is_editable:
        show.render_caption(_("The kept model has its own steps and rows."))
    for step_index, step in enumerate(analysis.steps):
        identity = (step, analysis.steps[:step_index].count(step))
        render_item(step.describe(), identity, partial(remove_step, *identity))
    if analysis.structure:
        clear_structure = partial(session.declare_structure, Structure())
        _render_removable_item(analysis.structure.describe(), "structure", clear_structure)
    if analysis.excluded:
        excluded_label = ngettext(
            "{n} row excluded by hand", "{n} rows excluded by hand", len(analysis.excluded)
        )
        render_item(excluded_label, "excluded", partial(session.edit_analysis, excluded=()))


def _render_fixed_item(label: MessageLike, _identity: object, _remove: Callable[[], None]) -> None:
    show.render_caption(label)


def _render_removable_item(label: MessageLike, identity: object, remove: Callable[[], None]) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        show.render_caption(label)
        controls.render_button(_("Remove"), "remove", remove, identity, type="tertiary")


def _set_language() -> None:
    # Not a queued action, because the language must be set before the run starts.
    get_user_session().language = st.session_state["language"]
    record_view_change()


def _render_language_selector() -> None:
    st.session_state["language"] = get_language()
    st.segmented_control(
        to_markdown(_("Language")),
        list(LANGUAGES),
        format_func=LANGUAGES.__getitem__,
        required=True,
        key="language",
        on_change=_set_language,
        label_visibility="collapsed",
    )
