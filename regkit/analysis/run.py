"""Build the table and fit the model of an `Analysis`, as its exported script does."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

from regkit.analysis.description import ModelSpec
from regkit.messages import Message, Note, ngettext
lazy from regkit.tables import Step, Table, as_table, prepare


def build_prepared_table(table: Table, steps: Sequence[Step] = (), excluded: Collection[int] = ()) -> Table:
    """Apply `steps` to `table`, and drop the `excluded` rows with a note that lists them.

    A row is dropped after the steps, or before the step that would replace it.
    """
    for step in steps:
        table = apply_step(table, step, excluded)
    return exclude_rows(as_table(table), excluded)


def apply_step(table: Table, step: Step, excluded: Collection[int]) -> Table:
    """Apply `step` to `table`, without the `excluded` rows if the step replaces rows."""
    return prepare(exclude_rows(table, excluded) if step.replaces_rows else table, [step])


def label_excluded_rows(table: Table, steps: Sequence[Step], excluded: Collection[int]) -> dict[int, Message]:
    """Return the label of each of the `excluded` rows that is in `table`, or that one of `steps` creates."""
    labels: dict[int, Message] = {}
    for stage in accumulate(steps, partial(apply_step, excluded=excluded), initial=table):
        rows = stage.frame.index.intersection(list(excluded)).difference(list(labels))
        labels.update(zip(rows.tolist(), stage.build_row_labels(rows), strict=True))
    return labels


def exclude_rows(table: Table, excluded: Collection[int]) -> Table:
    if not excluded:
        return table
    filtered_table, dropped_rows = table.drop_rows(excluded)
    if not (row_labels := table.build_row_labels(dropped_rows)):
        return table
    message = ngettext(
        "{n} row was excluded by hand: {rows}.",
        "{n} rows were excluded by hand: {rows}.",
        len(row_labels),
        rows=row_labels,
    )
    return replace(filtered_table, notes=(*table.notes, Note(message, "excluded")))


def fit_spec(spec: ModelSpec, table: Table) -> Any:
    """Fit `spec` on `table` with the options that its script passes, and return the estimator's result."""
    estimator = spec.estimator
    return type(estimator)(**estimator.call_options).fit_formula(spec.formula, table)
