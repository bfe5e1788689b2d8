"""The contract of every registered exporter."""

import io
import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path

import pytest

import regkit
from regkit.cli import main
from regkit.export import registry
from regkit.export.exporter import Exporter, ExportOptions
from regkit.export.registry import EXPORTERS, TABLES, get_exporter
from regkit.messages import _
from tests.export import analyses
from tests.pages.page import PageDriver

fit_houses = cache(analyses.fit_houses)
each_exporter = pytest.mark.parametrize("exporter", EXPORTERS, ids=lambda exporter: exporter.suffixes[0])


def extract_content(content):
    """Return `content`, or the concatenated members of a zip archive, such as a workbook."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    archive = zipfile.ZipFile(io.BytesIO(content))
    return b"".join(map(archive.read, archive.namelist()))


@each_exporter
@pytest.mark.parametrize("key", ["ols", "pls"])
def test_an_exporter_writes_the_model_or_refuses_without_writing(exporter, key):
    file = io.BytesIO()
    if exporter.supports(fit_houses(key)):
        exporter.write(fit_houses(key), file)
        assert b"city" in extract_content(file.getvalue())
    else:
        with pytest.raises(regkit.RegkitError):
            exporter.write(fit_houses(key), file)
        assert not file.getvalue()


@each_exporter
def test_row_names_are_written_only_on_request(exporter):
    row_name = b"Owner 009"
    contents = [
        extract_content(exporter.to_bytes(fit_houses("ols"), ExportOptions(rows))) for rows in (True, False)
    ]
    assert [row_name in content for content in contents] == [exporter.may_hold_rows, False]


@each_exporter
def test_each_suffix_selects_its_exporter_in_any_case(exporter):
    for suffix in exporter.suffixes:
        assert get_exporter(exporter.kind, Path(f"out{suffix.swapcase()}")) is exporter


def test_the_command_line_writes_every_format(tmp_path):
    paths = {tmp_path / f"out{exporter.suffixes[0]}": exporter for exporter in EXPORTERS}
    flags = [f"--{exporter.kind.name}={path}" for path, exporter in paths.items()]
    main(["fit", "advertising", "Sales ~ TV", *flags])
    assert all(b"Sales" in extract_content(path.read_bytes()) or b"TV" in path.read_bytes() for path in paths)
    assert (
        "lm(Sales ~ TV" in (tmp_path / "out.R").read_text()
        and "regkit.ols" not in (tmp_path / "out.R").read_text()
    )


def test_a_report_with_an_unknown_suffix_is_html(tmp_path):
    regkit.report(fit_houses("mean").model, tmp_path / "report.v2", rows=False)
    assert (tmp_path / "report.v2").read_text("utf-8").startswith("<!doctype html>")


def test_a_new_exporter_reaches_the_library_the_command_line_and_the_menu(monkeypatch, tmp_path):
    exporter = Exporter(TABLES, (".formula",), _("Formula"), lambda analysis, _options: analysis.spec.formula)
    monkeypatch.setattr(registry, "EXPORTERS", [*EXPORTERS, exporter])
    regkit.write_tables(fit_houses("ols").model, tmp_path / "library.formula")
    assert (tmp_path / "library.formula").read_text() == "price ~ area + city"
    main(["fit", "advertising", "Sales ~ TV", "--tables", str(tmp_path / "cli.formula")])
    assert (tmp_path / "cli.formula").read_text() == "Sales ~ TV"
    page = PageDriver("multiple_regression", "advertising")
    page.app.session_state["multiple_regression-export-menu-en"] = True
    page.app.session_state["settings"]["multiple_regression", "export-tab"] = ("Tables",)
    assert {"Formula", "Excel workbook"} <= {button.label for button in page.rerun_app().app.button}


def test_listing_the_formats_imports_no_renderer():
    code = "import sys, regkit.export.registry; print({'plotly', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
