"""Read a table of an HTML page, which web applications often export under the name .xls."""

import re
from functools import partial
from itertools import chain
from typing import Any, cast

import numpy as np
import pyarrow as pa
from lxml import etree

from regkit.io.formats.sheets import build_rows, describe_sheet_choice
from regkit.io.sources import FileContent, check_unpacked_size, translate_read_errors
from regkit.io.text import Sheet, detect_encoding, transcode_to_utf8
from regkit.limits import check_cell_count
from regkit.messages import RegkitError, _, build_unknown_name_error
from regkit.tables.decisions import Decisions
from regkit.tables.options import ReadOptions
from regkit.tables.parsing.strings import NATIVE_PREFIX

# The memory that libxml2 takes for each tag, with its share of the text nodes.
_TAG_BYTES = 120


def open_html(content: FileContent, options: ReadOptions) -> Sheet:
    """Load the table numbered `options.sheet`, or else the one with most cells.

    A table that contains another only lays out the page, and is not counted.
    """
    encoding = options.encoding or detect_encoding(content.data)
    markup = transcode_to_utf8(content.data, encoding)
    check_unpacked_size(len(markup) + markup.count(b"<") * _TAG_BYTES)
    with translate_read_errors(content.format):
        tables = dict(zip(map(str, range(1, len(markup))), _parse_tables(markup), strict=False))
        if not tables:
            raise RegkitError(_("The file is empty."))
        name = options.sheet or max(tables, key=lambda name: tables[name].xpath("count(.//td|.//th)"))
        if name not in tables:
            message = _("The page has no table numbered {name}.", name=name)
            raise build_unknown_name_error(message, name, list(tables))
        rows = _extract_rows(tables[name])
    message = _("The page has {count} tables; number {name} was read.", count=len(tables), name=name)
    notes = describe_sheet_choice(message, name, list(tables)) if len(tables) > 1 else []
    width = max(map(len, rows))
    texts = pa.array(chain.from_iterable(row + [""] * (width - len(row)) for row in rows), pa.large_string())
    decisions = Decisions(content.format, name if notes else None, tuple(tables) * len(notes), encoding)
    block = partial(build_rows, texts, np.arange(1, len(rows) + 1))
    return Sheet([block], len(rows), decisions, tuple(notes))


def _parse_tables(markup: bytes) -> list[Any]:
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    root = etree.fromstring(markup, parser)
    # The parser recovers from anything, so a truncated download would silently lose its last rows.
    table_tags = re.findall(rb"(?i)<(/?)table[\s>]", markup)
    is_closed = table_tags[-1:] == [b"/"] or re.search(rb"(?i)</(?:body|html)>", markup)
    if not is_closed or parser.error_log.filter_from_fatals():
        raise EOFError("HTML")
    etree.strip_elements(root, "script", "style", with_tail=False)
    for element in root.iter("br", "p", "div"):
        element.tail = " " + (element.tail or "")
    return cast("list[Any]", root.xpath("//table[.//tr/td or .//tr/th][not(.//table)]"))


def _extract_rows(table: Any) -> list[list[str]]:
    """Return the cell texts. As in a workbook, a merged cell is repeated down its rows but not across."""
    # HTML 4 puts the footer before the body.
    row_elements = sorted(table.iter("tr"), key=lambda row: row.getparent().tag == "tfoot")
    rows: list[list[str]] = []
    # For each column under a merged cell: the index of the first row after it, and its text.
    merged_cells: dict[int, tuple[int, str]] = {}
    text_size = 0

    def fill_merged_cells(row: list[str]) -> None:
        while (merged_cell := merged_cells.get(len(row))) and merged_cell[0] > len(rows):
            row.append(merged_cell[1])

    for row_element in row_elements:
        row: list[str] = []
        for cell in row_element.iter("td", "th"):
            fill_merged_cells(row)
            text = "".join(cell.itertext()) if len(cell) else cell.text or ""
            texts = [" ".join(text.replace(NATIVE_PREFIX, "").split())]
            texts += [""] * (_parse_span(cell.get("colspan"), 1000) - 1)
            if (row_span := _parse_span(cell.get("rowspan"), len(row_elements))) > 1:
                merged_cells |= {i: (len(rows) + row_span, text) for i, text in enumerate(texts, len(row))}
            row += texts
            if len(texts) > 1:
                check_cell_count(len(row_elements), len(row))
        fill_merged_cells(row)
        check_cell_count(len(row_elements), len(row))
        check_unpacked_size(text_size := text_size + sum(map(len, row)))
        rows.append(row)
    return rows


def _parse_span(attribute: str | None, maximum: int) -> int:
    digits = attribute and re.match(r"\s*([0-9]{1,9})", attribute)
    return min(int(digits[1]), maximum) if digits else 1
