"""Compare the public API with stored results from R and from exact arithmetic."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.locations import DATA_DIRECTORY

CASES = [
    pytest.param(file.parent, case, id=case["name"])
    for file in sorted((Path(__file__).parent / "data").glob("*/cases.json"))
    for case in json.loads(file.read_text(encoding="utf-8"))
]


def assert_matches(actual, expected, key_path):
    """Assert recursively that `actual` is close to `expected`; `key_path` labels any failure."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_matches(actual[key], value, f"{key_path}.{key}")
        return
    expected = np.array(expected, dtype=float)
    actual = np.array(actual, dtype=float)[: len(expected)] if expected.ndim else actual
    tolerance = (
        {"rtol": 1e-3, "atol": 1e-15}
        if "p_value" in key_path
        else {"rtol": 1e-6, "atol": 0 if expected.all() else 1e-9}
    )
    np.testing.assert_allclose(actual, expected, **tolerance, err_msg=key_path)


def assert_same_path(path, frame, expected_steps):
    """Assert that the estimates match `expected_steps`, with slopes on the standardised scale."""
    for (_value, actual), expected in zip(
        path.estimates.iterrows(), map(pd.Series, expected_steps), strict=True
    ):
        column_std = frame.std(numeric_only=True).reindex(expected.index, fill_value=1.0).drop("Intercept")
        max_abs_slope = (expected.drop("Intercept") * column_std).abs().max()
        assert ((actual - expected).drop("Intercept") * column_std).abs().max() <= 1e-5 * max_abs_slope
        assert actual["Intercept"] == pytest.approx(expected["Intercept"], rel=1e-4, abs=1e-4 * max_abs_slope)


@pytest.mark.parametrize(("directory", "case"), CASES)
def test_case(directory, case):
    def run_case():
        file = directory / case["file"]
        table = regkit.read_table(file if file.exists() else DATA_DIRECTORY / case["file"])
        return table, getattr(regkit, case["call"])(case["formula"], table, **case.get("options", {}))

    expectations = dict(case["expect"])
    if "error" in expectations:
        with pytest.raises(regkit.RegkitError, match=expectations["error"]):
            run_case()
        return
    table, result = run_case()
    if "coefficients" in expectations:
        assert set(result.coefficients.index) == set(expectations["coefficients"]["estimate"])
    if expectations.pop("note", None):
        assert table.notes or result.notes
    for name, values in expectations.pop("checks", {}).items():
        check = regkit.diagnose(result)[name]
        assert_matches({field: getattr(check, field) for field in values}, values, name)
    for position in expectations.pop("undefined_influence", []):
        assert np.isnan(result.observations["cooks_distance"].iloc[position])
    if expected := expectations.pop("predict", None):
        assert_matches(result.predict(pd.DataFrame(expected["rows"])), expected["result"], "predict")
    if expected := expectations.pop("unpredictable", None):
        row = result.predict(pd.DataFrame([expected["row"]])).iloc[0]
        assert np.isnan(row["prediction"])
        assert expected["naming"] in row["remark"]
    if expected := expectations.pop("estimates", None):
        assert_same_path(result, table.frame, expected)
    if expected := expectations.pop("r2_by_step", None):
        assert len(result.estimates) == expectations.pop("steps")
        assert_matches([result.at(step).statistics["r2"] for step in result.estimates.index], expected, "r2")
    for attribute, expected in expectations.items():
        assert_matches(getattr(result, attribute), expected, attribute)
