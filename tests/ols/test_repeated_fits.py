"""Fits share parsed formulas and labels, and read a DataFrame without copying it, yet stay independent."""

import pickle

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.limits import Limits, limited


def build_frame():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["a", "b", "y"])


def test_later_writes_to_the_frame_do_not_change_a_fit():
    frame, expected = build_frame(), regkit.ols("y ~ .", build_frame())
    fit = regkit.ols("y ~ .", frame)
    frame.iloc[:5] = np.nan
    for actual in (fit, pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(actual.observations, expected.observations)


def test_reusing_small_arrays_does_not_change_a_fit():
    columns = {name: column.to_numpy(copy=True) for name, column in build_frame().items()}
    fit = regkit.ols("y ~ a", columns)
    columns["a"][:], columns["y"][:] = 0, 0
    pd.testing.assert_frame_equal(fit.observations, regkit.ols("y ~ a", build_frame()).observations)


def test_renaming_the_labels_of_a_result_does_not_affect_the_next():
    table = regkit.ols("y ~ .", build_frame()).coefficients
    table.index.name, table.columns.name = "renamed", "renamed"
    with pytest.raises(ValueError, match="read-only"):
        table.columns.values[0] = "renamed"
    table = regkit.ols("y ~ .", build_frame()).coefficients
    assert (table.index.name, table.columns.name) == ("term", None)


def test_the_same_formula_follows_its_columns_and_limits():
    frame = build_frame()
    assert regkit.ols("y ~ .", frame).design.names == ["a", "b"]
    assert regkit.ols("y ~ .", frame.rename(columns={"a": "c"})).design.names == ["c", "b"]
    assert regkit.ols("y ~ .", frame, groups="a").design.names == ["b"]
    with limited(Limits(formula_length=3)), pytest.raises(regkit.RegkitError, match="limit of 3"):
        regkit.ols("y ~ .", frame)


def test_complete_columns_impute_new_rows_with_their_weighted_means():
    frame = build_frame().assign(w=np.arange(30.0))
    fit = regkit.ols("y ~ a + b", frame, weights="w", missing="impute_mean")
    new_rows = pd.DataFrame({"a": [np.nan, np.average(frame.a, weights=frame.w)], "b": 1.0})
    for model in (pickle.loads(pickle.dumps(fit)), fit):
        actual, expected = model.predict(new_rows)["prediction"]
        assert actual == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("small_slope", [0.0, 2.0**-20, 0.5])
def test_a_small_slope_keeps_twelve_digits(small_slope):
    # The error is orthogonal to the predictors, and every value is exact, so the slopes are known.
    a, b, error = (np.tile(np.repeat([-1.0, 1.0], size), 8 // size) for size in (1, 2, 4))
    frame = pd.DataFrame({"a": 3 * a + b + 7, "b": 5 * b + 1})
    frame["y"] = 2 + frame.a + small_slope * frame.b + error
    estimates = regkit.ols("y ~ a + b", frame).coefficients["estimate"]
    np.testing.assert_allclose(estimates, [2, 1, small_slope], rtol=1e-12, atol=1e-25)
