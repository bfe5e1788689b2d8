"""The extremes of columns, against pandas."""

import numpy as np
import pandas as pd
import pytest

from regkit.tables.column_extremes import compute_column_extremes


@pytest.mark.parametrize("row_count", [10, 60_000])
@pytest.mark.parametrize(
    ("selection", "expected_indices"), [(None, [0, 1, 2, 4, 5]), ([0, 2, 3, 5], [0, 2, 5])]
)
def test_extremes_equal_those_of_pandas(row_count, selection, expected_indices):
    values = np.random.default_rng(0).normal(size=(row_count, 3))
    values[-1, 0], values[0, 1] = np.nan, np.inf
    frame = pd.DataFrame(values, copy=False).assign(
        text="a", count=np.arange(row_count), nullable=pd.array([None, *range(1, row_count)], "UInt32")
    )
    actual = {
        index: extremes
        for group in compute_column_extremes(frame, selection)
        for index, *extremes in zip(*group, strict=True)
    }
    columns = {index: frame.iloc[:, index] for index in expected_indices}
    assert actual == {index: [c.min(), c.max(), index in (2, 4)] for index, c in columns.items()}
