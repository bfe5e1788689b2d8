"""Apply preparation steps to a table."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from regkit.expressions import infer_kind
from regkit.messages import RegkitError, _
from regkit.tables.steps import Step
from regkit.tables.steps.files import FileStep, TableFile
from regkit.tables.table import Table, as_table
from regkit.tables.unresolved import require_resolved_cells, screen_columns_for_codes
lazy from regkit.tables.steps import SetKind


def prepare(table: Table | pd.DataFrame, steps: Sequence[Step]) -> Table:
    """Apply preparation steps to a table.

    Parameters
    ----------
    table : Table or DataFrame
        Input data, which is not modified.
    steps : sequence of Step
        Steps to apply, in order.

    Returns
    -------
    Table
        The prepared table. Rows keep their index, and therefore their label and line number,
        unless a step replaces them.
    """
    table = as_table(table)
    for step in steps:
        if table.is_large and step.scope == "table":
            raise RegkitError(_("The step “{step}” needs all the rows in memory.", step=step.describe()))
        if step.scope == "table":
            require_resolved_cells(
                table, step.list_consumed_columns(table), step.list_compared_columns(table)
            )
        result = (
            step.apply_file(table, _load_file(step.file)) if isinstance(step, FileStep) else step.apply(table)
        )
        if (
            isinstance(step, SetKind)
            and step.to == "number"
            and infer_kind(table.frame[step.column]) == "category"
        ):
            result = screen_columns_for_codes(result, [step.column])
        table = replace(result, steps=(*table.steps, step))
    return table


def _load_file(file: TableFile) -> Table:
    """Return the table of `file`, or raise if it has cells that await a treatment."""
    table = as_table(file.load())
    try:
        require_resolved_cells(table, table.frame.columns)
    except RegkitError as error:
        # Not `Ambiguous`, whose options would be applied to the first file.
        raise RegkitError(_("{title}: {finding}", title=file.name, finding=error.message)) from None
    return table
