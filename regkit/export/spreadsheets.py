"""Serialise DataFrames as CSV or Excel, preventing formula injection through names and cells."""

import codecs
import io
import re
from collections.abc import Mapping
from typing import Any, cast

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import xlsxwriter

from regkit.messages import Message, RegkitError, _, get_language
from regkit.progress import report_progress

EXCEL_MAX_ROWS, EXCEL_MAX_COLUMNS, EXCEL_MAX_CELL_LENGTH = 1_048_576, 16_384, 32_767
CHUNK_ROWS = 50_000

_FORMULA_PREFIX_PATTERN = r"^[\s\p{Z}\x00\x{FEFF}]*[=+@＝＋－＠-]"
_NUMBER_PATTERN = r"^[+-]?[0-9]*[.,]?[0-9]*([eE][+-]?[0-9]+)?$"
# A spreadsheet configured for another separator splits a cell at it, regardless of quoting.
_EMBEDDED_FORMULA_PATTERN = r"([,;\t\r\n][ \"]*)(=|[+@-][^,;\t\r\n ]*[(|!])"


def to_csv_bytes(frame: pd.DataFrame) -> bytes:
    """Return `frame` as CSV without its index; in French, with semicolons and decimal commas.

    Text that a spreadsheet would evaluate is prefixed with an apostrophe. Numbers keep full precision.
    """
    separator, decimal = (";", ",") if get_language() == "fr" else (",", ".")
    header_fields = _format_text_fields(
        pd.Series([str(name) for name in frame.columns], dtype="str"), separator
    )
    lines = [separator.join(header_fields.to_pylist())]
    for start in range(0, len(frame) if frame.shape[1] else 0, CHUNK_ROWS):
        report_progress(start, len(frame))
        chunk = frame.iloc[start : start + CHUNK_ROWS]
        fields = [_format_fields(column, separator, decimal) for _name, column in chunk.items()]
        records = pc.binary_join_element_wise(*fields, separator, null_handling="replace")
        # Readers skip blank lines, which would shift the following rows.
        lines.append("\r\n".join(line or '""' for line in records.to_pylist()))
    content = ("\r\n".join(lines) + "\r\n").encode()
    # Without a byte order mark, Excel decodes each accented letter as two characters.
    return content if content.isascii() else codecs.BOM_UTF8 + content


def _format_fields(column: pd.Series, separator: str, decimal: str) -> pa.Array:
    column = column.infer_objects()
    if column.dtype.kind not in "fiu":
        return _format_text_fields(column.astype("str"), separator)
    text = pa.array(column, from_pandas=True).cast(pa.string())
    text = pc.replace_substring(text, "-inf", "'-inf") if column.eq(float("-inf")).any() else text
    return text if decimal == "." else pc.replace_substring(text, ".", decimal)


def _escape_formulas(text: pa.Array) -> pa.Array:
    """Insert an apostrophe wherever a spreadsheet would start evaluating a formula."""
    is_formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA_PREFIX_PATTERN),
        pc.match_substring_regex(text, _NUMBER_PATTERN),
    )
    text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    return pc.replace_substring_regex(text, _EMBEDDED_FORMULA_PATTERN, r"\1'\2")


def escape_csv_text(text: str) -> str:
    """Return `text` as a CSV parser will read it back, after formula escaping."""
    return cast("str", _escape_formulas(pa.array([text]))[0].as_py())


def _format_text_fields(column: pd.Series, separator: str) -> pa.Array:
    text = _escape_formulas(pa.array(column, from_pandas=True).cast(pa.string()))
    quoted_text = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f'["\t\r\n;{separator}]'), quoted_text, text)


def to_xlsx_bytes(sheets: pd.DataFrame | Mapping[Message, pd.DataFrame]) -> bytes:
    """Return a workbook with one sheet per frame, without the index. Text is stored verbatim."""
    buffer = io.BytesIO()
    # `constant_memory` is not used, because it would write user data to temporary files.
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "remove_timezone": True}) as workbook:
        for title, frame in ({_("Data"): sheets} if isinstance(sheets, pd.DataFrame) else sheets).items():
            if len(frame) >= EXCEL_MAX_ROWS or frame.shape[1] > EXCEL_MAX_COLUMNS:
                raise RegkitError(
                    _(
                        "{rows} rows by {columns} columns do not fit in an Excel sheet. Use CSV.",
                        rows=len(frame),
                        columns=frame.shape[1],
                    )
                )
            _write_sheet(
                workbook, workbook.add_worksheet(re.sub(r"[\[\]:*?/\\']", " ", str(title))[:31]), frame
            )
    return buffer.getvalue()


def _write_sheet(workbook: Any, sheet: Any, frame: pd.DataFrame) -> None:
    """Write `frame` to `sheet`, falling back to text for values that Excel cannot represent."""
    header_format = workbook.add_format({"bold": True, "bottom": 1})
    date_format, datetime_format = (
        workbook.add_format({"num_format": f"yyyy-mm-dd{time_pattern}"}) for time_pattern in ("", " hh:mm:ss")
    )
    sheet.freeze_panes(1, 0)
    for column_index, (name, column) in enumerate(frame.items()):
        report_progress(column_index, frame.shape[1])
        write_text_cell(sheet, 0, column_index, str(name), header_format)
        max_length = max(len(str(value)) for value in [name, *column.head(100).tolist()])
        sheet.set_column(
            column_index, column_index, min(max(max_length, 10), 16 if column.dtype.kind == "f" else 100) + 2
        )
        for row_index, (value, is_present) in enumerate(
            zip(column.tolist(), column.notna().tolist(), strict=True), 1
        ):
            if not is_present:
                continue
            if isinstance(value, bool):
                sheet.write_boolean(row_index, column_index, value)
            # Excel has no infinity, no integers above 15 digits and no dates before 1900.
            elif isinstance(value, float | int) and abs(value) < (1e15 if isinstance(value, int) else 1e308):
                sheet.write_number(row_index, column_index, value)
            elif isinstance(value, pd.Timestamp) and 1900 < value.year <= 9999:
                sheet.write_datetime(
                    row_index,
                    column_index,
                    value,
                    date_format if value == value.normalize() else datetime_format,
                )
            else:
                write_text_cell(sheet, row_index, column_index, str(value))


def write_text_cell(sheet: Any, row_index: int, column_index: int, text: str, *style: Any) -> None:
    if len(text) > EXCEL_MAX_CELL_LENGTH:
        raise RegkitError(
            _(
                "A cell is longer than Excel's limit of {limit} characters. Use CSV.",
                limit=EXCEL_MAX_CELL_LENGTH,
            )
        )
    # XlsxWriter treats such text as rich-text markup, and would write it unescaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row_index, column_index, text[:1], text[1:2], text[2:], *style)
    else:
        sheet.write_string(row_index, column_index, text, *style)
