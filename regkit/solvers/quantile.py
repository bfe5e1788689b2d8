"""Exact quantile regression.

Minimise Σ ρ(yᵢ − xᵢᵀb), with ρ(r) = r (`quantile` − [r < 0]). A minimum lies at a vertex, where the fit
passes through p rows: the basis. The simplex method moves along the steepest edge, as far as the objective
falls (Barrodale and Roberts, 1973), and stops when no edge descends. A tall problem is first reduced to the
rows near a preliminary fit, and the signs assumed for the others are verified (Portnoy and Koenker, 1997).

Among equally good vertices, the one returned minimises a sum of the fitted values with positive pseudorandom
weights, so it depends on neither the order of the rows nor the basis of the columns.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from regkit.solvers.compiled import compile_strict, compile_vectorised
from regkit.solvers.moments import Array
from regkit.solvers.row_keys import compute_row_keys

# Ties make vertices degenerate. The search adds noise of this relative size; the result is solved without it.
PERTURBATION = 1e-10
# Below this many rows, reducing the problem costs more than it saves.
MIN_REDUCED_ROWS = 3_000
NO_ROW = -1
# An edge along which the objective changes by less, per unit of its row's residual, is flat.
FLAT_SLOPE = 1e-9


@compile_vectorised
def _multiply_rows(x: Array, vector: Array, products: Array) -> None:
    for row in range(x.shape[0]):
        total = 0.0
        for column in range(x.shape[1]):
            total += x[row, column] * vector[column]
        products[row] = total


@compile_vectorised
def _compute_steps(
    xt: Array,
    edge: Array,
    sign: float,
    min_rate: float,
    residuals: Array,
    scores: Array,
    rates: Array,
    steps: Array,
) -> None:
    """Fill each row's rate of change along `edge`, and the step at which its residual changes sign."""
    for row in range(len(rates)):
        rates[row] = 0.0
    for column in range(len(edge)):
        factor = edge[column]
        for row in range(len(rates)):
            rates[row] += factor * xt[column, row]
    for row in range(len(rates)):
        rate = sign * rates[row]
        is_crossing = (rate * scores[row] > 0) & (abs(rate) > min_rate)
        step = max(residuals[row] / (rate if is_crossing else 1.0), 0.0)
        steps[row] = step if is_crossing else np.inf


@compile_vectorised
def _gather_breakpoints(
    steps: Array, rows: NDArray[np.intp], rates: Array, bound: float, descent: float
) -> int:
    """Move the finite `steps` that may precede the minimum to the front, with their `rows`; return the count.

    `bound` is a guess of the step. It grows until the slope has risen by more than `descent` within it.
    """
    for _attempt in range(6):
        rise = 0.0
        for row in range(len(steps)):
            rise += abs(rates[row]) * (steps[row] < bound)
        if rise > 1.001 * descent + FLAT_SLOPE:
            break
        bound *= 3
    else:
        bound = np.inf
    count = 0
    for row in range(len(steps)):
        step = steps[row]
        steps[count], rows[count] = step, row
        count += step < bound
    return count


@compile_vectorised
def _select_breakpoint(steps: Array, rows: NDArray[np.intp], rates: Array, count: int, descent: float) -> int:
    """Return the rank of the first breakpoint at which the slope has risen by `descent`, or -1 if none.

    A weighted quickselect: the first `count` of `steps` and `rows` are reordered, the earlier ones first.
    """
    low, high = 0, count
    while low < high:
        middle, last = (low + high) // 2, high - 1
        steps[middle], steps[last] = steps[last], steps[middle]
        rows[middle], rows[last] = rows[last], rows[middle]
        boundary, rise = low, 0.0
        for index in range(low, last):
            if steps[index] < steps[last] or (steps[index] == steps[last] and rows[index] < rows[last]):
                rise += abs(rates[rows[index]])
                steps[index], steps[boundary] = steps[boundary], steps[index]
                rows[index], rows[boundary] = rows[boundary], rows[index]
                boundary += 1
        steps[boundary], steps[last] = steps[last], steps[boundary]
        rows[boundary], rows[last] = rows[last], rows[boundary]
        if boundary > low and rise >= descent:
            high = boundary
        elif rise + abs(rates[rows[boundary]]) >= descent or boundary == last < count - 1:
            return boundary
        else:
            descent -= rise + abs(rates[rows[boundary]])
            low = boundary + 1
    return -1


@compile_strict
def _run_simplex(
    xt: Array,
    residuals: Array,
    scores: Array,
    gradient: Array,
    preference: Array,
    quantile: float,
    basis: NDArray[np.intp],
    edges: Array,
) -> bool:
    """Pivot until `basis` is optimal, and return False if these rows leave the objective unbounded.

    `xt` (p, n) has the rows as its columns. `scores` is ρ′ of each residual, 0 in the basis; `gradient` is
    the sum of the rows times their scores, rows outside `xt` included. Flat edges are followed while they
    lower `preference` · b. Row j of `edges` changes the fit of `basis[j]` by 1 and that of the other basis
    rows by 0. `basis` starts as `NO_ROW`, and `edges` as the identity. All other arrays but `xt` and
    `preference` are updated too.
    """
    p, n = xt.shape
    rates, steps, rows = np.empty(n), np.empty(n), np.empty(n, np.intp)
    slopes, pivots, entering_row, distance = np.empty(p), np.empty(p), np.empty(p), np.inf
    for _pivot in range(50 * p + 10 * n):
        _multiply_rows(edges, gradient, slopes)
        _multiply_rows(edges, preference, pivots)
        leaving, sign, descent, steepest, length = -1, 0.0, 0.0, 0.0, 0.0
        for index in range(p):
            direction = 1.0 if slopes[index] > 0 else -1.0
            gain, norm = abs(slopes[index]), 0.0
            for column in range(p):
                norm += edges[index, column] ** 2
            if basis[index] == NO_ROW:
                steepness = 1e100 * (1 + gain / norm**0.5)
            else:
                gain -= 1 - quantile if direction > 0 else quantile
                steepness = gain / norm**0.5 if gain > FLAT_SLOPE else 0.0
                if abs(gain) <= FLAT_SLOPE and direction * pivots[index] < -FLAT_SLOPE * norm**0.5:
                    gain, steepness = 0.0, 1e-100
            if steepness > steepest:
                leaving, sign, descent, steepest, length = index, direction, gain, steepness, norm**0.5
        if leaving < 0:
            return True

        _compute_steps(xt, edges[leaving], sign, 1e-11 * length, residuals, scores, rates, steps)
        count = _gather_breakpoints(steps, rows, rates, distance / length, descent)
        rank = _select_breakpoint(steps, rows, rates, count, descent - 1e-10)
        if rank < 0:
            return False

        entering, step, distance = rows[rank], sign * steps[rank], steps[rank] * length / 2
        for row in range(n):
            residuals[row] -= step * rates[row]
        # The rows crossed change sign, the entering row loses its score, and the leaving row gains one.
        for index in range(-1, rank + 1):
            row = basis[leaving] if index < 0 else rows[index]
            if row != NO_ROW:
                is_negative = sign > 0 if index < 0 else scores[row] > 0
                score = 0.0 if index == rank else quantile - is_negative
                for column in range(p):
                    gradient[column] += (score - scores[row]) * xt[column, row]
                scores[row] = score
        basis[leaving] = entering
        for column in range(p):
            entering_row[column] = xt[column, entering]
        _multiply_rows(edges, entering_row, pivots)
        for column in range(p):
            edges[leaving, column] /= pivots[leaving]
        for index in range(p):
            if index != leaving:
                for column in range(p):
                    edges[index, column] -= pivots[index] * edges[leaving, column]
    return False


def solve_quantile(x: Array, y: Array, quantile: float, start: Array | None = None) -> Array:
    """Return the p coefficients at an optimal vertex.

    `x` is n × p, with the intercept's column if there is one. It must have full rank, and should have
    orthogonal columns of mean square 1. For weights, multiply each row of `x` and `y` by its weight.
    `start`, such as the solution at a nearby quantile, shortens the search.
    """
    x = np.ascontiguousarray(x)
    n, p = x.shape
    rng = np.random.default_rng(0)
    find_basis = partial(_find_basis, float(quantile), cache(partial(_compute_preference, x, y)))
    band_size = n if n < MIN_REDUCED_ROWS else min(n, int(1.5 * n ** (2 / 3) * p**0.5))
    residuals = y if start is None else y - x @ start
    residuals = residuals + PERTURBATION * (np.abs(residuals).mean() or 1.0) * (rng.random(n) - 0.5)
    if 2 * band_size < n:
        sample = np.sort(rng.choice(n, band_size, replace=False, shuffle=False))
        basis = _find_basis(float(quantile), None, x[sample], residuals[sample], np.zeros(p))
        row_norms = np.sqrt(np.einsum("ij,ij->i", x, x)).clip(1e-100)
        while 2 * band_size < n:
            if basis is not None:
                residuals = residuals - x @ np.linalg.solve(x[sample[basis]], residuals[sample[basis]])
            distances = np.abs(residuals) / row_norms
            in_band = distances <= np.partition(distances, band_size)[band_size]
            for _repair in range(3):
                sample, outer_scores = np.flatnonzero(in_band), (quantile - (residuals < 0)) * ~in_band
                if (basis := find_basis(x[sample], residuals[sample], outer_scores @ x)) is None:
                    break
                rows = sample[basis]
                is_crossed = (residuals - x @ np.linalg.solve(x[rows], residuals[rows])) * outer_scores < 0
                if not is_crossed.any():
                    return np.linalg.solve(x[rows], y[rows])
                in_band |= is_crossed
            band_size *= 2
    if (basis := find_basis(x, residuals, np.zeros(p))) is None:
        raise np.linalg.LinAlgError(f"The simplex found no vertex: the {p} columns of x are dependent.")
    return np.linalg.solve(x[basis], y[basis])


def _compute_preference(x: Array, y: Array) -> Array:
    """Return the gradient of the weighted mean of the fitted values that decides between tied vertices."""
    draws, fitted_draws = compute_row_keys(x, y)
    return (2 + draws + np.sin(10 * fitted_draws)) @ x / len(y)


def _find_basis(
    quantile: float,
    compute_preference: Callable[[], Array] | None,
    x: Array,
    residuals: Array,
    outer_gradient: Array,
) -> NDArray[np.intp] | None:
    """Return the rows of an optimal basis, or None if `outer_gradient` or the rank of `x` allows none.

    `compute_preference` is called only if the optimum is not unique. Without it, any optimum is returned.
    """
    scores, basis = quantile - (residuals < 0), np.full(x.shape[1], NO_ROW, np.intp)
    gradient, edges = scores @ x + outer_gradient, np.eye(x.shape[1])
    run_simplex = partial(_run_simplex, np.ascontiguousarray(x.T), residuals.copy(), scores, gradient)
    is_optimal = run_simplex(np.zeros(len(basis)), quantile, basis, edges)
    if (
        is_optimal
        and compute_preference
        and np.abs(edges @ gradient + quantile - 0.5).max() >= 0.5 - FLAT_SLOPE
    ):
        is_optimal = run_simplex(compute_preference(), quantile, basis, edges)
    return basis if is_optimal else None
