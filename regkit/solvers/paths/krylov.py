"""Krylov subspace solvers for ridge, PLS and leading eigenvectors, in the span of c, Gc, G²c, …"""

from collections.abc import Iterator
from typing import cast

import numpy as np
from scipy.linalg import eigh_tridiagonal

from regkit.solvers.compiled import compile_strict, compile_vectorised
from regkit.solvers.moments import Array
from regkit.solvers.paths.products import compute_dot, multiply_symmetric, subtract_rows, subtract_scaled

# A direction whose variance is below this fraction of its columns' variances is rounding noise.
VARIANCE_TOLERANCE = 1e-14


@compile_vectorised
def _project_out(v: Array, basis: Array, duals: Array, indices: np.ndarray, workspace: Array) -> None:
    """Compute v −= Σ (duals[k] · v) basis[k] over k in `indices`."""
    for k in indices:
        workspace[k] = compute_dot(duals[k], v)
    subtract_rows(v, workspace, basis, indices, 0)


@compile_vectorised
def _extend_lanczos_basis(
    gram: Array, basis: Array, diagonal: Array, subdiagonal: Array, indices: np.ndarray, workspace: Array
) -> None:
    """Normalise row `indices[-1]` of `basis`, and write the next, unnormalised Lanczos vector after it.

    `gram` is tridiagonal in this orthonormal basis, with entries `diagonal` and `subdiagonal`.
    """
    size = len(indices) - 1
    v, next_vector = basis[size], basis[size + 1]
    for j in range(len(v)):
        v[j] /= subdiagonal[size]
    multiply_symmetric(next_vector, gram, v)
    diagonal[size] = compute_dot(next_vector, v)
    subtract_scaled(next_vector, diagonal[size], v)
    if size:
        subtract_scaled(next_vector, subdiagonal[size], basis[size - 1])
    _project_out(next_vector, basis, basis, indices, workspace)
    subdiagonal[size + 1] = np.sqrt(compute_dot(next_vector, next_vector))


def compute_leading_eigenpairs(gram: Array, pair_count: int) -> tuple[Array, Array] | None:
    """Return the `pair_count` largest eigenvalues of `gram` (p, p), and their eigenvectors as rows.

    Lanczos iteration stops when every residual is below 1e-11 times the smallest of these eigenvalues. It
    finds one vector only for a repeated eigenvalue, so a second run bounds the eigenvalues of the orthogonal
    complement. Return None if that bound fails, on breakdown, or without convergence in 3 p / 4 steps.
    """
    p, rng = len(gram), np.random.default_rng(0)
    basis, (diagonal, subdiagonal, workspace), indices = np.empty((p, p)), np.empty((3, p)), np.arange(p)

    def iterate_lanczos(start: int) -> Iterator[int]:
        """Extend the basis from a random vector at row `start`, and yield its size at regular intervals."""
        basis[start] = rng.standard_normal(p)
        _project_out(basis[start], basis, basis, indices[:start], workspace)
        subdiagonal[start] = np.linalg.norm(basis[start])
        for size in range(start + 1, 3 * p // 4):
            _extend_lanczos_basis(gram, basis, diagonal, subdiagonal, indices[:size], workspace)
            if not subdiagonal[size] > 1e-7 * diagonal[0]:
                return
            if (size - start) % 12 == 0:
                yield size

    def compute_ritz_pairs(start: int, stop: int, first_rank: int, last_rank: int) -> tuple[Array, Array]:
        """Return, in increasing order, the eigenpairs of a tridiagonal block by rank from the largest, 1."""
        index_range = (stop - start - last_rank, stop - start - first_rank)
        return cast(
            "tuple[Array, Array]",
            eigh_tridiagonal(
                diagonal[start:stop], subdiagonal[start + 1 : stop], False, "i", index_range, False
            ),
        )

    def has_converged(size: int, first_rank: int) -> bool:
        values, vectors = compute_ritz_pairs(0, size, first_rank, pair_count)
        return bool(subdiagonal[size] * np.abs(vectors[-1]).max() < 1e-11 * values[0])

    # The smallest of the pairs usually converges last, and costs less to check alone.
    for size in iterate_lanczos(0):
        if size > 2 * pair_count and has_converged(size, pair_count) and has_converged(size, 1):
            break
    else:
        return None
    eigenvalues, eigenvectors = compute_ritz_pairs(0, size, 1, pair_count)
    for stop in iterate_lanczos(size):
        relative_gap = eigenvalues[0] / compute_ritz_pairs(size, stop, 1, 1)[0][0] - 1
        if not relative_gap > 0:
            break
        # By Chebyshev's bound, a missed eigenvector would have grown by a factor of e¹⁶ / 2 in this run.
        if 2 * (stop - size - 1) * np.arcsinh(np.sqrt(relative_gap)) > 16:
            return eigenvalues[::-1], eigenvectors.T[::-1] @ basis[:size]
    return None


@compile_strict
def solve_ridge_lanczos(gram: Array, c: Array, shifts: Array) -> tuple[Array, Array]:
    """Solve (G + shift I) b = c for `gram` G (p, p), `c` (p,) and each of the decreasing `shifts`.

    Return `coordinates` (k, shifts) and `basis` (k, p), where the solutions are coordinates.T @ basis.
    One Lanczos basis tridiagonalises G for every shift. It grows until the residual for the smallest
    shift is below 1e-10 × min(shift, ‖c‖), or the Krylov subspace is exhausted.
    """
    p = len(c)
    basis, indices, workspace = np.empty((p + 1, p)), np.arange(p), np.empty(p)
    diagonal, subdiagonal = np.empty(p), np.zeros(p + 1)
    subdiagonal[0] = residual = np.sqrt(compute_dot(c, c))
    for j in range(p):
        basis[0, j] = c[j]
    basis_size, pivot, max_diagonal = 0, np.inf, 0.0
    while (
        basis_size < p
        and residual > 1e-10 * min(shifts[-1], subdiagonal[0])
        and subdiagonal[basis_size] > 1e-15 * max_diagonal
    ):
        _extend_lanczos_basis(gram, basis, diagonal, subdiagonal, indices[: basis_size + 1], workspace)
        max_diagonal = max(max_diagonal, diagonal[basis_size])
        pivot = diagonal[basis_size] + shifts[-1] - subdiagonal[basis_size] ** 2 / pivot
        if not pivot > VARIANCE_TOLERANCE * max_diagonal:
            break
        basis_size += 1
        residual *= subdiagonal[basis_size] / pivot

    # Thomas' algorithm, for all the shifts at once.
    shift_count = len(shifts)
    pivots, solution = np.empty((basis_size, shift_count)), np.empty((basis_size, shift_count))
    for k in range(basis_size):
        for s in range(shift_count):
            ratio = subdiagonal[k] / pivots[k - 1, s] if k else 0.0
            pivots[k, s] = diagonal[k] + shifts[s] - ratio * subdiagonal[k]
            solution[k, s] = -ratio * solution[k - 1, s] if k else subdiagonal[0]
    for k in range(basis_size - 1, -1, -1):
        for s in range(shift_count):
            upper_term = subdiagonal[k + 1] * solution[k + 1, s] if k + 1 < basis_size else 0.0
            solution[k, s] = (solution[k, s] - upper_term) / pivots[k, s]
    return solution, basis[:basis_size]


@compile_strict
def compute_pls_directions(gram: Array, c: Array, max_components: int) -> tuple[Array, Array]:
    """Return the PLS directions and unit weight vectors, each (k, p), for `gram` (p, p) and `c` (p,).

    The scores X r of the directions r are uncorrelated with unit variance. This is Dayal and MacGregor's
    kernel algorithm, with reorthogonalisation at each step. It stops at k = `max_components`, or when the
    remaining covariance with y or the next score's variance is rounding noise.
    """
    p = len(c)
    weights, directions, loadings = (
        np.empty((max_components, p)),
        np.empty((max_components, p)),
        np.empty((max_components, p)),
    )
    indices, workspace, deflated_c = np.arange(p), np.empty(p), c.copy()
    component_count, previous_norm_squared = 0, 1.0
    while component_count < max_components:
        w, r, loading = weights[component_count], directions[component_count], loadings[component_count]
        for _pass in range(2):
            _project_out(deflated_c, weights, weights, indices[:component_count], workspace)
        # Measure the norm on the correlation scale, so that the stopping rule is independent of units.
        length, scaled_norm_squared = np.sqrt(compute_dot(deflated_c, deflated_c)), 0.0
        for j in range(p):
            scaled_norm_squared += deflated_c[j] ** 2 / gram[j, j] if gram[j, j] > 0 else 0.0
        if not scaled_norm_squared > 1e-27 * previous_norm_squared:
            break
        for j in range(p):
            w[j] = r[j] = deflated_c[j] = deflated_c[j] / length
        for _pass in range(2):
            _project_out(r, directions, loadings, indices[:component_count], workspace)
        multiply_symmetric(loading, gram, r)
        variance, diagonal_variance = compute_dot(loading, r), 0.0
        for j in range(p):
            diagonal_variance += r[j] ** 2 * gram[j, j]
        if not variance > VARIANCE_TOLERANCE * diagonal_variance:
            break
        for j in range(p):
            r[j] /= np.sqrt(variance)
            loading[j] /= np.sqrt(variance)
        subtract_scaled(deflated_c, compute_dot(deflated_c, r), loading)
        component_count, previous_norm_squared = component_count + 1, scaled_norm_squared / length**2
    return directions[:component_count], weights[:component_count]
