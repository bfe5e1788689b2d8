"""Read a sheet of an Excel or OpenDocument workbook as rows of cells."""

import re
import zipfile
from collections.abc import Callable
from functools import partial
from io import BytesIO

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from regkit.io.formats.cell_details import read_ods_details, read_xls_details
from regkit.io.formats.extent import check_ods_extent
from regkit.io.formats.sheet_cells import SheetCells
from regkit.io.formats.sheets import describe_sheet_choice
from regkit.io.formats.subprocess_reader import read_in_subprocess
from regkit.io.formats.xlsx import XlsxWorkbook, open_parts
from regkit.io.sources import FileContent, check_unpacked_size, translate_read_errors
from regkit.io.text import Sheet
from regkit.messages import RegkitError, _, build_unknown_name_error
from regkit.tables.decisions import Decisions
from regkit.tables.options import ReadOptions

# Takes the name of a sheet, and returns None if it is empty.
type _CellLoader = Callable[[str], SheetCells | None]

_NOTES_SHEET = re.compile(
    r"read.?me|lisez|notice|notes?\b.+|about|propos|info|m[eé]ta|doc|sources?$|sommaire|contents|cover|"
    r"dictionar|dictionnaire|codebook|l[eé]gend|instruction|param|d[eé]finition|variables",
    re.IGNORECASE,
)


def open_workbook(content: FileContent, options: ReadOptions) -> Sheet:
    """Load the worksheet `options.sheet`, or select a visible worksheet if it is None."""
    if content.format == "xls":
        # The dimensions of an xls sheet are unknown until it is loaded.
        return read_in_subprocess(_load_sheet, content, options)
    return _load_sheet(content, options)


def _load_sheet(content: FileContent, options: ReadOptions) -> Sheet:
    sheet_name = options.sheet
    with translate_read_errors(content.format):
        workbook, load_cells = _open_calamine_workbook(content)
        sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = tuple(sheet.name for sheet in sheets)
        if sheet_name is not None and sheet_name not in names:
            raise build_unknown_name_error(
                _("The workbook has no sheet named {name}.", name=sheet_name), sheet_name, names
            )
        visible_names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        selection = _choose_sheet(load_cells, visible_names if sheet_name is None else [sheet_name])
        if selection is None:
            raise RegkitError(
                _("The workbook has no visible sheet with data.")
                if sheet_name is None
                else _("The sheet {name} is empty.", name=sheet_name)
            )
        sheet_name, cells = selection
        message = _("The workbook has {count} sheets; {name} was read.", count=len(names), name=sheet_name)
        notes = describe_sheet_choice(message, sheet_name, visible_names) if len(names) > 1 else []
        if content.format != "xlsx":
            read_details = read_xls_details if content.format == "xls" else read_ods_details
            cells.details = read_details(content.data, sheet_name)
        notes += cells.clear_uncalculated()
        if options.reader_version != 1:
            notes += cells.convert_percentages() + cells.convert_durations()
        cells.restore_long_integers()
        notes += cells.repeat_merged_cells()
        blocks = cells.split_blocks(max(options.header or 0, options.first_line or 0))
    date_system = 1900 if options.reader_version == 1 else cells.details.date_system
    decisions = Decisions(content.format, sheet_name, names, date_system=date_system)
    return Sheet(blocks, int(cells.lines[-1]), decisions, tuple(notes))


def _open_calamine_workbook(content: FileContent) -> tuple[CalamineWorkbook, _CellLoader]:
    """Return the workbook, which lists the sheets, and the function that loads one of them."""
    if content.format == "xls":
        workbook = CalamineWorkbook.from_filelike(BytesIO(content.data))
        return workbook, partial(_load_whole_sheet, workbook, True)
    archive = zipfile.ZipFile(BytesIO(content.data))
    check_unpacked_size(sum(entry.file_size for entry in archive.infolist()))
    if content.format == "xlsx":
        xlsx_workbook = XlsxWorkbook(archive)
        return xlsx_workbook.open_with_parts({}), xlsx_workbook.load_cells
    check_ods_extent(archive)
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(content.data))
    except CalamineError:
        # calamine rejects an archive whose two headers of a part differ, if only by their timestamps.
        workbook = open_parts({name: archive.read(name) for name in archive.namelist()})
    return workbook, partial(_load_whole_sheet, workbook, False)


def _load_whole_sheet(workbook: CalamineWorkbook, load_merged_cells: bool, name: str) -> SheetCells | None:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=load_merged_cells)
    if (cells := SheetCells.from_calamine(sheet)) and load_merged_cells:
        cells.merged_ranges = sheet.merged_cell_ranges
    return cells


def _choose_sheet(load_cells: _CellLoader, names: list[str]) -> tuple[str, SheetCells] | None:
    """Return the first sheet with 10 rows of at least two numbers, else the one with most numbers.

    Only the first 60 rows are inspected. Sheets whose names suggest documentation are ranked lower.
    """
    best_sheet, best_score = None, (-1, 0)
    for name in sorted(names, key=lambda name: _NOTES_SHEET.search(name) is not None):
        if (cells := load_cells(name)) is None:
            continue
        first_values = cells.values[cells.codes[:60, :50]]
        numeric_mask = np.vectorize(_is_numeric_cell, [bool])(first_values)
        numeric_counts = (numeric_mask | ~np.isnan(cells.numbers[:60, :50])).sum(axis=1)
        if np.count_nonzero(numeric_counts >= 2) >= 10:
            return name, cells
        score = int(numeric_counts.sum()) // (4 if _NOTES_SHEET.search(name) else 1), cells.numbers.size
        if score > best_score:
            best_sheet, best_score = (name, cells), score
    return best_sheet


def _is_numeric_cell(cell: object) -> bool:
    return cell[:1].isdigit() if isinstance(cell, str) else True
