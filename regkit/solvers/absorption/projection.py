"""Weighted least squares of columns on the indicators of several factors.

The factor with the most levels is eliminated exactly, by subtracting its means. The effects of the others
solve the remaining normal equations (the Schur complement) by preconditioned conjugate gradients: with level
weights while that converges quickly, then with `PairPreconditioner`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from regkit.messages import RegkitError, _
from regkit.solvers import Array, map_parallel
from regkit.solvers.absorption.kernels import compute_residuals, copy_codes, group_rows, multiply_schur
from regkit.solvers.absorption.preconditioner import Codes, PairPreconditioner
from regkit.solvers.compiled import as_readonly_contiguous

# Iteration stops when the estimated error is below this fraction of the residual's norm.
TOLERANCE = 1e-9
# The least error that is sought, as fractions of a column's norm after and before the leading factor.
MIN_ERROR_FRACTIONS = (1e-11, 1e-14)
# A residual below this multiple of that error is taken to be zero.
NOISE_MULTIPLE = 1e3
MAX_ITERATIONS = 5000
# Level weights are abandoned if, at the rate of the last `RATE_WINDOW` iterations, they need this many more.
MAX_PROJECTED_ITERATIONS, RATE_WINDOW = 40, 3


@dataclass(frozen=True, eq=False)
class Projection:
    """Columns, each equal to its mean, plus one effect of each factor, plus its residual."""

    # Shape (rows, columns).
    residuals: Array
    # For each factor, shape (levels, columns). They are not unique if there are several factors.
    effects: list[Array]
    # For each column, the weighted norm below which its residual cannot be told from zero.
    noise: Array


class Projector:
    """Projects columns off factors. `codes` has one array for each factor, in which every level occurs."""

    def __init__(self, codes: Sequence[Codes], weights: Array | None) -> None:
        self.weights, self.row_count = weights, len(codes[0])
        self.level_weights = [np.zeros(factor_codes.max() + 1) for factor_codes in codes]
        self.order = sorted(range(len(codes)), key=lambda index: -len(self.level_weights[index]))
        self.ordered_codes = [codes[index] for index in self.order]
        self.leading_weights, *other_weights = (self.level_weights[index] for index in self.order)
        self.starts, factors = np.cumsum([0, *map(len, other_weights)]), tuple(range(len(other_weights)))
        row_weights = as_readonly_contiguous(np.empty(0) if weights is None else weights)
        # Unsigned indices spare numba a test for negative ones.
        leading_column, other_codes = (np.empty((self.row_count, k), np.uint32) for k in (1, len(factors)))
        targets = [(0, leading_column, 0), *((int(self.starts[k]), other_codes, k) for k in factors)]
        for index, target in zip(self.order, targets, strict=True):
            copy_codes(as_readonly_contiguous(codes[index]), row_weights, *target, self.level_weights[index])
        leading_codes, self.other_weights = leading_column.ravel(), np.concatenate([[], *other_weights])
        self.compute_residuals = partial(
            compute_residuals, factors, leading_codes, other_codes, row_weights, self.leading_weights
        )
        if factors:
            counts = self.leading_weights if weights is None else np.bincount(self.ordered_codes[0])
            ends = (np.cumsum(counts) - counts).astype(np.uint64)
            grouped_rows = np.empty_like(other_codes), np.empty_like(row_weights)
            group_rows(leading_codes, other_codes, row_weights, ends, *grouped_rows)
            self.multiply = partial(multiply_schur, factors, ends, *grouped_rows, self.leading_weights)

    def project(self, columns: Sequence[Array], means: Array) -> Projection:
        """Return the projection of `columns`, whose weighted means are `means`."""
        residuals = np.empty((self.row_count, len(columns)), order="F")
        problems = [_ColumnProblem(self, *parts) for parts in zip(columns, means, residuals.T, strict=True)]
        outcomes = list(map_parallel(_ColumnProblem.solve_diagonally, problems))
        if slow_problems := [
            p for p, has_converged in zip(problems, outcomes, strict=True) if not has_converged
        ]:
            level_weights = [self.level_weights[index] for index in self.order]
            precondition = PairPreconditioner(self.ordered_codes, level_weights, self.weights)
            if not all(list(map_parallel(lambda problem: problem.solve(precondition), slow_problems))):
                raise RegkitError(
                    _("The absorbed effects did not converge in {count} iterations.", count=MAX_ITERATIONS)
                )
        ordered_effects = [
            np.array([problem.means for problem in problems]).T,
            *np.split(np.array([problem.effects for problem in problems]).T, self.starts[1:])[:-1],
        ]
        return Projection(
            residuals,
            [ordered_effects[index] for index in np.argsort(self.order)],
            NOISE_MULTIPLE * np.sqrt([problem.min_error_sq for problem in problems]),
        )


class _ColumnProblem:
    """The state of the iteration for one column. `residuals` is its output."""

    def __init__(self, projector: Projector, column: Array, mean: float, residuals: Array) -> None:
        self.projector, self.column, self.mean, self.residuals = projector, column, float(mean), residuals
        self.means, self.effects = np.empty_like(projector.leading_weights), np.zeros(projector.starts[-1])
        self.level_sums = np.empty_like(self.effects)
        self.sum_sq = self.min_error_sq = 0.0

    def _update_residuals(self) -> None:
        self.sum_sq = self.projector.compute_residuals(
            as_readonly_contiguous(self.column),
            self.mean,
            self.effects,
            self.means,
            self.residuals,
            self.level_sums,
        )

    def solve_diagonally(self) -> bool:
        """Start from zero effects, with level weights as the preconditioner. Return whether that sufficed."""
        self._update_residuals()
        total_sum_sq = self.sum_sq + self.means**2 @ self.projector.leading_weights
        self.min_error_sq = float(np.square(MIN_ERROR_FRACTIONS) @ [self.sum_sq, total_sum_sq])
        return not self.effects.size or self.solve(lambda sums: sums / self.projector.other_weights, True)

    def solve(self, precondition: Callable[[Array], Array], stops_if_slow: bool = False) -> bool:
        """Run conjugate gradients from the current effects, and return whether they converged."""
        gradient, product = self.level_sums, np.empty_like(self.effects)
        direction = precondition(gradient)
        errors_sq, has_converged = [float(gradient @ direction)], False
        for iteration in range(MAX_ITERATIONS):
            target = max(TOLERANCE**2 * self.sum_sq, self.min_error_sq)
            if has_converged := errors_sq[-1] <= target:
                break
            if stops_if_slow and iteration > RATE_WINDOW:
                rate = min(errors_sq[-1] / errors_sq[-1 - RATE_WINDOW], 1) ** (1 / RATE_WINDOW)
                if errors_sq[-1] * rate**MAX_PROJECTED_ITERATIONS > target:
                    break
            self.projector.multiply(direction, product)
            curvature = float(direction @ product)
            if has_converged := curvature <= 0:
                break
            step = errors_sq[-1] / curvature
            self.effects += step * direction
            gradient -= step * product
            self.sum_sq -= step * errors_sq[-1]
            preconditioned = precondition(gradient)
            errors_sq.append(float(gradient @ preconditioned))
            direction = preconditioned + errors_sq[-1] / errors_sq[-2] * direction
        self._update_residuals()
        return has_converged
