"""The Home page's list of recent analyses."""

import time
from functools import partial

import streamlit as st
from babel.dates import format_timedelta

from regkit.messages import _, get_language, ngettext
from regkit.ui import controls, navigation, show
from regkit.ui.runtime import recent, screen, session
from regkit.ui.runtime.history import get_source_title
from regkit.ui.runtime.published import get_published_datasets
from regkit.ui.runtime.user_session import get_user_session
from regkit.ui.text import to_markdown
lazy from regkit.models.printing import truncate_text

MAX_VISIBLE_ENTRIES = 6


def _open_entry(entry: recent.RecentAnalysis) -> None:
    """Open `entry`, and make it the current tab's entry so that further edits update it."""
    analysis = entry.screen.state.analysis
    session.open_state(entry.screen.state)
    screen.get_settings().update(entry.screen.settings)
    own_entries = [other for other in recent.list_recent() if other.id == recent.build_recent_id(analysis)]
    if not own_entries:
        recent.save_recent(analysis, screen.serialize_screen(entry.screen))
        recent.delete_recent(entry.id)
    navigation.switch_page(entry.screen.page)


def _delete_entry(entry: recent.RecentAnalysis) -> None:
    """Delete `entry`, and close it if it is the current tab's."""
    recent.delete_recent(entry.id)
    if entry.id == recent.build_recent_id(session.get_analysis()):
        session.open_analysis(get_published_datasets().default_analysis)
    user_session = get_user_session()
    for stack in (user_session.history, user_session.redo_history):
        stack[:] = [item for item in stack if recent.build_recent_id(item.state.analysis) != entry.id]


def _render_entry(entry: recent.RecentAnalysis) -> None:
    analysis = entry.screen.state.analysis
    with st.container(border=True, width=300, height="stretch", gap="xsmall"):
        show.render_heading(get_source_title(analysis.source))
        if analysis.model:
            show.render_text(truncate_text(analysis.model.formula, 60))
        details = [
            format_timedelta(
                min(round(entry.saved_time - time.time()), -1), add_direction=True, locale=get_language()
            )
        ]
        if analysis.reading.sheet:
            details.append(to_markdown(analysis.reading.sheet))
        if analysis.steps:
            details.append(to_markdown(ngettext("{n} step", "{n} steps", len(analysis.steps))))
        if analysis.kept:
            details.append(to_markdown(ngettext("{n} kept model", "{n} kept models", len(analysis.kept))))
        st.caption(" · ".join(details))
        st.space("stretch")
        with st.container(horizontal=True, vertical_alignment="center"):
            controls.render_button(_("Resume"), f"resume-{entry.id}", partial(_open_entry, entry))
            controls.render_button(
                _("Delete"), f"delete-{entry.id}", partial(_delete_entry, entry), type="tertiary"
            )


def render_recent_analyses() -> None:
    if entries := recent.list_recent():
        st.header(to_markdown(_("Recent analyses")), anchor=False)
        with st.container(horizontal=True):
            for entry in entries[:MAX_VISIBLE_ENTRIES]:
                _render_entry(entry)
        if older_entries := entries[MAX_VISIBLE_ENTRIES:]:
            with st.expander(to_markdown(_("Older analyses"))), st.container(horizontal=True):
                for entry in older_entries:
                    _render_entry(entry)
