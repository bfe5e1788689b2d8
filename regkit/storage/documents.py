"""Write a document in the current version, and read one of any version. See docs/formats.md."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from regkit.limits import MB
from regkit.messages import Message, RegkitError, _
from regkit.storage import version2
from regkit.storage.migration import migrate_version1
from regkit.storage.validation import get_error_location, make_field_error
lazy from regkit.storage import version1


def serialize_document(document: BaseModel, indent: int | None = None) -> bytes:
    """Return `document` as JSON. Every field is written, so that no later default changes its meaning."""
    separators = None if indent else (",", ":")
    return json.dumps(document.model_dump(), allow_nan=False, indent=indent, separators=separators).encode()


@contextmanager
def translate_schema_errors(fallback_message: Message) -> Iterator[None]:
    """Convert a `ValidationError` to a `RegkitError` that names the field, else has `fallback_message`."""
    try:
        yield
    except ValidationError as error:
        location = get_error_location(error)
        raise (make_field_error(".".join(location)) if location else RegkitError(fallback_message)) from None


def parse_document[D: version2.LinkDocument](
    schema: type[D], content: bytes, unreadable_message: Message
) -> D:
    """Parse `content` as `schema`, migrating it if it is older, or raise `RegkitError`."""
    version = _read_version(content, unreadable_message)
    # Checked first, so that a newer file is not reported as corrupt.
    if isinstance(version, int) and version2.VERSION < version < 2**31:
        raise RegkitError(
            _(
                "This analysis is in format {version:d}, and this regkit reads up to format {known:d}. "
                "Update regkit to open it.",
                version=version,
                known=version2.VERSION,
            )
        )
    with translate_schema_errors(unreadable_message):
        if version == 1:
            older_schema = (
                version1.LinkDocument if schema is version2.LinkDocument else version1.SavedDocument
            )
            document = older_schema.model_validate_json(content).model_dump()
            content = json.dumps(migrate_version1(document)).encode()
        return schema.model_validate_json(content)


def is_saved_analysis(path: Path) -> bool:
    """Return whether `path` is a .json file that declares regkit's format, unlike a table of records."""
    if path.suffix == ".json":
        with suppress(OSError), path.open("rb") as file:
            return bool(re.search(rb'"format"\s*:\s*"regkit"', file.read(MB)))
    return False


def _read_version(content: bytes, unreadable_message: Message) -> Any:
    try:
        document = json.loads(content)
    except ValueError, RecursionError:
        document = None
    if not isinstance(document, dict) or document.get("format") != "regkit":
        raise RegkitError(unreadable_message)
    return document.get("version")
