"""An order of the groups of a model frame that depends on neither their labels nor the order of the rows."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from regkit.design import Block, ModelFrame
from regkit.solvers import Array


def rank_groups(model_frame: ModelFrame) -> NDArray[np.intp]:
    """Return the rank of each group, by its responses, its times and its first numeric term.

    Groups that are equal in all these are ranked by their first row.
    """
    design, group_count = model_frame.design, model_frame.group_count
    numeric_columns = (
        span.start
        for term, span in zip(design.formula.terms, design.term_columns.values(), strict=True)
        if span and design.levels.keys().isdisjoint(term)
    )
    summarise = partial(_summarise_groups, group_count, next(numeric_columns, None))
    maxima, sums = model_frame.reduce(summarise, _merge_summaries, min_rows=4 * group_count)
    # Rounding hides the order of summation.
    rounded_sums = np.round(sums / np.fmax(np.abs(sums).max(axis=1, keepdims=True), 1e-300), 9)
    keys = [*maxima[:2], *rounded_sums, *maxima[2:]]
    return np.argsort(np.lexsort(keys[::-1]))


def _summarise_groups(group_count: int, numeric_column: int | None, block: Block) -> tuple[Array, Array]:
    """Return maxima and sums of several values of the rows, each with shape (values, groups)."""
    assert block.groups is not None
    numbers = block.y if numeric_column is None else np.nan_to_num(block.x[:, numeric_column])
    maxima = np.full((4, group_count), -np.inf)
    for row, values in zip(maxima, (block.y, -block.y, numbers, -1.0 * block.positions), strict=True):
        np.maximum.at(row, block.groups, values)
    summands = [np.ones(len(block.y)), block.y]
    if block.times is not None:
        summands += [block.times.astype(np.float64), block.y * block.times]
    return maxima, np.array([np.bincount(block.groups, values, group_count) for values in summands], float)


def _merge_summaries(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return np.maximum(first[0], second[0]), first[1] + second[1]
