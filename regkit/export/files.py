"""The library functions that export a model to a file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import overload

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.exporter import ExportKind, ExportOptions
from regkit.export.registry import MODEL_TABLE_EXPORTERS, REPORT, TABLES, get_exporter, select_exporter
from regkit.messages import RegkitError, _
from regkit.models.model import to_model
from regkit.progress_bar import show_progress_bar
from regkit.storage.files import FilePath, write_file
lazy from regkit.export.report import Report
lazy from regkit.models.comparison.compare import Comparison
lazy from regkit.presentation.model_table import DEFAULT_DIGITS, TermSelection, build_model_table


def _export_model(kind: ExportKind, model: object, path: FilePath, include_rows: bool) -> None:
    exporter = get_exporter(kind, Path(path))
    fitted_analysis = FittedAnalysis.from_result(model)
    write_file(
        path, exporter.to_bytes(fitted_analysis, ExportOptions(include_rows)), fitted_analysis.raw_table.paths
    )


@overload
def report(model: object, path: FilePath, *, rows: bool = True) -> None: ...
@overload
def report(model: object, path: None = None, *, rows: bool = True) -> Report: ...
@show_progress_bar()
def report(model: object, path: FilePath | None = None, *, rows: bool = True) -> Report | None:
    """Write a self-contained HTML report, or return one to display.

    Parameters
    ----------
    model : Fit, Path or Model
        A fit, a path (taken at its best value) or one model of a path.
    path : str or path-like, optional
        The output file.
    rows : bool, default True
        Whether to include row-level data. Scatter plots embed the data, so False omits them too.

    Returns
    -------
    Report or None
        Without `path`, an object that a notebook displays and that `print` shows as text.
    """
    if path is None:
        return Report(FittedAnalysis.from_result(model), rows)
    _export_model(REPORT, model, path, rows)
    return None


@show_progress_bar()
def write_tables(
    model: object,
    path: FilePath,
    *,
    rows: bool = True,
    terms: TermSelection = None,
    stars: bool | Sequence[float] = False,
    digits: int | None = None,
) -> None:
    """Write a model's tables, or several models side by side, in the format given by the file suffix.

    Parameters
    ----------
    model : Fit, Path, Model, Comparison, mapping or list
        A fit, a path (taken at its best value) or one model of a path. Several of them, by name, in a list
        or as the result of `compare`, give the table for a paper; so does one, with `terms`, `stars` or
        `digits`.
    path : str or path-like
        The output file. For one model, `.xlsx` and `.zip` (of CSV files) contain all tables; `.csv`, `.md`,
        `.tex` and `.docx` contain only the coefficients. The table for a paper is `.tex`, `.md`, `.html`,
        `.xlsx` or `.docx`.
    rows : bool, default True
        Whether to include row-level data. The table for a paper has none.
    terms : list of str or mapping, optional
        The terms or coefficients to show, in order; a mapping gives each a label. By default, all.
    stars : bool or list of float, default False
        Whether to mark p-values below 0.05, 0.01 and 0.001, or other thresholds.
    digits : int, optional
        The number of significant digits; by default, 3.
    """
    models = model.models if isinstance(model, Comparison) else model
    if not isinstance(models, Mapping | list | tuple):
        if terms is None and stars is False and digits is None:
            _export_model(TABLES, model, path, rows)
            return
        models = [model]
    exporter = select_exporter(MODEL_TABLE_EXPORTERS, Path(path))
    if not isinstance(models, Mapping):
        models = {f"({number})": result for number, result in enumerate(models, 1)}
    if not models:
        raise RegkitError(_("The table needs at least one model."))
    named_models = {str(name): to_model(result) for name, result in models.items()}
    table = build_model_table(named_models, terms, stars, DEFAULT_DIGITS if digits is None else digits)
    input_paths = [source for fit in named_models.values() for source in fit.sample.source_table.paths]
    write_file(path, exporter.to_bytes(table), input_paths)
