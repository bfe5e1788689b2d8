"""Render sections as an Excel workbook or as CSV files."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple, assert_never

import pandas as pd

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.rows import ROWS_FILE, build_dropped_rows_table, build_used_rows_table
from regkit.export.spreadsheets import EXCEL_MAX_COLUMNS, to_csv_bytes, to_xlsx_bytes
from regkit.messages import Message, _
from regkit.models.printing import HEADINGS
from regkit.models.printing.elements import (
    BulletList,
    Chart,
    CheckList,
    Code,
    NoteList,
    Paragraph,
    PropertyList,
    ResultTable,
    Section,
)
from regkit.presentation.document import build_sections
from regkit.presentation.dropped_rows import list_model_columns
from regkit.presentation.model_sections import build_coefficient_table

# Writing a workbook is slow, so row-level tables above this size are exported only as CSV.
MAX_WORKBOOK_CELLS = 500_000
MAX_SUMMARY_CELL_LENGTH = 30_000


class Sheet(NamedTuple):
    file_name: str
    title: Message
    frame: pd.DataFrame


def _flatten_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with display labels, its index as columns and its messages translated."""
    table = table.reset_index(allow_duplicates=True).rename(
        columns=lambda name: str(HEADINGS.get(name, name))
    )
    return table.map(lambda cell: str(cell) if isinstance(cell, Message) else cell)


def _tabulate_checks(check_list: CheckList) -> pd.DataFrame:
    headings = [_("Check"), _("Verdict"), _("Statistic"), HEADINGS["p_value"], _("Finding"), _("Test")]
    rows = [
        (
            str(check.title),
            str(check.verdict_label),
            check.statistic,
            check.p_value,
            " ".join(map(str, check.messages)),
            str(check.evidence or ""),
        )
        for check in check_list.checks
    ]
    return pd.DataFrame(rows, columns=list(map(str, headings)))


def _generate_contents(sections: Iterable[Section]) -> Iterator[Sheet | tuple[Message, Message | str]]:
    """Yield a sheet for each table of `sections`, and a (topic, detail) pair for each sentence."""
    for section in sections:
        for element in section.elements:
            match element:
                case Section():
                    yield from _generate_contents([element])
                case ResultTable(frame):
                    yield Sheet(f"{section.key}.csv", section.title, _flatten_table(frame))
                case CheckList():
                    yield Sheet(f"{section.key}.csv", section.title, _tabulate_checks(element))
                # Lists of rows have their own sheets.
                case Chart() | Paragraph(has_row_data=True):
                    pass
                case Paragraph(messages) | BulletList(messages):
                    yield from ((section.title, message) for message in messages)
                case NoteList(notes):
                    yield from ((_("Note"), note.message) for note in notes)
                case PropertyList(entries):
                    yield from entries
                case Code(label, text):
                    yield label, text
                case _:
                    assert_never(element)


def _build_section_sheets(
    fitted_analysis: FittedAnalysis, include_rows: bool, extra_notes: Iterable[Message] = ()
) -> list[Sheet]:
    """Return a summary sheet of all the sentences, then one sheet for each table."""
    contents = list(_generate_contents(build_sections(fitted_analysis, include_rows)))
    entries = [entry for entry in contents if not isinstance(entry, Sheet)]
    entries += [(_("Note"), message) for message in extra_notes]
    summary = pd.DataFrame(
        [(str(topic), str(detail)[:MAX_SUMMARY_CELL_LENGTH]) for topic, detail in entries],
        columns=[str(_("Topic")), str(_("Detail"))],
    )
    return [
        Sheet("summary.csv", _("Summary"), summary),
        *(sheet for sheet in contents if isinstance(sheet, Sheet)),
    ]


def _build_row_sheets(fitted_analysis: FittedAnalysis, dropped_rows: pd.DataFrame) -> list[Sheet]:
    used_rows = build_used_rows_table(fitted_analysis)
    return [
        Sheet(ROWS_FILE, _("Rows used"), used_rows)
        if fitted_analysis.model.sample.holds_all_rows
        else Sheet("sample_of_rows.csv", _("Sample of the rows used"), used_rows),
        Sheet("left_out.csv", _("Rows left out"), dropped_rows),
    ]


def build_workbook(fitted_analysis: FittedAnalysis, include_rows: bool = True) -> bytes:
    """Return all tables as an Excel workbook. `include_rows=False` omits row-level data."""
    row_sheets, extra_notes = [], []
    if include_rows:
        dropped_rows = build_dropped_rows_table(fitted_analysis)
        # The used rows have up to 8 further columns: location, name and results.
        column_count = len(list_model_columns(fitted_analysis)) + 8
        cell_count = len(fitted_analysis.model.sample.index) * column_count + dropped_rows.size
        if column_count <= EXCEL_MAX_COLUMNS and cell_count <= MAX_WORKBOOK_CELLS:
            row_sheets = _build_row_sheets(fitted_analysis, dropped_rows)
        else:
            extra_notes = [
                _("The row-by-row tables are too large for this workbook. They are among the CSV files.")
            ]
    sheets = [*_build_section_sheets(fitted_analysis, include_rows, extra_notes), *row_sheets]
    return to_xlsx_bytes({sheet.title: sheet.frame for sheet in sheets if len(sheet.frame)})


def build_csv_archive(fitted_analysis: FittedAnalysis, include_rows: bool = True) -> bytes:
    """Return all tables as a zip of CSV files. `include_rows=False` omits row-level data."""
    sheets = _build_section_sheets(fitted_analysis, include_rows)
    if include_rows:
        sheets += _build_row_sheets(fitted_analysis, build_dropped_rows_table(fitted_analysis))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for sheet in sheets:
            if len(sheet.frame):
                archive.writestr(sheet.file_name, to_csv_bytes(sheet.frame))
    return buffer.getvalue()


def serialize_table_as_csv(table: pd.DataFrame) -> bytes:
    """Return a result table as CSV, with its index and display headings."""
    return to_csv_bytes(_flatten_table(table))


def build_coefficients_csv(fitted_analysis: FittedAnalysis) -> bytes:
    return serialize_table_as_csv(build_coefficient_table(fitted_analysis.model))
