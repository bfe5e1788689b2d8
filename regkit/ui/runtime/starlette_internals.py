"""The one setting of Starlette that has no public option. tests/hosting/test_internals.py checks it."""

from starlette.formparsers import MultiPartParser


def keep_uploads_in_memory(max_size_bytes: int) -> None:
    """Prevent Starlette from spooling an upload of up to `max_size_bytes` to a temporary file."""
    MultiPartParser.spool_max_size = max_size_bytes
