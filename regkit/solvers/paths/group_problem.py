"""A problem whose groups of columns are each orthonormalised in the training rows."""

from collections.abc import Callable
from contextlib import suppress
from typing import cast

import numpy as np

from regkit.limits import check_cell_count
from regkit.solvers.moments import Array
from regkit.solvers.paths.methods import solve_normal_equations
from regkit.solvers.paths.problems import GramProblem, IndexArray, Problem

# A direction of a group's correlation matrix with a smaller eigenvalue is treated as null.
MIN_EIGENVALUE = 1e-12
# Groups are transformed in batches of about this many cells, which stay in the processor's cache.
BATCH_CELLS = 20_000
# Up to this many columns, one block-diagonal basis costs less than a batch of bases for each width.
MAX_DENSE_BASIS_COLUMNS = 80


def _try_cholesky_bases(blocks: Array) -> Array | None:
    """Return the inverse upper Cholesky factor of each of `blocks`, or None if one is nearly singular."""
    with suppress(np.linalg.LinAlgError):
        bases = np.linalg.inv(np.linalg.cholesky(blocks, upper=True))
        if np.abs(bases).max() < 1e3:
            return bases
    return None


def _compute_bases(blocks: Array) -> Array:
    """Return B such that B' block B is the identity for each of `blocks`, with zeros for null directions."""
    if (bases := _try_cholesky_bases(blocks)) is not None:
        return bases
    eigenvalues, eigenvectors = np.linalg.eigh(blocks)
    scales = (eigenvalues > MIN_EIGENVALUE) / np.sqrt(np.maximum(eigenvalues, MIN_EIGENVALUE))
    return eigenvectors * scales[:, None]


class OrthonormalProblem:
    """`problem` in orthonormal coordinates. A null direction is a column of zeros.

    A Gram problem has `gram` (p, p); a wide one has the columns as the rows of `z` (p, n), and `y`.
    """

    def __init__(self, problem: Problem, widths: IndexArray, unpenalized_columns: tuple[int, ...]) -> None:
        self.widths, self.starts = widths, np.append(0, np.cumsum(widths))
        # For each width above 1: the groups' column indices (m, width), their diagonal blocks of the Gram
        # matrix and their bases (m, width, width).
        self._bases: list[tuple[IndexArray, Array, Array]] = []
        self.gram = self.z = self.y = np.empty((0, 0))
        self.is_wide = not isinstance(problem, GramProblem)
        if isinstance(problem, GramProblem):
            gram = problem.gram
            ranks = self._fill_bases(lambda indices: gram[indices[:, :, None], indices[:, None]])
            self.gram = self._transform_rows(self._transform_rows(gram.copy()).T.copy())
            self.c = self._transform_rows(problem.c[:, None].copy())[:, 0]
        else:
            z = problem.standardise_columns(np.arange(self.starts[-1]))
            ranks = self._fill_bases(
                lambda indices: np.concatenate(
                    [(rows := z[indices[batch]]) @ rows.mT for batch in _split_batches(indices, problem.n)]
                )
            )
            self.z, self.y = self._transform_rows(z), problem.y
            self.c = self.z @ self.y
        self.penalized_mask = ~np.isin(self.starts[:-1], unpenalized_columns)
        # A null group never enters; a positive weight keeps its relative gradient defined.
        self.weights = np.sqrt(np.maximum(ranks, 1)) * self.penalized_mask
        # The fit of the unpenalised groups alone, which is the solution at large penalties.
        self.initial_b, self.initial_gradient = np.zeros(len(self.c)), self.c
        if len(columns := self.list_columns(np.flatnonzero(~self.penalized_mask))):
            b = self.initial_b[columns] = solve_normal_equations(self.compute_gram(columns), self.c[columns])
            products = self.z @ (b @ self.z[columns]) if self.is_wide else b @ self.gram[columns]
            self.initial_gradient = self.c - products
        self.initial_scores = self.compute_scores(self.initial_gradient)

    def _fill_bases(self, compute_blocks: Callable[[IndexArray], Array]) -> IndexArray:
        """Fill `_bases` from the groups' diagonal blocks of the Gram matrix, and return each group's rank."""
        if self.starts[-1] <= MAX_DENSE_BASIS_COLUMNS:
            indices, groups = (
                np.arange(self.starts[-1])[None],
                np.arange(len(self.widths)).repeat(self.widths),
            )
            blocks = compute_blocks(indices) * (groups[:, None] == groups)
            if (bases := _try_cholesky_bases(blocks)) is not None:
                self._bases.append((indices, blocks, bases))
                return self.widths
        ranks = np.ones(len(self.widths), np.intp)
        for width in np.unique(self.widths[self.widths > 1]):
            group_mask = self.widths == width
            indices = self.starts[:-1][group_mask, None] + np.arange(width)
            check_cell_count(indices.size, int(width))
            bases = _compute_bases(blocks := compute_blocks(indices))
            self._bases.append((indices, blocks, bases))
            ranks[group_mask] = bases.any(axis=1).sum(axis=1)
        return ranks

    def _transform_rows(self, matrix: Array) -> Array:
        """Express `matrix`, which has one row for each column, in the orthonormal bases, in place."""
        for indices, _blocks, bases in self._bases:
            for batch in _split_batches(indices, matrix.shape[1]):
                matrix[indices[batch]] = bases[batch].mT @ matrix[indices[batch]]
        return matrix

    def expand_coordinates(self, b: Array) -> Array:
        """Convert the orthonormal coordinates `b` (m, p) to standardised slopes, in place."""
        nonzero_mask = b.any(axis=0)
        for indices, _blocks, bases in self._bases:
            group_mask = nonzero_mask[indices].any(axis=1)
            b.T[indices[group_mask]] = bases[group_mask] @ b.T[indices[group_mask]]
        return b

    def project_slopes(self, slopes: Array) -> Array:
        """Return the orthonormal coordinates of the standardised `slopes` (p,)."""
        b = slopes.copy()
        for indices, blocks, bases in self._bases:
            b[indices] = np.matvec(bases.mT @ blocks, slopes[indices])
        return b

    def compute_group_norms(self, b: Array) -> Array:
        """Return the norm of each group of each row of `b`."""
        return np.sqrt(np.add.reduceat(b**2, self.starts[:-1], axis=-1))

    def compute_scores(self, gradients: Array) -> Array:
        """Return ‖gradient‖ / weight by group, 0 if unpenalised, for each row of `gradients`."""
        scales = self.penalized_mask / np.maximum(self.weights, 1)
        return cast("Array", self.compute_group_norms(gradients) * scales)

    def list_columns(self, groups: IndexArray) -> IndexArray:
        """Return the column indices of `groups`, in their order."""
        widths = self.widths[groups]
        shifts = np.repeat(self.starts[groups + 1] - np.cumsum(widths), widths)
        return cast("IndexArray", np.arange(len(shifts)) + shifts)

    def compute_gram(self, columns: IndexArray) -> Array:
        if not self.is_wide:
            return self.gram[np.ix_(columns, columns)]
        check_cell_count(len(columns), 2 * len(columns))
        z = self.z[columns]
        return z @ z.T


def _split_batches(indices: IndexArray, row_length: int) -> list[slice]:
    """Split the groups of `indices` (m, width), whose rows have `row_length` cells, by `BATCH_CELLS`."""
    size = BATCH_CELLS // (indices.shape[1] * row_length) + 1
    return [slice(start, start + size) for start in range(0, len(indices), size)]
