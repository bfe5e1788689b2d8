"""Refitting of a model on a subset of its rows."""

from dataclasses import replace

import numpy as np

from regkit.design import Formula, ModelFrame, Term, build_model_frame
from regkit.models.model import Model
from regkit.tables import Table
from regkit.tables.structure import Structure
lazy from regkit.design.partitioned.common_rows import restrict_to_used_rows

# Row positions in a table, or a partitioned table restricted to those rows.
type RowSubset = np.ndarray | Table


def get_used_rows(model_frame: ModelFrame) -> RowSubset:
    """Return the positions of the rows that `model_frame` uses, or its source table if partitioned."""
    return (
        model_frame.source_table
        if model_frame.source_table.is_large
        else np.flatnonzero(model_frame.used_mask)
    )


def rebuild_model_frame(
    model_frame: ModelFrame,
    rows: RowSubset,
    structure: Structure | None = None,
    formula: Formula | None = None,
) -> ModelFrame:
    """Return `model_frame` on `rows`, with `structure` and `formula` if given; itself if nothing changes."""
    used_rows, own_structure = get_used_rows(model_frame), Structure(model_frame.groups, model_frame.time)
    structure = own_structure if structure is None else structure
    formula = formula or model_frame.design.formula
    if (structure, formula) == (own_structure, model_frame.design.formula) and (
        rows is used_rows if isinstance(used_rows, Table) else np.array_equal(rows, used_rows)  # type: ignore[arg-type]
    ):
        return model_frame
    table, row_mask = rows, None
    timeline = model_frame.design.timeline if formula.window_variables else None
    if not isinstance(table, Table):
        frame, positions = model_frame.table.frame, table
        if formula.window_variables:
            # The other rows follow, unused, because window variables read them.
            positions = _append_other_rows(table, model_frame)
            row_mask = np.arange(len(positions)) < len(table)
        table = replace(model_frame.table, frame=frame.take(positions))
    # Mark every predictor as explicit, so that none is dropped automatically on the subset of rows.
    formula = replace(formula, explicit_columns=frozenset(formula.predictors))
    return build_model_frame(
        formula,
        table,
        weights=model_frame.weights,
        groups=structure.groups,
        time=structure.time,
        cluster=model_frame.cluster,
        second_cluster=model_frame.second_cluster,
        can_absorb=True,
        can_estimate=bool(model_frame.design.free_parameters),
        row_mask=row_mask,
        timeline=timeline and timeline.without_history,
        centred=model_frame.centred,
    )


def _append_other_rows(positions: np.ndarray, model_frame: ModelFrame) -> np.ndarray:
    return np.append(positions, np.setdiff1d(np.arange(len(model_frame.used_mask)), positions))


def replace_terms(model_frame: ModelFrame, terms: tuple[Term, ...]) -> ModelFrame:
    """Return the model frame of `terms`, a subset of those of `model_frame`, on exactly the same rows."""
    is_large = model_frame.source_table.is_large
    rows = restrict_to_used_rows(model_frame) if is_large else get_used_rows(model_frame)
    return rebuild_model_frame(model_frame, rows, formula=replace(model_frame.design.formula, terms=terms))


def refit_on_rows(model: Model, rows: RowSubset) -> Model:
    """Return `model` refitted on `rows`, or `model` itself if it was fitted on exactly those rows."""
    model_frame = rebuild_model_frame(model.sample, rows)
    if model_frame is model.sample:
        return model
    if not isinstance(rows, Table) and model.design.timeline:
        rows = _append_other_rows(rows, model.sample)
    estimator = model.build_refit_estimator(None if isinstance(rows, Table) else rows)
    refitted_model: Model = estimator.select_model(estimator.fit(model_frame))
    return refitted_model
