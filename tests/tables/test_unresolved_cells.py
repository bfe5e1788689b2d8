"""Censored cells and missing-value codes stop a model until an option treats them."""

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.cli import main
from regkit.tables import Ambiguous, Compute, Filter, MarkMissing, SetKind, Table, as_table, prepare
from regkit.tables.missing_codes import find_missing_codes
from tests.tables.files import list_values, read_column, read_content

CENSORED = "dose,level,y\n1,<8,3\n2,< 8,1\n3,9.5,4\n4,12,1\n5,15.5,5\n6,20,9\n7,>23,2\n"
CODED = "x,y,z\n" + "".join(f"{x},{x + 1},{x % 3}\n" for x in range(1, 9)) + "-999,4,1\n"


@pytest.mark.parametrize(
    ("treatment", "expected"), [("limit", [8, 8, 23]), ("half", [4, 4, 23]), ("missing", [None] * 3)]
)
def test_censored_treatments(treatment, expected, tmp_path):
    (path := tmp_path / "data.csv").write_text(CENSORED)
    table = regkit.read_table(path, censored=treatment)
    assert list_values(table.frame.level[[0, 1, 6]]) == expected
    model = regkit.ols("y ~ level", table)
    blocks_model = regkit.ols("y ~ level", regkit.read_blocks(path, censored=treatment))
    assert blocks_model.statistics["r2"] == pytest.approx(model.statistics["r2"])
    predictions = model.predict(pd.DataFrame({"level": ["<8", expected[0]]})).prediction
    assert predictions[0] == pytest.approx(predictions[1], nan_ok=True)


@pytest.mark.parametrize(
    "formula", ["level ~ dose", "y ~ log(level)", "y ~ .", "y ~ doubled", "y ~ C(level)"]
)
def test_model_stops_at_censored_cells(formula):
    table = prepare(read_content(CENSORED), [Compute("doubled", "2 * level")])
    with pytest.raises(Ambiguous, match=r"level holds censored values: <8.*>23.*lines 2, 3 and 8") as error:
        regkit.ols(formula, table)
    assert [dict(choice.changes)["censored"] for choice in error.value.alternatives] == [
        "limit",
        "half",
        "missing",
    ]


def test_censored_cells_outside_the_model_do_not_stop_it():
    table = read_content(CENSORED)
    assert regkit.ols("y ~ dose", table).statistics["n"] == 7
    assert regkit.ols("y ~ level", prepare(table, [Filter("dose > 2 and dose < 7")])).statistics["n"] == 4


@pytest.mark.parametrize(
    "steps", [[Filter("level < 15")], [Compute("doubled", "2 * level"), Filter("doubled < 30")]]
)
def test_filter_on_censored_cells_stops_a_model_of_other_columns(steps):
    with pytest.raises(Ambiguous, match="level holds censored values"):
        regkit.ols("y ~ dose", prepare(read_content(CENSORED), steps))


def test_set_kind_requires_a_treatment_of_censored_cells():
    frame = pd.DataFrame({"x": ["<8", "9,5", "broken", "> 23"]})
    with pytest.raises(regkit.RegkitError, match="x holds censored values: <8 and > 23"):
        prepare(frame, [SetKind("x", "number", ",")])
    for treatment, expected in {"half": [4, 9.5, 23], "limit": [8, 9.5, 23], "missing": [9.5]}.items():
        table = prepare(frame, [SetKind("x", "number", ",", censored=treatment)])
        assert table.frame.x.dropna().tolist() == expected
    with pytest.raises(regkit.RegkitError, match="<LOD"):
        prepare(pd.DataFrame({"x": ["<LOD", "1"]}), [SetKind("x", "number", censored="half")])
    with pytest.raises(regkit.RegkitError, match="censored"):
        SetKind("x", "number", censored="zero")


def test_censored_spellings():
    cells = ["≤0,5", "inf. à 2", ">= 10", "1,5", "2,5"]
    assert list_values(read_column(*cells, censored="half").frame.x) == [0.25, 1, 10, 1.5, 2.5]
    with pytest.raises(Ambiguous, match="<LOD") as error:
        regkit.ols("y ~ x", read_column("<LOD", "1.5", "2.5", "4", censored="half"))
    assert [choice.changes for choice in error.value.alternatives] == [(("censored", "missing"),)]


@pytest.mark.parametrize(
    ("content", "formula", "text"), [(CENSORED, "y ~ level", "<8"), (CODED, "y ~ x", "-999")]
)
def test_blocks_and_command_line_stop(content, formula, text, tmp_path, capsys):
    (path := tmp_path / "data.csv").write_text(content)
    with pytest.raises(Ambiguous, match=text):
        regkit.ols(formula, regkit.read_blocks(path))
    assert main(["fit", str(path), formula]) == 2
    flag, value = ("--censored", "half") if text == "<8" else ("--codes", "x=missing")
    assert f'{flag} "{value}"' in capsys.readouterr().err
    assert main(["fit", str(path), formula, flag, value]) == 0


def test_censored_cell_in_a_later_file_stops(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n2,5\n3,4\n4,9\n")
    (tmp_path / "b.csv").write_text("x,y\n<1,2\n")
    with pytest.raises(regkit.RegkitError, match="<1"):
        regkit.ols("y ~ x", regkit.read_blocks(tmp_path))
    assert regkit.ols("y ~ x", regkit.read_blocks(tmp_path, censored="limit")).statistics["n"] == 5


def test_code_treatments():
    with pytest.raises(Ambiguous, match="In x, -999"):
        regkit.ols("y ~ x", read_content(CODED))
    assert regkit.ols("y ~ z", read_content(CODED)).statistics["n"] == 9
    assert regkit.ols("y ~ x", read_content(CODED, codes={"x": "keep"})).statistics["n"] == 9
    assert (
        regkit.ols("y ~ x", prepare(read_content(CODED), [MarkMissing("x", ("-999",))])).statistics["n"] == 8
    )
    model = regkit.ols("y ~ x", read_content(CODED, codes={"x": "missing"}))
    assert model.coefficients.estimate["x"] == pytest.approx(1)
    assert list_values(model.predict(pd.DataFrame({"x": [-999, 2]})).prediction) == [None, pytest.approx(3)]


def test_code_in_a_data_frame():
    frame = read_content(CODED).frame
    with pytest.raises(regkit.RegkitError, match=r"-999.*NaN"):
        regkit.ols("y ~ x", frame)
    assert regkit.ols("y ~ x", Table(frame)).statistics["n"] == 9


@pytest.mark.parametrize("order", ["C", "F"])
def test_one_code_in_a_large_data_frame_stops_the_models_that_read_it(order):
    values = np.random.default_rng(0).normal(size=(30_001, 4))
    values[-1, 1], values[5, 1] = -999, np.nan
    frame = pd.DataFrame(np.array(values, order=order), columns=["a", "b", "c", "y"], copy=False)
    fit = regkit.ols("y ~ a + c", frame)
    assert [note.column for note in as_table(fit.sample.table).notes] == ["b"]
    for data in (frame, fit.sample.table):
        with pytest.raises(regkit.RegkitError, match="In b, -999"):
            regkit.ols("y ~ a + b", data)


def test_reader_version_1_does_not_stop():
    assert regkit.ols("y ~ x", read_content(CODED, reader_version=1)).statistics["n"] == 9
    content = CENSORED + "8,1,1\n9,2,2\n10,3,3\n"
    assert regkit.ols("y ~ level", read_content(content, reader_version=1)).statistics["n"] == 7


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([1, 2, 3, 4, 5, 3], [98, 99]),
        ([18, 35, 47, 62, 77, 88, 90], [999]),
        ([-12.5, 3, 8, 21, 30.5], [-999.9]),
        ([0, 1, 0, 1, 1], [-9]),
        ([0, 1200, 35000, 52000, 90000], [-999, -999]),
    ],
)
def test_codes_are_found(values, codes):
    for repeat_count in (1, 500):
        column = np.array(values * repeat_count + codes, dtype=float)
        assert find_missing_codes(column) == tuple(sorted(set(codes)))


@pytest.mark.parametrize(
    "values",
    [
        [9, 19, 9, 19, 29, 99],
        [10, 30, 50, 70, 80, 99],
        [-9, 0, 1, -2, 2, 1],
        [1, 2, 3, 2, 1, 77],
        [0] * 9 + [99],
    ],
)
def test_real_values_are_not_codes(values):
    assert find_missing_codes(np.array(values, dtype=float)) == ()


def test_skewed_data_seldom_raise_a_false_alarm():
    rng = np.random.default_rng(0)
    samples = [np.round(rng.lognormal(rng.uniform(0, 5), rng.uniform(0.5, 2.5), 40)) for _ in range(3000)]
    assert sum(bool(find_missing_codes(sample)) for sample in samples) <= 1


def test_code_in_a_column_converted_to_numbers():
    def convert_column(**options):
        return prepare(read_content(CODED, kinds={"x": "category"}, **options), [SetKind("x", "number")])

    with pytest.raises(Ambiguous, match="In x, -999 lies far"):
        regkit.ols("y ~ x", convert_column())
    assert regkit.ols("y ~ x", convert_column(codes={"x": "keep"})).statistics["n"] == 9
    table = convert_column(codes={"x": "missing"})
    assert list_values(table.frame.x) == [*range(1, 9), None]
    assert list_values(read_content(CODED, like=table.decisions).frame.x)[-1] is None


def test_code_in_converted_text_of_a_data_frame():
    frame, steps = pd.DataFrame({"x": [*"12345678", "-999"], "y": range(9)}), [SetKind("x", "number")]
    with pytest.raises(regkit.RegkitError, match="In x, -999 lies far"):
        regkit.ols("y ~ x", prepare(frame, steps))
    assert regkit.ols("y ~ x", Table(prepare(frame, steps).frame)).statistics["n"] == 9
