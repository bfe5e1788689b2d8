"""Directories of Parquet and CSV files are read as one table, either completely or with an error."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import regkit
from regkit import RegkitError
from regkit.analysis import build_prepared_table
from regkit.tables import Filter
from regkit.tables.profiles import gaps
from tests.partitioned.tables import FORMULA, assert_close, format_notes, make_sales, write_partitions

FRAME = make_sales()
IN_MEMORY_FIT = regkit.ols(FORMULA, FRAME)

pytestmark = pytest.mark.usefixtures("small_sample_limits")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("regkit.partitioned.parquet.PARTITION_ROWS", 200)
    monkeypatch.setattr("regkit.partitioned.delimited.PARTITION_BYTES", 7000)
    monkeypatch.setattr("regkit.partitioned.delimited.BUFFER_BYTES", 3000)
    monkeypatch.setattr("regkit.partitioned.delimited.HEAD_BYTES", 5000)


def fit_blocks(source, formula=FORMULA, **options):
    return regkit.ols(formula, regkit.read_blocks(source, **options))


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("parquet", {"row_group_size": 70}),
        ("csv", {}),
        ("csv.gz", {}),
        ("csv", {"sep": ";", "decimal": ",", "na_rep": "n.d.", "lineterminator": "\r\n"}),
    ],
)
def test_a_directory_is_one_table(tmp_path, suffix, options):
    write_partitions(FRAME, tmp_path, suffix, **options)
    getattr(FRAME[:0], "to_" + suffix.split(".")[0])(tmp_path / f"part-0.{suffix}", index=False, **options)
    (tmp_path / "_SUCCESS").touch()
    fit = fit_blocks(tmp_path)
    assert_close(fit.coefficients, IN_MEMORY_FIT.coefficients)
    assert_close(fit.observations, IN_MEMORY_FIT.observations.loc[fit.observations.index])
    assert format_notes(fit.notes) == format_notes(IN_MEMORY_FIT.notes)
    assert fit.sample.table.format_row_labels([599, 600]) == [
        f"part-10.{suffix}, row 300",
        f"part-11.{suffix}, row 1",
    ]


def test_a_table_in_memory_is_refused():
    with pytest.raises(RegkitError, match="a path or a Dask DataFrame, not dict"):
        regkit.read_blocks({"x": [1, 2]})


def test_a_pattern_and_other_files(tmp_path):
    write_partitions(FRAME, tmp_path)
    (tmp_path / "extra.xlsx").touch()
    assert "extra.xlsx" in str(regkit.read_blocks(tmp_path).notes[0])
    assert regkit.read_blocks(tmp_path / "part-1*.parquet").row_count == 600
    with pytest.raises(RegkitError, match="no Parquet or CSV file"):
        regkit.read_blocks(tmp_path / "*.csv")


def test_multiline_cells(tmp_path):
    write_partitions(FRAME.assign(remark='one, "two"\n3,4,5,6,7,8,9,10\nthree'), tmp_path, "csv", files=1)
    assert_close(fit_blocks(tmp_path).coefficients, IN_MEMORY_FIT.coefficients)


def test_hive_partition_columns(tmp_path):
    FRAME.dropna().to_parquet(tmp_path, partition_cols=["city"], index=False)
    assert_close(fit_blocks(tmp_path).coefficients, IN_MEMORY_FIT.coefficients)


def test_only_the_columns_used_are_read(tmp_path):
    last_file = write_partitions(FRAME, tmp_path) / "part-11.parquet"
    corrupt_column(last_file, "w")
    for data in (regkit.read_blocks(tmp_path / "*.parquet"), dd.read_parquet(tmp_path)):
        fit = regkit.ols(FORMULA, data)
        assert_close(fit.coefficients, IN_MEMORY_FIT.coefficients)
        assert_close(fit.observations, IN_MEMORY_FIT.observations.loc[fit.observations.index])
        with pytest.raises(RegkitError, match=r"part-11\.parquet: "):
            regkit.ols("y ~ w", data)


@pytest.fixture(autouse=True)
def short_head(monkeypatch):
    monkeypatch.setattr("regkit.partitioned.parquet.HEAD_ROWS", 100)


def corrupt_column(path, name):
    column = pq.read_metadata(path).row_group(0).column(FRAME.columns.get_loc(name))
    with path.open("r+b") as file:
        file.seek(column.dictionary_page_offset)
        file.write(b"\xff" * column.total_compressed_size)


@pytest.mark.parametrize(
    ("suffix", "corrupt", "error_pattern"),
    [
        ("parquet", lambda content: content[:-100], "damaged"),
        ("parquet", lambda content: b"", "damaged"),
        (
            "parquet",
            lambda content: FRAME.drop(columns="z").to_parquet(),
            "not those of the first file: see z",
        ),
        ("parquet", lambda content: FRAME.astype({"x": "str"}).to_parquet(), "x is stored as"),
        ("csv.gz", lambda content: content[:-100], "damaged"),
        ("csv", lambda content: content[:-30], "Line 301 does not have 7 cells"),
        ("csv", lambda content: content + b"1,2,2024-01-01,Pau,5,6,7,8\n", "Line 302 does not have 7 cells"),
        ("csv", lambda content: content + b"twelve,2,2024-01-01,Pau,5,6,7\n", "line 302, x holds twelve"),
        ("csv", lambda content: content + b"1,2,,Total,5,6,7\n", "Line 302 looks like a row of totals"),
        ("csv", lambda content: content[:9000] + bytes(900) + content[9900:], "bytes that are not text"),
        ("csv", lambda content: content.replace(b"x,z", b"z,x"), "header is not that of the first file"),
        ("csv", lambda content: b"", "header is not"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, suffix, corrupt, error_pattern):
    path = write_partitions(FRAME, tmp_path, suffix) / f"part-10.{suffix}"
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(RegkitError, match=f"^part-10.{suffix}: .*{error_pattern}"):
        fit_blocks(tmp_path)


@pytest.mark.parametrize(("suffix", "read"), [("csv", dd.read_csv), ("parquet", dd.read_parquet)])
def test_a_damaged_file_behind_a_dask_frame_is_named(tmp_path, suffix, read):
    path = write_partitions(FRAME, tmp_path, suffix) / f"part-11.{suffix}"
    path.write_bytes(path.read_bytes() + b"twelve,2,2024-01-01,Pau,5,6,7\n")
    with pytest.raises(RegkitError, match=f"part-11.{suffix}: "):
        regkit.ols("y ~ x", read(f"{tmp_path}/*.{suffix}"))


def test_a_file_replaced_after_opening(tmp_path):
    table = regkit.read_blocks(write_partitions(FRAME, tmp_path))
    FRAME[:5].to_parquet(tmp_path / "part-10.parquet")
    with pytest.raises(RegkitError, match=r"part-10\.parquet: The file has changed"):
        regkit.ols(FORMULA, table)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_missing_codes_filters_and_exclusions(tmp_path, suffix):
    write_partitions(FRAME.fillna({"x": -999}), tmp_path, suffix)
    steps, rows = [Filter("z > 1995")], [0, 1, 2, 3, 299, 300, 898]
    table = build_prepared_table(regkit.read_blocks(tmp_path, missing=["-999"]).load_sample(), steps, rows)
    in_memory_table = build_prepared_table(FRAME, steps, rows)
    assert table.row_count == len(in_memory_table.frame) > len(table.frame)
    assert_close(regkit.ols(FORMULA, table).coefficients, regkit.ols(FORMULA, in_memory_table).coefficients)
    assert_close(table.frame[["x", "y"]], in_memory_table.frame.loc[table.frame.index, ["x", "y"]])
    pd.testing.assert_frame_equal(gaps(table).columns, gaps(in_memory_table).columns)


def test_a_column_with_too_many_values(tmp_path, monkeypatch):
    monkeypatch.setattr("regkit.design.partitioned.scan.MAX_LEVELS", 100)
    write_partitions(FRAME[["x", "y"]].assign(code=[f"c{row // 3}" for row in range(900)]), tmp_path)
    fit = fit_blocks(tmp_path, "y ~ .")
    assert fit.coefficients.index.tolist() == ["Intercept", "x"]
    assert "code was skipped" in str(fit.notes[0])
    with pytest.raises(RegkitError, match="code has more than 100 different values"):
        fit_blocks(tmp_path, "y ~ code")


@pytest.mark.parametrize("log_path", ["_delta_log/0.json", ".hoodie/1.commit", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("location", [".", "sales", "sales/year=2024", "sales/*/*.parquet"])
def test_a_versioned_table_is_refused(tmp_path, log_path, location):
    for name in (log_path, "year=2024/old.parquet", "year=2024/new.parquet"):
        (path := tmp_path / "sales" / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"x": [1.0, 2]}).to_parquet(path)
    with pytest.raises(regkit.RegkitError, match=r"sales is a .* table .* superseded"):
        regkit.read_blocks(tmp_path / location)
    assert regkit.read_blocks(path).row_count == 2


@pytest.mark.parametrize(("firms", "new_firm"), [(["a", "c", "e"], "b"), ([1, 3, 5], 2), ([1, 3, 5], 9)])
def test_a_cluster_that_appears_between_two_passes_is_reported(firms, new_firm):
    frame = pd.DataFrame({"firm": firms * 4, "x": np.arange(12.0), "y": np.arange(12.0) % 5})
    frames = iter([frame])

    def load_partition():
        return next(frames, frame.assign(firm=[new_firm, *frame.firm[1:]]))

    data = dd.from_delayed([dask.delayed(load_partition)()], meta=frame.iloc[:0], verify_meta=False)
    with pytest.raises(regkit.RegkitError, match="data changed"):
        regkit.ols("y ~ x", data, covariance="cluster", cluster="firm").coefficients  # noqa: B018
