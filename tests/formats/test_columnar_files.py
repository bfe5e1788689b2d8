"""Test Parquet and Arrow IPC files."""

import io
from datetime import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from regkit import RegkitError, read_blocks
from regkit.limits import Limits, limited
from tests.tables.files import HOUSES, assert_table_equal, list_values, read_content

DOSES = ["placebo", "low", "high"]
TRIAL = pd.DataFrame(
    {
        "dose": pd.Categorical(["low", "high", "placebo"], DOSES, ordered=True),
        "month": pd.period_range("2024-01", periods=3, freq="M"),
        "start": [time(6), time(12), None],
        "rate": np.float32([0.1, 0.7, np.nan]),
    },
    pd.RangeIndex(1990, 2005, 5, name="year"),
)


def build_arrow(frame, open_writer=pa.ipc.new_file):
    table = pa.Table.from_pandas(frame)
    with open_writer(
        file := io.BytesIO(), table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
    ) as writer:
        writer.write_table(table, max_chunksize=50_000)
    return file.getvalue()


@pytest.mark.parametrize("write_frame", [pd.DataFrame.to_parquet, build_arrow])
def test_what_pandas_wrote_comes_back(write_frame):
    assert_trial(read_content(write_frame(TRIAL)).frame)


def assert_trial(frame):
    assert frame.year.tolist() == [1990, 1995, 2000]
    assert (frame.dose.cat.ordered, frame.dose.cat.categories.tolist()) == (True, DOSES)
    assert frame.month.tolist() == pd.date_range("2024-01", periods=3, freq="MS").tolist()
    assert (list_values(frame.start), list_values(frame.rate)) == ([0.25, 0.5, None], [0.1, 0.7, None])


def test_reader_version_1_ignores_the_index_and_the_order():
    frame = read_content(TRIAL.to_parquet(), reader_version=1).frame
    assert (frame.columns.tolist(), frame.dose.cat.ordered) == (list(TRIAL), False)


def test_partitions_are_read_like_one_file(tmp_path, monkeypatch):
    monkeypatch.setattr("regkit.partitioned.parquet.PARTITION_ROWS", 1)
    TRIAL[:2].to_parquet(tmp_path / "1.parquet", row_group_size=1)
    TRIAL[2:].to_parquet(tmp_path / "2.parquet")
    assert_trial(read_blocks(tmp_path).load_sample().frame)


def test_an_arrow_stream():
    assert_table_equal(read_content(build_arrow(HOUSES.assign(parts=[[1]] * 20), pa.ipc.new_stream)))


def test_an_arrow_file_past_the_limit():
    with limited(Limits(cells=100_000)), pytest.raises(RegkitError, match="limit"):
        read_content(build_arrow(pd.DataFrame({"x": np.zeros(200_000)})))
