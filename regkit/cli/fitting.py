"""Fit the model that the DATA and FORMULA arguments of a command describe."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from regkit.analysis import Analysis, ModelSpec, Source
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.cli.large import is_partitioned
from regkit.cli.model_options import apply_model_options
from regkit.cli.reading import (
    collect_reading_overrides,
    read_data,
    suggest_flags_on_ambiguity,
)
from regkit.cli.terminal import add_option
from regkit.messages import RegkitError, _
from regkit.storage.envelope import AnalysisDescription
from regkit.storage.replay import (
    adapt_read_options,
    attach_files,
    is_same_file,
    resolve_ambiguities,
    transfer_analysis,
)
from regkit.tables import Filter, ReadOptions, Step, Table
lazy from regkit.storage.saved import load
lazy from regkit.tables.steps.files import MISSING_FILE

type Reader = Callable[[ReadOptions], tuple[Source, Table]]


def is_saved_analysis_path(formula: str) -> bool:
    """Return whether the FORMULA argument names a saved analysis instead of a formula."""
    # Unlike Path.is_file, os.path.isfile accepts a string longer than the file name limit.
    return os.path.isfile(formula) or (formula.lower().endswith(".json") and "~" not in formula)  # noqa: PTH113


def add_file_argument(parser: ArgumentParser) -> None:
    help_message = _("a file that a step of the saved analysis joins or appends; may be repeated")
    add_option(parser, "--with", help_message, dest="step_files", action="append", type=Path, metavar="FILE")


def _attach_files(analysis: Analysis, arguments: Namespace) -> tuple[Step, ...]:
    try:
        return attach_files(analysis.steps, getattr(arguments, "step_files", None) or ())
    except RegkitError as error:
        if error.code != MISSING_FILE:
            raise
        raise RegkitError(
            _("{first} {second}", first=error.message, second=_("Give it with --with FILE."))
        ) from None


def build_reader(arguments: Namespace) -> Reader:
    """Return a function that reads the DATA argument, once for each set of reading options."""
    return cache(partial(read_data, arguments.data, in_blocks=is_partitioned(arguments)))


def load_description(formula: str) -> AnalysisDescription:
    """Return the analysis that the FORMULA argument stands for: a saved one, or a formula alone."""
    if is_saved_analysis_path(formula):
        return load(formula)
    return AnalysisDescription(Analysis(model=ModelSpec(formula)))


def fit_analysis(
    description: AnalysisDescription, arguments: Namespace, read_cached: Reader
) -> FittedAnalysis:
    """Read the data and fit `description`, with the command-line `arguments` taking precedence."""
    assert description.analysis.model is not None
    spec = apply_model_options(description.analysis.model, arguments)
    overrides = collect_reading_overrides(arguments)
    with suggest_flags_on_ambiguity():
        if description.analysis.source.digest:
            resolved_description = resolve_ambiguities(
                description, lambda read_options: read_cached(read_options.changed(overrides))
            )
            if is_same_file(
                resolved_description.analysis.source,
                read_cached(resolved_description.analysis.reading.changed(overrides))[0],
            ):
                description = resolved_description
        source, raw_table = read_cached(description.analysis.reading.changed(overrides))
        source, raw_table = read_cached(
            read_options := adapt_read_options(description, source).changed(overrides)
        )
    analysis, transfer_notes = transfer_analysis(description, source, raw_table, read_options)
    steps = (*_attach_files(analysis, arguments), *map(Filter, arguments.filter or ()))
    with suggest_flags_on_ambiguity():
        return FittedAnalysis.from_analysis(
            replace(analysis.with_structure(spec.structure), model=spec, steps=steps),
            raw_table,
            transfer_notes,
        )
