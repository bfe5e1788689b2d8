"""Reduce a ridge, PCR or PLS problem to the row space of its columns, scaled as they are penalised."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from regkit.solvers.moments import Array
from regkit.solvers.paths.columns import StandardisedColumns, iter_column_blocks
from regkit.solvers.paths.krylov import compute_leading_eigenpairs
from regkit.solvers.paths.problems import GramProblem, IndexArray, Problem, RowProblem

# Above this ratio between column scales, unstandardised cross-products lose the precision of the small
# columns.
MAX_SCALE_RATIO = 300.0
RANK_TOLERANCE = 1e-14
_NO_INDICES = np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class ReducedProblem:
    """A Gram problem in orthonormal coordinates. `expand_coordinates` maps them to standardised slopes."""

    gram: Array
    c: Array
    expand_coordinates: Callable[[Array], Array]
    # Whether `gram` requires a solver that is insensitive to column scaling.
    badly_scaled: bool
    # The coordinates that belong to unpenalised columns.
    unpenalized_indices: IndexArray

    @classmethod
    def from_correlations(cls, gram: Array, c: Array) -> ReducedProblem:
        """Build the problem whose coordinates are the standardised slopes, all of them penalised."""
        return cls(gram, c, np.asarray, False, _NO_INDICES)

    @classmethod
    def from_training_rows(cls, problem: RowProblem, test_rows: IndexArray) -> ReducedProblem:
        """Reduce `problem`, such that `expand_coordinates` gives the standardised predictions of `test_rows`.

        They follow from the products between rows, which saves computing a slope for every column.
        """
        columns, n = problem.columns, problem.n
        kernel = _compute_kernel(
            columns._replace(
                rows=np.concatenate([columns.rows, test_rows]),
                sqrt_weights=np.concatenate([columns.sqrt_weights, np.ones(len(test_rows))]),
            )
        )
        scores, pivots = compute_pivoted_cholesky(kernel[:n, :n])
        test_scores = kernel[pivots, n:]
        if len(pivots):
            test_scores = linalg.lapack.dtrtrs(scores[pivots].T, test_scores, trans=1)[0]
        return cls(
            scores.T @ scores, problem.y @ scores, lambda values: values @ test_scores, False, _NO_INDICES
        )

    @classmethod
    def from_gram(
        cls, gram: Array, c: Array, column_scales: Array, unpenalized_columns: IndexArray
    ) -> ReducedProblem:
        """Build the problem in which each standardised column is multiplied by its entry in
        `column_scales`.
        """
        if not np.count_nonzero(column_scales * (column_scales - 1)):
            return cls(gram, c, lambda coordinates: coordinates, False, unpenalized_columns)
        gram = gram * column_scales * column_scales[:, None]
        return cls(
            gram,
            c * column_scales,
            lambda coordinates: coordinates * column_scales,
            is_badly_scaled(column_scales, unpenalized_columns),
            unpenalized_columns,
        )

    @classmethod
    def from_problem(
        cls, problem: Problem, column_scales: Array, unpenalized_columns: IndexArray
    ) -> ReducedProblem:
        """Scale the columns of `problem` by `column_scales`, and reduce a `RowProblem` to its row space."""
        if isinstance(problem, GramProblem):
            return cls.from_gram(problem.gram, problem.c, column_scales, unpenalized_columns)
        penalized_scales, badly_scaled = (
            column_scales.copy(),
            is_badly_scaled(column_scales, unpenalized_columns),
        )
        penalized_scales[unpenalized_columns] = 0
        scores, rotate_coordinates = (_reduce_by_qr if badly_scaled else _reduce_by_kernel)(
            problem, penalized_scales
        )
        if len(unpenalized_columns):
            scores = np.hstack([problem.standardise_columns(unpenalized_columns).T, scores])

        def expand_coordinates(coordinates: Array) -> Array:
            coefficients = rotate_coordinates(coordinates[:, len(unpenalized_columns) :])
            coefficients[:, unpenalized_columns] = coordinates[:, : len(unpenalized_columns)]
            return coefficients

        return cls(
            scores.T @ scores,
            problem.y @ scores,
            expand_coordinates,
            badly_scaled,
            np.arange(len(unpenalized_columns)),
        )


def is_badly_scaled(column_scales: Array, unpenalized_columns: IndexArray) -> bool:
    """Return whether the non-zero scales of the penalised columns differ by more than `MAX_SCALE_RATIO`."""
    penalized_scales = (
        np.delete(column_scales, unpenalized_columns) if len(unpenalized_columns) else column_scales
    )
    return bool(
        penalized_scales.max(initial=0.0)
        > MAX_SCALE_RATIO * penalized_scales.min(initial=np.inf, where=penalized_scales > 0)
    )


def compute_pivoted_cholesky(gram: Array) -> tuple[Array, IndexArray]:
    """Return L (p, rank) with L L' = `gram`, and the indices of the rows of L that form a triangle."""
    tolerance = RANK_TOLERANCE * max(1.0, len(gram) / 50) * gram.diagonal().max()
    factor, order, rank, _info = linalg.lapack.dpstrf(gram.T, tol=tolerance, lower=True)
    lower = np.empty((len(gram), rank))
    lower[order - 1] = factor[:, :rank] * (np.arange(len(gram))[:, None] >= np.arange(rank))
    return lower, order[:rank] - 1


def _compute_kernel(columns: StandardisedColumns) -> Array:
    """Return X X', the products between the rows of `columns`."""
    return reduce(operator.iadd, (z.T @ z for _block, z in iter_column_blocks(columns)))


def _reduce_by_kernel(problem: RowProblem, column_scales: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Factorise X = L Q' with Q orthonormal, from X X' = L L'.

    Return L and a function that maps coordinates to standardised coefficients.
    """
    inverse_scale = problem.scaling.inverse_scale[:-1] * column_scales
    kernel = _compute_kernel(problem.columns._replace(inverse_scale=inverse_scale))
    scores, pivots = compute_pivoted_cholesky(kernel)

    def rotate_coordinates(coordinates: Array) -> Array:
        duals = np.zeros((len(coordinates), problem.n))
        if len(pivots) and len(coordinates):
            duals[:, pivots] = linalg.lapack.dtrtrs(scores[pivots].T, coordinates.T)[0].T
        coefficients = problem.multiply_columns(duals)
        coefficients *= column_scales**2
        return coefficients

    return scores, rotate_coordinates


def _reduce_by_qr(problem: RowProblem, column_scales: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Factorise as `_reduce_by_kernel` does, by Householder QR.

    Sorting the columns by decreasing scale preserves the precision of the small ones.
    """
    order = np.argsort(-column_scales, kind="stable")
    z = problem.standardise_columns(order)
    rank = len(compute_pivoted_cholesky(z.T @ z)[1])
    z *= column_scales[order, None]
    q, r, pivots = linalg.qr(z, overwrite_a=True, mode="economic", pivoting=True, check_finite=False)
    scores = np.empty((problem.n, rank))
    scores[pivots] = r[:rank].T
    return scores, lambda coordinates: (coordinates @ q[:, :rank].T)[:, np.argsort(order)] * column_scales


def compute_eigenpairs(gram: Array, max_count: int, badly_scaled: bool) -> tuple[Array, Array]:
    """Return up to `max_count` leading eigenvalues of `gram` above rounding noise, and eigenvectors as
    rows.
    """
    if badly_scaled:
        column_scales = np.sqrt(gram.diagonal())
        order = np.argsort(-column_scales)[: np.count_nonzero(column_scales)]
        cholesky_factor = compute_pivoted_cholesky(
            gram[np.ix_(order, order)] / column_scales[order] / column_scales[order, None]
        )[0]
        left_vectors, singular_values, _right_vectors = linalg.svd(
            cholesky_factor * column_scales[order, None], False, lapack_driver="gesvd"
        )
        eigenvectors = np.zeros((len(singular_values), len(column_scales)))
        eigenvectors[:, order] = left_vectors.T
        return singular_values[:max_count] ** 2, eigenvectors[:max_count]
    if len(gram) > 100 + 15 * max_count and (eigenpairs := compute_leading_eigenpairs(gram, max_count)):
        return eigenpairs
    eigenvalues, eigenvectors, rank_mask = decompose_symmetric(gram, max_count)
    return eigenvalues[rank_mask], eigenvectors[rank_mask]


def decompose_symmetric(gram: Array, count: int) -> tuple[Array, Array, NDArray[np.bool_]]:
    """Return the `count` leading eigenvalues of `gram`, or of each in a stack, with eigenvectors as rows.

    The mask is true for the eigenvalues above rounding noise.
    """
    if gram.ndim == 2 and len(gram) > 4 * count > 0:
        first_index = len(gram) - count + 1
        values, vectors, found_count, *_status = linalg.lapack.dsyevr(
            gram.T, range="I", lower=True, il=first_index, iu=len(gram)
        )
        # In a tight cluster of eigenvalues, LAPACK may return fewer than requested.
        values, vectors = (values[:count], vectors) if found_count == count else np.linalg.eigh(gram)
    else:
        values, vectors = np.linalg.eigh(gram)
    values, vectors = values[..., ::-1][..., :count], vectors.mT[..., ::-1, :][..., :count, :]
    return values, vectors, values > RANK_TOLERANCE * values[..., :1]
