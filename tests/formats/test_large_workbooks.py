"""Test that a worksheet gives the same table however it is cut into chunks and blocks."""

import io
import random
from datetime import datetime, time, timedelta

import pandas as pd
import pytest
import xlsxwriter

from regkit import RegkitError
from regkit.io.formats import sheet_cells, xlsx
from regkit.limits import Limits, limited
from tests.formats.test_workbook_cells import replace_in_parts
from tests.tables.files import build_xlsx, find_notes, list_values, read_content

ROW_COUNT = 700
# Each generator takes a `random.Random`, and returns a cell's value and its number format.
CELL_GENERATORS = [
    lambda rng: (rng.gauss(0, 1), ""),
    lambda rng: (rng.randrange(100), ""),
    lambda rng: (rng.randrange(100) / 100, "0%"),
    lambda rng: (rng.choice(["Lille", " Lyon", "Nîmes", 'a "b"', "#1"]), ""),
    lambda rng: (f"{rng.randrange(900)},5", ""),
    lambda rng: (datetime(2024, 1, 1) + timedelta(rng.randrange(300)), "yyyy-mm-dd"),
    lambda rng: (time(rng.randrange(24), 30), "hh:mm"),
    lambda rng: (rng.randrange(90) / 24, rng.choice(["hh:mm", "[h]:mm"])),
    lambda rng: (rng.random() < 0.5, ""),
    lambda rng: (rng.randrange(10**15, 10**16), ""),
    lambda rng: (rng.choice([None, "NA", "n.d.", "=1+1", "12"]), ""),
]


def generate_workbook(seed):
    """Return an xlsx file whose columns have one type each, except for a few cells."""
    rng = random.Random(seed)
    generators = CELL_GENERATORS[:2] + rng.sample(CELL_GENERATORS, 3)
    top, left = rng.choice([0, 3]), rng.choice([0, 2])
    with xlsxwriter.Workbook(file := io.BytesIO(), {"constant_memory": seed % 3 == 0}) as book:
        sheet, formats = book.add_worksheet(), {}
        sheet.write_row(top, left, list("abcde"))
        for row in range(top + 1, top + 1 + ROW_COUNT):
            for column, generate_cell in enumerate(generators * (rng.random() > 0.002), left):
                value, code = (rng.choice(CELL_GENERATORS) if rng.random() < 0.001 else generate_cell)(rng)
                formats[code] = formats.get(code) or book.add_format({"num_format": code})
                sheet.write(row, column, value, formats[code])
        if seed % 3 == 1:
            sheet.merge_range(200, left + 1, 500, left + 1, 7)
        sheet.write(top + ROW_COUNT + 2, left, rng.choice(["", "Source: none"]))
    return file.getvalue()


def use_small_chunks(monkeypatch):
    monkeypatch.setattr(xlsx, "CHUNK_BYTES", 1)
    monkeypatch.setattr(sheet_cells, "BLOCK_CELLS", 1)
    monkeypatch.setattr(sheet_cells, "BLOCK_ROWS", 210)


@pytest.mark.parametrize("seed", range(12))
def test_chunks_give_the_table_of_the_whole_sheet(seed, monkeypatch):
    content = generate_workbook(seed)
    expected = read_content(content)
    use_small_chunks(monkeypatch)
    table = read_content(content)
    pd.testing.assert_frame_equal(table.frame, expected.frame, check_exact=True)
    assert table.lines.equals(expected.lines) and table.decisions == expected.decisions
    assert list(map(str, table.notes)) == list(map(str, expected.notes))


@pytest.fixture(scope="module")
def long_workbook():
    return build_xlsx({"A": [["x", "y"], *([row / 8, row % 7] for row in range(1500))]})


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rb"<sheetData>", rb"<sheetData>"),
        (rb'(<row|<c) r="[A-Z0-9]+"', rb"\1"),
        (rb"</row>", rb'</row><!-- <row r="1"> -->'),
        (rb'(<row r="2".*?</row>)(.*)</sheetData>', rb"\2\1</sheetData>"),
    ],
)
def test_rows_keep_their_lines_in_any_markup(long_workbook, pattern, replacement, monkeypatch):
    use_small_chunks(monkeypatch)
    table = read_content(replace_in_parts(long_workbook, pattern, replacement))
    assert list_values(table.frame["x"]) == [row / 8 for row in range(1500)]
    assert table.lines.tolist() == list(range(2, 1502))


def test_header_may_lie_past_the_first_block(long_workbook, monkeypatch):
    use_small_chunks(monkeypatch)
    table = read_content(long_workbook, header=1202)
    assert table.frame.columns.tolist() == ["150", "3"] and len(table.frame) == 299


def test_block_of_numbers_stored_as_text_is_reported(monkeypatch):
    use_small_chunks(monkeypatch)
    rows = [[row % 11, row % 7] if row < 100 else [str(row % 11), str(row % 7)] for row in range(900)]
    notes = find_notes(read_content(build_xlsx({"A": [["x", "y"], *rows]})), "converted")
    assert [note.lines[0] for note in notes] == [102, 102]


def test_cell_limit_applies_to_the_whole_sheet(long_workbook, monkeypatch):
    use_small_chunks(monkeypatch)
    with limited(Limits(cells=2900)), pytest.raises(RegkitError, match="cells"):
        read_content(long_workbook)
