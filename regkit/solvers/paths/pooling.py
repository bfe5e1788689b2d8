"""Sums, differences and stacks of the moments of folds."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from regkit.solvers.compiled import compile_vectorised
from regkit.solvers.moments import Array, Moments

# A difference of moments is inaccurate if it leaves less than this fraction of a variance.
MIN_REMAINING_VARIANCE_RATIO = 1e-2


def pool_moments(parts: Sequence[Moments]) -> Moments:
    """Return the moments of the union of `parts`, in which a constant column has exactly zero variance."""
    if len(parts) == 1:
        return parts[0]
    weights = np.array([part.total_weight for part in parts])
    origin, total_weight = parts[0].origin, float(weights.sum())
    with np.errstate(over="ignore", invalid="ignore"):
        differences = np.array([part.origin for part in parts]) - origin
        differences += [part.offset for part in parts]
        offset = weights @ differences / total_weight
        differences -= offset
        differences *= np.sqrt(weights)[:, None]
        cross_products = differences.T @ differences
        for part in parts:
            cross_products += part.cross_products
    return Moments(sum([part.n for part in parts]), total_weight, origin, offset, cross_products)


def subtract_moments(total: Moments, part: Moments) -> Moments | None:
    """Return the moments of the rows of `total` outside `part`, or None if they would be inaccurate."""
    remaining_weight = total.total_weight - part.total_weight
    if remaining_weight < part.total_weight:
        return None
    mean_difference = (part.origin - total.origin) + (part.offset - total.offset)
    ratio, cross_products = part.total_weight / remaining_weight, np.empty(total.cross_products.shape)
    if not _subtract_cross_products(
        cross_products, total.cross_products, part.cross_products, mean_difference, total.total_weight * ratio
    ):
        return None
    offset = total.offset - mean_difference * ratio
    return Moments(total.n - part.n, remaining_weight, total.origin, offset, cross_products)


@compile_vectorised
def _subtract_cross_products(out: Array, total: Array, part: Array, v: Array, factor: float) -> bool:
    """Compute out = `total` − `part` − `factor` · v v', and return whether every variance is accurate."""
    for j in range(len(out)):
        row, total_row, part_row, scaled = out[j], total[j], part[j], factor * v[j]
        for i in range(len(row)):
            row[i] = total_row[i] - part_row[i] - scaled * v[i]
        if row[j] < MIN_REMAINING_VARIANCE_RATIO * total_row[j]:
            return False
    return True


def stack_moments(parts: Sequence[Moments]) -> Moments:
    """Return `parts` as one value whose arrays have a leading axis. `n` is the least of their row counts."""
    return Moments(
        min([part.n for part in parts]),
        cast("float", np.array([part.total_weight for part in parts])[:, None]),
        np.array([part.origin for part in parts]),
        np.array([part.offset for part in parts]),
        np.array([part.cross_products for part in parts]),
    )
