"""`.` and the default formulas never explain a response by a column that a step links to it."""

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.analysis import Source
from regkit.analysis.suggest import suggest_formula
from regkit.storage.migration import migrate_version1
from regkit.tables import Compute

FRAME = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (30, 3)), columns=["a", "b", "y"])
STEPS = [Compute("z", "log(y)"), Compute("w", "z ^ 2"), Compute("c", "a ^ 2")]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("z ~ .", ["a", "b", "c"]),
        ("w ~ .", ["a", "b", "c"]),
        ("sqrt(y) ~ .", ["a", "b", "c"]),
        ("z ~ . + y", ["a", "b", "c", "y"]),
        ("b ~ .", ["a", "y", "z", "w", "c"]),
    ],
)
def test_dot_skips_linked_columns(formula, expected):
    assert regkit.ols(formula, regkit.prepare(FRAME, STEPS)).design.names == expected


def test_a_computed_column_is_not_the_default_response():
    table = regkit.prepare(FRAME, STEPS)
    assert suggest_formula(Source("file", "a.csv"), table, "few") == "y ~ a + b + c"


def test_version1_keeps_the_source_of_the_response_and_its_folds():
    options = dict.fromkeys(["weights", "folds", "time", "seed", "standardize", "tuning", "components"])
    analysis = {
        "source": {"kind": "example"},
        "reading": {},
        "steps": [{"kind": "compute", "column": "z", "expression": "log(y)"}],
        "model": {"formula": "z ~ .", "method": "pls", "groups": "g", **options},
        "excluded": [],
        "kept": [],
    }
    migrated = migrate_version1({"analysis": analysis})["analysis"]
    step = Compute(**{name: value for name, value in migrated["steps"][0].items() if name != "kind"})
    assert regkit.ols("z ~ .", regkit.prepare(FRAME, [step])).design.names == ["a", "b", "y"]
    assert migrated["model"]["options"]["group_order"] == "label"
