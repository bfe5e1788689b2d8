"""The registry of steps. The Prepare tab, storage and the contract test read it."""

from regkit.tables.steps.aggregate import Aggregate
from regkit.tables.steps.append import Append
from regkit.tables.steps.base import Step
from regkit.tables.steps.compute import Compute
from regkit.tables.steps.drop_duplicates import DropDuplicates
from regkit.tables.steps.filter import Filter
from regkit.tables.steps.join import Join
from regkit.tables.steps.mark_missing import MarkMissing
from regkit.tables.steps.merge_levels import MergeLevels
from regkit.tables.steps.order_levels import OrderLevels
from regkit.tables.steps.reshape import ReshapeLong, ReshapeWide
from regkit.tables.steps.set_kind import SetKind

# By stored `kind`, in the order in which the Prepare tab offers them.
STEP_TYPES: dict[str, type[Step]] = {
    step_type.kind: step_type
    for step_type in (
        Filter,
        Compute,
        SetKind,
        MarkMissing,
        MergeLevels,
        OrderLevels,
        DropDuplicates,
        Aggregate,
        ReshapeLong,
        ReshapeWide,
        Join,
        Append,
    )
}
