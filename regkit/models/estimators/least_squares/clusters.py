"""Sums and hat-matrix spectra by cluster, for the cluster-robust covariances.

Cluster g has orthonormal coordinates Q (rows × rank) and residuals e, both multiplied by √weight. Its score
is Q'e, and its hat matrix QQ' has the same non-zero eigenvalues as Q'Q. The cost is therefore linear in the
size of a cluster.
"""

import operator
from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from regkit.design import Block, ModelFrame
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.solvers import Array
from regkit.solvers.least_squares import LeastSquaresSolution

# An eigenvalue of a cluster's hat matrix above this threshold is rounded to 1.
UNIT_EIGENVALUE_THRESHOLD = 1 - 1e-8
# Compressing the rows of clusters by QR costs several passes, so it waits until they hold this many cells.
MAX_UNCOMPRESSED_CELLS = 16_000_000
MIN_SAMPLED_ROWS = 2000
MAX_DENSE_SUM_CELLS = 2_000_000

type Codes = NDArray[np.intp]
# The attribute of `Block` that identifies the clusters.
type ClusterKey = Literal["clusters", "second_clusters", "times"]


def count_clusters(model_frame: ModelFrame, key: ClusterKey) -> int:
    columns = {"clusters": "cluster", "second_clusters": "second_cluster", "times": "time"}
    return len(model_frame.key_labels[getattr(model_frame, columns[key])])


class CodedRows(NamedTuple):
    """Rows of `values`, each with an integer code."""

    codes: Codes
    values: Array

    @classmethod
    def from_parts(cls, parts: list[CodedRows]) -> CodedRows:
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def sum_by_code(self) -> CodedRows:
        """Return one row for each distinct code."""
        indices, codes = pd.factorize(self.codes)
        indicator_matrix = csr_array((np.ones(len(indices)), indices, np.arange(len(indices) + 1))).T
        return CodedRows(codes, indicator_matrix @ self.values)


def merge_coded_sums(code_count: int, first: list[CodedRows], second: list[CodedRows]) -> list[CodedRows]:
    # Aggregating only above 2 × `code_count` rows keeps the cost linear with many small clusters.
    parts = first + second
    if sum(len(part.codes) for part in parts) > 2 * code_count:
        return [CodedRows.from_parts(parts).sum_by_code()]
    return parts


class ClusterSums(NamedTuple):
    """Sums over the rows of each cluster."""

    codes: Codes
    scores: Array
    leverages: Array
    # Each cluster's share of the classical variance of each direction that was requested.
    variance_shares: Array

    @property
    def effective_counts(self) -> Array:
        """The effective number of clusters of each direction (Carter, Schnepel and Steigerwald, 2017)."""
        return 1 / np.sum(self.variance_shares**2, axis=0)


def compute_cluster_sums(
    model_frame: ModelFrame, solution: LeastSquaresSolution, key: ClusterKey, directions: Array
) -> ClusterSums:
    """Return the sums of each cluster in one pass. `directions` are rows of unit norm."""
    cluster_count = count_clusters(model_frame, key)
    # One row of sums for every cluster and block costs less than hashing, unless clusters hold few rows.
    if cluster_count * (solution.rank + 1 + len(directions)) <= min(model_frame.n, MAX_DENSE_SUM_CELLS):
        summarise = partial(_sum_block_densely, solution, key, directions, cluster_count)
        codes, sums = np.arange(cluster_count), model_frame.reduce(summarise, operator.add, cluster_count)
    else:
        parts = model_frame.reduce(
            partial(_sum_block, solution, key, directions), partial(merge_coded_sums, cluster_count)
        )
        codes, sums = CodedRows.from_parts(parts).sum_by_code()
    return ClusterSums(codes, sums[:, : solution.rank], sums[:, solution.rank], sums[:, solution.rank + 1 :])


def _sum_block(
    solution: LeastSquaresSolution, key: ClusterKey, directions: Array, block: Block
) -> list[CodedRows]:
    return [CodedRows(getattr(block, key), _compute_summands(solution, directions, block, "C")).sum_by_code()]


def _sum_block_densely(
    solution: LeastSquaresSolution, key: ClusterKey, directions: Array, cluster_count: int, block: Block
) -> Array:
    codes, columns = getattr(block, key), _compute_summands(solution, directions, block, "F").T
    return np.array([np.bincount(codes, column, cluster_count) for column in columns]).T


def _compute_summands(
    solution: LeastSquaresSolution, directions: Array, block: Block, order: Literal["C", "F"]
) -> Array:
    """Return each row's score, leverage and squared projections on `directions`."""
    residuals, rank = BlockResiduals.from_solution(solution, block), solution.rank
    values = np.empty((len(block.y), rank + 1 + len(directions)), order=order)
    np.multiply(residuals.coordinates, residuals.weighted[:, None], out=values[:, :rank])
    values[:, rank] = residuals.leverage
    np.square(residuals.coordinates @ directions.T, out=values[:, rank + 1 :])
    return values


class _ClusterRows(NamedTuple):
    """For each cluster, rows F such that F'F = Q'Q: at most `rank` of them once compressed."""

    parts: list[CodedRows]
    row_count: int

    def iter_batches(self) -> Iterator[tuple[Codes, Array]]:
        """Yield the codes and the rows, shape (clusters, rows, rank), of clusters of equal size."""
        codes, values = CodedRows.from_parts(self.parts)
        order = np.argsort(codes, kind="stable")
        unique_codes, starts, sizes = np.unique(codes[order], return_index=True, return_counts=True)
        for size in np.unique(sizes):
            yield unique_codes[sizes == size], values[order[starts[sizes == size, None] + np.arange(size)]]

    def compress(self) -> _ClusterRows:
        parts = []
        for codes, rows in self.iter_batches():
            factors = np.asarray(np.linalg.qr(rows, mode="r")) if rows.shape[1] > rows.shape[2] else rows
            parts.append(CodedRows(np.repeat(codes, factors.shape[1]), factors.reshape(-1, rows.shape[2])))
        return _ClusterRows(parts, sum(len(part.codes) for part in parts))


def _compute_coordinates(
    solution: LeastSquaresSolution, block: Block, rows: slice | NDArray[np.bool]
) -> Array:
    """Return the orthonormal coordinates of `rows` of `block`, multiplied by √weight."""
    _deviations, coordinates = solution.compute_deviations(block.x[rows])
    if block.weights is not None:
        coordinates *= np.sqrt(block.weights[rows])[:, None]
    return coordinates


def _select_cluster_rows(
    solution: LeastSquaresSolution, key: ClusterKey, selected_mask: NDArray[np.bool], block: Block
) -> _ClusterRows:
    codes = getattr(block, key)
    row_mask = selected_mask[codes]
    coordinates = _compute_coordinates(solution, block, slice(None) if row_mask.all() else row_mask)
    return _ClusterRows([CodedRows(codes[row_mask], coordinates)], len(coordinates))


def _merge_cluster_rows(max_row_count: int, first: _ClusterRows, second: _ClusterRows) -> _ClusterRows:
    merged = _ClusterRows(first.parts + second.parts, first.row_count + second.row_count)
    return merged.compress() if merged.row_count > max_row_count else merged


class ClusterSpectra(NamedTuple):
    """The eigendecomposition of Q'Q for a batch of clusters."""

    codes: Codes
    # Shapes (clusters, r) and (clusters, r, rank), where r is the lesser of the cluster size and the rank.
    eigenvalues: Array
    eigenvectors: Array

    @property
    def inverse_roots(self) -> Array:
        """1 / √(1 − eigenvalue), and 0 for an eigenvalue of 1, as in the Moore-Penrose inverse."""
        return np.where(self.eigenvalues < UNIT_EIGENVALUE_THRESHOLD, 1 - self.eigenvalues, np.inf) ** -0.5

    def take_clusters(self, codes: Codes) -> ClusterSpectra:
        mask = np.isin(self.codes, codes)
        return ClusterSpectra(self.codes[mask], self.eigenvalues[mask], self.eigenvectors[mask])


def count_spectrum_rows(row_count: int, cluster_count: int, rank: int) -> int:
    """Return an upper bound on the number of eigenvectors of `cluster_count` clusters."""
    return min(row_count, cluster_count * rank)


def iter_cluster_rows(
    model_frame: ModelFrame, solution: LeastSquaresSolution, key: ClusterKey, codes: Codes
) -> Iterator[tuple[Codes, Array]]:
    """Collect the rows of the clusters with `codes` in one pass, and yield them in batches."""
    rank = solution.rank
    selected_mask = np.zeros(count_clusters(model_frame, key), bool)
    selected_mask[codes] = True
    max_row_count = max(
        2 * count_spectrum_rows(model_frame.n, len(codes), rank), MAX_UNCOMPRESSED_CELLS // rank
    )
    return cast(
        "Iterator[tuple[Codes, Array]]",
        model_frame.reduce(
            partial(_select_cluster_rows, solution, key, selected_mask),
            partial(_merge_cluster_rows, max_row_count),
        ).iter_batches(),
    )


def compute_gram_matrices(rows: Array) -> Array:
    """Return the smaller of F'F and FF' for each matrix F of `rows`."""
    return rows.mT @ rows if rows.shape[1] >= rows.shape[2] else rows @ rows.mT


def decompose_clusters(codes: Codes, rows: Array, gram_matrices: Array) -> ClusterSpectra:
    eigenvalues, vectors = np.linalg.eigh(gram_matrices)
    eigenvalues, eigenvectors = np.maximum(eigenvalues, 0), vectors.mT
    if rows.shape[1] < rows.shape[2]:
        # The vector of a zero eigenvalue has weight 0 in every formula, so it need not have unit norm.
        eigenvectors = eigenvectors @ rows / np.sqrt(np.maximum(eigenvalues, 1e-14))[:, :, None]
    return ClusterSpectra(codes, eigenvalues, eigenvectors)


def _compute_parity_grams(solution: LeastSquaresSolution, key: ClusterKey, step: int, block: Block) -> Array:
    """Return Q'Q over every `step`-th row of the clusters with even codes, then of those with odd codes."""
    coordinates = _compute_coordinates(solution, block, slice(None, None, step))
    odd_mask = getattr(block, key)[::step] % 2 == 1
    return np.array([rows.T @ rows for rows in (coordinates[~odd_mask], coordinates[odd_mask])])


def _has_two_full_rank_halves(
    model_frame: ModelFrame, solution: LeastSquaresSolution, key: ClusterKey
) -> bool:
    """Return whether samples from two disjoint sets of clusters each determine every coefficient."""
    # An odd step does not select one parity from clusters that alternate.
    step = model_frame.n // max(8 * solution.rank, MIN_SAMPLED_ROWS) | 1
    grams = model_frame.reduce(partial(_compute_parity_grams, solution, key, step), operator.add)
    return bool(np.linalg.eigvalsh(grams).min() > 1 - UNIT_EIGENVALUE_THRESHOLD)


def find_single_cluster_directions(
    model_frame: ModelFrame, solution: LeastSquaresSolution, key: ClusterKey, sums: ClusterSums
) -> Array:
    """Return the directions that cannot be estimated without one of the clusters: its unit eigenvectors."""
    directions = [np.empty((0, solution.rank))]
    # The eigenvalues of a cluster sum to its leverage, so at most `rank` clusters are candidates.
    candidate_codes = sums.codes[sums.leverages > UNIT_EIGENVALUE_THRESHOLD]
    if candidate_codes.size and not _has_two_full_rank_halves(model_frame, solution, key):
        for codes, rows in iter_cluster_rows(model_frame, solution, key, candidate_codes):
            gram_matrices = compute_gram_matrices(rows)
            # The Frobenius norm is an upper bound on the largest eigenvalue.
            mask = np.linalg.norm(gram_matrices, axis=(1, 2)) > UNIT_EIGENVALUE_THRESHOLD
            spectra = decompose_clusters(codes[mask], rows[mask], gram_matrices[mask])
            directions.append(spectra.eigenvectors[spectra.inverse_roots == 0])
    return np.vstack(directions)
