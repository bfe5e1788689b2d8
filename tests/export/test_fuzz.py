"""Loading and using a mutated saved file or link must either succeed or raise `RegkitError`."""

import base64
import json
import os
import random
import zlib
from copy import deepcopy
from pathlib import Path

import pytest

import regkit
from regkit import RegkitError
from regkit.analysis import Analysis, Source
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.models.prediction.scoring import score_file
from regkit.storage.envelope import AnalysisDescription
from regkit.storage.links import decode_link, encode_link
from regkit.storage.saved import deserialize_analysis, serialize_analysis
from regkit.storage.version2 import LinkDocument
from tests.export.analyses import INJECTION_STRINGS, SPECS, STEPS, encode_csv, fit_houses, make_houses

ROUNDS = int(os.environ.get("REGKIT_FUZZ_ROUNDS", "150"))
VERSION1_DIRECTORY = Path(__file__).with_name("version1")
EDGE_VALUES = [
    None,
    True,
    False,
    0,
    1,
    -1,
    2,
    10**6,
    2**63,
    10**400,
    0.5,
    -0.0,
    1e-320,
    1e308,
    -1e308,
    float("nan"),
    [],
    {},
    [[]],
]
EDGE_VALUES += [
    "",
    ".",
    "\0",
    "\ud800",
    "../x",
    "a" * 5000,
    "area",
    "city",
    "sold",
    "price",
    "C(area)",
    "log(city)",
    *INJECTION_STRINGS,
]


def iter_entries(node):
    """Yield (container, key) for each nested JSON value, up to four per list."""
    for key in node if isinstance(node, dict) else range(min(len(node), 4)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from iter_entries(node[key])


def mutate_document(document, rng):
    """Return `document` as JSON with one or two values replaced, and sometimes one deleted.

    Most replacements keep the type, so that they reach the later validation stages.
    """
    document = deepcopy(document)
    entries = list(iter_entries(document))
    for parent, key in rng.sample(entries, rng.choice([1, 1, 2])):
        choices = EDGE_VALUES + [
            deepcopy(container[other_key]) for container, other_key in rng.sample(entries, 20)
        ]
        same_type_choices = [value for value in choices if type(value) is type(parent[key])]
        parent[key] = rng.choice(same_type_choices if same_type_choices and rng.random() < 0.8 else choices)
    parent, key = rng.choice(entries)
    if rng.random() < 0.15:
        del parent[key]
    return json.dumps(document).encode()


def collect_outcomes(consume, inputs):
    observed_outcomes = set()
    for payload in inputs:
        try:
            consume(payload)
            observed_outcomes.add("used")
        except RegkitError as error:
            observed_outcomes.add("refused" if str(error) else "")
    return observed_outcomes


@pytest.mark.parametrize("key", ["terms", "aliased", "robust", "lasso", "ols.json", "lasso.json"])
def test_saved_files(key):
    document, rng, new_csv = (
        json.loads(
            serialize_analysis(fit_houses(key)) if key in SPECS else (VERSION1_DIRECTORY / key).read_bytes()
        ),
        random.Random(key),
        encode_csv(make_houses(12)),
    )

    def consume(content):
        score_file(deserialize_analysis(content).predictor, new_csv).frame()

    assert collect_outcomes(consume, (mutate_document(document, rng) for _round in range(ROUNDS))) == {
        "used",
        "refused",
    }


def build_link_document(key):
    """Return a version 2 link to `SPECS[key]`, or a version 1 link to the analysis in the fixture `key`."""
    if key not in SPECS:
        document = json.loads((VERSION1_DIRECTORY / key).read_bytes())
        document["analysis"]["source"]["kind"] = "published"
        return {name: document[name] for name in ("format", "version", "analysis", "row_keys")}
    analysis = Analysis(Source("published", "houses.csv"), steps=STEPS, excluded=(2,), model=SPECS[key])
    return LinkDocument.from_description(AnalysisDescription(analysis)).model_dump()


@pytest.mark.parametrize("key", ["robust", "free", "pcr", "lasso.json"])
def test_links(key):
    document, rng, content = build_link_document(key), random.Random(key), encode_csv(make_houses(40))

    def consume(payload):
        decoded_analysis = decode_link(base64.urlsafe_b64encode(zlib.compress(payload)).decode()).analysis
        raw_table = regkit.read_table(content, **vars(decoded_analysis.reading))
        if decoded_analysis.model:
            repr(FittedAnalysis.from_analysis(decoded_analysis, raw_table).model)

    assert collect_outcomes(consume, (mutate_document(document, rng) for _round in range(ROUNDS))) == {
        "used",
        "refused",
    }


def test_changed_characters():
    rng = random.Random(0)
    saved, link = serialize_analysis(fit_houses("ols")), encode_link(AnalysisDescription(Analysis())).encode()

    def corrupt_bytes(content):
        for _round in range(2 * ROUNDS):
            offset = rng.randrange(len(content))
            yield content[:offset] + rng.randbytes(rng.randrange(3)) + content[offset + 1 :]

    assert "refused" in collect_outcomes(deserialize_analysis, corrupt_bytes(saved))
    assert "refused" in collect_outcomes(
        lambda text: decode_link(text.decode("latin-1")), corrupt_bytes(link)
    )
