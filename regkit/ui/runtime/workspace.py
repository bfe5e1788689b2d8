"""What the server holds in memory for each browser, across reloads, until the browser is idle too long."""

import gc
import threading
import time
from dataclasses import dataclass, field

from cachetools import LRUCache

from regkit.ui.runtime import hosting, streamlit_internals
from regkit.ui.runtime.results import store
from regkit.ui.runtime.screen import ScreenState
from regkit.ui.runtime.user_session import HistoryEntry, get_user_session

MAX_TABS = 20


@dataclass(frozen=True)
class TabRecord:
    """A tab's state at the end of its last script run."""

    connection_id: str
    screen: ScreenState
    serialized_screen: str
    history: tuple[HistoryEntry, ...]
    redo_history: tuple[HistoryEntry, ...]


@dataclass
class Workspace:
    """The tabs and recent analyses of one browser. Its uploads and results are in the store, under its id."""

    last_active_time: float = 0.0
    tabs: LRUCache[str, TabRecord] = field(default_factory=lambda: LRUCache(MAX_TABS))
    # The digests of the uploads that have been opened, oldest first.
    upload_digests: list[str] = field(default_factory=list)
    # By id, the time and serialised screen of each recent analysis, unless they are kept on disk.
    recent_screens: dict[str, tuple[float, str]] = field(default_factory=dict)
    # Tabs run in separate threads.
    lock: threading.Lock = field(default_factory=threading.Lock)
    # Every Streamlit session of the browser, including those that a reload has replaced.
    connection_ids: set[str] = field(default_factory=set)

    def list_tabs(self) -> dict[str, TabRecord]:
        with self.lock:
            return dict(self.tabs)

    def store_tab(self, tab_id: str, record: TabRecord) -> None:
        with self.lock:
            self.tabs[tab_id] = record
            self.connection_ids.add(record.connection_id)


_workspaces: dict[str, Workspace] = {}


def get_workspace() -> Workspace:
    """Return the current browser's `Workspace`, and restart its idle timeout."""
    workspace = _workspaces.setdefault(get_user_session().id, Workspace(time.monotonic()))
    workspace.last_active_time = time.monotonic()
    return workspace


def release_workspace(browser_id: str) -> None:
    """Free the uploads, results and tab records of `browser_id`. Each tab still has its own screen state."""
    workspace = _workspaces.pop(browser_id, Workspace())
    has_data = browser_id in store.list_owners()
    store.drop_entries(browser_id)
    if has_data:
        # The callbacks of a page's widgets reference its models, and through them the table.
        for connection_id in workspace.connection_ids.copy():
            streamlit_internals.clear_connection(connection_id)
        gc.collect()


def release_idle_workspaces() -> None:
    """Release the workspaces past the idle timeout. The user's own stays while one of its tabs is open."""
    if hosting.launch_config.trusted and any(
        map(streamlit_internals.is_connected, streamlit_internals.list_connection_ids())
    ):
        return
    cutoff_time = time.monotonic() - hosting.get_retention_policy().idle_seconds
    for browser_id, workspace in _workspaces.copy().items():
        if workspace.last_active_time < cutoff_time:
            release_workspace(browser_id)
