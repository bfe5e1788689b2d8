"""Test that the private pandas APIs in use agree with the public ones."""

import numpy as np
import pandas as pd

from regkit.tables.pandas_internals import (
    append_columns,
    get_column_array,
    list_blocks,
    list_column_names,
    list_dtypes,
    select_blocks,
)


def build_frame():
    return pd.DataFrame({"a": [1.0, 2.0], "b": pd.array([3, 4], "Int64"), "c": [5.0, 6.0]})


def test_private_accessors_return_the_columns_of_a_frame():
    frame = build_frame()
    columns = {
        index: list(values)
        for block in list_blocks(frame)
        for index, values in zip(block.column_indices, block.to_numpy(), strict=True)
    }
    assert columns == {0: [1, 2], 1: [3, 4], 2: [5, 6]}
    assert list_column_names(frame) == ["a", "b", "c"]
    assert list_dtypes(frame) == frame.dtypes.tolist()
    assert type(get_column_array(frame, "c")) is np.ndarray
    assert np.shares_memory(get_column_array(frame, "c"), frame["c"].to_numpy())


def test_select_blocks_keeps_the_order_and_joins_adjacent_columns():
    frame = build_frame()
    assert [b.to_numpy().tolist() for b in select_blocks(frame, [0, 2, 1])] == [[[1, 2], [5, 6]], [[3, 4]]]
    assert [b.to_numpy().tolist() for b in select_blocks(frame, [2, 0])] == [[[5, 6]], [[1, 2]]]


def test_append_columns_is_isolated_from_later_writes():
    frame = build_frame().set_axis([7, 7])
    actual = append_columns(frame, [np.array([8.0, 9.0])], pd.Index(list("abcd")))
    frame.iloc[0, 0] = frame.iloc[0, 1] = 0
    pd.testing.assert_frame_equal(actual, build_frame().assign(d=[8.0, 9.0]))
