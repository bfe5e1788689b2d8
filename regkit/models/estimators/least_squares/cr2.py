"""The CR2 covariance and its small-sample degrees of freedom, in the notation of `clusters`."""

from dataclasses import dataclass

import numpy as np

from regkit.design import ModelFrame
from regkit.limits import check_cell_count
from regkit.models.estimators.least_squares.clusters import (
    ClusterSpectra,
    ClusterSums,
    compute_gram_matrices,
    count_spectrum_rows,
    decompose_clusters,
    iter_cluster_rows,
)
from regkit.models.inference.uncertainty import CoefficientUncertainty
from regkit.solvers import Array
from regkit.solvers.least_squares import LeastSquaresSolution

MAX_BATCH_CELLS = 4_000_000
# The floating-point operations allowed for the terms between clusters in one joint test.
MAX_CROSS_TERM_OPERATIONS = 1e9


def compute_cr2_meat(
    model_frame: ModelFrame, solution: LeastSquaresSolution, sums: ClusterSums
) -> tuple[Array, list[ClusterSpectra]]:
    """Return the CR2 meat matrix and the spectra of all clusters.

    Bell and McCaffrey (2002) adjust the score to Q'(I − QQ')^(−1/2) e, which equals (I − Q'Q)^(−1/2) Q'e.
    """
    check_cell_count(count_spectrum_rows(model_frame.n, len(sums.codes), solution.rank), solution.rank)
    batches = [
        decompose_clusters(codes, rows, compute_gram_matrices(rows))
        for codes, rows in iter_cluster_rows(model_frame, solution, "clusters", sums.codes)
    ]
    scores = sums.scores[np.argsort(sums.codes)]
    for batch in batches:
        projections = np.matvec(batch.eigenvectors, scores[batch.codes])
        scores[batch.codes] += np.vecmat(projections * (batch.inverse_roots - 1), batch.eigenvectors)
    return scores.T @ scores, batches


@dataclass(frozen=True, eq=False, kw_only=True)
class CR2Uncertainty(CoefficientUncertainty):
    """A CR2 covariance, whose degrees of freedom match the variance of each test's covariance estimate.

    Under independent errors of equal variance, the adjusted scores of clusters g and h along some directions
    have covariance P[g, h] = S[g] δ[g, h] − T[g] T[h]', where T[g] is directions × rank.
    """

    spectra: list[ClusterSpectra]

    def compute_df(self, combinations: Array) -> Array:
        """Return the Bell-McCaffrey degrees of freedom, tr(P)² / tr(P²), where tr(P) is 1."""
        df, norms = super().compute_df(combinations), np.linalg.norm(combinations, axis=1)
        indices = np.flatnonzero((norms > 0) & ~self.is_undefined(combinations))
        cluster_count, rank = self.df + 1, len(self.covariance)
        batch_size = max(MAX_BATCH_CELLS // (cluster_count * rank), 1)
        for start in range(0, len(indices), batch_size):
            batch = indices[start : start + batch_size]
            directions = combinations[batch] / norms[batch, None]
            own_factors = (_compute_own_factors(spectra, directions) for spectra in self.spectra)
            own_terms = np.concatenate([np.vecdot(factors, factors) for factors in own_factors]) ** 2
            cross_factors = _compute_cross_factors(self.spectra, directions)
            gram_matrices = compute_gram_matrices(np.ascontiguousarray(cross_factors.swapaxes(0, 1)))
            own_terms -= np.vecdot(cross_factors, cross_factors) ** 2
            df[batch] = 1 / (own_terms.sum(axis=0) + np.sum(gram_matrices**2, axis=(1, 2)))
        return df

    def scale_wald_statistic(self, wald: float, directions: Array) -> tuple[float, float]:
        """Apply the approximate Hotelling T² test of Tipton and Pustejovsky (2015), clubSandwich's HTZ."""
        q = len(directions)
        if not q or np.isnan(wald):
            return np.nan, self.df
        if q == 1:
            return wald, float(self.compute_df(directions)[0])
        eta = q * (q + 1) / self._compute_total_variance(directions)
        return (wald * (eta - q + 1) / (eta * q), eta - q + 1) if eta > q - 1 else (np.nan, self.df)

    def _compute_total_variance(self, directions: Array) -> float:
        """Return the sum over g and h of tr(P[g, h]²) + tr(P[g, h])².

        The terms between different clusters are negligible unless both have high leverage. Beyond
        `MAX_CROSS_TERM_OPERATIONS`, they are summed over the clusters with the largest T only.
        """
        q, rank = directions.shape
        total, codes, sizes = 0.0, [], []
        for spectra in self.spectra:
            own_factors = _compute_own_factors(spectra, directions)
            own_terms = compute_gram_matrices(own_factors)
            total += np.sum(own_terms**2) + np.sum(np.trace(own_terms, axis1=1, axis2=2) ** 2)
            codes.append(spectra.codes)
            sizes.append(
                np.vecdot(np.sum(own_factors**2, axis=1), spectra.eigenvalues * spectra.inverse_roots**2)
            )
        max_count = int((MAX_CROSS_TERM_OPERATIONS / rank) ** 0.5 / q) + 2
        largest_codes = np.concatenate(codes)[np.argsort(-np.concatenate(sizes))[:max_count]]
        cross_factors = _compute_cross_factors(
            [spectra.take_clusters(largest_codes) for spectra in self.spectra], directions
        )
        for index in range(1, len(cross_factors)):
            cross_terms = (cross_factors[:index].reshape(-1, rank) @ cross_factors[index].T).reshape(-1, q, q)
            total += 2 * (np.sum(cross_terms * cross_terms.mT) + np.sum(np.trace(cross_terms, 0, 1, 2) ** 2))
        return float(total)


def _compute_own_factors(spectra: ClusterSpectra, directions: Array) -> Array:
    """Return Z, shape (clusters, directions, r), such that P[g, g] = Z[g] Z[g]'."""
    weights = np.sqrt(spectra.eigenvalues * (spectra.inverse_roots > 0))
    return directions @ spectra.eigenvectors.mT * weights[:, None]


def _compute_cross_factors(batches: list[ClusterSpectra], directions: Array) -> Array:
    """Return T for the clusters of all `batches`, shape (clusters, directions, rank)."""
    return np.concatenate(
        [
            (directions @ batch.eigenvectors.mT * (batch.eigenvalues * batch.inverse_roots)[:, None])
            @ batch.eigenvectors
            for batch in batches
        ]
    )
