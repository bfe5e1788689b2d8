"""The lifetime of uploads: in memory for every browser, and also on disk on the user's own machine."""

import re
from contextlib import suppress
from pathlib import Path

from regkit.analysis import Analysis, Source
from regkit.storage.files import write_file
from regkit.tables.steps.files import TableFile, list_step_files
from regkit.ui.runtime import hosting, results, streamlit_internals
from regkit.ui.runtime.published import get_published_datasets
from regkit.ui.runtime.user_session import get_user_session
from regkit.ui.runtime.workspace import get_workspace

# The number of a browser's most recently opened uploads that stay in memory, besides those on display.
MAX_RETAINED_UPLOADS = 3


def _get_upload_path(digest: str) -> Path | None:
    state_directory = hosting.get_state_directory()
    # A digest can come from a screen state, which is untrusted.
    if state_directory and re.fullmatch("[0-9a-f]{64}", digest):
        return state_directory / "uploads" / digest
    return None


def _is_in_memory(digest: str) -> bool:
    return results.store.get(get_user_session().id, (digest,)) is not None


def load_source(source: Source) -> bool:
    """Return whether the content that `source` identifies is available, reading an upload back from disk."""
    if source.kind == "example":
        return True
    if source.kind == "published":
        return get_published_datasets().sources.get(source.name) == source
    if not _is_in_memory(source.digest) and (path := _get_upload_path(source.digest)):
        # A damaged copy is stored under another digest, so it is never taken for the original.
        with suppress(OSError):
            if results.store_upload(path.read_bytes()) != source.digest:
                path.unlink()
    return _is_in_memory(source.digest)


def has_file(file: TableFile) -> bool:
    """Return whether a step's second file is available. It is never copied to disk as such."""
    return load_source(Source("file", file.name, file.digest))


def load_data(analysis: Analysis) -> bool:
    """Return whether the source of `analysis` and the second files of its steps are available."""
    return load_source(analysis.source) and all(map(has_file, list_step_files(analysis.steps)))


def write_upload(source: Source) -> None:
    """Copy the upload `source` to the state directory, if there is one."""
    path = _get_upload_path(source.digest)
    if source.kind == "file" and path and not path.exists() and _is_in_memory(source.digest):
        hosting.create_private_directory(path.parent)
        write_file(path, results.get_upload(source.digest))


def delete_upload(digest: str) -> None:
    """Delete the upload `digest` from memory and disk, with every result computed from it."""
    results.store.drop_entries(get_user_session().id, lambda key: key[0] == digest)
    if path := _get_upload_path(digest):
        path.unlink(missing_ok=True)


def release_older_uploads(new_digest: str | None = None) -> None:
    """Free all but the most recent uploads, and the results of all but the two most recent data sources.

    Data that another connected tab displays are exempt, as are second files that a step reads.
    `new_digest` is that of an upload which no analysis uses yet.
    """
    user_session, workspace = get_user_session(), get_workspace()
    source = user_session.state.analysis.source
    for recent_digest in filter(None, [source.digest if source.kind == "file" else None, new_digest]):
        older_digests = [digest for digest in workspace.upload_digests if digest != recent_digest]
        workspace.upload_digests = [*older_digests, recent_digest][-MAX_RETAINED_UPLOADS:]
    displayed_analyses = [
        record.screen.state.analysis
        for record in workspace.list_tabs().values()
        if streamlit_internals.is_connected(record.connection_id)
    ]
    displayed_digests = {analysis.source.digest for analysis in displayed_analyses} | {
        file.digest
        for analysis in (user_session.state.analysis, *displayed_analyses)
        for file in analysis.files
    }
    visited_digests = [entry.state.analysis.source.digest for entry in reversed(user_session.history)]
    result_digests = {*list(dict.fromkeys([source.digest, *visited_digests]))[:2], *displayed_digests}
    upload_keys = {(digest,) for digest in workspace.upload_digests}
    results.store.drop_entries(
        user_session.id, lambda key: key[0] not in result_digests and key not in upload_keys
    )
