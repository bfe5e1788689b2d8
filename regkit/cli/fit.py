"""`regkit fit`: fit a model, print it and export it."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

lazy import pandas as pd

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.cli.fitting import (
    add_file_argument,
    build_reader,
    fit_analysis,
    is_saved_analysis_path,
    load_description,
)
from regkit.cli.large import add_scheduler_argument, list_input_files, track_computation
from regkit.cli.model_options import add_model_arguments, apply_model_options
from regkit.cli.outputs import add_output_arguments, list_outputs
from regkit.cli.reading import (
    add_reading_arguments,
    resolve_data_path,
)
from regkit.cli.terminal import add_option, print_message, validate_output_paths, write_files
from regkit.export.exporter import ExportOptions
from regkit.export.registry import SAVED_ANALYSIS
from regkit.messages import RegkitError, _
from regkit.models.printing.elements import ResultTable, Section
from regkit.storage.envelope import to_json_numbers
lazy from regkit.models.factorial import FactorialEffects, SaturatedDesignError
lazy from regkit.models.printing.terminal import render_text
lazy from regkit.presentation.document import build_report_sections
lazy from regkit.presentation.effects import build_effect_section
lazy from regkit.presentation.returns import build_returns_section


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA FORMULA [options]"
    add_option(
        parser,
        "data",
        _("a file, an example, or a folder or pattern of Parquet or CSV files"),
        metavar="DATA",
    )
    add_option(parser, "formula", _('such as "Sales ~ TV", or a saved analysis to replay'), metavar="FORMULA")
    group = parser.add_argument_group(str(_("output")))
    formats = group.add_mutually_exclusive_group()
    add_option(formats, "--json", _("print JSON in place of text"), action="store_true")
    add_option(formats, "--full", _("print the whole report as text"), action="store_true")
    add_option(
        group,
        "--effects",
        _("also print average slopes and contrasts, or those of one predictor"),
        nargs="?",
        const="",
        metavar="COLUMN",
    )
    add_option(
        group,
        "--effects-by",
        _("give that predictor's effects for each level of this column"),
        metavar="COLUMN",
    )
    add_option(
        group,
        "--effects-units",
        _("the units of the effects, for a transformed response"),
        choices=("formula", "response", "percent"),
    )
    add_option(
        group,
        "--returns",
        _("also print the return on the spend in these columns"),
        nargs="+",
        metavar="COLUMN",
    )
    add_output_arguments(group)
    add_scheduler_argument(parser)
    add_model_arguments(parser)
    add_file_argument(parser)
    add_reading_arguments(parser)


def run_command(arguments: Namespace) -> None:
    outputs = list_outputs(arguments)
    validate_output_paths([path for path, _exporter in outputs], list_input_files(arguments))
    if is_saved_analysis_path(arguments.formula):
        # Only --save may overwrite the saved analysis, with its refitted version.
        other_paths = [path for path, exporter in outputs if exporter.kind != SAVED_ANALYSIS]
        validate_output_paths(other_paths, [Path(arguments.formula)])
    description = load_description(arguments.formula)
    with track_computation(arguments.scheduler):
        try:
            fitted_analysis = fit_analysis(description, arguments, build_reader(arguments))
        except SaturatedDesignError as error:
            assert description.analysis.model is not None
            effects = error.effects.with_level(
                apply_model_options(description.analysis.model, arguments).options.get("level")
            )
            print_message(_format_factorial_effects(effects, arguments.json))
            # There is no model to export.
            if outputs:
                raise
            return
        file_contents = {
            path: exporter.to_bytes(
                fitted_analysis, ExportOptions(not arguments.no_rows, resolve_data_path(arguments.data), path)
            )
            for path, exporter in outputs
        }
        output_text = _format_output(fitted_analysis, arguments)
    try:
        print_message(output_text)
    finally:
        # Write the files even if the consumer (e.g. `head`) closes the pipe early.
        write_files(file_contents)


def _format_factorial_effects(effects: FactorialEffects, as_json: bool) -> str:
    if not as_json:
        return repr(effects)
    document = {
        "effects": {term: to_json_numbers(row) for term, row in effects.table.to_dict("index").items()},
        "aliases": effects.aliases,
        "levels": effects.levels,
        "notes": [str(note) for note in effects.notes],
    }
    return json.dumps(document, indent=2, allow_nan=False)


def _format_output(fitted_analysis: FittedAnalysis, arguments: Namespace) -> str:
    effect_sections = _build_effect_sections(fitted_analysis, arguments)
    returns = fitted_analysis.model.estimate_returns(arguments.returns) if arguments.returns else None
    if arguments.json:
        return _format_json(fitted_analysis, effect_sections, returns)
    if returns is not None:
        effect_sections.append(build_returns_section(returns))
    if arguments.full:
        text = render_text(build_report_sections(fitted_analysis, not arguments.no_rows))
    else:
        text = replace(fitted_analysis.model.build_printout(), notes=fitted_analysis.notes).to_text()
    return f"{text}\n\n{render_text(effect_sections)}" if effect_sections else text


def _build_effect_sections(fitted_analysis: FittedAnalysis, arguments: Namespace) -> list[Section]:
    """Return the section that the `--effects` options ask for, if any."""
    column, by, units = arguments.effects, arguments.effects_by, arguments.effects_units
    if by and not column:
        raise RegkitError(_("{option} needs {other}.", option="--effects-by", other="--effects COLUMN"))
    if column is None and units is None:
        return []
    return [build_effect_section(fitted_analysis.model, column or None, by, units)]


def _format_json(
    fitted_analysis: FittedAnalysis, effect_sections: list[Section], returns: pd.DataFrame | None
) -> str:
    model = fitted_analysis.model
    document = {
        "method": model.method,
        "formula": fitted_analysis.spec.formula,
        "coefficients": {
            term: to_json_numbers(row) for term, row in model.coefficients.to_dict("index").items()
        },
        "statistics": to_json_numbers(model.statistics),
        "notes": [str(note) for note in fitted_analysis.notes],
    }
    for key, table in (("transform_parameters", model.transform_parameters), ("returns", returns)):
        if table is not None and len(table):
            document[key] = {label: to_json_numbers(row) for label, row in table.to_dict("index").items()}
    for element in (element for section in effect_sections for element in section.elements):
        if isinstance(element, ResultTable):
            document["effects"] = {label: to_json_numbers(row) for label, row in element.frame.iterrows()}
    return json.dumps(document, indent=2, allow_nan=False)
