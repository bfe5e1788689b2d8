"""In-place operations on a lower Cholesky factor L, whose row i is `lower[rows[i], : i + 1]`."""

import numpy as np

from regkit.solvers.compiled import compile_vectorised
from regkit.solvers.moments import Array
from regkit.solvers.paths.products import add_products, compute_dot

# The number of rows of the factor that are computed in one pass over the earlier rows.
ROW_BATCH_SIZE = 12


@compile_vectorised
def solve_forward(lower: Array, rows: np.ndarray, start: int, v: Array) -> None:
    """Compute v ← L⁻¹ v by forward substitution, where the entries before `start` are already solved."""
    blocked_stop = len(v) - (len(v) - start) % 4
    for k in range(start, blocked_stop, 4):
        a, b, c, d = lower[rows[k]], lower[rows[k + 1]], lower[rows[k + 2]], lower[rows[k + 3]]
        sa = sb = sc = sd = 0.0
        for i in range(k):
            u = v[i]
            sa, sb, sc, sd = sa + a[i] * u, sb + b[i] * u, sc + c[i] * u, sd + d[i] * u
        # The reciprocals keep the divisions out of the dependency chain.
        v[k] = fa = (v[k] - sa) * (1 / a[k])
        v[k + 1] = fb = (v[k + 1] - sb - fa * b[k]) * (1 / b[k + 1])
        v[k + 2] = fc = (v[k + 2] - sc - fa * c[k] - fb * c[k + 1]) * (1 / c[k + 2])
        v[k + 3] = (v[k + 3] - sd - fa * d[k] - fb * d[k + 1] - fc * d[k + 2]) * (1 / d[k + 3])
    for k in range(blocked_stop, len(v)):
        v[k] = (v[k] - compute_dot(v[:k], lower[rows[k]])) / lower[rows[k], k]


@compile_vectorised
def solve_forward_rows(lower: Array, rows: np.ndarray, targets: np.ndarray) -> None:
    """Apply `solve_forward` to the first len(`rows`) entries of each of the rows `targets` of `lower`.

    L is read once for all of them. len(`rows`) must be a multiple of 4.
    """
    for k in range(0, len(rows), 4):
        add_products(lower, -1.0, lower, rows, k, lower, targets, k)
        b, c, d = lower[rows[k + 1], k:], lower[rows[k + 2], k:], lower[rows[k + 3], k:]
        ra, rb, rc, rd = 1 / lower[rows[k], k], 1 / b[1], 1 / c[2], 1 / d[3]
        for j in range(len(targets)):
            v = lower[targets[j], k:]
            v[0] = fa = v[0] * ra
            v[1] = fb = (v[1] - fa * b[0]) * rb
            v[2] = fc = (v[2] - fa * c[0] - fb * c[1]) * rc
            v[3] = (v[3] - fa * d[0] - fb * d[1] - fc * d[2]) * rd


@compile_vectorised
def solve_backward(lower: Array, rows: np.ndarray, start: int, v: Array) -> None:
    """Compute v ← L⁻ᵀ v by back substitution, for the entries from `start` only."""
    rows, v = rows[start:], v[start:]
    unrolled_count = len(v) - len(v) % 4
    for k in range(len(v) - 1, unrolled_count - 1, -1):
        a = lower[rows[k], start:]
        v[k] = fa = v[k] / a[k]
        for i in range(k):
            v[i] -= fa * a[i]
    for k in range(unrolled_count - 4, -1, -4):
        a, b = lower[rows[k], start:], lower[rows[k + 1], start:]
        c, d = lower[rows[k + 2], start:], lower[rows[k + 3], start:]
        v[k + 3] = fd = v[k + 3] * (1 / d[k + 3])
        v[k + 2] = fc = (v[k + 2] - fd * d[k + 2]) * (1 / c[k + 2])
        v[k + 1] = fb = (v[k + 1] - fd * d[k + 1] - fc * c[k + 1]) * (1 / b[k + 1])
        v[k] = fa = (v[k] - fd * d[k] - fc * c[k] - fb * b[k]) * (1 / a[k])
        for i in range(k):
            v[i] -= fa * a[i] + fb * b[i] + fc * c[i] + fd * d[i]


@compile_vectorised
def factorise_in_place(lower: Array, rows: np.ndarray, min_pivot: float) -> None:
    """Overwrite the lower triangle in `rows` with its Cholesky factor. No pivot is below `min_pivot`."""
    for start in range(0, len(rows), ROW_BATCH_SIZE):
        solve_forward_rows(lower, rows[:start], rows[start : start + ROW_BATCH_SIZE])
        for k in range(start, min(start + ROW_BATCH_SIZE, len(rows))):
            row = lower[rows[k]]
            solve_forward(lower, rows, start, row[:k])
            row[k] = np.sqrt(max(row[k] - compute_dot(row[:k], row), min_pivot))


@compile_vectorised
def restore_triangle(lower: Array, rows: np.ndarray, start: int, cos: Array, sin: Array) -> None:
    """Make L triangular with Givens rotations, after the removal of its row `start` from `rows`.

    The last of `rows` holds L⁻¹ v for some vector v, and is updated for the removal of that entry of v.
    `cos` and `sin` are scratch space.
    """
    last = len(rows) - 1
    for k in range(start, last + 1, 2):
        # Two rows at a time hide the latency of the recurrence. They coincide if only one is left.
        a, b = lower[rows[k], start:], lower[rows[min(k + 1, last)], start:]
        carry_a, carry_b, count = a[0], b[0], k - start
        for i in range(count):
            next_a, next_b, c, s = a[i + 1], b[i + 1], cos[i], sin[i]
            a[i], b[i] = c * carry_a + s * next_a, c * carry_b + s * next_b
            carry_a, carry_b = c * next_a - s * carry_a, c * next_b - s * carry_b
        if k < last:
            a[count] = length = np.sqrt(carry_a * carry_a + a[count + 1] * a[count + 1])
            cos[count], sin[count] = c, s = carry_a / length, a[count + 1] / length
            b[count], carry_b = c * carry_b + s * b[count + 1], c * b[count + 1] - s * carry_b
        if k + 1 < last:
            b[count + 1] = length = np.sqrt(carry_b * carry_b + b[count + 2] * b[count + 2])
            cos[count + 1], sin[count + 1] = carry_b / length, b[count + 2] / length
