"""`regkit predict`: score a file with a saved analysis."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from regkit.cli.large import (
    add_scheduler_argument,
    is_partitioned,
    list_input_files,
    track_computation,
    use_scheduler,
)
from regkit.cli.reading import (
    add_reading_arguments,
    collect_reading_overrides,
    resolve_data_path,
    suggest_flags_on_ambiguity,
)
from regkit.cli.terminal import add_option, print_message, validate_output_paths, write_files
from regkit.export.spreadsheets import to_csv_bytes, to_xlsx_bytes
from regkit.messages import Message, _
from regkit.models.estimators.base import DEFAULT_LEVEL
from regkit.models.prediction.predictor import Predictor
from regkit.models.prediction.scoring import build_training_decisions, score_file
from regkit.storage.saved import load
from regkit.tables import Table
lazy from regkit.export.scored_blocks import save_predictions, write_predictions
lazy from regkit.partitioned.table import read_blocks


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL NEW_DATA [--output FILE] [options]"
    add_option(parser, "model", _("a saved analysis"), type=Path, metavar="MODEL")
    add_option(
        parser,
        "data",
        _("the rows to predict: a file, an example, or a folder or pattern"),
        metavar="NEW_DATA",
    )
    add_option(
        parser,
        "--output",
        _("a .csv, .xlsx or .parquet file (default: CSV on the screen)"),
        type=Path,
        metavar="FILE",
    )
    add_option(parser, "--level", _("the confidence of the intervals (default: the analysis's)"), type=float)
    add_scheduler_argument(parser)
    add_reading_arguments(parser)


def run_command(arguments: Namespace) -> None:
    validate_output_paths(filter(None, [arguments.output]), [arguments.model, *list_input_files(arguments)])
    saved = load(arguments.model)
    assert saved.analysis.model is not None
    level = (
        saved.analysis.model.options.get("level", DEFAULT_LEVEL)
        if arguments.level is None
        else arguments.level
    )
    score = _score_blocks if is_partitioned(arguments) else _score_file
    with suggest_flags_on_ambiguity():
        findings, table = score(saved.predictor, level, arguments)
    for message in [*findings, *(_("Note: {note}", note=note.message) for note in table.notes)]:
        print_message(message, file=sys.stderr)


def _score_blocks(predictor: Predictor, level: float, arguments: Namespace) -> tuple[list[Message], Table]:
    options: dict[str, Any] = {"keep_totals": True, **dict(collect_reading_overrides(arguments))}
    table = read_blocks(
        resolve_data_path(arguments.data), like=build_training_decisions(predictor), **options
    )
    if not arguments.output:
        # A progress bar would be mixed with the rows.
        with use_scheduler(arguments.scheduler):
            return write_predictions(predictor, table, level, sys.stdout.buffer), table
    with track_computation(arguments.scheduler):
        findings = save_predictions(predictor, table, level, arguments.output)
    return [_("Wrote {name}.", name=arguments.output), *findings], table


def _score_file(predictor: Predictor, level: float, arguments: Namespace) -> tuple[list[Message], Table]:
    scored = score_file(
        predictor, resolve_data_path(arguments.data), level, **dict(collect_reading_overrides(arguments))
    )
    if not arguments.output:
        sys.stdout.buffer.write(to_csv_bytes(scored.frame()))
        sys.stdout.flush()
    elif arguments.output.suffix.lower() == ".xlsx":
        write_files({arguments.output: to_xlsx_bytes(scored.frame(workbook=True))})
    elif arguments.output.suffix.lower() == ".parquet":
        write_files({arguments.output: scored.frame(workbook=True).to_parquet(index=False)})
    else:
        write_files({arguments.output: to_csv_bytes(scored.frame())})
    return scored.findings(), scored.table
