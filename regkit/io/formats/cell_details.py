"""What calamine does not report: percent formats, uncalculated formulas, long integers, the date system.

A full second parse with openpyxl would take ten times as long as the reading, so the XML is only searched.
"""

import re
import sys
import zipfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from io import BytesIO
from itertools import product
from xml.etree import ElementTree
from xml.parsers import expat

import numpy as np
lazy import xlrd

from regkit.tables.parsing.strings import Ints

# Zero-based row and column.
type Position = tuple[int, int]

_BUILTIN_PERCENT_FORMATS = ("9", "10", "67", "68")
# Quoted, escaped, padding and bracketed parts of a number format, where a percent sign scales nothing.
_FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_LONG_INTEGER = r"-?[0-9]{16,300}"
_PREFIX = r"(?:\w+:)?"
_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)([0-9]+)""")
_ROW_OR_CELL = re.compile(rf"<{_PREFIX}(row|c)(?=[\s>/])[^<>]*>".encode())
# A cell's attributes, then its formula.
_FORMULA_CELL = rf"<{_PREFIX}c(\s[^<>]*|)>\s*<{_PREFIX}f(?:\s[^<>]*)?(?:/>|>[^<]*+</{_PREFIX}f>)\s*"


@dataclass
class CellDetails:
    """The cells of one sheet whose value, as calamine gives it, is not what the user sees."""

    percent_cells: list[Position] | Ints = field(default_factory=list)
    uncalculated_cells: list[Position] = field(default_factory=list)
    long_integers: dict[Position, str] = field(default_factory=dict)
    date_system: int = 1900


def _is_percent_format(number_format: str) -> bool:
    return "%" in _FORMAT_LITERAL.sub("", number_format)


def read_xls_details(data: bytes, sheet_name: str) -> CellDetails:
    details = CellDetails()
    # calamine accepts some files that xlrd rejects; their cells keep the stored values.
    with suppress(Exception):
        book = xlrd.open_workbook(
            file_contents=data,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
            logfile=sys.stderr,
        )
        details.date_system = 1904 if book.datemode else 1900
        percent_styles = {
            style.xf_index
            for style in book.xf_list
            if not style.is_style and _is_percent_format(book.format_map[style.format_key].format_str or "")
        }
        if percent_styles:
            sheet = book.sheet_by_name(sheet_name)
            details.percent_cells = [
                (row, column)
                for row in range(sheet.nrows)
                for column in range(sheet.row_len(row))
                if sheet.cell_xf_index(row, column) in percent_styles
            ]
    return details


def find_percent_styles(styles_xml: bytes) -> list[str]:
    styles = ElementTree.fromstring(styles_xml)
    is_percent = dict.fromkeys(_BUILTIN_PERCENT_FORMATS, True) | {
        element.get("numFmtId", ""): _is_percent_format(element.get("formatCode", ""))
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    return [
        str(style_index)
        for style_index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if is_percent.get(style.get("numFmtId", ""))
    ]


def find_percent_cells(xml: bytes, percent_styles: list[str]) -> Ints:
    """Return the positions of the non-empty cells in the sheet `xml` that have one of `percent_styles`."""
    pattern = rf"""<{_PREFIX}c([^<>]*?\ss=["'](?:{"|".join(percent_styles)})["'][^<>]*)(?<!/)>()"""
    return np.array(list(_find_cells(xml, pattern)) if percent_styles else [], np.int64).reshape(-1, 2)


def find_long_integers(xml: bytes) -> dict[Position, str]:
    return _find_cells(xml, rf"<{_PREFIX}c(\s[^<>]*|)>\s*<{_PREFIX}v>({_LONG_INTEGER})<")


def find_formula_results(xml: bytes) -> dict[Position, str]:
    """Return the stored result of each formula in the sheet `xml`, except text results, which may be ""."""
    # The search for one byte is many times faster than the others.
    if b"f" not in xml or not (b"<f" in xml or re.search(rb":f[\s>/]", xml)):
        return {}
    pattern = _FORMULA_CELL.replace("c(", """c(?![^<>]*t=["']str["'][^<>]*>)(""", 1)
    return _find_cells(xml, rf"{pattern}(?:<{_PREFIX}v>([^<]*))?")


def select_uncalculated_cells(
    formula_results: dict[Position, str], awaits_calculation: bool
) -> list[Position]:
    """Return the formula cells without a result, or with the placeholder 0 that XlsxWriter stores.

    Zeros count only if the workbook `awaits_calculation` and no formula of their column has another result.
    """
    columns = defaultdict[int, dict[Position, str]](dict)
    for position, value in formula_results.items():
        columns[position[1]][position] = value
    return [
        position
        for values in columns.values()
        for has_placeholders in [awaits_calculation and set(values.values()) <= {"", "0"}]
        for position, value in values.items()
        if has_placeholders or not value
    ]


def _find_cells(xml: bytes, pattern: str) -> dict[Position, str]:
    """Return group 2 of each match of `pattern` by position. Group 1 holds the cell's attributes."""
    cells, implicit_positions = {}, dict[int, Position]()
    # A pattern that starts with a literal is searched several times faster.
    if b":c " not in xml and b":c>" not in xml:
        pattern = pattern.replace(_PREFIX, "")
    for match in re.finditer(pattern.encode(), xml):
        if address := _ADDRESS.search(match[1]):
            position = int(address[2]) - 1, _parse_column_letters(address[1])
        else:
            implicit_positions = implicit_positions or _locate_cells(xml)
            if (position := implicit_positions.get(match.start(), (-1, -1))) == (-1, -1):
                continue
        cells[position] = (match[2] or b"").decode()
    return cells


def _locate_cells(xml: bytes) -> dict[int, Position]:
    """Return each cell's position by its offset in `xml`. A tag without an address follows the last one."""
    positions, row, column = {}, -1, -1
    for tag in _ROW_OR_CELL.finditer(xml):
        address = _ADDRESS.search(tag[0])
        if tag[1] == b"row":
            row, column = int(address[2]) - 1 if address else row + 1, -1
        else:
            column = _parse_column_letters(address[1]) if address else column + 1
            positions[tag.start()] = row, column
    return positions


@lru_cache(maxsize=16_384)
def _parse_column_letters(letters: bytes) -> int:
    column_number = 0
    for letter in letters:
        column_number = 26 * column_number + (letter & 31)
    return column_number - 1


def read_ods_details(data: bytes, sheet_name: str) -> CellDetails:
    details, xml = CellDetails(), zipfile.ZipFile(BytesIO(data)).read("content.xml")
    if re.search(rb"""null-date[^<>]*["']1904""", xml):
        details.date_system = 1904
    if not (
        b"percentage" in xml or b":formula" in xml or re.search(f'value="{_LONG_INTEGER}"'.encode(), xml)
    ):
        return details
    is_selected, rows, columns = False, range(0), range(0)
    untyped_formulas: list[Position] = []
    details.percent_cells = percent_cells = list[Position]()

    def handle_start_tag(tag: str, attributes: dict[str, str]) -> None:
        nonlocal is_selected, rows, columns, untyped_formulas
        if tag.startswith("table:"):
            untyped_formulas = []
        if tag == "table:table":
            is_selected, rows = attributes.get("table:name") == sheet_name, range(0)
        elif tag == "table:table-row":
            rows = range(rows.stop, rows.stop + abs(int(attributes.get("table:number-rows-repeated", 1))))
            columns = range(0)
        elif is_selected and tag.endswith("table-cell"):
            repeat_count = abs(int(attributes.get("table:number-columns-repeated", 1)))
            columns = range(columns.stop, columns.stop + repeat_count)
            if attributes.get("office:value-type") == "percentage":
                percent_cells.extend(product(rows, columns))
            elif re.fullmatch(_LONG_INTEGER, value := attributes.get("office:value", "")):
                details.long_integers |= dict.fromkeys(product(rows, columns), value)
            elif "table:formula" in attributes and not any("value" in key for key in attributes):
                untyped_formulas = list(product(rows, columns))
                details.uncalculated_cells += untyped_formulas
        elif tag == "text:p" and untyped_formulas:
            # A formula whose result is empty text has no type either, but it has a paragraph.
            del details.uncalculated_cells[-len(untyped_formulas) :]
            untyped_formulas = []

    parser = expat.ParserCreate()
    parser.StartElementHandler = handle_start_tag
    parser.Parse(xml, True)
    return details
