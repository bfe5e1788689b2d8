"""The private names of Streamlit and Starlette that the dashboard relies on."""

import inspect

import streamlit as st
from starlette.formparsers import MultiPartParser
from streamlit.runtime import Runtime
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.state import SafeSessionState, SessionState
from streamlit.runtime.uploaded_file_manager import UploadedFileManager

from regkit.ui.runtime import streamlit_internals


def test_streamlit_has_the_session_methods():
    assert {"get_app_session", "is_active_session", "clear_user_info_for_session"} <= set(dir(Runtime))
    assert hasattr(AppSession, "session_state") and hasattr(UploadedFileManager, "remove_session_files")


def test_streamlit_has_the_widget_metadata():
    state = SafeSessionState(SessionState(), list)
    with state._lock:
        state._state._new_widget_state.widget_metadata["orphan"] = None
        state._state._key_id_mapper["key"] = "orphan"
        streamlit_internals._drop_orphaned_metadata(state._state)
    assert (
        not state._state._new_widget_state.widget_metadata and not state._state._key_id_mapper.id_key_mapping
    )


def test_upload_limit_reaches_the_server():
    original_size = st.get_option("server.maxUploadSize")
    streamlit_internals.set_max_upload_size(7)
    assert st.get_option("server.maxUploadSize") == 7
    streamlit_internals.set_max_upload_size(original_size)


def test_starlette_reads_the_spool_size():
    assert "max_size=self.spool_max_size" in inspect.getsource(MultiPartParser)
