"""Functions of one or two columns, stored as values at the nodes of a grid and interpolated linearly."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray

from regkit.solvers import Array
from regkit.solvers.compiled import compile_strict

type Indices = NDArray[np.int32]

# The corners of this many rows stay in the CPU cache.
BATCH_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Axis:
    """The nodes of one column: its knots or its levels, then one node for a missing or unseen value."""

    column: int
    # Increasing; empty for a factor. A function is constant beyond the outer knots.
    knots: Array
    # The node of each level, then of a missing value, then of an unseen level; empty for a numeric column.
    level_nodes: Indices

    @property
    def is_factor(self) -> bool:
        return not len(self.knots)

    @cached_property
    def size(self) -> int:
        return 1 + (int(self.level_nodes[-1]) if self.is_factor else len(self.knots))

    def locate(self, values: Array) -> Array:
        """Return the fractional node index of each of `values`. A factor's unseen level has the value -1."""
        if self.is_factor:
            return self.level_nodes[np.nan_to_num(values, nan=-2).round().astype(np.intp)].astype(float)
        positions = np.empty(len(values))
        _locate_values(np.array(values), self.knots, positions)
        return positions


# No axis for the intercept, one for a curve or a factor, and two for an interaction.
type Axes = tuple[Axis, ...]


def count_nodes(axes: Axes) -> int:
    return prod([axis.size for axis in axes])


class LocatedRows:
    """The rows `x`, with their positions on each axis cached. Node values are flat, in row-major order."""

    def __init__(self, x: Array) -> None:
        self.x, self._origin = x, np.zeros(len(x))
        self._positions: dict[Axis, Array] = {}
        self._corners: dict[Axes, tuple[Indices, Array]] = {}

    def get_positions(self, axis: Axis) -> Array:
        if axis not in self._positions:
            self._positions[axis] = axis.locate(self.x[:, axis.column])
        return self._positions[axis]

    def _get_coordinates(self, axes: Axes) -> list[Array]:
        return [*map(self.get_positions, axes), self._origin, self._origin][:2]

    def interpolate(self, axes: Axes, node_values: Array) -> Array:
        """Return the value at each row of the function with `node_values`."""
        values = np.empty(len(self.x))
        _interpolate(*self._get_coordinates(axes), node_values.reshape(count_nodes(axes[:1]), -1), values)
        return values

    def sum_by_node(self, axes: Axes, row_values: Array) -> Array:
        """Apply the transpose of `interpolate` to `row_values`."""
        sums = np.zeros((count_nodes(axes[:1]), count_nodes(axes[1:])))
        _spread(*self._get_coordinates(axes), row_values, sums)
        return sums.ravel()

    def find_corners(self, axes: Axes, rows: slice = slice(None)) -> tuple[Indices, Array]:
        """Return the nodes and the interpolation weights of `rows`, each of shape (corners, rows)."""
        row_count = len(self._origin[rows])
        # A search asks for the same corners in every round. Those of a small table are worth keeping.
        is_cacheable = row_count == len(self._origin) <= BATCH_ROWS
        if is_cacheable and axes in self._corners:
            return self._corners[axes]
        nodes, weights = np.zeros((1, row_count), np.int32), np.ones((1, row_count))
        for axis in axes:
            positions = self.get_positions(axis)[rows]
            lower = np.minimum(positions.astype(np.int32), axis.size - 2 + axis.is_factor)
            nodes = nodes * axis.size + lower
            if not axis.is_factor:
                upper_weights = weights * (positions - lower)
                nodes = np.concatenate([nodes, nodes + 1])
                weights = np.concatenate([weights - upper_weights, upper_weights])
        if is_cacheable:
            self._corners[axes] = nodes, weights
        return nodes, weights

    def compute_node_products(self, terms: Sequence[Axes], first_term: int, weights: Array) -> Array:
        """Return the weighted products of the nodes of `terms[first_term:]` with those of all `terms`."""
        offsets = np.cumsum([0, *map(count_nodes, terms)]).tolist()
        first_node = offsets[first_term]
        products = np.zeros((offsets[-1] - first_node, offsets[-1]))
        for start in range(0, len(weights), BATCH_ROWS):
            rows = slice(start, start + BATCH_ROWS)
            nodes, values = zip(*(self.find_corners(axes, rows) for axes in terms), strict=True)
            _add_products(
                np.concatenate(
                    [term_nodes + offset for term_nodes, offset in zip(nodes, offsets, strict=False)]
                ),
                np.concatenate(values) * np.sqrt(weights[rows]),
                sum(map(len, nodes[:first_term])),
                first_node,
                products,
            )
        products[:, first_node:] += products[:, first_node:].T
        return products


@dataclass(frozen=True, eq=False)
class GridFunction:
    """One fitted term. `values` is flat, and averages zero over the training rows."""

    axes: Axes
    values: Array
    # The standard deviation of the term over the training rows.
    importance: float
    # The posterior standard deviation at each node; empty for an interaction and in a saved file.
    standard_errors: Array


@compile_strict
def _locate_values(values: Array, knots: Array, positions: Array) -> None:
    for row in range(len(values)):
        # A binary search without branches, which random values would mispredict.
        value, lower, count = values[row], 0, len(knots) - 1
        while count > 1:
            half = count >> 1
            lower += half * (knots[np.uint32(lower + half)] <= value)
            count -= half
        fraction = (value - knots[lower]) / (knots[lower + 1] - knots[lower])
        positions[row] = len(knots) if np.isnan(fraction) else lower + min(max(fraction, 0.0), 1.0)


@compile_strict
def _interpolate(first: Array, second: Array, grid: Array, values: Array) -> None:
    for row in range(len(values)):
        i, j = np.uint32(first[row]), np.uint32(second[row])
        a, b = first[row] - i, second[row] - j
        next_i, next_j = np.uint32(i + (a > 0)), np.uint32(j + (b > 0))
        low = grid[i, j] + b * (grid[i, next_j] - grid[i, j])
        high = grid[next_i, j] + b * (grid[next_i, next_j] - grid[next_i, j])
        values[row] = low + a * (high - low)


@compile_strict
def _spread(first: Array, second: Array, values: Array, grid: Array) -> None:
    for row in range(len(values)):
        i, j = np.uint32(first[row]), np.uint32(second[row])
        a, b = first[row] - i, second[row] - j
        next_i, next_j = np.uint32(i + (a > 0)), np.uint32(j + (b > 0))
        low, high = (1 - a) * values[row], a * values[row]
        grid[i, j] += (1 - b) * low
        grid[next_i, j] += (1 - b) * high
        if b > 0:
            grid[i, next_j] += b * low
            grid[next_i, next_j] += b * high


@compile_strict
def _add_products(nodes: Indices, values: Array, first_corner: int, first_node: int, products: Array) -> None:
    """Add each corner's products with itself (halved) and the earlier ones, from `first_corner` on.

    `nodes` and `values` have shape (corners, rows). The inner loop touches one small tile of `products`.
    """
    for first in range(first_corner, len(nodes)):
        for second in range(first + 1):
            factor = 0.5 if first == second else 1.0
            for row in range(nodes.shape[1]):
                product = factor * values[first, row] * values[second, row]
                products[np.uint32(nodes[first, row] - first_node), np.uint32(nodes[second, row])] += product
