"""The registry of export formats, from which the Export menu, the CLI flags and `write_tables` derive.

Renderers are imported lazily, so that listing the formats imports neither Plotly nor pydantic.
"""

from collections.abc import Sequence
from pathlib import Path

from regkit.export.exporter import Attachment, Exporter, ExportKind, ExportOptions
from regkit.messages import RegkitError, _
lazy from regkit.analysis.fitted_analysis import FittedAnalysis
lazy from regkit.export.markup import render_latex_table, render_markdown_table
lazy from regkit.export.model_table_formats import render_html, render_latex, render_markdown, render_xlsx
lazy from regkit.export.notebook import generate_notebook
lazy from regkit.export.r_code import generate_r_code, supports_r_code
lazy from regkit.export.report import render_report
lazy from regkit.export.rows import ROWS_FILE, build_used_rows_table
lazy from regkit.export.script import generate_python_script
lazy from regkit.export.spreadsheets import to_csv_bytes
lazy from regkit.export.tables import build_coefficients_csv, build_csv_archive, build_workbook
lazy from regkit.export.word import render_docx
lazy from regkit.presentation.model_table import ModelTable, build_model_table
lazy from regkit.storage.saved import serialize_analysis

REPORT = ExportKind("report", _("Report"), _("write the report"))
TABLES = ExportKind(
    "tables", _("Tables"), _("write all the tables, or only the coefficients"), requires_known_suffix=True
)
SCRIPT = ExportKind(
    "script", _("Code"), _("write a script that replays the analysis"), download_label=_("Script")
)
SAVED_ANALYSIS = ExportKind("save", _("Save and open"), _("write the analysis and its model"))


def _locate_data(analysis: FittedAnalysis, options: ExportOptions) -> tuple[str | None, bool]:
    """Return the data path for exported code, and whether it is relative to the code's file."""
    if options.data_path is None or options.output_path is None:
        return None, False
    # Data under the script's directory gets a relative path, so that both can be moved together.
    data_path, script_directory = options.data_path.absolute(), options.output_path.absolute().parent
    is_relative = analysis.analysis.source.kind == "file" and data_path.is_relative_to(script_directory)
    return (data_path.relative_to(script_directory) if is_relative else data_path).as_posix(), is_relative


EXPORTERS: list[Exporter] = [
    Exporter(
        REPORT,
        (".html", ".htm"),
        _("Report (HTML)"),
        lambda analysis, options: render_report(analysis, options.include_rows),
        _("Findings, live charts, tables and checks, in one file that opens offline and prints well."),
        may_hold_rows=True,
    ),
    Exporter(
        TABLES,
        (".xlsx",),
        _("Excel workbook"),
        lambda analysis, options: build_workbook(analysis, options.include_rows),
        may_hold_rows=True,
    ),
    Exporter(
        TABLES,
        (".zip",),
        _("CSV files (zip)"),
        lambda analysis, options: build_csv_archive(analysis, options.include_rows),
        may_hold_rows=True,
    ),
    Exporter(
        TABLES,
        (".csv",),
        _("Coefficients (CSV)"),
        lambda analysis, _options: build_coefficients_csv(analysis),
    ),
    Exporter(
        TABLES,
        (".docx",),
        _("Word"),
        lambda analysis, _options: render_docx(build_model_table({"(1)": analysis.model})),
    ),
    Exporter(
        TABLES,
        (".md",),
        _("Markdown"),
        lambda analysis, _options: render_markdown_table(analysis.model),
        syntax="markdown",
    ),
    Exporter(
        TABLES,
        (".tex",),
        _("LaTeX"),
        lambda analysis, _options: render_latex_table(analysis.model),
        syntax="latex",
    ),
    Exporter(
        SCRIPT,
        (".py",),
        _("Python"),
        lambda analysis, options: generate_python_script(analysis, *_locate_data(analysis, options)),
        syntax="python",
        needs_source=True,
    ),
    Exporter(
        SCRIPT,
        (".R",),
        _("R"),
        lambda analysis, _options: generate_r_code(analysis),
        syntax="r",
        supports=lambda analysis: supports_r_code(analysis),
        list_attachments=lambda analysis: [
            Attachment(_("Rows used"), ROWS_FILE, lambda: to_csv_bytes(build_used_rows_table(analysis)))
        ],
    ),
    Exporter(
        SCRIPT,
        (".ipynb",),
        _("Jupyter notebook"),
        lambda analysis, options: generate_notebook(analysis, _locate_data(analysis, options)[0]),
    ),
    Exporter(
        SAVED_ANALYSIS,
        (".json",),
        _("Save the analysis"),
        lambda analysis, _options: serialize_analysis(analysis),
        _("Steps and model, but no rows."),
        needs_source=True,
    ),
]

# The formats of the table that shows several models side by side.
MODEL_TABLE_EXPORTERS: list[Exporter[ModelTable]] = [
    Exporter(TABLES, (".docx",), _("Word"), lambda table, _options: render_docx(table)),
    Exporter(TABLES, (".tex",), _("LaTeX"), lambda table, _options: render_latex(table), syntax="latex"),
    Exporter(TABLES, (".xlsx",), _("Excel workbook"), lambda table, _options: render_xlsx(table)),
    Exporter(TABLES, (".html", ".htm"), _("HTML"), lambda table, _options: render_html(table)),
    Exporter(
        TABLES, (".md",), _("Markdown"), lambda table, _options: render_markdown(table), syntax="markdown"
    ),
]


def list_export_kinds() -> list[ExportKind]:
    return list(dict.fromkeys(exporter.kind for exporter in EXPORTERS))


def list_exporters(kind: ExportKind) -> list[Exporter]:
    return [exporter for exporter in EXPORTERS if exporter.kind == kind]


def list_suffixes(kind: ExportKind) -> list[str]:
    """Return the preferred suffix of each format of `kind`."""
    return [exporter.suffixes[0] for exporter in list_exporters(kind)]


def get_exporter(kind: ExportKind, path: Path) -> Exporter:
    """Return the exporter of `kind` for the suffix of `path`.

    An unknown suffix raises `RegkitError` if `kind.requires_known_suffix`, else selects the first exporter.
    """
    return select_exporter(list_exporters(kind), path)


def select_exporter[Subject](exporters: Sequence[Exporter[Subject]], path: Path) -> Exporter[Subject]:
    """Return the one of `exporters`, which share a kind, for the suffix of `path`. See `get_exporter`."""
    for exporter in exporters:
        if path.suffix.lower() in map(str.lower, exporter.suffixes):
            return exporter
    if exporters[0].kind.requires_known_suffix:
        suffixes = [exporter.suffixes[0] for exporter in exporters]
        raise RegkitError(_("The name {name} must end in {endings:or}.", name=path, endings=suffixes))
    return exporters[0]
