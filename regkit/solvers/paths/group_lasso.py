"""The group LASSO: orthonormalise each group in the training rows, solve, and transform back."""

from dataclasses import dataclass

import numpy as np

from regkit.solvers.moments import Array
from regkit.solvers.paths.active_set import TOLERANCE
from regkit.solvers.paths.group_descent import solve_group_path
from regkit.solvers.paths.group_problem import OrthonormalProblem
from regkit.solvers.paths.group_screening import solve_screened_path
from regkit.solvers.paths.methods import (
    MAX_OPTIMALITY_ERROR,
    PenalizedMethod,
    build_solution,
    solve_normal_equations,
)
from regkit.solvers.paths.problems import PathSolution, Problem
from regkit.solvers.paths.row_space import compute_pivoted_cholesky
from regkit.solvers.paths.wide import refine_penalty_grid

# Each digit of optimality costs further sweeps, so a problem with more columns stops short of `TOLERANCE`.
MAX_PRECISE_COLUMNS = 200


@dataclass(frozen=True)
class GroupLassoMethod(PenalizedMethod):
    """Minimise RSS / 2n + λ Σ √df_g ‖X_g b_g‖ / √n, where df_g is the rank of group g's columns X_g.

    This is the standardised group LASSO (Simon and Tibshirani, 2012), which does not depend on the basis of
    a group. `l1_ratio`, `standardize` and `column_signs` keep their defaults.
    """

    # The number of consecutive columns in each group.
    group_widths: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return "group_lasso"

    @property
    def _is_lasso(self) -> bool:
        """Whether every group is one column, which makes this the LASSO."""
        return max(self.group_widths, default=1) <= 1

    def compute_penalty_factors(self, problem: Problem) -> Array:
        """Return 1 for each penalised column: even without an intercept, the penalty is on ‖X_g b_g‖."""
        return np.sign(super().compute_penalty_factors(problem))

    def _orthonormalise(self, problem: Problem) -> OrthonormalProblem:
        widths = np.array([width for width in self.group_widths if width], np.intp)
        return OrthonormalProblem(problem, widths, self.unpenalized_columns)

    def compute_max_gradient(self, problem: Problem) -> float:
        if self._is_lasso:
            return super().compute_max_gradient(problem)
        return max(float(self._orthonormalise(problem).initial_scores.max()), 1e-12)

    def _solve_standardised(self, problem: Problem, penalties: Array) -> PathSolution:
        if self._is_lasso:
            return super()._solve_standardised(problem, penalties)
        orthonormal = self._orthonormalise(problem)
        max_penalty = float(orthonormal.initial_scores.max())
        grid, grid_indices = refine_penalty_grid(penalties, max_penalty)
        # The first row is the fit of the unpenalised groups alone, which is the solution at large penalties.
        grid = np.append(2 * max(max_penalty, grid[0]), grid)
        tolerance = TOLERANCE if len(orthonormal.c) <= MAX_PRECISE_COLUMNS else 0.8 * MAX_OPTIMALITY_ERROR
        if orthonormal.is_wide:
            path, errors = solve_screened_path(orthonormal, grid, tolerance)
        else:
            path, errors = solve_group_path(
                orthonormal.gram,
                orthonormal.c,
                orthonormal.widths,
                orthonormal.weights,
                grid,
                orthonormal.initial_b[None],
                orthonormal.initial_gradient[None],
                tolerance,
            )
        return build_solution(
            problem, orthonormal.expand_coordinates(path[grid_indices]), errors[grid_indices]
        )

    def compute_degrees_of_freedom(self, problem: Problem, slopes: Array, penalty: float) -> float:
        """Return the divergence of the fitted values at `slopes`, without the intercept.

        It is the trace of H⁻¹ G on the non-zero groups, where H is the objective's Hessian (Vaiter and
        others, 2012). For a relaxed fit, it is the rank of G.
        """
        orthonormal, scaling = self._orthonormalise(problem), problem.scaling
        group_mask = orthonormal.compute_group_norms(np.sign(slopes)) > 0
        if not len(columns := orthonormal.list_columns(np.flatnonzero(group_mask))):
            return 0.0
        gram = orthonormal.compute_gram(columns)
        if self.relaxed:
            return float(len(compute_pivoted_cholesky(gram)[1]))
        b = orthonormal.project_slopes(slopes * scaling.scale[:-1])[columns]
        hessian, start = gram.copy(), 0
        for width, weight in zip(
            orthonormal.widths[group_mask], orthonormal.weights[group_mask], strict=True
        ):
            block, start = slice(start, start + width), start + width
            norm = np.linalg.norm(b[block])
            hessian[block, block] += (
                penalty * weight / norm * (np.eye(width) - np.outer(b[block], b[block]) / norm**2)
            )
        return float(np.trace(solve_normal_equations(hessian, gram)))
