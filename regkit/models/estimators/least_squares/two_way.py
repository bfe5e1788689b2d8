"""The two-way clustered covariance (Cameron, Gelbach and Miller, 2011), with fixest's corrections."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regkit.design import Block, ModelFrame
from regkit.design.keys import rank_codes
from regkit.limits import check_cell_count
from regkit.models.estimators.least_squares.clusters import (
    ClusterKey,
    CodedRows,
    compute_cluster_sums,
    count_clusters,
    find_single_cluster_directions,
    merge_coded_sums,
)
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.models.inference.uncertainty import CoefficientUncertainty
from regkit.solvers import Array
from regkit.solvers.least_squares import LeastSquaresSolution

# Above this condition number, the coefficients' own basis would lose the small eigenvalues to rounding.
MAX_BASIS_CONDITION = 1e6
_KEYS: tuple[ClusterKey, ...] = ("clusters", "second_clusters")


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoWayUncertainty(CoefficientUncertainty):
    # Whether negative eigenvalues were set to zero.
    was_repaired: bool


def estimate_two_way_uncertainty(
    model_frame: ModelFrame,
    solution: LeastSquaresSolution,
    classical: CoefficientUncertainty,
    observation_count: int,
) -> TwoWayUncertainty:
    """Add the meat matrices of both cluster columns, and subtract that of their combinations."""
    no_directions = classical.undefined_directions
    meat, undefined_directions = -_compute_cell_meat(model_frame, solution), []
    for key in _KEYS:
        sums = compute_cluster_sums(model_frame, solution, key, no_directions)
        meat += sums.scores.T @ sums.scores
        undefined_directions.append(find_single_cluster_directions(model_frame, solution, key, sums))
    cluster_count = min(count_clusters(model_frame, key) for key in _KEYS)
    covariance = meat * (cluster_count / (cluster_count - 1) * (observation_count - 1) / classical.df)
    eigenvalues = np.linalg.eigvalsh(covariance)
    was_repaired = bool(eigenvalues[0] < -1e-10 * abs(eigenvalues[-1]))
    uncertainty = replace(
        classical,
        covariance=_clip_eigenvalues(covariance, solution) if was_repaired else covariance,
        df=cluster_count - 1,
        undefined_directions=np.vstack(undefined_directions),
    )
    return TwoWayUncertainty(**vars(uncertainty), was_repaired=was_repaired)


def _compute_cell_meat(model_frame: ModelFrame, solution: LeastSquaresSolution) -> Array:
    """Return the meat matrix of the clusters that combine a value of each column."""
    second_count = count_clusters(model_frame, "second_clusters")
    cell_count = min(model_frame.n, model_frame.cluster_count * second_count)
    check_cell_count(cell_count, solution.rank - solution.intercept)
    codes, scores = CodedRows.from_parts(
        model_frame.reduce(
            partial(_compute_cell_scores, solution, second_count), partial(merge_coded_sums, cell_count)
        )
    )
    ranks, cells = rank_codes(codes)
    if len(cells) < len(codes):
        scores = np.array([np.bincount(ranks, column) for column in scores.T]).T
    return scores.T @ scores


def _compute_cell_scores(solution: LeastSquaresSolution, second_count: int, block: Block) -> list[CodedRows]:
    assert block.clusters is not None and block.second_clusters is not None
    residuals = BlockResiduals.from_solution(solution, block)
    scores = residuals.coordinates * residuals.weighted[:, None]
    return [CodedRows(block.clusters * second_count + block.second_clusters, scores)]


def _clip_eigenvalues(covariance: Array, solution: LeastSquaresSolution) -> Array:
    """Set to zero the negative eigenvalues of the covariance of the coefficients, as fixest does."""
    basis = solution.whitener[solution.independent_mask]
    if solution.intercept:
        basis = np.vstack([solution.evaluate_rows(np.zeros((1, len(solution.centre))))[1], basis])
    if np.linalg.cond(basis) > MAX_BASIS_CONDITION:
        basis = np.eye(len(basis))
    eigenvalues, eigenvectors = np.linalg.eigh(basis @ covariance @ basis.T)
    factor = np.linalg.solve(basis, eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)))
    return np.asarray(factor @ factor.T)
