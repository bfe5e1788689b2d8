"""Test workbooks, archives, statistical formats, unreadable files and size limits."""

import bz2
import datetime
import gzip
import io
import json
import pickle
from dataclasses import asdict
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pydantic
import pyreadstat
import pytest

from regkit import RegkitError, read_table
from regkit.io import read_raw_cells
from regkit.io.blocks import parse_block_grid, read_grid
from regkit.io.formats.subprocess_reader import read_in_subprocess
from regkit.io.sources import FileContent
from regkit.limits import Limits, limited
from regkit.tables import Ambiguous, Decisions, ReadOptions
from tests.tables.files import (
    HOUSES,
    abort_process,
    assert_table_equal,
    build_ods,
    build_xlsx,
    build_zip,
    find_notes,
    format_csv,
    list_values,
    read_content,
)

ROWS = [list(HOUSES), *HOUSES.to_numpy().tolist()]


def test_archives():
    content = format_csv().encode()
    assert_table_equal(read_content(gzip.compress(content)))
    assert_table_equal(read_content(bz2.compress(content)))
    archive = build_zip(
        {"readme.txt": "words " * 999, "__MACOSX/._a.csv": "x", "a.csv": content, "b.csv": "z\n1\n"}
    )
    assert_table_equal(read_content(archive))
    assert read_content(archive, sheet="b.csv").frame.z.tolist() == [1]
    assert_table_equal(read_content(build_zip({"inner.xlsx": build_xlsx({"A": ROWS})})))


@pytest.mark.parametrize("build_file", [build_xlsx, build_ods])
def test_workbooks(build_file):
    total = [HOUSES.price.sum(), HOUSES.area.sum(), "Total"]
    padded_rows = [
        [None, *row] for row in [[], ["Survey"], [], ROWS[0], ["€", "m²"], *ROWS[1:], total, ["Source: x"]]
    ]
    content = build_file(
        {"Notes": [["Read this"], ["Made in", 2024]], "Data": padded_rows, "Other": [["a", "b"], [1, 2]]}
    )
    table = read_content(content)
    assert_table_equal(table)
    assert (table.decisions.sheet, table.lines[0]) == ("Data", 6)
    assert read_content(content, sheet="Other").frame.to_numpy().tolist() == [[1, 2]]
    with pytest.raises(RegkitError, match="Did you mean Data"):
        read_content(content, sheet="data")


def test_a_hidden_sheet_is_never_the_default():
    content = build_xlsx({"Old": [["a", "b"], *[[1, 2]] * 50], "New": ROWS}, hidden_sheet="Old")
    assert_table_equal(read_content(content))


def test_typed_workbook_cells_are_never_reinterpreted():
    day = datetime.datetime(2024, 2, 1, 8, 30)
    rows = [[1.234, day, True, "007"], ["5,5", day.date(), False, 12], ["#DIV/0!", "25/12/2024", True, "008"]]
    table = read_content(build_xlsx({"A": [["x", "day", "ok", 2024], *rows, [-1e-20, None, None, 13]]}))
    assert list_values(table.frame.x) == [1.234, 5.5, None, -1e-20]
    assert list_values(table.frame.day) == [day, pd.Timestamp("2024-02-01"), pd.Timestamp("2024-12-25"), None]
    assert list_values(table.frame.ok) == ["TRUE", "FALSE", "TRUE", None]
    assert list_values(table.frame["2024"]) == ["007", "12", "008", "13"]
    assert find_notes(table, "missing")[0].lines == (4,)


def test_merged_cells_fill_their_rows():
    book = openpyxl.load_workbook(io.BytesIO(build_xlsx({"A": [["g", "y"], ["a", 1], [None, 2], ["b", 4]]})))
    book["A"].merge_cells("A2:A3")
    book.save(file := io.BytesIO())
    assert list_values(read_content(file.getvalue()).frame.g) == ["a", "a", "b"]


def test_the_old_excel_format():
    """The file was written by xlwt, with a title, a date and a total."""
    table = read_table(Path(__file__).with_name("sales.xls"))
    assert table.frame.columns.tolist() == ["magasin", "ventes", "jour"]
    assert table.frame.ventes.tolist() == [10.5, 20.25, 30, 41]
    assert table.frame.jour[3] == pd.Timestamp("2024-02-04")


def test_parquet():
    frame = HOUSES.assign(day=pd.date_range("2024-01-01", periods=20), count=pd.array([1, None] * 10, "Int8"))
    assert_table_equal(read_content(frame.assign(parts=[[1]] * 20).to_parquet()), frame)
    assert read_content(HOUSES.to_parquet(), kinds={"area": "category"}).frame.area.dtype == "category"


@pytest.mark.parametrize("suffix", ["dta", "sav", "xport"])
def test_statistical_formats(suffix, tmp_path):
    frame = pd.DataFrame({"age": [20.5, 31, 44, 99], "grade": [2, 1, 2, 3], "town": ["a", "b", "", "a"]})
    labels = {"variable_value_labels": {"grade": {1: "low", 2: "mid", 3: "high"}, "age": {99: "refused"}}}
    getattr(pyreadstat, f"write_{suffix}")(
        frame, path := tmp_path / "file", **labels if suffix != "xport" else {}
    )
    table = read_table(path)
    assert table.frame.age.tolist() == frame.age.tolist()
    assert list_values(table.frame.town) == ["a", "b", None, "a"]
    if suffix != "xport":
        assert table.frame.grade.tolist() == ["mid", "low", "mid", "high"]
        assert any(note.warning and "refused" in str(note) for note in table.notes)
    assert read_table(path, kinds={"grade": "number"}).frame.grade.tolist() == [2, 1, 2, 3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n \r\n", "empty"),
        (b",,\n,,\n", "empty"),
        (b"a,b,c\n", "no rows"),
        (b"a;b;c\r\n;;\r\n\r\n", "no rows"),
        (b"%PDF-1.7\n1 0 obj", "PDF"),
        (b"\x89PNG\r\n\x1a\n", "PNG"),
        (b"<!DOCTYPE html>\n<html><body>", "HTML"),
        (b"[[1, 2], [3, 4]]", "JSON"),
        (pickle.dumps(HOUSES), "pickle"),
        (build_zip({"word/document.xml": "<a/>"}), "Word"),
        (np.random.default_rng(0).bytes(3000), "neither text"),
        (build_xlsx({"A": ROWS})[:900], "xlsx file is damaged"),
        (build_ods({"A": ROWS})[:-50], "zip file is damaged"),
        (build_xlsx({"A": []}), "no visible sheet"),
        (gzip.compress(format_csv().encode())[:-30], "damaged"),
        (HOUSES.to_parquet()[:-30], "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_the_cause(content, cause):
    with pytest.raises(RegkitError, match=cause):
        read_content(content)


def test_a_reader_crash_is_reported_as_a_corrupt_file():
    with pytest.raises(RegkitError, match="SPSS file is damaged"):
        read_in_subprocess(abort_process, FileContent(b"", "SPSS"), None)


def test_bad_sources(tmp_path):
    cases = {
        tmp_path / "absent": "no file",
        tmp_path: "folder",
        "https://127.0.0.1/a.csv": "address",
        3: "path",
    }
    for source, cause in cases.items():
        with pytest.raises(RegkitError, match=cause):
            read_table(source)


@pytest.mark.parametrize(
    "options",
    [
        {"seperator": ";"},
        {"separator": ";;"},
        {"encoding": "klingon"},
        {"encoding": "zlib"},
        {"encoding": "ascii"},
        {"header": -1},
        {"header": 99},
        {"first_line": 99},
        {"decimal": ";"},
        {"kinds": {"area": "text"}},
        {"kinds": {"aera": "number"}},
        {"kinds": 3},
        {"label": "nobody"},
    ],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(RegkitError):
        read_content(format_csv(), **options)


def build_xlsx_with_last_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = 1, 2
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "build_content",
    [
        lambda: b"x\n" + b"1\n" * 600_000,
        lambda: b"a,b\n" + b"1,2\n" * 60_000,
        lambda: gzip.compress(b"1" * 5_000_000),
        lambda: build_zip({"a.csv": "1" * 5_000_000}),
        lambda: pd.DataFrame({"x": np.zeros(200_000)}).to_parquet(),
        build_xlsx_with_last_cell,
        lambda: b"," * 900_000 + b"1",
        lambda: build_xlsx({"A": [["x" * 30_000]] * 100}),
        lambda: build_ods({"A": [["x" * 30_000]]}, row_repeat_count=100),
        lambda: build_ods({"A": [[1]]}, row_repeat_count=1_000_000),
    ],
)
def test_limits(build_content):
    with limited(Limits(file_mb=1, unpacked_mb=2, cells=100_000)), pytest.raises(RegkitError, match="limit"):
        read_content(build_content())


def test_options_and_decisions_round_trip_through_json():
    table = read_content(format_csv(sep=";", decimal=","), kinds={"area": "category"}, missing=[-9])
    for value in (table.reading, table.decisions):
        assert pydantic.TypeAdapter(type(value)).validate_json(json.dumps(asdict(value))) == value
    assert ReadOptions(**vars(table.reading)) == table.reading
    assert isinstance(table.decisions, Decisions)


def test_ambiguous_error_round_trips_through_pickle():
    with pytest.raises(Ambiguous) as error:
        read_content('y,x\n1,"1,234"\n')
    assert pickle.loads(pickle.dumps(error.value)).alternatives == error.value.alternatives


TRAINING_CSV = "dept;dose;day;city\n01;0,5;25/12/2024;Lyon\n13;1,25;26/12/2024;Lille\n75;2;27/12/2024;Lyon\n"


def test_one_new_row_is_read_like_the_training_file():
    new_csv = 'dept,dose,day,city\n13,"1,234",01/02/2025,LYON\n'
    table = read_content(new_csv, like=read_content(TRAINING_CSV).decisions)
    assert table.frame.iloc[0].tolist() == ["13", 1.234, pd.Timestamp("2025-02-01"), "Lyon"]
    raw_cells = read_raw_cells(io.BytesIO(new_csv.encode()), table)
    assert raw_cells.iloc[0].tolist() == ["13", "1,234", "01/02/2025", "LYON"]


def test_a_block_is_read_with_the_file_s_decisions():
    block = b"dept;dose;day;city\n13;1,234;01/02/2025;lyon\n\n06;n.d.;;Nice\n"
    decisions = read_content(TRAINING_CSV).decisions
    frame = read_grid(grid := parse_block_grid(block, decisions), decisions)
    assert [list_values(frame[name]) for name in frame] == [
        ["13", "06"],
        [1.234, None],
        [pd.Timestamp("2025-02-01"), None],
        ["Lyon", "Nice"],
    ]
    assert read_grid(grid, decisions, ["dose"]).columns.tolist() == ["dose"]


def test_numeric_columns_share_one_memory_block():
    frame = read_content(format_csv(HOUSES[["price", "city", "area"]].assign(z=1))).frame
    assert np.shares_memory(frame[["area", "z"]].to_numpy(), frame.z.to_numpy())
