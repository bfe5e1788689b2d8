"""Apply a model's preparation steps to new rows at prediction time."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from regkit.messages import RegkitError
from regkit.tables.parsing.strings import Mask
from regkit.tables.steps import ColumnStep, Filter, Step
from regkit.tables.steps.base import list_replayed_steps as list_replayed_steps


def _list_column_steps(steps: Sequence[Step]) -> list[ColumnStep]:
    return [step for step in list_replayed_steps(steps) if isinstance(step, ColumnStep)]


def find_added_columns(steps: Sequence[Step]) -> set[str]:
    """Return the columns that the replayed `steps` add to new rows."""
    return {step.column for step in _list_column_steps(steps) if step.adds_column}


def find_ancestor_columns(steps: Sequence[Step], names: Iterable[str | None]) -> set[str | None]:
    """Return `names` and, transitively, the columns from which the replayed `steps` compute them."""
    columns = set(names)
    for step in reversed(_list_column_steps(steps)):
        columns.update(step.input_columns if step.column in columns else ())
    return columns


def find_operand_columns(steps: Sequence[Step]) -> set[str]:
    """Return the columns that the replayed `steps` read to filter rows or to add a column."""
    return {
        name
        for step in list_replayed_steps(steps)
        if not isinstance(step, ColumnStep) or step.adds_column
        for name in step.input_columns
    }


def replay_steps(steps: Sequence[Step], frame: pd.DataFrame, needed_columns: Collection[str]) -> pd.DataFrame:
    """Apply to `frame` the steps on which `needed_columns` depend, preserving all rows and their order.

    An added column may be supplied instead of its inputs. A missing input column raises `RegkitError`.
    """
    column_steps = _list_column_steps(steps)
    available_columns, computable_columns = {*frame.columns}, set()
    for step in column_steps:
        if step.adds_column and available_columns.issuperset(step.input_columns):
            available_columns.add(step.column)
            computable_columns.add(step.column)
    required_columns, required_steps = set(needed_columns), []
    for step in reversed(column_steps):
        is_supplied = (
            step.adds_column and step.column in frame.columns and step.column not in computable_columns
        )
        if step.column in required_columns and not is_supplied:
            required_steps.append(step)
            required_columns.update(step.input_columns)
    for step in reversed(required_steps):
        frame = step.apply_to_frame(frame)
    return frame


def find_filtered_rows(steps: Sequence[Step], frame: pd.DataFrame) -> Mask:
    """Return the mask of the rows that a filter would drop. Filters on absent columns are ignored."""
    steps = list_replayed_steps(steps)
    drop_mask = np.zeros(len(frame), dtype=bool)
    for step_index, step in enumerate(steps):
        if isinstance(step, Filter):
            with suppress(RegkitError):
                prepared_frame = replay_steps(steps[:step_index], frame, step.input_columns)
                drop_mask |= step.evaluate_condition(prepared_frame) == 0
    return drop_mask
