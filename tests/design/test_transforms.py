"""Test the `TermTransform` contract on every registered transform, and on one that learns from rows."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from typing import ClassVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.cli import main
from regkit.design import build_model_frame, is_valid_coding, parse_formula
from regkit.design.summaries import ValueSummary
from regkit.design.transforms import TRANSFORMS, NumericTransform, SeriesTransform
from regkit.design.transforms.arguments import OperandArgument
from regkit.messages import _
from tests.pages.page import PageDriver


@dataclass(frozen=True)
class Hinge(NumericTransform):
    """The parts of `operand` below and above its training mean."""

    operand: object

    function = "hinge"
    arguments: ClassVar = {"operand": OperandArgument()}
    state_shapes: ClassVar = {"knot": ()}

    @classmethod
    def list_choices(cls, column):
        return {cls(column): _("Curve")}

    @property
    def output_names(self):
        return [f"{self.label}[below]", f"{self.label}[above]"]

    def summarize(self, values):
        return ValueSummary.from_values(values)

    def fit(self, summary):
        return {"knot": float(summary.total / summary.count)}

    def transform(self, values, state):
        return compute_hinge_columns(values, state["knot"])

    def format_r(self, format_operand, state):
        offset = f"{format_operand(self.operand)} - {state['knot']!r}"
        return f"cbind(pmin({offset}, 0), pmax({offset}, 0))"


def compute_hinge_columns(values, knot):
    return np.column_stack([np.minimum(values - knot, 0), np.maximum(values - knot, 0)])


def select_first_rows(block):
    return block.positions < 25


RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"x 1": RNG.permutation(np.arange(60) % 8) + 1.0, "z": RNG.normal(size=60)})
FRAME["y"] = np.sqrt(FRAME["x 1"]) + FRAME.z + RNG.normal(size=60)
FRAME.loc[3, "z"] = FRAME.loc[7, "x 1"] = np.nan
USED_ROWS = FRAME.dropna()
TRANSFORM_CALLS = [
    call
    for transform_type in (*TRANSFORMS.values(), Hinge)
    for call in transform_type.list_choices("x 1")
    # test_time_terms.py covers these.
    if not call.needs_dates and not isinstance(call, SeriesTransform)
]
for_each_call = pytest.mark.parametrize("call", TRANSFORM_CALLS, ids=lambda call: call.format())


@pytest.fixture(autouse=True)
def register_hinge(monkeypatch):
    monkeypatch.setitem(TRANSFORMS, Hinge.function, Hinge)


def test_every_transform_offers_a_call_to_test_or_has_its_own_tests():
    untested = {name for name, transform_type in TRANSFORMS.items() if not transform_type.list_choices("x")}
    assert untested <= {"snv", "savgol", "missing"}


@for_each_call
def test_a_call_round_trips_through_text(call):
    assert parse_formula(f"y ~ {call.format()}", FRAME.columns).terms == ((call,),)
    assert call.columns == ("x 1",)


@for_each_call
def test_the_coding_is_json_of_the_declared_shape(call):
    model_frame = build_model_frame(f"y ~ {call.format()} + z", FRAME)
    design, state = model_frame.design, model_frame.design.states.get(call, {})
    assert json.loads(json.dumps(state)) == state
    assert is_valid_coding(call, design.levels.get(call), state)
    assert not is_valid_coding(call, design.levels.get(call), state | {"unknown": 1.0})
    assert model_frame.rows.x.shape == (58, design.column_count) == (58, len(design.names))


@for_each_call
def test_a_saved_model_predicts_any_subset_of_rows_as_fitted(call, tmp_path):
    formula = f"y ~ {call.format()} * z"
    x = np.column_stack([np.ones(58), build_model_frame(formula, FRAME).rows.x])
    coefficients = np.linalg.lstsq(x, USED_ROWS.y)[0]
    fit = regkit.ols(formula, FRAME)
    np.testing.assert_allclose(fit.coefficients["estimate"], coefficients, rtol=1e-6)
    regkit.save(fit, tmp_path / "model.json")
    for model in (fit, regkit.load(tmp_path / "model.json")):
        np.testing.assert_allclose(model.predict(USED_ROWS[:3])["prediction"], x[:3] @ coefficients)


@for_each_call
def test_partitioned_rows_give_the_same_fit(call):
    formula = f"y ~ {call.format()} + z"
    expected = regkit.ols(formula, FRAME).coefficients
    pd.testing.assert_frame_equal(regkit.ols(formula, dd.from_pandas(FRAME, 4)).coefficients, expected)


@for_each_call
def test_a_design_that_does_not_learn_from_rows_spans_the_same_columns_in_every_fold(call):
    model_frame = build_model_frame(f"y ~ {call.format()} + z", FRAME, centred=True)
    relearned = model_frame.relearn_design(select_first_rows)
    x = np.column_stack([np.ones(58), model_frame.rows.x])
    projection = x @ np.linalg.lstsq(x, relearned.rows.x)[0]
    assert np.allclose(projection, relearned.rows.x) != model_frame.design.learns_from_rows


@pytest.mark.parametrize("partition_count", [0, 4])
def test_relearning_uses_the_training_rows_only(partition_count):
    data = dd.from_pandas(FRAME, partition_count) if partition_count else FRAME
    relearned = build_model_frame("y ~ hinge(`x 1`) + z", data).relearn_design(select_first_rows)
    values = USED_ROWS["x 1"].to_numpy()
    x = np.vstack(relearned.reduce(lambda block: [block.x], list.__add__))
    np.testing.assert_allclose(x[:, :2], compute_hinge_columns(values, values[:25].mean()))


def test_cross_validation_learns_the_state_in_each_fold():
    values, y = USED_ROWS["x 1"].to_numpy(), USED_ROWS.y.to_numpy()
    errors = []
    for row in range(58):
        is_training = np.arange(58) != row
        x = np.column_stack([np.ones(58), compute_hinge_columns(values, values[is_training].mean())])
        errors.append(y[row] - x[row] @ np.linalg.lstsq(x[is_training], y[is_training])[0])
    models = {"hinge": regkit.ols("y ~ hinge(`x 1`)", USED_ROWS), "line": regkit.ols("y ~ `x 1`", USED_ROWS)}
    comparison = regkit.compare(models, folds="loo")
    assert comparison.statistics.loc["hinge", "rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_a_new_transform_works_in_the_cli_the_report_and_the_script(tmp_path, capsys):
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    report, script = tmp_path / "report.html", tmp_path / "script.py"
    arguments = [tmp_path / "rows.csv", "y ~ hinge(z) * `x 1`", "--report", report, "--script", script]
    assert main(["fit", *map(str, arguments)]) == 0
    assert "hinge(z)[above]" in capsys.readouterr().out
    assert "hinge(z)[above]" in report.read_text(encoding="utf-8")
    assert "cbind(pmin(z - " in script.read_text(encoding="utf-8")


@pytest.mark.parametrize("page_name", ["simple_regression", "multiple_regression"])
def test_a_new_transform_works_on_a_page(page_name):
    page = PageDriver(page_name, FRAME, formula="y ~ hinge(z)")
    assert not page.app.error and page.app.get("plotly_chart")
    assert page.find_widget("text_input", "Formula").value == "y ~ hinge(z)"


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r_terms_give_the_same_columns():
    calls = [call for call in TRANSFORM_CALLS if isinstance(call, NumericTransform)]
    model_frames = [build_model_frame(f"y ~ {call.format()}", USED_ROWS) for call in calls]
    lines = [f"x <- c({', '.join(map(str, USED_ROWS['x 1']))})"] + [
        f"cat(sprintf('%.17g', {call.format_r(lambda _operand: 'x', frame.design.states.get(call, {}))}), '')"
        for call, frame in zip(calls, model_frames, strict=True)
    ]
    output = subprocess.run(
        ["Rscript", "-"], input="\n".join(lines), capture_output=True, text=True, check=True
    )
    expected = np.array(output.stdout.split(), dtype=float)
    np.testing.assert_allclose(np.concatenate([frame.rows.x.T.ravel() for frame in model_frames]), expected)
