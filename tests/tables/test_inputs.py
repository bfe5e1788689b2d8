"""Public functions accept polars, Arrow, dicts of columns and paths."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import regkit
from regkit.tables import as_table

RNG = np.random.default_rng(0)
COLUMNS = {
    "y": RNG.normal(size=30).tolist(),
    "x": [None, *RNG.normal(size=29).tolist()],
    "count": [*range(29), None],
    "group": ["m", "z", "a", None, "m", "a"] * 5,
    "flag": [True, False, None, True, False] * 6,
    "day": [datetime.date(2024, 1, 1) + datetime.timedelta(index**2) for index in range(30)],
}
CONVERTERS = {
    "dict": dict,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
    "polars series": lambda columns: pl.DataFrame(columns).to_dict(),
    "arrow arrays": lambda columns: {name: pa.array(values) for name, values in columns.items()},
}


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_fit_and_predictions_equal_those_of_pandas(convert):
    frame = pd.DataFrame(COLUMNS)
    expected, actual = regkit.ols("y ~ .", frame), regkit.ols("y ~ .", convert(COLUMNS))
    pd.testing.assert_frame_equal(actual.coefficients, expected.coefficients)
    pd.testing.assert_frame_equal(actual.predict(convert(COLUMNS)), expected.predict(frame))


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_long_integers_keep_their_digits_beside_nulls(convert):
    column = as_table(convert({"id": [2**60 + 1, None, 2**60 + 2]})).frame["id"]
    assert column.dropna().tolist() == [2**60 + 1, 2**60 + 2]


@pytest.mark.parametrize("convert", [dict, pl.DataFrame, pa.table])
def test_numeric_columns_are_not_copied(convert):
    values = np.arange(100.0)
    frame = as_table(convert({"x": values, "z": values + 1})).frame
    assert np.shares_memory(frame["x"].to_numpy(), values)


@pytest.mark.parametrize("convert", [dict, lambda columns: pl.DataFrame(columns, {"id": pl.Int128})])
def test_integers_beyond_int64_keep_their_digits(convert):
    column = as_table(convert({"id": [2**63 + 1, None]})).frame["id"]
    assert column.dropna().tolist() == [2**63 + 1]


def test_declared_order_of_levels_sets_the_reference():
    frame = pl.DataFrame(COLUMNS)
    enum_frame = frame.cast({"group": pl.Enum(["z", "m", "a"])})
    for data in (enum_frame, enum_frame.to_arrow()):
        assert list(*regkit.ols("y ~ group", data).design.levels.values()) == ["z", "m", "a"]
    fit = regkit.ols("y ~ group", frame.cast({"group": pl.Categorical}))
    assert list(*fit.design.levels.values()) == ["a", "m", "z"]


def test_path_is_read_like_the_training_file(tmp_path):
    (tmp_path / "train.csv").write_text("y;x\n1,5;0,25\n3;1\n5;2\n8;3,5\n")
    (tmp_path / "new.csv").write_text("x;z\n1,250;a\n2,500;b\n")
    fit = regkit.ols("y ~ x", tmp_path / "train.csv")
    assert fit.predict(str(tmp_path / "new.csv"))["prediction"].tolist() == pytest.approx([3.5, 6])
    assert fit.predict({"x": 10})["prediction"].tolist() == pytest.approx([21])


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"y": [1, 2, 3], "x": [1, 2]}, "y has 3 values, and x has 2"),
        (np.ones((3, 2)), "not ndarray"),
        (pa.table([[1], [2]], names=["x", "x"]), "unique column names"),
    ],
)
def test_invalid_data_gets_a_clear_error(data, expected):
    with pytest.raises(regkit.RegkitError, match=expected):
        regkit.ols("y ~ x", data)
