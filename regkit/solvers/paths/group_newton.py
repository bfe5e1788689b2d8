"""The state of the group LASSO solver in `group_descent`, and its Newton step on the non-zero groups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regkit.solvers.compiled import compile_vectorised
from regkit.solvers.moments import Array
from regkit.solvers.paths.active_factor import DAMPING
from regkit.solvers.paths.products import compute_dot, subtract_rows
from regkit.solvers.paths.triangular import factorise_in_place, solve_backward, solve_forward

# The items of `GroupState.counts`.
ACTIVE_COUNT, FACTOR_SIZE = range(2)


class GroupState(NamedTuple):
    # G, or Z such that G = Z Z'. `fit` has one item for each column of Z, and is empty with G.
    matrix: Array
    fit: Array
    starts: NDArray[np.intp]
    b: Array
    # c − G b.
    gradient: Array
    # λ w_g and ‖b_g‖ for each group.
    thresholds: Array
    norms: Array
    # The columns of the non-zero groups, in increasing order.
    active: NDArray[np.intp]
    # The lower Cholesky factor of an earlier Hessian on `active`. Its size is 0 once `active` has changed.
    r: Array
    counts: NDArray[np.intp]
    # Scratch space for three vectors, and the indices 0, 1, 2, …
    workspace: Array
    indices: NDArray[np.intp]

    @classmethod
    def allocate(cls, matrix: Array, row_count: int, starts: NDArray[np.intp]) -> GroupState:
        p = int(starts[-1])
        return cls(
            matrix,
            np.empty(row_count),
            starts,
            np.zeros(p),
            np.zeros(p),
            np.zeros(len(starts) - 1),
            np.zeros(len(starts) - 1),
            np.zeros(p, np.intp),
            np.empty((p, p + 8 * (p % 64 == 0))),
            np.zeros(2, np.intp),
            np.zeros((3, p)),
            np.arange(p),
        )


@compile_vectorised
def subtract_product(state: GroupState, target: Array, packed: Array) -> None:
    """Compute target −= G v, where `packed` holds the values of v on the active columns."""
    fit, active = state.fit, state.active[: state.counts[ACTIVE_COUNT]]
    for i in range(len(fit)):
        fit[i] = 0.0
    subtract_rows(fit if len(fit) else target, packed, state.matrix, active, 0)
    for j in range(len(target) if len(fit) else 0):
        target[j] += compute_dot(fit, state.matrix[j])


@compile_vectorised
def take_newton_step(state: GroupState) -> bool:
    """Move `b` along the Newton step as far as the objective falls, and return whether a group became zero.

    The Hessian is G, plus λ w (I − u u') / ‖b‖ with u = b / ‖b‖ for each group. The step is truncated where
    the first group's component along u reaches zero. `gradient`, `norms` and `active` are not updated.
    """
    b, gradient, starts, norms, r = state.b, state.gradient, state.starts, state.norms, state.r
    matrix, size = state.matrix, state.counts[ACTIVE_COUNT]
    active, needs_factor = state.active[:size], state.counts[FACTOR_SIZE] != size
    packed, step, negated_product = state.workspace[0, :size], state.workspace[1], state.workspace[2]
    k = 0
    for g in range(len(norms)):
        norm, end = norms[g], starts[g + 1]
        for j in range(starts[g], end if norm else 0):
            shrinkage = state.thresholds[g] / norm
            packed[k] = gradient[j] - shrinkage * b[j]
            if needs_factor:
                curvature = shrinkage if end - starts[g] > 1 else 0.0
                for i in range(k, size):
                    r[i, k] = (
                        compute_dot(matrix[j], matrix[active[i]]) if len(state.fit) else matrix[j, active[i]]
                    )
                for i in range(end - j):
                    r[k + i, k] -= curvature * (b[j] / norm) * (b[j + i] / norm)
                r[k, k] += curvature + DAMPING
            k += 1
    if needs_factor:
        factorise_in_place(r, state.indices[:size], DAMPING)
        state.counts[FACTOR_SIZE] = size
    solve_forward(r, state.indices, 0, packed)
    solve_backward(r, state.indices, 0, packed)
    for j in range(len(b)):
        step[j] = negated_product[j] = 0.0
    for k in range(size):
        step[active[k]] = packed[k]
    subtract_product(state, negated_product, packed)

    length, leaving_group = 1.0, -1
    for g in range(len(norms)):
        if norms[g] and state.thresholds[g]:
            block = slice(starts[g], starts[g + 1])
            radial_rate = compute_dot(b[block], step[block]) / (norms[g] * norms[g])
            if length * radial_rate < -1:
                length, leaving_group = -1 / radial_rate, g
    slope, curvature = -compute_dot(step, gradient), -compute_dot(step, negated_product)
    for _halving in range(30):
        change = length * (slope + length / 2 * curvature)
        for g in range(len(norms)):
            sum_of_squares, growth, j = 0.0, 0.0, starts[g]
            while j < starts[g + 1]:
                value = b[j] + length * step[j]
                sum_of_squares += value * value
                growth += length * step[j] * (value + b[j])
                if g == leaving_group:
                    change += value * (gradient[j] + length * negated_product[j] + value / 2)
                j += 1
            if g == leaving_group:
                change -= state.thresholds[g] * norms[g]
            elif norms[g]:
                # The difference of two norms, in a form that does not cancel.
                change += state.thresholds[g] * growth / (np.sqrt(sum_of_squares) + norms[g])
        if change <= 0:
            for g in range(len(norms)):
                for j in range(starts[g], starts[g + 1]):
                    b[j] = 0.0 if g == leaving_group else b[j] + length * step[j]
            return leaving_group >= 0
        length, leaving_group = length / 2, -1
    return False
