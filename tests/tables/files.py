"""A small reference table, and helpers that serialise and read test files."""

import io
import os
import zipfile

import numpy as np
import openpyxl
import pandas as pd

from regkit import read_table

RNG = np.random.default_rng(5)
HOUSES = pd.DataFrame(
    {
        "price": RNG.uniform(900, 4000, 20).round(2),
        "area": RNG.uniform(20, 120, 20).round(1),
        "city": ["Lille", "Orléans", "Nîmes", "Lyon"] * 5,
    }
)


def format_csv(frame=HOUSES, **csv_options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **csv_options})


def read_content(content, **options):
    return read_table(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


def read_column(*cells, other_cells=(), separator=";", **options):
    """Read a two-column file with `cells` in column x and `other_cells` (default: integers) in column y."""
    y_cells = [*other_cells] or [str(7 * row % 11) for row in range(len(cells))]
    rows = [("y", "x"), *zip(y_cells, cells, strict=True)]
    return read_content("".join(f'{y}{separator}"{x}"\n' for y, x in rows), **options)


def list_values(series):
    """Return `series` as a list, with None for missing values."""
    return series.astype(object).where(series.notna(), None).tolist()


def assert_table_equal(table, expected=HOUSES):
    assert table.frame.columns.tolist() == expected.columns.tolist()
    assert table.frame.index.equals(pd.RangeIndex(len(expected)))
    for name in expected:
        assert list_values(table.frame[name]) == list_values(expected[name]), name


def find_notes(table, code):
    return [note for note in table.notes if note.code == code]


def build_zip(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def build_xlsx(sheets, hidden_sheet=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == hidden_sheet else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save(file := io.BytesIO())
    return file.getvalue()


def build_ods(sheets, row_repeat_count=1):
    def format_cell(value):
        if value is None:
            return "<table:table-cell/>"
        attrs = 'string"' if isinstance(value, str) else f'float" office:value="{value}"'
        return f'<table:table-cell office:value-type="{attrs}><text:p>{value}</text:p></table:table-cell>'

    row_start_tag = f'<table:table-row table:number-rows-repeated="{row_repeat_count}">'
    tables = "".join(
        f'<table:table table:name="{name}">'
        + "".join(row_start_tag + "".join(map(format_cell, row)) + "</table:table-row>" for row in rows)
        + "</table:table>"
        for name, rows in sheets.items()
    )
    return build_zip(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content>{tables}</office:document-content>",
        }
    )


def abort_process(*_arguments):
    os.abort()
