"""Weights given as an expression, which become a computed column of that name."""

import re

lazy from regkit.tables import Compute, Table, prepare

# Text without one of these is a misspelt column name rather than an expression.
_OPERATOR_PATTERN = re.compile(r"[-+*/^(<>=]")


def build_weights_step(weights: str) -> Compute:
    return Compute(weights, weights, linked=False)


def add_weights_column(table: Table, weights: str | None) -> Table:
    """Return `table` with a column for `weights` if that is an expression, else `table` itself."""
    if (
        not isinstance(weights, str)
        or weights in table.frame.columns
        or not _OPERATOR_PATTERN.search(weights)
    ):
        return table
    return prepare(table, [build_weights_step(weights)])
