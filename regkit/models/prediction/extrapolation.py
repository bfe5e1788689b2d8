"""Detect new rows that lie outside the training data, or whose prediction is not estimable."""

import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from regkit.design import Block, ModelFrame
from regkit.design.values import Mask
from regkit.solvers import Array, Moments
from regkit.solvers.least_squares import EPSILON, LeastSquaresSolution

# Up to this column count, and given enough rows, distances use the full covariance matrix.
MAX_FULL_COVARIANCE_COLUMNS = 200
MAX_PCA_ROWS = 500
MAX_COMPACT_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class TrainingRegion:
    """The region of the predictor space that the training rows cover.

    With z = (x − centre) × scale and t = z @ axes, a row is an outlier if Σ t² / variances exceeds
    `limit`, or if its squared distance from the axes, Σ z² − Σ t², exceeds `off_axes`.
    """

    centre: Array
    scale: Array
    axes: Array
    variances: Array
    limit: float
    off_axes: float | None

    @classmethod
    def from_model_frame(cls, model_frame: ModelFrame) -> TrainingRegion:
        if model_frame.design.formula.is_compact:
            return _build_compact_region(model_frame)
        return cls.from_complete_rows(model_frame)

    @classmethod
    def from_complete_rows(cls, model_frame: ModelFrame) -> TrainingRegion:
        column_count = sum(model_frame.design.term_widths)
        use_full_covariance = (
            column_count <= MAX_FULL_COVARIANCE_COLUMNS and model_frame.n > 2 * column_count + 1
        )
        region = (
            _build_leverage_region(model_frame)
            if use_full_covariance
            else _build_pca_region(model_frame.rows.x)
        )
        limit, off_axes = (
            model_frame.reduce(partial(_compute_max_distances, region), _merge_maxima) * (1 + 1e-6)
        ).tolist()
        if use_full_covariance:
            # A row of leverage h has distance h / (1 − h) when left out of the fit, which is the distance to
            # expect of new rows.
            return replace(region, limit=limit / (1 - min(limit, 0.75)))
        return replace(region, limit=limit, off_axes=off_axes + 1e-9)

    def compute_distances(self, x: Array) -> tuple[Array, Array]:
        """Return each row's score distance and orthogonal distance; the former twice if `off_axes` is
        None.
        """
        z = x - self.centre
        z *= self.scale
        z[np.isnan(z)] = 0
        squared_scores = np.square(z @ self.axes)
        score_distances = squared_scores @ (1 / self.variances)
        return score_distances, score_distances if self.off_axes is None else np.einsum(
            "ij,ij->i", z, z
        ) - squared_scores.sum(axis=1)

    def flag_outliers(self, x: Array) -> Mask:
        """Return the mask of the rows of `x` that lie outside the region."""
        score_distances, orthogonal_distances = self.compute_distances(x)
        return (score_distances > self.limit) | (
            self.off_axes is not None and orthogonal_distances > self.off_axes
        )


def _merge_maxima(first: Array, second: Array) -> Array:
    return np.maximum(first, second)


def _compute_max_distances(region: TrainingRegion, block: Block) -> Array:
    return np.max(region.compute_distances(block.x), axis=1)


def _compute_unweighted_moments(block: Block) -> Moments:
    return Moments.from_arrays(block.x, block.y)


def _invert_scales(scales: Array) -> Array:
    return 1 / np.where(scales > 0, scales, 1)


def _build_compact_region(model_frame: ModelFrame) -> TrainingRegion:
    """Build the region of the numeric columns, with each missing value at its column's mean."""
    design, rows = model_frame.design, model_frame.rows
    step = -(-len(rows.y) // MAX_COMPACT_ROWS)
    is_factor = np.array([column[0][0] in design.levels for column in design.columns], bool)
    x = np.ma.masked_invalid(rows.x[::step])
    x = np.where(x.mask, x.mean(axis=0).filled(0), x.data) * ~is_factor
    complete_rows = Block(x, rows.y[::step], None, None)
    region = TrainingRegion.from_complete_rows(
        ModelFrame(design, model_frame.table, model_frame.used_mask, complete_rows, len(x), (), False)
    )
    # A level index is not a distance, so its scale is negligible.
    return replace(region, scale=np.where(is_factor, 1e-100, region.scale))


def _build_leverage_region(model_frame: ModelFrame) -> TrainingRegion:
    """Build a region from the leverage that the numeric columns add to that of the categorical columns.

    Excluding the latter prevents one rare level from masking outliers.
    """
    moments, design = model_frame.reduce(_compute_unweighted_moments, operator.add), model_frame.design
    scale = _invert_scales(np.sqrt(moments.cross_products.diagonal()[:-1]))
    numeric_mask = np.array(
        [any(isinstance(part[1], int) for part in column) for column in design.columns], bool
    )
    order, identity = np.argsort(numeric_mask, kind="stable"), np.eye(len(scale))
    # The small ridge gives a very large distance to a row that violates an exact linear dependency.
    correlations = moments.cross_products[:-1, :-1] * scale * scale[:, None] + 1e-10 * identity
    whitener = solve_triangular(np.linalg.cholesky(correlations[np.ix_(order, order)]), identity, lower=True)
    axes = whitener.T[np.argsort(order)][:, numeric_mask[order] | ~numeric_mask.any()]
    return TrainingRegion(moments.mean[:-1], scale, axes, np.ones(axes.shape[1]), 0.0, None)


def _build_pca_region(x: Array) -> TrainingRegion:
    """Build a region from the leading principal components of half of the rows.

    The other rows then calibrate the distances to expect of new rows.
    """
    n, p = x.shape
    sampled_rows = x[np.random.default_rng(0).permutation(n)[: 2 * MAX_PCA_ROWS]]
    training_rows = sampled_rows[: (len(sampled_rows) + 1) // 2]
    centre, scale = training_rows.mean(axis=0), _invert_scales((sampled_rows - sampled_rows[0]).std(axis=0))
    z = (training_rows - centre) * scale
    eigenvalues, eigenvectors = np.linalg.eigh(z @ z.T)
    component_count = min(
        5 if p > 2_000 else 20, len(z) // 4, p // 2, int(np.sum(eigenvalues > 1e-9 * eigenvalues[-1]))
    )
    eigenvalues, eigenvectors = (
        eigenvalues[::-1][:component_count],
        eigenvectors[:, ::-1][:, :component_count],
    )
    return TrainingRegion(centre, scale, z.T @ (eigenvectors / np.sqrt(eigenvalues)), eigenvalues, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class AliasRelations:
    """The exact linear dependencies among the design columns.

    In the training rows, column `columns[j]` of x − centre equals (x − centre) @ recipes[:, j]. The
    least-squares prediction is not estimable for a row that violates such a relation.
    """

    columns: tuple[int, ...]
    recipes: Array
    tolerances: Array

    @classmethod
    def from_solution(cls, model_frame: ModelFrame, solution: LeastSquaresSolution) -> AliasRelations:
        columns = tuple(solution.dependencies)
        coefficients = (
            np.array([*solution.dependencies.values()])
            .reshape(len(columns), len(solution.independent_mask))
            .T
        )
        relations = cls(columns, coefficients, np.zeros(len(columns)))
        if not columns:
            return relations
        max_deviations = model_frame.reduce(
            partial(_compute_max_deviations, relations, solution.centre), _merge_maxima
        )
        return replace(relations, tolerances=2 * max_deviations)

    def compute_deviations(self, centred: Array) -> Array:
        """Return the deviation of each row of `centred` from each relation."""
        return centred[:, list(self.columns)] - centred @ self.recipes

    def flag_violations(self, x: Array, centre: Array) -> Mask:
        """Return a mask, with one column for each relation, of the rows of `x` that violate it."""
        centred = x - centre
        error_bounds = 1e-7 * np.abs(centred) + 8 * EPSILON * np.abs(centre)
        rounding_tolerances = error_bounds[:, list(self.columns)] + error_bounds @ np.abs(self.recipes)
        return np.abs(self.compute_deviations(centred)) > self.tolerances + rounding_tolerances


def _compute_max_deviations(aliases: AliasRelations, centre: Array, block: Block) -> Array:
    return np.abs(aliases.compute_deviations(block.x - centre)).max(axis=0)
