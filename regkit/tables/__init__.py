"""`Table`, its columns' profiles and its preparation steps."""

lazy from regkit.tables.decisions import ColumnFormat, Decisions
lazy from regkit.tables.options import ReadOptions
lazy from regkit.tables.preparation import prepare
lazy from regkit.tables.reading_notes import Alternative, Ambiguous, ReadingNote
lazy from regkit.tables.step_replay import find_filtered_rows, replay_steps
lazy from regkit.tables.steps import (
    Aggregate,
    Append,
    Compute,
    DropDuplicates,
    Filter,
    Join,
    MarkMissing,
    MergeLevels,
    OrderLevels,
    ReshapeLong,
    ReshapeWide,
    SetKind,
    Step,
)
lazy from regkit.tables.table import Table, as_table, wrap_table

__all__ = [
    "Aggregate",
    "Alternative",
    "Ambiguous",
    "Append",
    "ColumnFormat",
    "Compute",
    "Decisions",
    "DropDuplicates",
    "Filter",
    "Join",
    "MarkMissing",
    "MergeLevels",
    "OrderLevels",
    "ReadOptions",
    "ReadingNote",
    "ReshapeLong",
    "ReshapeWide",
    "SetKind",
    "Step",
    "Table",
    "as_table",
    "find_filtered_rows",
    "prepare",
    "replay_steps",
    "wrap_table",
]
