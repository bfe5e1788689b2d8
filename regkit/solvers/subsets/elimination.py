"""Regression of columns out of a correlation matrix, and the criterion that compares the results."""

import numpy as np

from regkit.solvers.compiled import compile_vectorised
from regkit.solvers.moments import Array

# A column is aliased if the preceding columns leave less than this fraction of its variance unexplained.
ALIASING_TOLERANCE = 1e-12
# A fit is exact, to the precision of the correlations, below this fraction of unexplained variance.
EXACT_FIT_TOLERANCE = 1e-12


@compile_vectorised
def eliminate_columns(source: Array, target: Array, start: int, stop: int, end: int) -> int:
    """Regress the columns `start` to `stop` of `source` out of the columns `stop` to `end`.

    Only upper triangles are used. Write the Schur complement at the same indices of `target`, which may be
    `source`, and return the number of eliminated columns that were not aliased.
    """
    rank, last = 0, np.uint64(end)
    for k in range(np.uint64(start), np.uint64(stop)):
        pivot = source[k, k] if k == start else target[k, k]
        scale = 1 / pivot if pivot > ALIASING_TOLERANCE else 0.0
        rank += scale != 0
        for i in range(k + np.uint64(1), last):
            if k == start:
                factor = source[k, i] * scale
                for j in range(i, last):
                    target[i, j] = source[i, j] - factor * source[k, j]
            else:
                factor = target[k, i] * scale
                for j in range(i, last):
                    target[i, j] -= factor * target[k, j]
    return rank


@compile_vectorised
def compute_criterion(unexplained: float, size: int, size_penalty: float) -> float:
    """Return AIC or BIC, depending on `size_penalty`, up to an additive constant and a positive factor."""
    return float(np.log(max(unexplained, EXACT_FIT_TOLERANCE)) + size_penalty * size)
