"""Build the model frame of a formula from a table, in memory or partitioned."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from regkit.design.encoding import Design
from regkit.design.formula import Formula, format_term
from regkit.design.indicators import build_compressed_matrix
from regkit.design.keys import encode_factors, rank_codes
from regkit.design.learning import DesignStatistics, build_no_rows_error, build_row_requirements, learn_design
from regkit.design.model_frame import Block, Data, ModelFrame
from regkit.design.row_validation import RowRequirements, ScreenedRows, list_present_labels
from regkit.design.timeline import Timeline
from regkit.design.values import Mask
from regkit.design.weights import add_weights_column
from regkit.limits import check_cell_count
from regkit.messages import Note, RegkitError, _
from regkit.partitioned import as_any_table
lazy from regkit.design.imputation import add_column_means
lazy from regkit.design.partitioned.model_frame import build_partitioned_model_frame
lazy from regkit.design.transforms import Factor


def build_model_frame(
    formula: str | Formula,
    data: Data,
    *,
    weights: str | None = None,
    groups: str | None = None,
    time: str | None = None,
    cluster: str | None = None,
    second_cluster: str | None = None,
    can_absorb: bool = False,
    can_estimate: bool = False,
    compress: bool = False,
    missing: str | None = None,
    centred: bool = False,
    row_mask: Mask | None = None,
    timeline: Timeline | None = None,
    check_size: Callable[[Design, int, tuple[Note, ...]], object] | None = None,
) -> ModelFrame:
    """Validate the rows of `data`, learn the design of `formula` and encode the usable rows.

    `weights`, `groups`, `time` and `cluster` are column names. A row with a missing value in one is dropped.
    A formula with `|` is refused unless `can_absorb`. With `compress`, `rows.x` may be an
    `IndicatorMatrix`.
    A formula that leaves a transform parameter out is refused unless `can_estimate`.
    `row_mask` limits the rows used, and `timeline` replaces that of `time` and `groups`.
    `missing` replaces `Formula.missing`, except in a compact formula.
    `check_size(design, used_row_count, notes)` is called before the matrix is built, and may raise.
    """
    table = add_weights_column(as_any_table(data), weights)
    requirements = build_row_requirements(formula, table, weights, groups, time, cluster, second_cluster)
    formula = requirements.formula
    if missing is not None and not formula.is_compact:
        formula = formula.with_missing(missing)
    if absorbed := formula.absorbed:
        _validate_absorption(formula, table.is_large, can_absorb)
    if not can_estimate:
        _require_given_parameters(formula)
    is_finite = table.is_known_finite(requirements.columns)
    requirements = replace(
        requirements, formula=formula, row_mask=row_mask, timeline=timeline, is_finite=is_finite
    )
    if table.is_large:
        model_frame: ModelFrame = build_partitioned_model_frame(requirements, table, centred)
        if check_size:
            check_size(model_frame.design, model_frame.n, model_frame.notes)
        return model_frame
    if not len(table.frame):
        raise build_no_rows_error()
    design, notes, screened = learn_design(requirements, table, partial(_scan_frame, table.frame))
    used_rows, key_codes, key_labels = screened.used_rows, {}, {}
    if formula.imputes:
        design = add_column_means(design, used_rows)
    if check_size:
        check_size(design, len(used_rows.y), notes)
    check_cell_count(len(used_rows.y), design.column_count)
    for name, codes in used_rows.key_codes.items():
        key_codes[name], used_codes = rank_codes(codes)
        key_labels[name] = pd.Index(used_rows.key_labels[name])[used_codes]
    build_matrix = (
        partial(build_compressed_matrix, design)
        if compress and not absorbed and not design.free_parameters
        else design.build_matrix
    )
    rows = Block.from_screened_rows(build_matrix(used_rows.values, centred), used_rows, key_codes)
    absorbed_levels: tuple[pd.Index, ...] = ()
    if absorbed:
        level_codes, absorbed_levels = encode_factors(absorbed, key_codes, key_labels)
        rows = replace(rows, absorbed=level_codes)
    model_frame = ModelFrame(
        design,
        table,
        used_rows.used_mask,
        rows,
        len(used_rows.y),
        notes,
        centred,
        weights,
        groups,
        time,
        cluster,
        key_labels,
        second_cluster,
        absorbed_levels,
    )
    return model_frame.learn_series(np.ones(model_frame.n, dtype=bool))


def _require_given_parameters(formula: Formula) -> None:
    for variable in formula.series_variables:
        if variable.free_parameters:
            message = _(
                "Only a least-squares fit estimates the {parameters} of {name}. Here, give each value, as in "
                "{example}; least squares can supply them.",
                parameters=variable.free_parameters,
                name=variable.label,
                example="saturate(adstock(x, 0.5), 100)",
            )
            raise RegkitError(message, "cannot_estimate")


def _validate_absorption(formula: Formula, is_partitioned: bool, can_absorb: bool) -> None:
    if not can_absorb:
        message = _(
            "Only a least-squares fit absorbs the factors after the |. Here, write them as terms: {formula}",
            formula=" + ".join(format_term(tuple(map(Factor, factor))) for factor in formula.absorbed),
        )
        raise RegkitError(message, "cannot_absorb")
    if is_partitioned:
        raise RegkitError(_("{method} needs a table that fits in memory.", method=_("Absorption")))
    if formula.missing == "impute_multiple":
        raise RegkitError(
            _("{option} does not apply to {other}.", option="impute_multiple", other=str(formula))
        )


def _scan_frame(frame: pd.DataFrame, requirements: RowRequirements) -> tuple[DesignStatistics, ScreenedRows]:
    """Screen an in-memory `frame`, and return its design statistics and the screened rows."""
    screened = requirements.screen_rows(frame)
    levels, label_counts = {}, {}
    for variable, (codes, labels) in screened.values.categorical.items():
        levels[variable] = list_present_labels(codes[screened.used_mask], labels)
        label_counts[variable] = len(labels), int(np.count_nonzero(codes >= 0))
    statistics = DesignStatistics(
        screened.count_rows(), levels, label_counts, screened.date_columns, screened.summarize_transforms()
    )
    return statistics, screened
