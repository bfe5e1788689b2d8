"""Start the server's background threads, and periodically free what is no longer used."""

import threading
import time
from functools import cache

import streamlit as st

from regkit.limits import MB
from regkit.solvers.threads import limit_blas_threads
from regkit.ui.runtime import heap, hosting, starlette_internals, streamlit_internals, workspace
from regkit.ui.runtime.preloading import start_preloading

MAX_SWEEP_INTERVAL_SECONDS = 10


@cache
def configure_uploads() -> None:
    limit = hosting.get_session_limits().file_mb
    streamlit_internals.set_max_upload_size(limit)
    starlette_internals.keep_uploads_in_memory(2 * limit * MB)


@cache
def start_background_thread() -> None:
    if streamlit_internals.is_server_running():
        heap.share_one_arena()
        start_preloading()
        threading.Thread(target=_sweep_periodically, name="regkit-cleanup", daemon=True).start()


# Applies for the server's lifetime: with many sessions, BLAS threads would only contend with each other.
@limit_blas_threads()
def _sweep_periodically() -> None:
    """Free idle workspaces, and close disconnected sessions shortly before their reconnection timeout.

    After that timeout, Streamlit can no longer close a session. Its tab restores its work in a new one.
    """
    reconnection_seconds = st.get_option("server.disconnectedSessionTTL")
    shortest_timeout = min(reconnection_seconds, hosting.get_retention_policy().idle_seconds)
    interval = min(MAX_SWEEP_INTERVAL_SECONDS, max(shortest_timeout / 4, 0.25))
    disconnection_times: dict[str, float] = {}
    while True:
        time.sleep(interval)
        now = time.monotonic()
        disconnection_times = {
            connection_id: disconnection_times.get(connection_id, now)
            for connection_id in streamlit_internals.list_connection_ids()
            if not streamlit_internals.is_connected(connection_id)
        }
        for connection_id, disconnection_time in disconnection_times.items():
            if now - disconnection_time >= reconnection_seconds - 3 * interval:
                streamlit_internals.clear_connection(connection_id)
        workspace.release_idle_workspaces()
        heap.trim_heap()
