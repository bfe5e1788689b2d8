"""Test HTML tables and JSON records."""

import gzip
import json

import pandas as pd
import pytest

from regkit import RegkitError
from regkit.limits import Limits, limited
from tests.tables.files import HOUSES, assert_table_equal, find_notes, list_values, read_content

HTML = HOUSES.to_html(index=False)
ARRAY = HOUSES.to_json(orient="records", force_ascii=False)


@pytest.mark.parametrize(
    "content",
    [
        HTML,
        HTML.encode("cp1252"),
        HTML.encode("utf-16"),
        HTML.replace("</td>", "").replace("<tr", "<TR"),
        f"<!DOCTYPE html><body><table><tr><td><table><tr><td>Menu</table><td>{HTML}</table></body>",
        HOUSES.to_html(index=False, decimal=",").replace("Lyon", "<script>x</script><b>Ly</b>on&nbsp;"),
        ARRAY,
        ARRAY.encode("utf-8-sig"),
        ARRAY.encode("utf-16"),
        gzip.compress(HOUSES.to_json(orient="records", lines=True).encode()),
        HOUSES.to_json(orient="table", index=False, indent=2),
    ],
    ids=lambda _content: "",
)
def test_every_spelling_gives_the_same_table(content):
    assert_table_equal(read_content(content))


def test_merged_html_cells_keep_the_columns_aligned():
    table = read_content(
        "<table><tr><th>g<th>x<th>y<tr><td rowspan=2>a<td>1<td>2<tr><td>3<td>5"
        "<tr><td colspan=2>b<td>9<tr><td>c<td>7<td>4</table>"
    )
    assert [list_values(table.frame[name]) for name in "gxy"] == [[*"aabc"], [1, 3, None, 7], [2, 5, 9, 4]]


def test_sheet_selects_another_html_table():
    page = f"<html><table><tr><th>z<tr><td>1<tr><td>5</table>{HTML}</html>"
    (note,) = find_notes(read_content(page), "sheet")
    assert read_content(page, **dict(note.alternatives[0].changes)).frame.z.tolist() == [1, 5]


def test_json_values():
    records = [
        {"x": 1.234, "day": "2024-02-01", "home": {"city": "Lyon"}, "tags": [1], "price": "1,5", "ok": True},
        {"day": None, "x": None, "home": None, "price": 2.125, "ok": False},
        {"x": 3, "day": "2024-02-03", "late": 1, "ok": True},
    ]
    table = read_content(json.dumps(records))
    assert {name: list_values(column) for name, column in table.frame.items()} == {
        "x": [1.234, None, 3],
        "day": [pd.Timestamp("2024-02-01"), None, pd.Timestamp("2024-02-03")],
        "home.city": ["Lyon", None, None],
        "price": [1.5, 2.125, None],
        "ok": [True, False, True],
        "late": [None, None, 1],
    }
    assert "tags" in str(find_notes(table, "empty_column")[0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HTML[:900], "HTML file is damaged or incomplete"),
        ('{"x": 1}\n{"x": 2}\n{"x":', "incomplete at line 3"),
        (HOUSES.to_json(), "array of records"),
        ('[{"x": 1}, 2]', "array of records"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_is_not_a_whole_table_names_the_cause(content, cause):
    with pytest.raises(RegkitError, match=cause):
        read_content(content)


@pytest.mark.parametrize(
    "content",
    [
        "<table>" + "<tr><td colspan=1000>1" * 200 + "</table>",
        "<table>" + "<tr><td>1" * 20_000 + "</table>",
        "<table><tr><td rowspan=999>" + "x" * 30_000 + "<tr><td>1" * 100 + "</table>",
        json.dumps([{str(key): 1} for key in range(400)]),
        json.dumps([{"x": 1}] * 30_000),
    ],
    ids=lambda _content: "",
)
def test_limits(content):
    with limited(Limits(file_mb=1, unpacked_mb=2, cells=100_000)), pytest.raises(RegkitError, match="limit"):
        read_content(content)
