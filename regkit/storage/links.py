"""Encode an analysis as a URL query parameter, and decode it."""

import base64
import re
import zlib

from regkit.messages import RegkitError, _
from regkit.storage.envelope import AnalysisDescription
lazy from regkit.storage.documents import parse_document, serialize_document, translate_schema_errors
lazy from regkit.storage.validation import require_valid
lazy from regkit.storage.version2 import LinkDocument

# Web servers commonly reject request lines longer than 8 kB.
MAX_LINK_LENGTH = 7_000
MAX_DECOMPRESSED_BYTES = 200_000


def encode_link(description: AnalysisDescription) -> str:
    """Return `description` as zlib-compressed JSON in URL-safe base64 without padding."""
    source = description.analysis.source
    if source.kind == "file":
        raise RegkitError(_("Your own file never enters a link. To share this analysis, save it."))
    with translate_schema_errors(_("This analysis cannot be saved.")):
        content = serialize_document(LinkDocument.from_description(description))
    if len(content) <= MAX_DECOMPRESSED_BYTES:
        text = base64.urlsafe_b64encode(zlib.compress(content)).decode().rstrip("=")
        if len(text) <= MAX_LINK_LENGTH:
            return text
    raise RegkitError(_("This analysis is too long for a link. To share it, save it."))


def decode_link(text: str) -> AnalysisDescription:
    """Decode and validate the untrusted `text` of a link."""
    unreadable_message = _("This link is damaged or cut short.")
    decompressor = zlib.decompressobj()
    try:
        content = decompressor.decompress(
            base64.urlsafe_b64decode(re.sub(r"[^\w-]", "", text[:MAX_LINK_LENGTH]) + "=="),
            MAX_DECOMPRESSED_BYTES,
        )
    except ValueError, zlib.error:
        raise RegkitError(unreadable_message) from None
    # The checksum is verified only at the end of the stream.
    if not decompressor.eof:
        raise RegkitError(unreadable_message)
    description = parse_document(LinkDocument, content, unreadable_message).to_description()
    require_valid(description.analysis.source.kind != "file", "source.kind")
    return description
