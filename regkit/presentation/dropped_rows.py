"""Find the rows that an analysis dropped, with their causes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.analysis.run import apply_step
from regkit.design.screening import describe_cause, find_invalid_rows
from regkit.expressions import evaluate_expression, find_columns
from regkit.messages import Message, _
from regkit.tables import Table


def list_model_columns(fitted_analysis: FittedAnalysis) -> list[str]:
    """Return the model's column names: predictors, then response, weights, groups, times and clusters."""
    model_frame, formula = fitted_analysis.model.sample, fitted_analysis.model.design.formula
    names = [
        *formula.predictors,
        *find_columns(formula.response),
        model_frame.weights,
        *model_frame.key_labels,
    ]
    return [name for name in dict.fromkeys(names) if name is not None]


def group_dropped_rows(fitted_analysis: FittedAnalysis) -> list[tuple[Message, Table, pd.Index]]:
    """Return (cause, table, rows) triples, listing each row under the first cause that dropped it.

    `table` names and locates `rows`: it is the table as read, or after the step that created them.
    The list is empty for a partitioned table, whose dropped rows are only counted in the notes.
    """
    if fitted_analysis.raw_table.is_large:
        return []
    return [(cause, table, rows) for cause, table, rows in _iter_drop_causes(fitted_analysis) if len(rows)]


def _iter_drop_causes(fitted_analysis: FittedAnalysis) -> Iterator[tuple[Message, Table, pd.Index]]:
    """Yield (cause, table, rows) triples in the order in which the rows were dropped."""
    table, model_frame = fitted_analysis.raw_table, fitted_analysis.model.sample
    origin, excluded = table, fitted_analysis.analysis.excluded
    if table.lines is not None:
        yield _("removed before the fit"), origin, table.lines.index.difference(table.frame.index)
    for step in fitted_analysis.analysis.steps[len(table.steps) :]:
        previous_table, table = table, apply_step(table, step, excluded)
        previous_index = previous_table.frame.index
        if step.replaces_rows:
            yield _("excluded by hand"), origin, previous_index.intersection(excluded)
        else:
            cause = _("removed by the step “{step}”", step=step.describe())
            yield cause, origin, previous_index.difference(table.frame.index)
        if table.row_keys is not previous_table.row_keys:
            origin = table
    if excluded:
        yield _("excluded by hand"), origin, table.frame.index.intersection(excluded)
    frame = fitted_analysis.table.frame[~model_frame.used_mask]
    cause_masks = [
        (describe_cause(cause, name), rows)
        for cause, name, rows in find_invalid_rows(frame, list_model_columns(fitted_analysis))
    ]
    if model_frame.weights is not None:
        cause_masks.insert(
            0,
            (
                describe_cause("weightless", model_frame.weights),
                evaluate_expression(model_frame.weights, frame) == 0,
            ),
        )
    if variables := model_frame.design.formula.window_variables:
        values = model_frame.design.read_values(model_frame.table.frame, variables)
        cause_masks += [
            (describe_cause(cause, name), rows[~model_frame.used_mask])
            for cause, name, rows in values.find_unavailable_rows()
        ]
    unassigned_mask = np.ones(len(frame), dtype=bool)
    for cause, rows in cause_masks:
        yield cause, origin, frame.index[rows & unassigned_mask]
        unassigned_mask &= ~rows
    factors = [":".join(factor) for factor in model_frame.design.formula.absorbed]
    cause = describe_cause("singleton", " / ".join(factors)) if factors else _("a value cannot be used")
    yield cause, origin, frame.index[unassigned_mask]
