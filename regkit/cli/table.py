"""`regkit table`: fit several models to one table of data, and write them side by side."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from regkit.cli.fitting import (
    add_file_argument,
    build_reader,
    fit_analysis,
    is_saved_analysis_path,
    load_description,
)
from regkit.cli.large import add_scheduler_argument, list_input_files, track_computation
from regkit.cli.model_options import add_model_arguments
from regkit.cli.reading import add_reading_arguments
from regkit.cli.terminal import add_option, print_message, validate_output_paths, write_files
from regkit.export.model_table_formats import render_markdown
from regkit.export.registry import MODEL_TABLE_EXPORTERS, select_exporter
from regkit.messages import _
from regkit.presentation.model_table import DEFAULT_DIGITS, build_model_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA FORMULA [FORMULA ...] [options]"
    add_option(
        parser,
        "data",
        _("a file, an example, or a folder or pattern of Parquet or CSV files"),
        metavar="DATA",
    )
    add_option(
        parser,
        "formulas",
        _('such as "Sales ~ TV", or a saved analysis to replay'),
        nargs="+",
        metavar="FORMULA",
    )
    group = parser.add_argument_group(str(_("output")))
    suffixes = ", ".join(exporter.suffixes[0] for exporter in MODEL_TABLE_EXPORTERS)
    output_help = _(
        "{action} ({suffixes})", action=_("write the table instead of printing it"), suffixes=suffixes
    )
    add_option(group, "--output", output_help, action="append", default=[], type=Path, metavar="FILE")
    add_option(group, "--term", _("show only this term; may be repeated"), action="append", metavar="TERM")
    add_option(
        group,
        "--stars",
        _("mark p-values below 0.05, 0.01 and 0.001, or below these"),
        nargs="*",
        type=float,
        metavar="P",
    )
    add_option(
        group,
        "--digits",
        _("the number of significant digits"),
        type=int,
        default=DEFAULT_DIGITS,
        metavar="N",
    )
    add_scheduler_argument(parser)
    add_model_arguments(parser)
    add_file_argument(parser)
    add_reading_arguments(parser)


def run_command(arguments: Namespace) -> None:
    exporters = {path: select_exporter(MODEL_TABLE_EXPORTERS, path) for path in arguments.output}
    saved_paths = map(Path, filter(is_saved_analysis_path, arguments.formulas))
    validate_output_paths(arguments.output, [*list_input_files(arguments), *saved_paths])
    read_cached = build_reader(arguments)
    with track_computation(arguments.scheduler):
        analyses = {
            f"({number})": fit_analysis(load_description(formula), arguments, read_cached)
            for number, formula in enumerate(arguments.formulas, 1)
        }
        models = {name: analysis.model for name, analysis in analyses.items()}
        stars = arguments.stars or arguments.stars is not None
        table = build_model_table(models, arguments.term, stars, arguments.digits)
        notes = [(name, note) for name, analysis in analyses.items() for note in analysis.notes]
    for name, note in notes:
        print_message(_("{name} · {model}", name=name, model=note.message), file=sys.stderr)
    if not exporters:
        print_message(render_markdown(table))
    write_files({path: exporter.to_bytes(table) for path, exporter in exporters.items()})
