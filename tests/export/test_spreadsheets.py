import csv
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from regkit.export.spreadsheets import to_csv_bytes, to_xlsx_bytes
from regkit.messages import RegkitError, use_language
from tests.export.analyses import INJECTION_STRINGS


def parse_csv(content, separator=","):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), delimiter=separator))


def test_numbers_keep_every_digit_in_both_languages():
    frame = pd.DataFrame(
        {"x": [0.1 + 0.2, -1e-300, np.nan], "n": [2**60, -1, 0], "city": ["Évry", None, "a;b,c"]}
    )
    english = pd.read_csv(io.BytesIO(to_csv_bytes(frame)))
    with use_language("fr"):
        french = pd.read_csv(io.BytesIO(to_csv_bytes(frame)), sep=";", decimal=",")
    for actual in (english, french):
        pd.testing.assert_frame_equal(actual, frame, check_exact=True)


def test_only_non_ascii_csv_has_a_byte_order_mark():
    assert to_csv_bytes(pd.DataFrame({"é": [1]})).startswith(b"\xef\xbb\xbf")
    assert to_csv_bytes(pd.DataFrame({"e": [1]})) == b"e\r\n1\r\n"


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(1)", "\t=1", " =1", "\r=1", "＝1"])
@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_a_formula_is_escaped_in_names_and_cells(text, dtype):
    for row in parse_csv(to_csv_bytes(pd.DataFrame({text: pd.Series([text], dtype=dtype)}))):
        assert row[0].startswith("'") and row[0].replace("'", "") == text


@pytest.mark.parametrize(
    "text", ["-5", "+3,5", "-1e-3", "-", "007", "a=b", 'say "hi"', "two\nlines", "1, -2"]
)
def test_safe_text_is_unchanged(text):
    assert parse_csv(to_csv_bytes(pd.DataFrame({"a": [text]})))[1] == [text]


def test_no_formula_appears_under_the_other_separator():
    content = to_csv_bytes(pd.DataFrame({"n": [1], "a": ["x;=1+1;-cmd|y"]}))
    assert not any(cell.startswith(("=", "-")) for cell in parse_csv(content, ";")[1])


def test_an_empty_row_is_preserved():
    assert parse_csv(to_csv_bytes(pd.DataFrame({"a": [1, np.nan, 2]}))) == [["a"], ["1"], [""], ["2"]]


def test_a_workbook_stores_text_verbatim_without_formulas():
    texts = [*INJECTION_STRINGS, "http://a.test", "<r></r>"]
    content = to_xlsx_bytes(pd.DataFrame([texts], columns=texts))
    for row in openpyxl.load_workbook(io.BytesIO(content)).active:
        assert [(cell.value, cell.data_type) for cell in row] == [(text, "s") for text in texts]
    assert b"hyperlink" not in zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")


def test_a_workbook_preserves_types():
    day = pd.Timestamp("2024-02-29")
    frame = pd.DataFrame({"a": [1.5], "b": [True], "c": [day], "d": [2**60], "e": [np.inf], "f": [np.nan]})
    sheet = openpyxl.load_workbook(io.BytesIO(to_xlsx_bytes(frame))).active
    assert [cell.value for cell in sheet[2]] == [1.5, True, day, str(2**60), "inf", None]


@pytest.mark.parametrize("frame", [pd.DataFrame(np.zeros((2**20, 1))), pd.DataFrame({"a": ["x" * 40_000]})])
def test_data_above_excel_limits_is_rejected(frame):
    with pytest.raises(RegkitError, match="Use CSV"):
        to_xlsx_bytes(frame)
