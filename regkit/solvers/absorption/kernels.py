"""numba kernels for absorption: sweeps over the rows, and an approximate Cholesky factorisation.

`other_codes` has shape (rows, other factors), and indexes the concatenated levels of those factors. `factors`
is a tuple with one item for each of them: numba knows its length when it compiles, and unrolls the loop.
Empty `weights` stand for ones.
"""

from typing import Any

import numpy as np

from regkit.solvers.compiled import compile_strict


@compile_strict
def compute_residuals(
    factors: tuple[int, ...],
    leading_codes: Any,
    other_codes: Any,
    weights: Any,
    leading_weights: Any,
    column: Any,
    offset: float,
    effects: Any,
    means: Any,
    residuals: Any,
    level_sums: Any,
) -> float:
    """Subtract `offset`, the other factors' `effects`, then the leading factor's means from `column`.

    Fill `means`, `residuals` and their weighted `level_sums` by level of the other factors, and return the
    weighted sum of squared residuals.
    """
    has_weights, factor_count = len(weights) > 0, len(factors)
    means.fill(0.0)
    level_sums.fill(0.0)
    for row in range(len(residuals)):
        value = column[row] - offset
        for factor in range(factor_count):
            value -= effects[other_codes[row, factor]]
        residuals[row] = value
        means[leading_codes[row]] += value * weights[row] if has_weights else value
    for level in range(len(means)):
        means[level] /= leading_weights[level]
    sum_sq = 0.0
    for row in range(len(residuals)):
        value = residuals[row] - means[leading_codes[row]]
        residuals[row] = value
        weighted_value = value * weights[row] if has_weights else value
        sum_sq += weighted_value * value
        for factor in range(factor_count):
            level_sums[other_codes[row, factor]] += weighted_value
    return sum_sq


@compile_strict
def copy_codes(codes: Any, weights: Any, start: int, output: Any, column: int, level_weights: Any) -> None:
    """Write `codes` + `start` into `column` of `output`, and add each row's weight to `level_weights`."""
    has_weights = len(weights) > 0
    for row in range(len(codes)):
        code = np.uint32(codes[row])
        output[row, column] = code + start
        level_weights[code] += weights[row] if has_weights else 1.0


@compile_strict
def group_rows(
    leading_codes: Any,
    other_codes: Any,
    weights: Any,
    positions: Any,
    grouped_codes: Any,
    grouped_weights: Any,
) -> None:
    """Sort the rows by leading level. `positions` holds each level's start, and is advanced to its end."""
    for row in range(len(leading_codes)):
        position = positions[leading_codes[row]]
        positions[leading_codes[row]] = position + 1
        for factor in range(other_codes.shape[1]):
            grouped_codes[position, factor] = other_codes[row, factor]
        if len(weights):
            grouped_weights[position] = weights[row]


@compile_strict
def multiply_schur(
    factors: tuple[int, ...],
    ends: Any,
    other_codes: Any,
    weights: Any,
    leading_weights: Any,
    effects: Any,
    product: Any,
) -> None:
    """Fill `product` with the Schur complement times `effects`, given the rows of `group_rows`."""
    has_weights, start = len(weights) > 0, np.uint64(0)
    product.fill(0.0)
    for level in range(len(ends)):
        total = 0.0
        for row in range(start, ends[level]):
            value = 0.0
            for factor in range(len(factors)):
                value += effects[other_codes[row, factor]]
            total += value * weights[row] if has_weights else value
        mean = total / leading_weights[level]
        for row in range(start, ends[level]):
            value = -mean
            for factor in range(len(factors)):
                value += effects[other_codes[row, factor]]
            value = value * weights[row] if has_weights else value
            for factor in range(len(factors)):
                product[other_codes[row, factor]] += value
        start = ends[level]


@compile_strict
def _sort_by_weight(vertices: Any, count: int, vertex_weights: Any) -> None:
    """Shell-sort the first `count` of `vertices` by increasing weight. numba's own sort compiles slowly."""
    gap = count
    while gap > 1:
        gap = gap // 3 + 1
        for end in range(gap, count):
            vertex, index = vertices[end], end
            while index >= gap and vertex_weights[vertices[index - gap]] > vertex_weights[vertex]:
                vertices[index] = vertices[index - gap]
                index -= gap
            vertices[index] = vertex


@compile_strict
def eliminate_vertices(
    lower_ends: Any, upper_ends: Any, edge_weights: Any, skipped_count: int, starts: Any, pivots: Any
) -> tuple[Any, Any]:
    """Factorise a graph's Laplacian approximately, eliminating its vertices in the order of their indices.

    Each clique that exact elimination would add is replaced by a random tree with the same expectation
    (Gao, Kyng and Spielman, 2023), so the number of edges never grows. `upper_ends` and `edge_weights` are
    overwritten. Vertex v gets `pivots[v]`, and the returned neighbours and multipliers from `starts[v]` to
    `starts[v + 1]`; the first `skipped_count` vertices get none.
    """
    vertex_count, edge_count = len(pivots), len(edge_weights)
    first_edges, next_edges = np.empty(vertex_count, np.int64), np.empty(edge_count, np.int64)
    vertex_weights, tail_sums = np.empty(vertex_count), np.empty(vertex_count + 1)
    adjacent, free_edges = np.empty(vertex_count, np.int64), np.empty(vertex_count, np.int64)
    neighbours, multipliers = np.empty(vertex_count, np.int64), np.empty(vertex_count)
    first_edges.fill(-1)
    vertex_weights.fill(0.0)
    for edge in range(edge_count):
        next_edges[edge], first_edges[lower_ends[edge]] = first_edges[lower_ends[edge]], edge
    entry_count, random_state = 0, 1
    for vertex in range(vertex_count):
        degree, edge = 0, first_edges[vertex]
        while edge >= 0:
            if vertex_weights[upper_ends[edge]] == 0:
                adjacent[degree], free_edges[degree] = upper_ends[edge], edge
                degree += 1
            vertex_weights[upper_ends[edge]] += max(edge_weights[edge], 1e-300)
            edge = next_edges[edge]
        _sort_by_weight(adjacent, degree, vertex_weights)
        tail_sums[degree] = 0.0
        for index in range(degree - 1, -1, -1):
            tail_sums[index] = tail_sums[index + 1] + vertex_weights[adjacent[index]]
        pivots[vertex] = tail_sums[0]
        if entry_count + degree > len(neighbours):
            old_neighbours, old_multipliers = neighbours, multipliers
            neighbours, multipliers = np.empty(2 * len(neighbours), np.int64), np.empty(2 * len(neighbours))
            for entry in range(entry_count):
                neighbours[entry], multipliers[entry] = old_neighbours[entry], old_multipliers[entry]
        for index in range(degree):
            neighbour = adjacent[index]
            multiplier = vertex_weights[neighbour] / tail_sums[0]
            vertex_weights[neighbour] = 0.0
            if vertex >= skipped_count:
                neighbours[entry_count], multipliers[entry_count] = neighbour, multiplier
                entry_count += 1
            if index == degree - 1:
                break
            # Park and Miller's generator, then bisection, draw a later neighbour in proportion to its weight.
            random_state = random_state * 48271 % 2147483647
            threshold, low, high = tail_sums[index + 1] * (random_state / 2147483647), index + 1, degree
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if tail_sums[middle] >= threshold else (low, middle)
            edge, lower_end = free_edges[index], min(neighbour, adjacent[low])
            upper_ends[edge] = max(neighbour, adjacent[low])
            edge_weights[edge] = multiplier * tail_sums[index + 1]
            next_edges[edge], first_edges[lower_end] = first_edges[lower_end], edge
        starts[vertex + 1] = entry_count
    return neighbours, multipliers


@compile_strict
def solve_factorized(
    starts: Any, neighbours: Any, multipliers: Any, pivots: Any, skipped_count: int, values: Any
) -> None:
    """Solve in place with the result of `eliminate_vertices`. The last vertex of each component gets 0."""
    for vertex in range(skipped_count, len(pivots)):
        value = values[vertex]
        for entry in range(starts[vertex], starts[vertex + 1]):
            values[neighbours[entry]] += multipliers[entry] * value
    for vertex in range(len(pivots) - 1, skipped_count - 1, -1):
        value = values[vertex] / pivots[vertex] if pivots[vertex] > 0 else 0.0
        for entry in range(starts[vertex], starts[vertex + 1]):
            value += multipliers[entry] * values[neighbours[entry]]
        values[vertex] = value
