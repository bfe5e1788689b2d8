"""Pseudorandom keys of a regression's rows, for choices that must depend on the data alone.

The keys follow their rows through any permutation, and are the same for any basis of the columns, such as
another reference level. Two rows get the same keys only if the data cannot tell them apart.
"""

import numpy as np
from numpy.typing import NDArray

from regkit.solvers.moments import Array


def compute_row_keys(x: Array, y: Array) -> tuple[Array, Array]:
    """Return a uniform draw for each distinct value of `y`, and the draws' least-squares fit on `x`."""
    values, ranks = np.unique(y, return_inverse=True)
    draws = np.random.default_rng(0).random(len(values))[ranks]
    return draws, x @ np.linalg.lstsq(x.T @ x, draws @ x)[0]


def find_canonical_order(x: Array, y: Array) -> NDArray[np.intp]:
    """Return the row indices in a shuffled order that depends only on the rows' keys."""
    draws, fitted_draws = compute_row_keys(x, y)
    # The second term orders the rows of equal response. Its rounding error only swaps equivalent rows.
    return np.argsort(draws + 1e-3 * fitted_draws)
