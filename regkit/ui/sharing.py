"""Synchronise the analysis with the URL, and render the Export menu."""

from contextlib import suppress

import streamlit as st

from regkit.messages import RegkitError, _, get_language
from regkit.ui.export import address, reopening
from regkit.ui.runtime import session, views
from regkit.ui.runtime.actions import record_view_change
from regkit.ui.runtime.published import get_published_datasets
from regkit.ui.runtime.user_session import get_user_session
from regkit.ui.text import to_markdown
lazy from regkit.ui.export import menu


def restore_link(is_restored: bool) -> None:
    """Open the analysis in the URL, on a session's first run. If `is_restored`, Undo returns to its work."""
    if (encoded_link := st.query_params.get(address.QUERY_PARAMETER)) is None:
        return
    if is_restored:
        if encoded_link != _encode_link():
            address.open_link(encoded_link)
        return
    try:
        address.open_link(encoded_link)
    except RegkitError as error:
        raise RegkitError(
            _("{problem} The default analysis is shown in its place.", problem=error.message)
        ) from None
    get_user_session().history.clear()


def _encode_link() -> str | None:
    """Return the encoded analysis, or None if it is the default one or cannot be encoded."""
    if session.get_analysis() != get_published_datasets().default_analysis or views.capture_view().settings:
        with suppress(RegkitError):
            return address.encode_current_analysis()
    return None


def write_link() -> None:
    """Encode the analysis in the URL after a run; remove the parameter if it cannot be encoded."""
    if reopening.is_pending():
        return
    encoded_link = _encode_link()
    # The browser may have reported its URL just before it received the previous update.
    if not encoded_link == get_user_session().link == st.query_params.get(address.QUERY_PARAMETER):
        other_parameters = {
            name: value for name, value in st.query_params.items() if name != address.QUERY_PARAMETER
        }
        st.query_params.from_dict(
            other_parameters
            if encoded_link is None
            else {**other_parameters, address.QUERY_PARAMETER: encoded_link}
        )
    get_user_session().link = encoded_link


def render_export_menu() -> None:
    """Render the sidebar's Export menu. Its content is imported and computed only while it is open."""
    key = f"{get_user_session().page}-export-menu-{get_language()}"
    popover = st.popover(
        to_markdown(_("Export")), icon=":material/ios_share:", key=key, on_change=record_view_change
    )
    if popover.open:
        with popover, st.container(width=460):
            menu.render_menu()
    with st.sidebar:
        reopening.render_status()
