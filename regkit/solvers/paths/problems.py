"""Solver inputs and outputs. Each training set is centred and scaled using only its own rows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import cast

import numpy as np
from numpy.typing import NDArray

from regkit.solvers.compiled import as_readonly_contiguous
from regkit.solvers.moments import Array, Moments
from regkit.solvers.paths.columns import (
    QUANTISATION_SCALE,
    StandardisedColumns,
    compute_column_moments,
    iter_column_blocks,
    quantise_columns,
    write_standardised_columns,
)

IndexArray = NDArray[np.intp]
FULL_SLICE = slice(None)


@dataclass(frozen=True, eq=False)
class ColumnScaling:
    """The centre and scale of the columns [x y]. The centre is `origin + offset`: zero without an
    intercept.
    """

    origin: Array
    offset: Array
    # Standard deviations with divisor n.
    std: Array
    # Root mean squares about the centre, and their reciprocals. Both are zero for an excluded column.
    scale: Array
    inverse_scale: Array

    @classmethod
    def from_variance(cls, origin: Array, offset: Array, variance: Array, intercept: bool) -> ColumnScaling:
        scale = std = np.sqrt(variance)
        if not intercept:
            scale = np.hypot(std, origin + offset)
            # As in glmnet, a constant column is excluded so that it cannot act as an intercept.
            scale[:-1] *= std[:-1] > 0
            origin = offset = np.zeros_like(origin)
        return cls(origin, offset, std, scale, np.divide(1.0, scale, np.zeros(scale.shape), where=scale > 0))


@dataclass(frozen=True, eq=False)
class PathSolution:
    """The coefficients fitted to one training set at each tuning value."""

    scaling: ColumnScaling
    # Shape (tuning values, `columns`), in the data's units. The slopes of all other columns are zero.
    slopes: Array
    columns: IndexArray | slice
    # The maximum violation of the optimality conditions at each tuning value, relative to the penalty.
    optimality_errors: Array

    def to_dense(self, step_indices: int | slice = FULL_SLICE) -> Array:
        """Return the slopes of every column, zeros included, at `step_indices`."""
        slopes = self.slopes[step_indices]
        if isinstance(self.columns, slice):
            return slopes
        dense_slopes = np.zeros((*slopes.shape[:-1], len(self.scaling.scale) - 1))
        dense_slopes[..., self.columns] = slopes
        return dense_slopes

    def unstack(self) -> list[PathSolution]:
        """Return the solution of each fold, if every array has a leading axis of folds."""
        scalings = map(ColumnScaling, *vars(self.scaling).values(), strict=True)
        return list(map(PathSolution, scalings, self.slopes, repeat(self.columns), self.optimality_errors))

    def compute_residuals(
        self,
        x: Array,
        y: Array,
        step_indices: int | slice = FULL_SLICE,
        rows: IndexArray | slice = FULL_SLICE,
    ) -> Array:
        """Return the residuals of `rows`, with one row of output for each tuning value in `step_indices`."""
        origin, offset, active_columns = self.scaling.origin, self.scaling.offset, self.columns
        centred = x[:, active_columns][rows] - origin[:-1][active_columns]
        centred -= offset[:-1][active_columns]
        return cast("Array", ((y[rows] - origin[-1]) - offset[-1]) - self.slopes[step_indices] @ centred.T)

    def compute_mse(self, moments: Moments) -> Array:
        """Return the mean squared error at each tuning value on the rows that `moments` summarises."""
        mean_difference = (moments.origin - self.scaling.origin) + (moments.offset - self.scaling.offset)
        slopes, cross_products = self.to_dense(), moments.cross_products
        products = slopes @ cross_products[..., :-1, :-1]
        products -= 2 * cross_products[..., -1:, :-1]
        sums_of_squares = np.maximum(np.vecdot(products, slopes) + cross_products[..., -1, -1:], 0.0)
        bias = np.matvec(slopes, mean_difference[..., :-1]) - mean_difference[..., -1:]
        return cast("Array", sums_of_squares / moments.total_weight + bias * bias)


class GramProblem:
    """A problem in cross-product form: `gram` holds the columns' correlations, and `c` those with y.

    With an intercept, `moments` may come from `stack_moments`. Every array then has a leading axis of folds.
    """

    def __init__(self, moments: Moments, intercept: bool) -> None:
        self.n, self.moments = moments.n, moments
        variance = moments.cross_products.diagonal(0, -2, -1) / moments.total_weight
        self.scaling = ColumnScaling.from_variance(moments.origin, moments.offset, variance, intercept)
        cross_products = moments.cross_products
        if not intercept:
            cross_products = cross_products + moments.total_weight * np.outer(moments.mean, moments.mean)
        inverse_scale = self.scaling.inverse_scale
        row_factors = (inverse_scale / moments.total_weight)[..., :-1]
        self.gram = cross_products[..., :-1, :-1] * row_factors[..., None]
        self.gram *= inverse_scale[..., None, :-1]
        self.c = cross_products[..., -1, :-1] * row_factors * inverse_scale[..., -1:]

    def compute_gram_rows(self, columns: IndexArray) -> Array:
        """Return the rows of the Gram matrix at the indices `columns`."""
        return self.gram[columns]

    def compute_mse(self, solution: PathSolution) -> Array:
        return solution.compute_mse(self.moments)


@dataclass(frozen=True, eq=False)
class ColumnMajorData:
    """All rows in column-major layout, shared by every fold."""

    xt: Array
    y: Array
    weights: Array
    intercept: bool

    @cached_property
    def quantised_columns(self) -> tuple[NDArray[np.int16], Array]:
        """A 16-bit copy whose centred columns have a norm of `QUANTISATION_SCALE`, and each column's unit."""
        n = len(self.y)
        scaling, unit = self.compute_scaling(np.full(n, 1 / n), 0), np.sqrt(n) / QUANTISATION_SCALE
        quantised = np.empty(self.xt.shape, np.int16)
        quantise_columns(quantised, self.xt, scaling.origin, scaling.offset, scaling.inverse_scale / unit)
        return quantised, scaling.scale[:-1] * unit

    @cached_property
    def _response(self) -> Array:
        return as_readonly_contiguous(self.y[None])

    def compute_scaling(self, normalized_weights: Array, origin_row: int) -> ColumnScaling:
        """Compute the scaling under `normalized_weights`, with row `origin_row` as the origin."""
        origin, offset, variance = np.empty((3, len(self.xt) + 1))
        origin[:-1], origin[-1] = self.xt[:, origin_row], self.y[origin_row]
        compute_column_moments(self.xt, origin_row, normalized_weights, offset, variance)
        compute_column_moments(self._response, origin_row, normalized_weights, offset[-1:], variance[-1:])
        return ColumnScaling.from_variance(origin, offset, variance, self.intercept)


class RowProblem:
    """A problem on a subset of the rows, for data with more columns than rows.

    `y` and each standardised column have unit norm.
    """

    def __init__(self, source: ColumnMajorData, rows: IndexArray) -> None:
        self.n, self.source = len(rows), source
        self.normalized_weights = np.zeros(len(source.y))
        self.normalized_weights[rows] = source.weights[rows] / source.weights[rows].sum()
        self.scaling = scaling = source.compute_scaling(self.normalized_weights, rows[0])
        sqrt_weights = np.sqrt(self.normalized_weights[rows])
        self.columns = StandardisedColumns(
            source.xt, rows, sqrt_weights, scaling.origin, scaling.offset, scaling.inverse_scale
        )
        self.y = (
            ((source.y[rows] - scaling.origin[-1]) - scaling.offset[-1])
            * scaling.inverse_scale[-1]
            * sqrt_weights
        )

    def standardise_columns(self, columns: IndexArray) -> Array:
        """Return the standardised `columns` as the rows of an array."""
        z = np.empty((len(columns), self.n))
        write_standardised_columns(z, self.columns, np.ascontiguousarray(columns))
        return z

    def multiply_columns(self, vectors: Array) -> Array:
        """Return the dot product of each row of `vectors` with every standardised column."""
        products = np.empty((len(vectors), len(self.source.xt)))
        for block, z in iter_column_blocks(self.columns):
            np.matmul(vectors, z.T, out=products[:, block])
        return products

    @cached_property
    def c(self) -> Array:
        return cast("Array", self.multiply_columns(self.y[None])[0])

    def compute_gram_rows(self, columns: IndexArray) -> Array:
        return self.multiply_columns(self.standardise_columns(columns))

    def compute_mse(self, solution: PathSolution) -> Array:
        return solution.compute_residuals(self.source.xt.T, self.source.y) ** 2 @ self.normalized_weights


Problem = GramProblem | RowProblem
