"""Test the `Step` contract on every registered step."""

import runpy
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import regkit
from regkit import RegkitError, prepare
from regkit.analysis import build_prepared_table
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.script import generate_python_script
from regkit.tables import Aggregate, Compute, Filter, as_table
from regkit.tables.steps import STEP_TYPES, RowStep
from regkit.tables.steps.files import FileStep

FRAME = pd.DataFrame({"x": np.arange(12.0) % 7, "y": np.arange(12.0) ** 2, "g": list("aabbaabbacde")})
FRAME["k"] = ["y"] * 7 + ["z"] * 5
# What a user enters in the form of each step.
FORM_VALUES = {
    "filter": {"condition": "1 < x <= 5"},
    "compute": {"column": "z", "expression": 'x * (g == "a")'},
    "set_kind": {"column": "x", "to": "category", "censored": ""},
    "mark_missing": {"column": "x", "codes": "3; 4"},
    "merge_levels": {"column": "g", "rows": 2, "into": "Rare"},
    "order_levels": {"column": "g", "levels": "b, a"},
    "drop_duplicates": {"columns": ["x"]},
    "aggregate": {
        "by": ["x"],
        "sum": [],
        "mean": ["y"],
        "median": [],
        "min": [],
        "max": [],
        "count": "",
        "skip_missing": False,
    },
    "reshape_long": {"columns": ["y"], "names_to": "variable", "values_to": "y"},
    "reshape_wide": {"names_from": "k", "values_from": ["y"], "by": ["x"]},
}


# test_file_steps.py covers the steps that need a second file.
@pytest.fixture(
    params=[kind for kind, step_type in STEP_TYPES.items() if not issubclass(step_type, FileStep)]
)
def step(request):
    step_type, values = STEP_TYPES[request.param], FORM_VALUES[request.param]
    assert step_type.build_form(as_table(FRAME)).keys() == values.keys()
    return step_type.from_form(as_table(FRAME), values)


def test_a_step_changes_a_copy_and_is_recorded(step):
    frame = FRAME.copy()
    table = prepare(frame, [step])
    assert table.steps == (step,) and not table.frame.equals(FRAME)
    pd.testing.assert_frame_equal(frame, FRAME)
    assert str(step.describe()) and isinstance(step, RowStep) == (step.scope == "row")


def test_a_row_wise_step_needs_only_its_input_columns_and_one_row(step):
    if isinstance(step, RowStep):
        inputs = FRAME[list(step.input_columns)]
        by_row = pd.concat(step.apply_to_frame(inputs[index : index + 1]).astype(str) for index in range(12))
        pd.testing.assert_frame_equal(by_row, step.apply_to_frame(FRAME)[by_row.columns].astype(str))
        partitioned_table = prepare(regkit.read_blocks(dd.from_pandas(FRAME, 3)), [step])
        assert list(map(str, partitioned_table.notes)) == list(map(str, prepare(FRAME, [step]).notes))


def test_a_step_is_saved_and_replayed_on_new_rows(step, tmp_path):
    table = prepare(FRAME, [step])
    fit = regkit.ols("y ~ . - k" if "k" in table.frame else "y ~ .", table)
    regkit.save(fit, tmp_path / "model.json")
    saved = regkit.load(tmp_path / "model.json")
    assert saved.analysis.steps == (step,)
    new_rows = FRAME if step.scope == "row" else fit.sample.table.frame
    x = np.column_stack([np.ones(fit.sample.n), fit.sample.rows.x])
    expected = x @ np.linalg.lstsq(x, fit.sample.rows.y)[0]
    np.testing.assert_allclose(
        saved.predict(new_rows.loc[fit.sample.index])["prediction"], expected, atol=1e-9
    )


def test_the_script_prepares_the_same_table_as_the_run(step, tmp_path):
    FRAME.to_csv(path := tmp_path / "rows.csv", index=False)
    table = regkit.read_table(path)
    analysis = FittedAnalysis.from_result(regkit.ols("y ~ x", prepare(table, [step]))).analysis
    analysis = replace(analysis, excluded=(2,))
    script = generate_python_script(FittedAnalysis.from_analysis(analysis, table), str(path))
    (tmp_path / "script.py").write_text(script, encoding="utf-8")
    namespace = runpy.run_path(str(tmp_path / "script.py"))
    expected = build_prepared_table(table, [step], [2])
    pd.testing.assert_frame_equal(namespace["table"].frame, expected.frame)
    assert list(map(str, namespace["table"].notes)) == list(map(str, expected.notes))


def test_only_the_steps_after_a_table_wise_step_are_replayed():
    steps = [
        Compute("z", "x + 1"),
        Filter("x > 0"),
        Aggregate("g", mean=["x", "y", "z"]),
        Compute("w", "2 * z"),
    ]
    fit = regkit.ols("y ~ w", prepare(FRAME, steps))
    intercept, slope = fit.coefficients["estimate"]
    prediction = fit.predict(pd.DataFrame({"z": [3.0], "x": [100.0]}))["prediction"]
    assert prediction.item() == pytest.approx(intercept + 6 * slope)
    with pytest.raises(RegkitError, match="all the rows in memory"):
        prepare(regkit.read_blocks(dd.from_pandas(FRAME, 3)), steps)
