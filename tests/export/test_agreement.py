"""Every export shows the numbers of the screen."""

import io
import re
import zipfile
from html import unescape

import openpyxl
import pandas as pd
import pytest

import regkit
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.markup import render_latex_table, render_markdown_table
from regkit.export.report import Report, render_report
from regkit.export.tables import build_coefficients_csv, build_csv_archive, build_workbook
from regkit.messages import format_number, format_p_value
from tests.export.analyses import SPECS, fit_houses
from tests.pages.page import PageDriver


def read_workbook(fitted_analysis):
    """Return each sheet as its heading and its rows."""
    workbook = openpyxl.load_workbook(io.BytesIO(build_workbook(fitted_analysis)))
    return {sheet.title: (next(sheet.values), list(sheet.values)[1:]) for sheet in workbook}


def parse_number(text):
    return float(text.replace("−", "-").replace("$-$", "-").replace(",", "").replace("∞", "inf"))


def assert_cells_agree(displayed_cells, values):
    """Assert that each of `displayed_cells` is its value, rounded to the digits that it shows."""
    for cell, value in zip(displayed_cells, values, strict=True):
        if value is None:
            assert cell == "–"
        elif not isinstance(value, int | float):
            assert cell.removesuffix(" 00:00:00") == str(value).removesuffix(" 00:00:00")
        elif cell.startswith(("<", "&lt;", r"\textless")):
            assert value < 0.001
        else:
            mantissa, _separator, exponent = cell.partition("e")
            precision = 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]))
            assert parse_number(cell) == pytest.approx(float(value), abs=0.501 * precision)


def assert_rows_agree(displayed_rows, sheet_rows):
    for (label, *cells), (name, *values) in zip(displayed_rows, sheet_rows, strict=True):
        assert label == name
        assert_cells_agree(cells, values)


def read_report_tables(html):
    """Return the rows of each numeric table of a report, heading first, by section title."""
    return {
        title: [
            list(map(unescape, re.findall("<t[hd]>(.*?)</t[hd]>", row))) for row in table.split("</tr>")[:-1]
        ]
        for title, table in re.findall(
            '<h2>([^<]*)</h2>\n<div class="scrolls">(.*?)</table>', html, re.DOTALL
        )
    }


@pytest.mark.parametrize("key", SPECS)
def test_all_exports_hold_the_same_tables(key):
    fitted_analysis = fit_houses(key)
    sheets = read_workbook(fitted_analysis)
    report_tables = read_report_tables(render_report(fitted_analysis, include_rows=False))
    text_lines = [line.split() for line in repr(Report(fitted_analysis)).splitlines()]
    assert {"Coefficients", "Statistics"} <= set(report_tables)
    for title, (heading, *rows) in report_tables.items():
        assert tuple(heading) == sheets[title][0]
        assert_rows_agree(rows, sheets[title][1])
        assert all(" ".join(row).split() in text_lines for row in rows)

    archive = zipfile.ZipFile(io.BytesIO(build_csv_archive(fitted_analysis)))
    assert archive.read("coefficients.csv") == build_coefficients_csv(fitted_analysis)
    for name, (heading, rows) in zip(archive.namelist(), sheets.values(), strict=True):
        csv_table, sheet = pd.read_csv(archive.open(name)), pd.DataFrame(rows, columns=heading)
        numbers = sheet.select_dtypes("number")
        assert csv_table.shape == sheet.shape and tuple(csv_table) == heading
        pd.testing.assert_frame_equal(csv_table[list(numbers)], numbers, check_dtype=False, rtol=1e-13)

    markdown_rows = [
        line[2:-2].split(" | ") for line in render_markdown_table(fitted_analysis.model).splitlines()
    ]
    latex_rows = [line[:-3].split(" & ") for line in render_latex_table(fitted_analysis.model).splitlines()]
    for rows in (markdown_rows[2:], latex_rows[4:-2]):
        for (_label, *cells), (_name, *values) in zip(rows, sheets["Coefficients"][1], strict=True):
            assert_cells_agree(cells, values)


def open_page(name, example, **fields):
    page = PageDriver(name, example, **fields)
    return page, FittedAnalysis.from_analysis(page.analysis, regkit.load_example(example))


def test_the_least_squares_page_agrees_with_the_workbook():
    page, fitted_analysis = open_page(
        "multiple_regression", "advertising", formula="Sales ~ TV + Radio + Newspaper"
    )
    sheets = read_workbook(fitted_analysis)
    for tab, title in (("In words", "Coefficients"), ("Tests", "Tests by term")):
        page_rows = page.open_tab(tab).rows
        assert_rows_agree([(row[0], *page_rows[row[0]]) for row in sheets[title][1]], sheets[title][1])
    statistics = dict(sheets["Statistics"][1])
    assert_cells_agree(
        [page.metrics[label] for label in ("R²", "Adjusted R²", "Residual SD", "Rows")],
        [statistics[label] for label in ("R²", "Adjusted R²", "Residual standard deviation", "Rows used")],
    )

    checks = {row[0]: row[1:] for row in sheets["Checks"][1]}
    # lmtest::dwtest(fit, alternative = "less") gives 0.2764; its default alternative gives 0.7236.
    assert checks["Independence"][2] == pytest.approx(0.2764, abs=1e-4)
    page_text, report_html = page.open_tab("Checks").text, render_report(fitted_analysis, include_rows=False)
    assert "one-sided p = 0.276" in report_html and "0.724" not in repr(
        regkit.diagnose(fitted_analysis.model)
    )
    for title, (verdict, statistic, p_value, finding, evidence) in checks.items():
        assert f"{verdict}] **{title}**" in page_text and finding in page_text and evidence in page_text
        if p_value is not None:
            assert format_number(statistic) in evidence and format_p_value(p_value) in evidence


@pytest.mark.parametrize(
    ("name", "fields"),
    [("regularization", {"method": "lasso", "relaxed": True}), ("pcr_pls", {"method": "pls", "tuning": 2.0})],
)
def test_a_path_page_agrees_with_the_workbook(name, fields):
    page, fitted_analysis = open_page(name, "advertising", **fields)
    sheets, page_rows = read_workbook(fitted_analysis), page.open_tab("Coefficients").rows
    # The page has a least-squares column between the estimate and the standardised estimate.
    coefficients = sheets["Coefficients"][1]
    assert_rows_agree([(row[0], *page_rows[row[0]][::2]) for row in coefficients], coefficients)
    statistics = dict(sheets["Statistics"][1])
    mse = statistics["Held-out mean squared error"]
    assert_cells_agree(
        [page.metrics[label] for label in ("Held-out RMSE", "Held-out R²", "Training R²")],
        [mse**0.5, statistics["Held-out R²"], statistics["R²"]],
    )
    heading, rows = sheets["Along the path"]
    assert pytest.approx(mse) in [row[heading.index("Held-out mean squared error")] for row in rows]
