"""Download buttons. A file is built on click, and sent over the user session's own WebSocket.

`st.download_button` is not used. It serves a file at a URL that outlives the session, identifies a large
file by a sample of its bytes, and lets other sessions' runs delete it before the browser has fetched it.
"""

import json
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

import streamlit as st

from regkit.limits import MB
from regkit.messages import Message, RegkitError
from regkit.ui import controls, show
from regkit.ui.errors import handle_errors
from regkit.ui.runtime.jobs import track_job
from regkit.ui.text import to_markdown

# Streamlit refuses a message above `server.maxMessageSize`.
CHUNK_BYTES = 8 * MB
_SCRIPT = Path(__file__).with_name("downloads.js").read_text(encoding="utf-8")
# Most exports report no progress, and so take no job slot. This limits their concurrency.
_build_slots = threading.Semaphore(2)


@dataclass
class _DownloadQueue:
    # By transfer id, the name and content of each file that the browser has not acknowledged.
    files: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    # By button key, the errors that have not been displayed.
    errors: dict[str, Message] = field(default_factory=dict)

    def discard_file(self, transfer_id: str) -> None:
        self.files.pop(transfer_id, None)


def _get_queue() -> _DownloadQueue:
    return cast("_DownloadQueue", st.session_state.setdefault("downloads", _DownloadQueue()))


def render_download_button(
    label: Message, file_name: str, build_content: Callable[[], bytes | str], **options: Any
) -> None:
    """Render a button that downloads the result of `build_content`, or displays its error beside it."""
    key, queue = f"download-{label.forms[0]}", _get_queue()

    def build_file() -> None:
        with handle_errors(lambda error: queue.errors.update({key: error.message})), track_job():
            with _build_slots:
                content = build_content()
            content = content.encode() if isinstance(content, str) else content
            queue.files[secrets.token_hex(8)] = (file_name, content)

    controls.render_button(label, key, build_file, icon=":material/download:", **options)
    if error_message := queue.errors.pop(key, None):
        show.render_error(RegkitError(error_message))


def send_downloads() -> None:
    """Send each queued file in chunks. Every run repeats this until the browser acknowledges the file."""
    queue = _get_queue()
    # The button of such an error has left the page.
    while queue.errors:
        st.toast(to_markdown(queue.errors.popitem()[1]), icon=":material/error:", duration="long")
    for transfer_id, (file_name, content) in list(queue.files.items()):
        mount_chunk = st.components.v2.component("regkit_download", js=_SCRIPT)
        offsets = range(0, max(len(content), 1), CHUNK_BYTES)
        for chunk_index, offset in enumerate(offsets):
            header = {"id": transfer_id, "name": file_name, "index": chunk_index, "count": len(offsets)}
            mount_chunk(
                key=f"download-{transfer_id}-{chunk_index}",
                data=json.dumps(header).encode() + b"\n" + content[offset : offset + CHUNK_BYTES],
                on_received_change=partial(queue.discard_file, transfer_id),
            )
