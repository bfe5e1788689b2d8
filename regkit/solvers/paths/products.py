"""Kernels for products of vectors and thin matrices, where BLAS call and copy overhead would dominate."""

import numpy as np

from regkit.solvers.compiled import compile_vectorised
from regkit.solvers.moments import Array


@compile_vectorised
def add_products(
    out: Array,
    factor: float,
    a: Array,
    a_rows: np.ndarray,
    start: int,
    b: Array,
    b_rows: np.ndarray,
    length: int,
) -> None:
    """Compute out[j, i] += factor · a[a_rows[i], :length] · b[j, :length] for each j in `b_rows`.

    i runs over the four indices from `start`, or those of them that `a_rows` has. A tile of 4 × 3 sums and
    its operands exactly fill the 16 registers of AVX2.
    """
    stop, last = min(start + 4, len(a_rows)), len(b_rows) - 1
    a0, a1 = a[a_rows[start]], a[a_rows[min(start + 1, stop - 1)]]
    a2, a3 = a[a_rows[min(start + 2, stop - 1)]], a[a_rows[stop - 1]]
    for j in range(0, last + 1, 3):
        b0, b1, b2 = b[b_rows[j]], b[b_rows[min(j + 1, last)]], b[b_rows[min(j + 2, last)]]
        s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = s30 = s31 = s32 = 0.0
        for k in range(length):
            v0, v1, v2, u = b0[k], b1[k], b2[k], a0[k]
            s00, s01, s02 = s00 + u * v0, s01 + u * v1, s02 + u * v2
            u = a1[k]
            s10, s11, s12 = s10 + u * v0, s11 + u * v1, s12 + u * v2
            u = a2[k]
            s20, s21, s22 = s20 + u * v0, s21 + u * v1, s22 + u * v2
            u = a3[k]
            s30, s31, s32 = s30 + u * v0, s31 + u * v1, s32 + u * v2
        _add_tile_row(out[b_rows[j], start:stop], factor, s00, s10, s20, s30)
        if j + 1 <= last:
            _add_tile_row(out[b_rows[j + 1], start:stop], factor, s01, s11, s21, s31)
        if j + 2 <= last:
            _add_tile_row(out[b_rows[j + 2], start:stop], factor, s02, s12, s22, s32)


@compile_vectorised
def _add_tile_row(target: Array, factor: float, a: float, b: float, c: float, d: float) -> None:
    """Add `factor` times `a`, `b`, `c`, `d` to `target`, which has one to four entries."""
    target[0] += factor * a
    if len(target) > 1:
        target[1] += factor * b
    if len(target) > 2:
        target[2] += factor * c
    if len(target) > 3:
        target[3] += factor * d


@compile_vectorised
def multiply_rows(out: Array, matrix: np.ndarray, rows: np.ndarray, v: np.ndarray) -> None:
    """Compute out[k] = matrix[rows[k], :len(v)] · v in the precision of `v`, with four rows in each pass."""
    last = len(rows) - 1
    for k in range(0, last + 1, 4):
        kb, kc, kd = min(k + 1, last), min(k + 2, last), min(k + 3, last)
        a, b, c, d = matrix[rows[k]], matrix[rows[kb]], matrix[rows[kc]], matrix[rows[kd]]
        sa = sb = sc = sd = v.dtype.type(0)
        for i in range(len(v)):
            u = v[i]
            sa, sb, sc, sd = sa + a[i] * u, sb + b[i] * u, sc + c[i] * u, sd + d[i] * u
        out[k], out[kb], out[kc], out[kd] = sa, sb, sc, sd


@compile_vectorised
def compute_dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compile_vectorised
def subtract_scaled(target: Array, factor: float, a: Array) -> None:
    """Compute target −= factor · a in place."""
    for i in range(len(target)):
        target[i] -= factor * a[i]


@compile_vectorised
def subtract_rows(target: Array, factors: Array, matrix: Array, rows: np.ndarray, start: int) -> None:
    """Compute target −= Σ factors[k] · matrix[rows[k], start:], with four rows in each pass."""
    unrolled_count = len(rows) - len(rows) % 4
    for k in range(0, unrolled_count, 4):
        a, b = matrix[rows[k], start:], matrix[rows[k + 1], start:]
        c, d = matrix[rows[k + 2], start:], matrix[rows[k + 3], start:]
        fa, fb, fc, fd = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        for i in range(len(target)):
            target[i] -= fa * a[i] + fb * b[i] + fc * c[i] + fd * d[i]
    for k in range(unrolled_count, len(rows)):
        subtract_scaled(target, factors[k], matrix[rows[k], start:])


@compile_vectorised
def multiply_symmetric(target: Array, symmetric: Array, v: Array) -> None:
    """Compute target = symmetric · v, reading each entry of the upper triangle once."""
    size = len(v)
    unrolled_count = size - size % 4
    for i in range(size):
        target[i] = compute_dot(v, symmetric[i]) if i >= unrolled_count else 0.0
    for k in range(0, unrolled_count, 4):
        a, b, c, d = symmetric[k, k:], symmetric[k + 1, k:], symmetric[k + 2, k:], symmetric[k + 3, k:]
        v_tail, out, fa, fb, fc, fd = v[k:], target[k:], v[k], v[k + 1], v[k + 2], v[k + 3]
        sa = sb = sc = sd = 0.0
        out0, out1, out2, out3 = out[0], out[1], out[2], out[3]
        for i in range(unrolled_count - k):
            out[i] += fa * a[i] + fb * b[i] + fc * c[i] + fd * d[i]
            sa, sb, sc, sd = (
                sa + a[i] * v_tail[i],
                sb + b[i] * v_tail[i],
                sc + c[i] * v_tail[i],
                sd + d[i] * v_tail[i],
            )
        for i in range(unrolled_count - k, size - k):
            sa, sb, sc, sd = (
                sa + a[i] * v_tail[i],
                sb + b[i] * v_tail[i],
                sc + c[i] * v_tail[i],
                sd + d[i] * v_tail[i],
            )
        out[0], out[1], out[2], out[3] = out0 + sa, out1 + sb, out2 + sc, out3 + sd
