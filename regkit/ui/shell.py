"""The application shell around every page: language, limits, navigation, sidebar and error handling."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from regkit.analysis import Analysis
from regkit.limits import Limits, limited
from regkit.messages import LANGUAGES, RegkitError, _, use_language
from regkit.tables.steps.files import use_file_loader
from regkit.ui import controls, navigation, recovery, sharing, show, sidebar, structure
from regkit.ui.errors import handle_errors
from regkit.ui.export import address, downloads, reopening
from regkit.ui.runtime import (
    actions,
    hosting,
    jobs,
    persistence,
    results,
    session,
    session_cleanup,
    streamlit_internals,
    tab,
    uploads,
)
from regkit.ui.runtime.control_errors import ConfirmationRequired
from regkit.ui.runtime.published import get_published_datasets
from regkit.ui.runtime.scheduler import run_scheduler
from regkit.ui.runtime.user_session import get_user_session

_STYLE = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
# Streamlit would have the browser fetch a named icon from Google.
_ICON = Path(__file__).with_name("icon.svg").read_text(encoding="utf-8")
_PAGES_WITHOUT_DATA = ("home", "lab")
# The Data and Marketing mix pages have their own controls of the structure.
_PAGES_WITHOUT_OFFER = (*_PAGES_WITHOUT_DATA, "data", "marketing_mix")
_is_inside_shell = ContextVar("inside", default=False)


def run_page(render: Callable[[], None]) -> None:
    """Call `render` inside the shell. Every page file ends with this call.

    Until `st.navigation` has run once, Streamlit serves a link to a page by running only that page's file.
    """
    if _is_inside_shell.get():
        render()
    else:
        main()


def main() -> None:
    st.set_page_config(page_icon=_ICON, layout="wide", initial_sidebar_state=250)
    user_session = get_user_session()
    streamlit_internals.drop_stale_widgets()
    identity, is_restored = None, False
    if not user_session.is_started:
        if (identity := tab.request_identity()) is None:
            navigation.render_navigation()
            return
        is_restored = persistence.restore_tab(identity)
    browser_language = (st.context.locale or "en")[:2]
    token = _is_inside_shell.set(True)
    try:
        language = user_session.language or (browser_language if browser_language in LANGUAGES else "en")
        with (
            run_scheduler.acquire_time_slice(user_session.tab_id),
            use_language(language),
            use_file_loader(results.get_file_table),
        ):
            _render_app(identity, is_restored)
    finally:
        _is_inside_shell.reset(token)
    session_cleanup.start_background_thread()


def _render_app(identity: tab.TabIdentity | None, is_restored: bool) -> None:
    """Execute the queued actions, then render the page and the sidebar. `identity` is set on a first run."""
    user_session, requested_page = get_user_session(), navigation.render_navigation()
    css_labels = {
        "upload": _("Choose a file"),
        "limit": _("Up to {size} MB", size=hosting.get_session_limits().file_mb),
        "refused": _(
            "This file was not uploaded. The limit is {size} MB.", size=hosting.get_session_limits().file_mb
        ),
        "enlarge": _("Full screen"),
        "reduce": _("Leave full screen"),
    }
    css_variables = "".join(f'--{name}: "{label}";' for name, label in css_labels.items())
    st.html(f"<style>:root {{{css_variables}}} {_STYLE}</style>")
    jobs.reserve_progress_placeholder()
    hidden_container = st.container(key="hidden")
    name = requested_page.url_path or "home"
    user_session.page = user_session.page or name
    if name != "home":
        st.title(requested_page.title, anchor=False)
    with st.container():
        if identity:
            _start_session(identity, is_restored)
    # Actions execute in the context of the page that queued them.
    with (notes_container := st.container()):
        user_session.error_containers = {}
        revision = user_session.revision
        with limited(_compute_limits()):
            actions.execute_actions(handle_errors)
        user_session.page = name
        session.set_displayed_analysis(None)
        # The page may take long to compute, or the connection may drop before it ends.
        if user_session.revision != revision:
            with handle_errors():
                persistence.save_tab()
        show.render_notes(user_session.notes)
    with limited(_compute_limits()):
        has_data = False
        with handle_errors():
            has_data = uploads.load_data(session.get_analysis())
            # The container is always present, so that the page keeps its position. The page reports errors.
            with st.container(), suppress(RegkitError):
                if has_data and name not in _PAGES_WITHOUT_OFFER and not reopening.is_pending():
                    structure.render_structure_offer()
            if reopening.is_pending():
                reopening.render_file_prompt("waiting")
            elif has_data or name in _PAGES_WITHOUT_DATA:
                requested_page.run()
            else:
                recovery.render_missing_data_prompt()
        with handle_errors():
            sidebar.render_sidebar(has_data)
            sharing.write_link()
    _render_control_errors(notes_container)
    with hidden_container, handle_errors():
        downloads.send_downloads()
        tab.send_screen(persistence.save_tab())


def _render_control_errors(fallback_container: DeltaGenerator) -> None:
    """Display each action's error beside its control, or in `fallback_container` if that left the page."""
    user_session = get_user_session()
    for error_index, (key, error) in enumerate(list(user_session.control_errors.items())):
        container = user_session.error_containers.get(key)
        with container or fallback_container.container(key=f"control-error-top-{error_index}"):
            show.render_error(error)
            if isinstance(error, ConfirmationRequired):
                controls.render_button(error.label, f"confirm-{error_index}", error.action)
        user_session.control_errors.pop(key, None)


def _start_session(identity: tab.TabIdentity, is_restored: bool) -> None:
    """Open the analysis of a new session. A restored tab keeps its work, unless it was given a new link."""
    user_session = get_user_session()
    with handle_errors():
        session_cleanup.configure_uploads()
        if not is_restored:
            restore_notes = user_session.notes
            session.reset_analysis(get_published_datasets().default_analysis)
            user_session.notes = restore_notes
        if identity.is_new_address or not is_restored:
            with limited(_compute_limits()):
                sharing.restore_link(is_restored)
    user_session.is_started = True
    if user_session.page == "home" and not is_restored:
        with handle_errors():
            default_analysis = get_published_datasets().default_analysis
            if default_analysis != Analysis() and address.QUERY_PARAMETER not in st.query_params:
                navigation.switch_page(session.get_initial_page(default_analysis))


def _compute_limits() -> Limits:
    """Return the session's limits.

    For published data, which the host controls, the cell limit is at least twice the largest table's size.
    """
    limits = hosting.get_session_limits()
    if session.get_analysis().source.kind != "published":
        return limits
    max_cell_count = max((table.frame.size for table in get_published_datasets().tables.values()), default=0)
    return replace(limits, cells=max(limits.cells, 2 * max_cell_count))
