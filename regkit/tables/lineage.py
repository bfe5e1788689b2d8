"""The dependencies that computed columns create among the columns of a table."""

from collections.abc import Collection, Sequence

lazy from regkit.tables.steps import Compute, Step


def find_linked_columns(steps: Sequence[Step], columns: Collection[str]) -> set[str]:
    """Return `columns`, those from which `steps` compute them, and those computed from any of these."""
    computations = [step for step in steps if isinstance(step, Compute) and step.linked]
    linked_columns = set(columns)
    for step in reversed(computations):
        if step.column in linked_columns:
            linked_columns.update(step.input_columns)
    for step in computations:
        if not linked_columns.isdisjoint(step.input_columns):
            linked_columns.add(step.column)
    return linked_columns
