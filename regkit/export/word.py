"""Render a `ModelTable` as a Word document with one editable table."""

import io
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Emu, Inches, Pt

from regkit.presentation.model_table import ModelTable

MAX_PORTRAIT_MODEL_COUNT = 4
# The width of the label column, relative to that of a model's column.
LABEL_WIDTH_RATIO = 1.8


def _add_borders(cell: Any, edges: list[str]) -> None:
    """Draw a rule on each of the `edges` of `cell`. python-docx has no API for borders."""
    borders = OxmlElement("w:tcBorders")
    for edge in edges:
        borders.append(OxmlElement(f"w:{edge}", {qn("w:val"): "single", qn("w:sz"): "6"}))
    cell._tc.get_or_add_tcPr().append(borders)


def render_docx(table: ModelTable) -> bytes:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    style: Any = document.styles["Normal"]
    style.font.name, style.font.size = "Times New Roman", Pt(10)
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1)
    style.paragraph_format.line_spacing = 1
    section: Any = document.sections[0]
    section.left_margin = section.right_margin = Inches(1)
    if table.model_count > MAX_PORTRAIT_MODEL_COUNT:
        section.orientation = WD_ORIENT.LANDSCAPE
        section.page_width, section.page_height = section.page_height, section.page_width
    column_width = min(
        (section.page_width - Inches(2)) / (table.model_count + LABEL_WIDTH_RATIO), Inches(1.4)
    )
    word_table = document.add_table(0, 0)
    for ratio in [LABEL_WIDTH_RATIO, *[1] * table.model_count]:
        word_table.add_column(Emu(int(ratio * column_width)))
    for block_index, block in enumerate(table.blocks):
        for row in block:
            edges = ["top"] * (block_index == 0 and row is block[0]) + ["bottom"] * (row is block[-1])
            word_cells = word_table.add_row().cells
            for column_index, (word_cell, cell) in enumerate(zip(word_cells, row, strict=True)):
                paragraph = word_cell.paragraphs[0]
                paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER if column_index else WD_ALIGN_PARAGRAPH.LEFT
                paragraph.add_run(cell.text)
                if cell.stars:
                    paragraph.add_run(cell.stars).font.superscript = True
                if edges:
                    _add_borders(word_cell, edges)
    for note in table.notes:
        document.add_paragraph().add_run(note).font.size = Pt(9)
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()
