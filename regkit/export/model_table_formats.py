"""Render a `ModelTable` as LaTeX, Markdown, HTML or an Excel workbook. User text is escaped in each."""

import io
import re
from html import escape
from itertools import accumulate

lazy import xlsxwriter

from regkit.export.markup import escape_latex, escape_markdown, join_markdown_rows
from regkit.export.spreadsheets import write_text_cell
from regkit.messages import _, get_language
from regkit.presentation.model_table import Cell, ModelTable

MAX_EXCEL_COLUMN_WIDTH = 60
_HTML_STYLE = """
body { font-family: Georgia, "Times New Roman", serif; margin: 2em; color: #000; background: #fff }
table { border-collapse: collapse; border-top: 2px solid; font-variant-numeric: lining-nums tabular-nums }
thead, tbody { border-bottom: 1px solid }
tbody:last-of-type { border-bottom-width: 2px }
th, td { padding: 0.15em 1em; font-weight: normal; text-align: center }
tr > :first-child { padding-left: 0; text-align: left }
sup { display: inline-block; width: 0; line-height: 0; white-space: nowrap }
tfoot { font-size: 0.85em; white-space: pre-wrap }
"""


def _format_latex_cell(cell: Cell) -> str:
    # Stars take no width, so that an estimate stays centred above its standard error.
    return escape_latex(cell.text) + rf"\rlap{{$^{{{cell.stars}}}$}}" * bool(cell.stars)


def render_latex(table: ModelTable) -> str:
    """Return a `tabular` environment that requires no package, for `\\input`."""
    lines = [r"\begin{tabular}{l" + r"c@{\hspace{1.8em}}" * table.model_count + "}", r"\hline"]
    for block in table.blocks:
        lines += [
            r"\noalign{\smallskip}",
            *(" & ".join(map(_format_latex_cell, row)) + r" \\" for row in block),
        ]
        lines += [r"\noalign{\smallskip}", r"\hline"]
    for note in table.notes:
        text = escape_latex(note).replace("  ", r"\quad ")
        # A long note wraps instead of widening the last column.
        alignment = "l" if len(note) < 60 else r"p{0.7\linewidth}"
        lines.append(rf"\multicolumn{{{table.model_count + 1}}}{{{alignment}}}{{\footnotesize {text}}} \\")
    return "\n".join([*lines, r"\end{tabular}", ""])


def render_markdown(table: ModelTable) -> str:
    rows = [[escape_markdown(cell.text) + r"\*" * len(cell.stars) for cell in row] for row in table.rows]
    return join_markdown_rows(rows) + "".join("\n" + note.replace("*", r"\*") + "\n" for note in table.notes)


def _format_html_cell(cell: Cell, tag: str) -> str:
    return f"<{tag}>{escape(cell.text)}{f'<sup>{cell.stars}</sup>' * bool(cell.stars)}</{tag}>"


def render_html(table: ModelTable) -> str:
    """Return a self-contained HTML document."""
    return (
        f'<!doctype html>\n<html lang="{get_language()}">\n<meta charset="utf-8">\n'
        f"<title>{escape(str(_('Models')))}</title>\n<style>{_HTML_STYLE}</style>\n"
        f"{render_html_table(table)}\n</html>\n"
    )


def render_html_table(table: ModelTable) -> str:
    """Return a `table` element without styles."""
    lines = ["<table>"]
    for block_index, block in enumerate(table.blocks):
        block_tag, cell_tag = ("tbody", "td") if block_index else ("thead", "th")
        lines.append(f"<{block_tag}>")
        for label, *cells in block:
            values = "".join(_format_html_cell(cell, cell_tag) for cell in cells)
            lines.append(f"<tr>{_format_html_cell(label, 'th')}{values}</tr>")
        lines.append(f"</{block_tag}>")
    notes = (f'<tr><td colspan="{table.model_count + 1}">{escape(note)}</td></tr>' for note in table.notes)
    return "\n".join([*lines, "<tfoot>", *notes, "</tfoot>", "</table>"])


def _build_number_format(cell: Cell) -> str:
    """Return the Excel format that displays `cell.value` like `cell.text`, with its stars or parentheses."""
    decimals = re.search(r",(\d+)" if get_language() == "fr" else r"\.(\d+)", cell.text)
    fraction = "." + "0" * len(decimals[1]) if decimals else ""
    pattern = f"0{fraction}E+00" if "e" in cell.text else f"#,##0{fraction}"
    return rf"\({pattern}\)" if cell.text.startswith("(") else pattern + r"\*" * len(cell.stars)


def render_xlsx(table: ModelTable) -> bytes:
    """Return a workbook of one sheet. Numbers are stored unrounded, and text verbatim."""
    buffer, rows = io.BytesIO(), table.rows
    block_ends = set(accumulate(map(len, table.blocks)))
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet(str(_("Models")))
        sheet.hide_gridlines(2)
        for column_index, cells in enumerate(zip(*rows, strict=True)):
            width = max(len(cell.text + cell.stars) for cell in cells) + 3
            sheet.set_column(column_index, column_index, min(width, MAX_EXCEL_COLUMN_WIDTH))
            for row_index, cell in enumerate(cells):
                style = {
                    "align": "center" if column_index else "left",
                    "top": int(row_index == 0),
                    "bottom": int(row_index + 1 in block_ends),
                }
                if cell.value is None:
                    write_text_cell(sheet, row_index, column_index, cell.text, workbook.add_format(style))
                else:
                    number_format = workbook.add_format(style | {"num_format": _build_number_format(cell)})
                    sheet.write_number(row_index, column_index, cell.value, number_format)
        for row_index, note in enumerate(table.notes, len(rows)):
            write_text_cell(sheet, row_index, 0, note)
    return buffer.getvalue()
