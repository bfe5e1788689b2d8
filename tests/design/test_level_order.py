"""Test the order of levels and the choice of the reference level."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.expressions import sort_naturally
from regkit.tables import OrderLevels

FRAME = pd.DataFrame({"g": ["Jan", "Feb", "Mar", "Apr"] * 3, "y": np.arange(12.0) ** 2})


@pytest.mark.parametrize(
    "labels",
    [
        ["dose 2.5", "dose 5", "dose 20"],
        ["-10 °C", "-5 °C", "5 °C"],
        ["A-2", "A-10"],
        ["janv.", "févr.", "Mars", "août", "inconnu"],
        ["Mon", "Tues", "Thursday", "SUN"],
        ["low", "medium", "high"],
        ["Bordeaux", "évry", "Mars", "Paris"],
    ],
)
def test_natural_order(labels):
    assert sort_naturally(sorted(labels)) == sort_naturally(labels[::-1]) == labels


def list_levels(data):
    return regkit.ols("y ~ g", data).design.levels["g"]


def test_natural_order_keeps_the_sorted_reference():
    assert list_levels(FRAME) == ("Apr", "Jan", "Feb", "Mar")
    assert regkit.ols("y ~ g", FRAME).predictor.ranges.levels["g"] == ("Jan", "Feb", "Mar", "Apr")


@pytest.mark.parametrize("partition_count", [0, 5])
def test_an_unordered_categorical_keeps_its_order(partition_count):
    frame = FRAME.assign(g=pd.Categorical(FRAME.g, ["unused", "Mar", "Jan", "Apr", "Feb"]))
    data = dd.from_pandas(frame, partition_count) if partition_count else frame
    assert list_levels(data) == ("Mar", "Jan", "Apr", "Feb")
    assert not frame.g.cat.ordered


@pytest.mark.parametrize("partition_count", [0, 5])
def test_a_step_sets_the_order_and_the_reference(partition_count):
    data = regkit.read_blocks(dd.from_pandas(FRAME, partition_count)) if partition_count else FRAME
    assert list_levels(regkit.prepare(data, [OrderLevels("g")])) == ("Jan", "Feb", "Mar", "Apr")
    assert list_levels(regkit.prepare(data, [OrderLevels("g", ["Mar"])])) == ("Mar", "Jan", "Feb", "Apr")
    with pytest.raises(regkit.RegkitError, match="Did you mean Mar"):
        regkit.prepare(data, [OrderLevels("g", ["March"])])
