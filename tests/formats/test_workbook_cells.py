"""Test that a workbook's cells are read as the user sees them."""

import io
import re
import zipfile
from datetime import datetime, timedelta

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from regkit import RegkitError, ols
from regkit.tables import SetKind, prepare
from tests.tables.files import build_ods, build_xlsx, build_zip, find_notes, list_values, read_content

ROWS = [["x", "y"], [0.07, 3], [0.29, 5], [0.575, 4], [1.2, 9]]
POINTS = [7, 29, 57.5, 120]


def build_formatted_xlsx(rows, number_format, addresses=None, epoch=None):
    book = openpyxl.load_workbook(io.BytesIO(build_xlsx({"Notes": [["Read me"]], "A": rows})))
    for address in addresses or [f"A{line}" for line in range(1, len(rows) + 1)]:
        book["A"][address].number_format = number_format
    book.epoch = epoch or book.epoch
    book.save(file := io.BytesIO())
    return file.getvalue()


def edit_parts(content, edit):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return build_zip(dict(edit(name, archive.read(name)) for name in archive.namelist()))


def replace_in_parts(content, pattern, replacement):
    return edit_parts(content, lambda name, xml: (name, re.sub(pattern, replacement, xml)))


def build_percent_xls():
    sheet = (book := xlwt.Workbook()).add_sheet("A")
    for row_index, (x, y) in enumerate(ROWS):
        sheet.write(row_index, 0, x, xlwt.easyxf(num_format_str="0.0%"))
        sheet.write(row_index, 1, y)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "build_content",
    [
        lambda: build_formatted_xlsx(ROWS, "0%"),
        lambda: build_formatted_xlsx(ROWS, "0.0\xa0%;[Red]-0.0\xa0%"),
        lambda: replace_in_parts(build_formatted_xlsx(ROWS, "0%"), rb' r="[A-Z]*[0-9]+"', b""),
        lambda: replace_in_parts(
            build_ods({"A": ROWS}), rb'float(" office:value="[0-9]\.)', rb"percentage\1"
        ),
        build_percent_xls,
    ],
    ids=["builtin", "custom", "no addresses", "ods", "xls"],
)
def test_percent_cells_are_points(build_content):
    table = read_content(build_content())
    assert table.frame.to_dict("list") == {"x": POINTS, "y": [3, 5, 4, 9]}
    assert find_notes(table, "percent")


@pytest.mark.parametrize("number_format", ['0.0" %"', r"0\%"])
def test_a_literal_percent_sign_scales_nothing(number_format):
    assert read_content(build_formatted_xlsx(ROWS, number_format)).frame.x.tolist() == [
        0.07,
        0.29,
        0.575,
        1.2,
    ]


@pytest.mark.parametrize(
    ("values", "addresses", "expected"),
    [
        ([0.07, 0.29, 0.5, 0.1], ["A2", "A3", "A5"], [7, 29, 50, 10]),
        ([0.07, 0.29, 0.5, 0.1], ["A2"], [0.07, 0.29, 0.5, 0.1]),
        ([0.07, 29, 50, 1], ["A2"], [7, 29, 50, 1]),
    ],
)
def test_a_partly_formatted_column_keeps_one_unit(values, addresses, expected):
    rows = [["x", "y"], *zip(values, [3, 5, 4, 9], strict=True)]
    assert read_content(build_formatted_xlsx(rows, "0%", addresses)).frame.x.tolist() == expected


def test_reader_version_1_keeps_fractions_in_new_rows_too():
    content = build_formatted_xlsx(ROWS, "0%")
    table = read_content(content, reader_version=1)
    assert table.frame.x[0] == read_content(content, like=table.decisions).frame.x[0] == 0.07
    text_table = read_content("x,y\n7%,3\n29%,5\n", reader_version=1)
    assert read_content(content, like=text_table.decisions).frame.x.tolist() == POINTS


def test_durations_count_days():
    rows = [["time", "km"], [timedelta(hours=3), 30], [timedelta(hours=36), 200], [None, 4]]
    assert list_values(read_content(build_xlsx({"A": rows})).frame.time) == [0.125, 1.5, None]


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_a_clock_format_may_go_past_24_hours(epoch):
    days = [0.125, 1, 1.25, 0.5]
    content = build_formatted_xlsx(
        [["time", "y"], *zip(days, [3, 5, 4, 9], strict=True)], "h:mm:ss", epoch=epoch
    )
    assert read_content(content).frame.time.tolist() == days


def test_xml_tags_may_have_a_namespace_prefix():
    def add_prefix(name, xml):
        if name.startswith("xl/worksheets/"):
            xml = re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x=")
        return name, xml

    assert read_content(edit_parts(build_formatted_xlsx(ROWS, "0%"), add_prefix)).frame.x.tolist() == POINTS


@pytest.mark.parametrize(("epoch", "expected"), [(None, "2020-01-01"), (CALENDAR_MAC_1904, "2024-01-02")])
def test_serial_dates_follow_the_date_system(epoch, expected):
    rows = [["day", "y"], [43831, 1], [datetime(2024, 3, 1), 2], [43832, 4]]
    content = build_formatted_xlsx(rows, "General", ["B2"], epoch)
    days = read_content(content, kinds={"day": "date"}).frame.day
    assert days[:2].tolist() == [pd.Timestamp(expected), pd.Timestamp("2024-03-01")]
    table = read_content(build_formatted_xlsx([["n", "y"], [43831, 1], [43832, 4]], "General", epoch=epoch))
    assert prepare(table, [SetKind.suited(table, "n", "date")]).frame.n[0] == pd.Timestamp(expected)


def build_xlsxwriter_formulas(results):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        for row_index, result in enumerate(results, 1):
            sheet.write_number(row_index, 0, row_index**2)
            sheet.write_formula(row_index, 1, f"=A{row_index + 1}-1", None, result)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        build_xlsxwriter_formulas([0, 0, 0]),
        build_xlsx({"A": [["x", "y"], [1, "=A2-1"], [4, "=A3-1"], [9, "=A4-1"]]}),
        replace_in_parts(
            build_ods({"A": [["x", "y"], [1, None], [4, None], [9, None]]}),
            rb"<table:table-cell/>",
            rb'<table:table-cell table:formula="of:=1"/>',
        ),
    ],
    ids=["zeros", "empty", "ods"],
)
def test_uncalculated_formulas_are_missing_and_named(content):
    table = read_content(content)
    assert list_values(table.frame.y) == [None] * 3
    (note,) = find_notes(table, "uncalculated")
    assert (note.warning, note.lines, "never calculated" in str(note)) == (True, (2, 3, 4), True)
    with pytest.raises(RegkitError, match="y: Some formulas were never calculated"):
        ols("y ~ x", table)


def test_an_uncalculated_total_stops_no_model():
    table = read_content(
        build_xlsx(
            {
                "A": [
                    ["g", *ROWS[0]],
                    *[["a", *row] for row in ROWS[1:]],
                    ["Total", "=SUM(B2:B5)", "=SUM(C2:C5)"],
                ]
            }
        )
    )
    assert ols("y ~ x", table).statistics["n"] == 4


def test_calculated_formulas_keep_their_zeros():
    table = read_content(build_xlsxwriter_formulas([0, 3, 8]))
    assert (table.frame.y.tolist(), find_notes(table, "uncalculated")) == ([0, 3, 8], [])


def test_a_sheet_of_uncalculated_formulas_is_refused():
    with pytest.raises(RegkitError, match="never calculated"):
        read_content(build_xlsx({"A": [["x", "y"], ["=1", "=2"], ["=3", "=4"]]}))


def test_parts_may_lie_outside_xl():
    content = edit_parts(
        build_formatted_xlsx(ROWS, "0%"),
        lambda name, xml: (name.removeprefix("xl/"), xml.replace(b"xl/", b"")),
    )
    assert read_content(content).frame.x.tolist() == POINTS


def test_the_two_timestamps_of_a_part_may_differ():
    content = bytearray(build_formatted_xlsx(ROWS, "0%"))
    for entry in zipfile.ZipFile(io.BytesIO(content)).infolist():
        content[entry.header_offset + 10] ^= 1
    assert read_content(bytes(content)).frame.x.tolist() == POINTS


def test_long_integers_keep_every_digit():
    content = replace_in_parts(build_xlsx({"A": ROWS}), rb"<v>([3459])</v>", rb"<v>9100000000000000\1</v>")
    assert read_content(content).frame.y.tolist() == [91 * 10**15 + digit for digit in (3, 5, 4, 9)]
