"""Restrict a partitioned table to the rows that all of several models can use."""

from collections.abc import Sequence
from dataclasses import replace

from regkit.design.model_frame import ModelFrame
from regkit.design.partitioned.model_frame import PartitionedModelFrame
from regkit.design.row_validation import RowRequirements
from regkit.expressions import build_unknown_column_error
from regkit.messages import RegkitError, _
from regkit.partitioned.passes import RowPredicate
from regkit.partitioned.table import PartitionedTable
from regkit.tables import Table
from regkit.tables.structure import Structure


def _filter_rows(table: PartitionedTable, requirements: RowRequirements) -> PartitionedTable:
    predicate = RowPredicate(tuple(requirements.columns), RowRequirements.compute_used_mask, requirements)
    return replace(table, partitions=table.partitions.with_step(predicate))


def restrict_to_used_rows(model_frame: ModelFrame) -> Table:
    """Return the table of the rows that the partitioned `model_frame` uses."""
    assert isinstance(model_frame, PartitionedModelFrame)
    table = model_frame.source_table
    return (
        table if model_frame.n == table.row_count else _filter_rows(table, model_frame.encoder.requirements)
    )


def restrict_to_common_rows(model_frames: Sequence[ModelFrame], structure: Structure) -> list[Table]:
    """Return a table of the common rows for each of `model_frames`.

    A model frame that already uses exactly those rows gets its own source table.
    """
    partitioned_frames = [
        model_frame for model_frame in model_frames if isinstance(model_frame, PartitionedModelFrame)
    ]
    origins = {
        (model_frame.source_table.partitions.source.token, model_frame.source_table.partitions.steps)
        for model_frame in partitioned_frames
    }
    if len(partitioned_frames) < len(model_frames) or len(origins) > 1:
        raise RegkitError(
            _("Models of a table read in blocks can be compared only if all were fitted on that same table.")
        )
    table, all_requirements = (
        partitioned_frames[0].source_table,
        [model_frame.encoder.requirements for model_frame in partitioned_frames],
    )
    for name in filter(None, (structure.groups, structure.time)):
        if name not in table.frame.columns:
            raise build_unknown_column_error(str(name), table.frame.columns)
    if structure:
        all_requirements.append(replace(all_requirements[0], groups=structure.groups, time=structure.time))
    elif all(model_frame.n == table.row_count for model_frame in model_frames):
        return [model_frame.source_table for model_frame in model_frames]
    for requirements in dict.fromkeys(all_requirements):
        table = _filter_rows(table, requirements)
    return [
        model_frame.source_table if model_frame.n == table.row_count else table
        for model_frame in model_frames
    ]
