"""Preparation steps: one module for each, listed in `registry`."""

from regkit.tables.steps.base import ColumnStep, RowStep, Step, StepEffect, assign_column
from regkit.tables.steps.filter import Filter
lazy from regkit.tables.steps.aggregate import Aggregate
lazy from regkit.tables.steps.append import Append
lazy from regkit.tables.steps.compute import Compute
lazy from regkit.tables.steps.drop_duplicates import DropDuplicates
lazy from regkit.tables.steps.join import Join
lazy from regkit.tables.steps.mark_missing import MarkMissing
lazy from regkit.tables.steps.merge_levels import MergeLevels
lazy from regkit.tables.steps.order_levels import OrderLevels
lazy from regkit.tables.steps.registry import STEP_TYPES
lazy from regkit.tables.steps.reshape import ReshapeLong, ReshapeWide
lazy from regkit.tables.steps.set_kind import SetKind

__all__ = [
    "STEP_TYPES",
    "Aggregate",
    "Append",
    "ColumnStep",
    "Compute",
    "DropDuplicates",
    "Filter",
    "Join",
    "MarkMissing",
    "MergeLevels",
    "OrderLevels",
    "ReshapeLong",
    "ReshapeWide",
    "RowStep",
    "SetKind",
    "Step",
    "StepEffect",
    "assign_column",
]
