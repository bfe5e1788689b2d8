import csv
import io
import re
import zipfile

import openpyxl
import pandas as pd
import pytest

import regkit
from regkit.export import tables
from regkit.export.markup import render_latex_table, render_markdown_table
from regkit.messages import use_language
from tests.export.analyses import INJECTION_STRINGS, SPECS, fit_houses, fit_injection_data, make_houses


def read_sheets(content):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(io.BytesIO(content))}


@pytest.mark.parametrize("key", SPECS)
def test_the_workbook_has_the_models_numbers_and_accounts_for_every_row(key):
    fitted_analysis = fit_houses(key)
    sheet_rows = read_sheets(tables.build_workbook(fitted_analysis))
    estimates = pd.Series({row[0]: row[1] for row in sheet_rows["Coefficients"][1:]}, dtype=float)
    assert estimates.to_dict() == pytest.approx(
        fitted_analysis.model.coefficients["estimate"].to_dict(), nan_ok=True
    )
    assert dict(sheet_rows["Statistics"])["R²"] == pytest.approx(fitted_analysis.model.statistics["r2"])
    lines = [row[0] for name in ("Rows used", "Rows left out") for row in sheet_rows[name][1:]]
    assert sorted(lines) == list(range(2, 82))


def test_rows_false_omits_row_names():
    fitted_analysis = fit_houses("ols")
    assert "Owner" not in str(read_sheets(tables.build_workbook(fitted_analysis, include_rows=False)))
    archive = zipfile.ZipFile(io.BytesIO(tables.build_csv_archive(fitted_analysis, include_rows=False)))
    assert not any(b"Owner" in archive.read(name) for name in archive.namelist())


def test_oversized_row_tables_are_omitted_with_a_note(monkeypatch):
    monkeypatch.setattr(tables, "MAX_WORKBOOK_CELLS", 100)
    sheet_rows = read_sheets(tables.build_workbook(fit_houses("ols")))
    assert "Rows used" not in sheet_rows and "among the CSV files" in str(sheet_rows["Summary"])


def test_no_table_contains_a_formula():
    fitted_analysis = fit_injection_data()
    workbook = openpyxl.load_workbook(io.BytesIO(tables.build_workbook(fitted_analysis)))
    cells = [cell for sheet in workbook for row in sheet for cell in row]
    assert set(INJECTION_STRINGS) <= {cell.value for cell in cells} and "f" not in {
        cell.data_type for cell in cells
    }
    archive = zipfile.ZipFile(io.BytesIO(tables.build_csv_archive(fitted_analysis)))
    for name in archive.namelist():
        for row in csv.reader(io.StringIO(archive.read(name).decode("utf-8-sig"))):
            assert not [cell for cell in row if re.match(r"[=+@]|-(?![\d.]+(e-?\d+)?$)", cell)]


def test_markdown_keeps_names_as_text():
    lines = render_markdown_table(fit_injection_data().model).splitlines()
    assert {len(re.split(r"(?<!\\)\|", line)) for line in lines} == {9}
    outside_code = re.sub(r"(`+).+?\1", "", "\n".join(lines[2:]))
    assert not re.search(r"<[a-z/]|[][*\\$@{]|www", outside_code)
    assert "| `` ![a](b) \\| *c* `d` www.e.test `` |" in "".join(lines)


def test_latex_keeps_names_as_text():
    text = render_latex_table(fit_injection_data().model)
    commands = {"begin", "end", "hline", "textbackslash", "textless", "textgreater", "textbar"}
    assert set(re.findall(r"\\([a-z]+)", text)) == commands | {
        "textasciicircum",
        "textasciitilde",
        "textasciigrave",
    }
    assert r"\textbackslash{}input\{/x\}\%\$\&\_\textasciicircum{}\textasciitilde{}\# &" in text
    assert {len(re.findall(r"(?<!\\)&", line)) for line in text.splitlines()} == {0, 6}


def test_write_tables_selects_the_format_by_suffix(tmp_path):
    fit = regkit.ols("price ~ area", make_houses())
    with use_language("fr"):
        regkit.write_tables(fit, tmp_path / "fit.csv")
    table = pd.read_csv(tmp_path / "fit.csv", sep=";", decimal=",", index_col=0)
    assert table.to_numpy() == pytest.approx(fit.coefficients.to_numpy())
    with pytest.raises(regkit.RegkitError, match=r"must end in \.xlsx"):
        regkit.write_tables(fit, tmp_path / "fit.doc")
