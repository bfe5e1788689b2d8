"""Save a tab's work after each script run, and restore it in the session that follows a reload."""

from regkit.messages import Note, RegkitError, _
from regkit.ui.runtime import hosting, recent, streamlit_internals
from regkit.ui.runtime.screen import capture_screen, get_settings, parse_screen, serialize_screen
from regkit.ui.runtime.tab import TabIdentity
from regkit.ui.runtime.user_session import UserSession, get_user_session
from regkit.ui.runtime.workspace import TabRecord, get_workspace

# On the user's own machine, all browsers share one workspace.
LOCAL_BROWSER_ID = "local"


def restore_tab(identity: TabIdentity) -> bool:
    """Attach the session to the tab `identity`, and return whether the tab had work to restore.

    The server's record is preferred to the tab's copy, which has no undo history.
    """
    user_session = get_user_session()
    user_session.id = LOCAL_BROWSER_ID if hosting.launch_config.trusted else identity.browser_id
    user_session.tab_id = identity.tab_id
    tabs = get_workspace().list_tabs()
    if record := tabs.get(identity.tab_id) or tabs.get(identity.previous_tab_id):
        screen = record.screen
        user_session.history, user_session.redo_history = list(record.history), list(record.redo_history)
    elif identity.screen:
        try:
            screen = parse_screen(identity.screen)
        except RegkitError as error:
            user_session.notes = (Note(error.message, "not_restored", warning=True),)
            return False
    else:
        return False
    user_session.state, user_session.language = screen.state, screen.language
    get_settings().update(screen.settings)
    return True


def _has_work(user_session: UserSession) -> bool:
    """Return whether the current analysis is of an upload, or has been edited since it was opened."""
    source = user_session.state.analysis.source
    return source.kind == "file" or any(
        entry.state.analysis.source == source for entry in user_session.history[-1:]
    )


def save_tab() -> str:
    """Record the current tab in its workspace and among the recent analyses.

    Return its serialised screen, or an empty string if it cannot be serialised.
    """
    user_session, workspace, screen = get_user_session(), get_workspace(), capture_screen()
    previous_record, text = workspace.list_tabs().get(user_session.tab_id), ""
    try:
        if previous_record and previous_record.screen == screen:
            text = previous_record.serialized_screen
        else:
            text = serialize_screen(screen)
            # An entry keeps the page on which it was last worked on, and so reopens there.
            if screen.page != "home" and _has_work(user_session):
                recent.save_recent(screen.state.analysis, text)
    except RegkitError as error:
        message = _("This work will not survive a restart of the server. {problem}", problem=error.message)
        if not any(note.code == "not_saved" for note in user_session.notes):
            user_session.notes += (Note(message, "not_saved", warning=True),)
    record = TabRecord(
        streamlit_internals.get_connection_id(),
        screen,
        text,
        tuple(user_session.history),
        tuple(user_session.redo_history),
    )
    workspace.store_tab(user_session.tab_id, record)
    return text
