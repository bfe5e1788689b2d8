"""Test the functions of expressions, and `in`. Expected values are R's."""

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit import RegkitError, prepare
from regkit.expressions import format_expression, parse_expression
from regkit.tables import Compute, Filter

NAN = np.nan
FRAME = pd.DataFrame(
    {
        "x": [0.15, 2.5, -3.5, NAN],
        "g": ["a", "b", None, "c"],
        "d": pd.to_datetime(["2021-01-03 23:30", "2024-02-29 00:00", None, "2024-12-30 05:00"]).tz_localize(
            "America/Lima"
        ),
    }
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ifelse(x > 1,1,0)", [0, 1, 0, NAN]),
        ("ifelse(is_missing(x), 0, x)", [0.15, 2.5, -3.5, 0]),
        ("max(x-1,0)", [0, 1.5, 0, NAN]),
        ("min(x, 2, x * 2)", [0.15, 2, -7, NAN]),
        ("round(x)", [0, 2, -4, NAN]),
        ("round(x,1)", [0.1, 2.5, -3.5, NAN]),
        ("round(x * 100, -2)", [0, 200, -400, NAN]),
        ("cos(pi()) + sin(0 * x)", [-1, -1, -1, NAN]),
        ("is_missing(g)", [0, 0, 1, 0]),
        ('g in ("a", "c")', [1, 0, 0, 1]),
        ('g not in ["a"] and x > 0', [0, 1, 0, NAN]),
        ("x * 2 %in% c(5,-7)", [0, 1, 1, 0]),
        ('d in ("2021", "2024-02-29")', [1, 1, 0, 0]),
        ("year(d) * 100 + month(d)", [202101, 202402, NAN, 202412]),
        ("week(d) * 10 + weekday(d)", [537, 94, NAN, 11]),
        ("quarter(d) * 1000 + yearday(d)", [1003, 1060, NAN, 4365]),
        ("day(d) * 100 + hour(d)", [323, 2900, NAN, 3005]),
    ],
)
def test_an_expression_has_the_value_of_r_and_formats_back(text, expected):
    np.testing.assert_array_equal(prepare(FRAME, [Compute("z", text)]).frame.z, expected)
    node = parse_expression(text, FRAME.columns)
    assert parse_expression(format_expression(node), FRAME.columns) == node


def test_ifelse_gives_labels():
    column = prepare(FRAME, [Compute("z", 'ifelse(x < 0, "low", ifelse(x < 1, "mid", "high"))')]).frame.z
    assert column.cat.categories.tolist() == ["low", "mid", "high"] and column.cat.codes.tolist() == [
        1,
        2,
        0,
        -1,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x > min(x)", "one row at a time"),
        ("max(x, 0,5) > 1", r"Write: max\(x, 0.5\) > 1"),
        ("log(x + 1,5) > 1", r"Write: log\(x \+ 1.5\)"),
        ('g in (a, "B")', r'Write: g in \("a", "b"\)'),
        ('ifelse(g == "A", 1, 0)', r'Write: ifelse\(g == "a", 1, 0\)'),
        ("sin(2 * pi * x) > 0", r"Write: sin\(2 \* pi\(\) \* x\)"),
        ("year(x) > 1", "x does not hold dates"),
        ("x in (1, 2", "was expected"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(RegkitError, match=message):
        prepare(FRAME, [Filter(text)])


def test_a_formula_fits_saves_and_predicts(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=40), "y": rng.normal(size=40), "g": list("abcd") * 10})
    frame["d"], frame["w"] = pd.date_range("2023-11-10", periods=40), frame.x.shift(3)
    terms = 'max(x, 0) + I(g in ("a", "b")) + I(month(d) == 12) + ifelse(is_missing(w), 0, w) + day(d)'
    fit = regkit.ols(f"y ~ {terms}", frame)
    columns = [frame.x.clip(0), frame.g < "c", frame.d >= "2023-12-01", frame.w.fillna(0), frame.d.dt.day]
    x = np.column_stack([np.ones(40), *columns])
    expected = np.linalg.lstsq(x, frame.y)[0]
    np.testing.assert_allclose(fit.coefficients["estimate"], expected)
    assert "date" not in [note.code for note in fit.notes]
    regkit.save(fit, tmp_path / "model.json")
    np.testing.assert_allclose(
        regkit.load(tmp_path / "model.json").predict(frame)["prediction"], x @ expected
    )


def test_is_missing_sees_the_cells_that_the_mean_would_fill():
    frame = pd.DataFrame({"x": [1, 2, NAN, 4, NAN, 7, 9], "y": [1, 3, 9, 4, 8, 6, 7]})
    fit = regkit.ols("y ~ ifelse(is_missing(x), 0, x)", frame, missing="impute_mean")
    assert fit.sample.rows.x[:, 0].tolist() == [1, 2, 0, 4, 0, 7, 9]
