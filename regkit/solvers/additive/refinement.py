"""The posterior mean of all coefficients on all rows, by passes that are linear in the number of terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from regkit.solvers import Array
from regkit.solvers.additive.grid import Axes, LocatedRows


@dataclass(frozen=True, eq=False)
class CoefficientMap:
    """The linear map Φ from coefficients to rows. A basis of None has one coefficient for each node."""

    terms: Sequence[tuple[Axes, Array | None]]
    # The index after each term's last coefficient.
    ends: Sequence[int]

    def compute_node_values(self, coefficients: Array) -> list[Array]:
        parts = zip(self.terms, np.split(coefficients, self.ends[:-1]), strict=True)
        return [part if basis is None else basis @ part for (_axes, basis), part in parts]

    def apply(self, rows: LocatedRows, coefficients: Array) -> Array:
        fitted = np.zeros(len(rows.x))
        for (axes, _basis), values in zip(self.terms, self.compute_node_values(coefficients), strict=True):
            fitted += rows.interpolate(axes, values)
        return fitted

    def apply_transpose(self, rows: LocatedRows, row_values: Array) -> Array:
        sums = ((rows.sum_by_node(axes, row_values), basis) for axes, basis in self.terms)
        return np.concatenate([values if basis is None else values @ basis for values, basis in sums])


def solve_by_conjugate_gradients(
    start: Array,
    gradient: Array,
    apply_hessian: Callable[[Array], Array],
    apply_covariance: Callable[[Array], Array],
    tolerance: float,
    max_iterations: int,
) -> Array:
    """Minimise the quadratic that has `gradient` at `start`. `apply_covariance` is the preconditioner.

    The iterations stop once the objective is about `tolerance` above its minimum.
    """
    coefficients, residual = start, -gradient
    direction = apply_covariance(residual)
    excess = residual @ direction
    for _iteration in range(max_iterations):
        if excess <= tolerance:
            break
        product = apply_hessian(direction)
        step = excess / (direction @ product)
        coefficients, residual = coefficients + step * direction, residual - step * product
        preconditioned, old_excess = apply_covariance(residual), excess
        excess = residual @ preconditioned
        direction = preconditioned + excess / old_excess * direction
    return coefficients


def project_on_constraints(
    mean: Array, constraints: Array, apply_covariance: Callable[[Array], Array]
) -> Array:
    """Return the mode of a Gaussian under `constraints @ coefficients >= 0`.

    The dual is a non-negative least-squares problem with one unknown for each constraint.
    """
    if (constraints @ mean >= 0).all():
        return mean
    directions = apply_covariance(constraints)
    lengths = np.sqrt(np.einsum("ij,ij->i", constraints, directions)).clip(1e-150)[:, None]
    constraints, directions = constraints / lengths, directions / lengths
    factor = np.linalg.cholesky(constraints @ directions.T + 1e-9 * np.eye(len(constraints)))
    multipliers = nnls(factor.T, -np.linalg.solve(factor, constraints @ mean), maxiter=100 * len(factor))[0]
    mode: Array = mean + multipliers @ directions
    return mode
