"""A compact formula gives one column for each variable, and keeps the rows with a missing predictor."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import regkit
from regkit.design import build_model_frame, parse_formula
from regkit.design.values import read_values

FRAME = pd.DataFrame(
    {
        "y": [1.0, 2, 3, 4, np.nan, 6],
        "x": [1.0, np.nan, 3, np.inf, np.nan, 0],
        "city": ["Lyon", "Nice", None, "Lyon", "Metz", "Nice"],
        "empty": np.nan,
    }
)


def build_compact_frame(formula):
    return build_model_frame(parse_formula(formula, list(FRAME)).to_compact(), FRAME)


def test_matrix_holds_level_indices_and_missing_values():
    model_frame = build_compact_frame("y ~ x:city + empty")
    assert model_frame.design.names == ["x", "city"]
    assert model_frame.design.incomplete_columns == ("x", "city")
    assert_array_equal(model_frame.rows.x, [[1, 0], [np.nan, 1], [3, np.nan], [0, 1]])
    assert list(map(str, model_frame.notes)) == [
        "empty was skipped: it is empty.",
        "2 rows of 6 were left out: y is missing in 1 row and x is infinite in 1 row.",
    ]


def test_unseen_level_differs_from_a_missing_one():
    design = build_compact_frame("y ~ city").design
    values = read_values(["city"], pd.DataFrame({"city": ["Metz", None, "Nice"]}))
    assert_array_equal(design.build_matrix(values)[:, 0], [-1, np.nan, 1])


def test_transform_outside_its_domain_is_not_a_missing_value():
    with pytest.raises(regkit.RegkitError, match=r"log\(x\) cannot be computed for 1 row"):
        build_compact_frame("y ~ log(x)")
