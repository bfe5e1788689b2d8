"""Every use of Streamlit's private API. tests/hosting/test_internals.py fails if one of these names moves.

Streamlit retains the callback and options of every widget that a session has rendered, including the
models that they reference, and has no public API to drop them or to close a session. If a release renames
the attributes that hold them, the result must be a memory leak, not a page error.
"""

from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from streamlit import config, runtime
from streamlit.runtime.scriptrunner import StopException, get_script_run_ctx

# Raised inside a script run that a newer run has superseded.
RunInterrupted = StopException

_sessions: WeakValueDictionary[str, Any] = WeakValueDictionary()


def _get_context() -> Any:
    return get_script_run_ctx()


def get_connection_id() -> str:
    """Return the id of the current Streamlit session, which ends when its page is reloaded."""
    return str(_get_context().session_id)


def is_server_running() -> bool:
    return runtime.exists()


def is_connected(connection_id: str) -> bool:
    return runtime.exists() and runtime.get_instance().is_active_session(connection_id)


def list_connection_ids() -> list[str]:
    return list(_sessions.copy())


def set_max_upload_size(size_mb: int) -> None:
    """Set the server's upload limit, which `st.set_option` refuses to change."""
    config.set_option("server.maxUploadSize", size_mb)


def release_uploaded_files() -> None:
    """Delete Streamlit's copy of the current session's uploads."""
    _get_context().uploaded_file_mgr.remove_session_files(get_connection_id())


def drop_stale_widgets() -> None:
    """Drop the metadata of widgets that are no longer on the page. Called at the start of a run."""
    context = _get_context()
    if runtime.exists() and (session := runtime.get_instance().get_app_session(context.session_id)):
        _sessions[context.session_id] = session
    with suppress(AttributeError), context.session_state._lock:
        _drop_orphaned_metadata(context.session_state._state)


def clear_connection(connection_id: str) -> None:
    """Clear the state and widgets of a Streamlit session, and close it if it is disconnected.

    Closing is not enough: an idle server keeps a reference to its last session.
    """
    if session := _sessions.pop(connection_id, None):
        if not is_connected(connection_id):
            # This is the only call that closes a session and is safe from another thread.
            runtime.get_instance().clear_user_info_for_session(connection_id)
        session.session_state.clear()
        with suppress(AttributeError):
            _drop_orphaned_metadata(session.session_state)


def _drop_orphaned_metadata(state: Any) -> None:
    """Delete the metadata and key mapping of each widget that has no value in `state`."""
    widget_states, key_mapper = state._new_widget_state, state._key_id_mapper
    for widget_id in (
        widget_states.widget_metadata.keys() - widget_states.states.keys() - state._old_state.keys()
    ):
        del widget_states.widget_metadata[widget_id]
        if (key := key_mapper.id_key_mapping.get(widget_id)) is None:
            continue
        if key_mapper.get_id_from_key(key) == widget_id:
            key_mapper.delete(key)
        else:
            del key_mapper.id_key_mapping[widget_id]
