"""The groups, times and clusters of a model frame."""

import pandas as pd
import pytest

from regkit import RegkitError
from regkit.design import build_model_frame

FRAME = pd.DataFrame(
    {
        "y": [1.0, 3, 2, 5, 4, None],
        "x": [2.0, 1, 4, 3, 6, 5],
        "firm": ["b", "a", "b", "c", "a", "d"],
        "year": [2005, 2001, 2001, None, 2002, 2000],
        "region": [7, 7, 3, 3, 3, 1],
    }
)


def test_keys_are_coded_over_the_used_rows_and_skipped_by_the_dot():
    model_frame = build_model_frame("y ~ .", FRAME, groups="firm", time="year", cluster="region")
    assert model_frame.design.names == ["x"]
    rows = model_frame.rows.slice_rows(1, 4)
    assert [rows.groups.tolist(), rows.times.tolist(), rows.clusters.tolist()] == [
        [0, 1, 0],
        [0, 0, 1],
        [1, 0, 0],
    ]
    assert model_frame.key_labels["year"].tolist() == [2001, 2002, 2005]
    assert (model_frame.group_count, model_frame.time_count, model_frame.cluster_count) == (2, 3, 2)
    assert "year is missing" in str(model_frame.notes[0])


def test_text_cannot_order_the_rows():
    with pytest.raises(RegkitError, match="firm must hold dates or numbers"):
        build_model_frame("y ~ x", FRAME, time="firm")
