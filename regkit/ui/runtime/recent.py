"""Recent analyses: on disk on the user's own machine, and in the browser's workspace for strangers."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from regkit.analysis import Analysis, compute_digest
from regkit.messages import RegkitError
from regkit.storage.files import write_file
from regkit.ui.runtime import hosting, uploads
from regkit.ui.runtime.screen import ScreenState, parse_screen
from regkit.ui.runtime.user_session import get_user_session
from regkit.ui.runtime.workspace import get_workspace

MAX_RECENT_ANALYSES = 30


@dataclass(frozen=True)
class RecentAnalysis:
    id: str
    # Seconds since the Unix epoch.
    saved_time: float
    screen: ScreenState


def build_recent_id(analysis: Analysis) -> str:
    """Return the id of the current tab's work on the table of `analysis`: "<data digest>-<entry digest>"."""
    entry_key = (get_user_session().tab_id, analysis.source, analysis.reading.sheet)
    return f"{analysis.source.digest}-{compute_digest(repr(entry_key).encode())[:16]}"


def _get_directory() -> Path | None:
    state_directory = hosting.get_state_directory()
    return state_directory and state_directory / "analyses"


def _list_saved_times() -> dict[str, float]:
    """Return the time at which each entry was saved, by id, newest first."""
    saved_times = {id: entry[0] for id, entry in get_workspace().recent_screens.copy().items()}
    for path in directory.glob("*.json") if (directory := _get_directory()) else ():
        with suppress(OSError):
            saved_times[path.stem] = path.stat().st_mtime
    return dict(sorted(saved_times.items(), key=lambda item: -item[1]))


def list_recent() -> list[RecentAnalysis]:
    """Return the recent analyses, newest first. An entry that cannot be read is omitted, but not deleted."""
    directory, entries = _get_directory(), []
    for id, saved_time in _list_saved_times().items():
        with suppress(OSError, UnicodeError, KeyError, RegkitError):
            text = (
                (directory / f"{id}.json").read_text(encoding="utf-8")
                if directory
                else get_workspace().recent_screens[id][1]
            )
            entries.append(RecentAnalysis(id, saved_time, parse_screen(text)))
    return entries


def save_recent(analysis: Analysis, serialized_screen: str) -> None:
    """Save the current tab's work on `analysis` with its upload, and delete the entries past the limit."""
    id = build_recent_id(analysis)
    if directory := _get_directory():
        hosting.create_private_directory(directory)
        write_file(directory / f"{id}.json", serialized_screen.encode())
        uploads.write_upload(analysis.source)
    else:
        get_workspace().recent_screens[id] = (time.time(), serialized_screen)
    for old_id in list(_list_saved_times())[MAX_RECENT_ANALYSES:]:
        delete_recent(old_id)


def delete_recent(id: str) -> None:
    """Delete the entry `id`, and its upload unless another entry uses it."""
    get_workspace().recent_screens.pop(id, None)
    if directory := _get_directory():
        (directory / f"{id}.json").unlink(missing_ok=True)
    digest = id.partition("-")[0]
    if digest and not any(other_id.startswith(digest) for other_id in _list_saved_times()):
        uploads.delete_upload(digest)
