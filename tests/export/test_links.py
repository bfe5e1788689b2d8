import base64
import zlib
from dataclasses import replace

import numpy as np
import pytest

from regkit import RegkitError
from regkit.analysis import Analysis, NamedModelSpec, Source
from regkit.storage.documents import serialize_document
from regkit.storage.envelope import AnalysisDescription
from regkit.storage.links import decode_link, encode_link
from regkit.storage.version2 import LinkDocument
from tests.export.analyses import SPECS, STEPS

ANALYSIS = Analysis(
    Source("example", "auto"), steps=STEPS, excluded=(3,), kept=(NamedModelSpec("é", SPECS["ols"]),)
)


def serialize_description(description):
    return serialize_document(LinkDocument.from_description(description))


def encode_payload(content):
    return base64.urlsafe_b64encode(zlib.compress(content, 9)).decode()


@pytest.mark.parametrize("key", SPECS)
def test_a_link_round_trips(key):
    description = AnalysisDescription(replace(ANALYSIS, model=SPECS[key]), ("0123456789abcdef",))
    assert decode_link(encode_link(description)) == description


def test_an_uploaded_source_is_rejected_on_encoding_and_decoding():
    description = AnalysisDescription(Analysis(Source("file", "salaries.csv", "0" * 64)))
    with pytest.raises(RegkitError, match="never enters a link"):
        encode_link(description)
    with pytest.raises(RegkitError, match="damaged"):
        decode_link(encode_payload(serialize_description(description)))


def test_a_link_above_the_length_limit_is_rejected():
    rows = tuple(np.random.default_rng(0).integers(0, 10**6, 5_000))
    with pytest.raises(RegkitError, match="too long"):
        encode_link(AnalysisDescription(replace(ANALYSIS, excluded=rows)))


def test_a_truncated_link_is_rejected():
    text = encode_link(AnalysisDescription(ANALYSIS))
    for length in range(len(text)):
        with pytest.raises(RegkitError, match="damaged"):
            decode_link(text[:length])


def test_a_link_above_the_decompressed_size_limit_is_rejected():
    with pytest.raises(RegkitError, match="damaged"):
        decode_link(encode_payload(serialize_description(AnalysisDescription(ANALYSIS)) + b" " * 3_000_000))


def test_a_newer_format_version_asks_for_an_update():
    with pytest.raises(RegkitError, match="Update regkit"):
        decode_link(encode_payload(b'{"format": "regkit", "version": 7}'))
