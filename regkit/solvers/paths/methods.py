"""Immutable specifications of the path methods. `solve_path(problem, values)` fits every tuning value."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from regkit.solvers.moments import Array
from regkit.solvers.paths.active_set import solve_gram_path
from regkit.solvers.paths.krylov import compute_pls_directions, solve_ridge_lanczos
from regkit.solvers.paths.problems import GramProblem, IndexArray, PathSolution, Problem, RowProblem
from regkit.solvers.paths.row_space import ReducedProblem, compute_eigenpairs, decompose_symmetric
from regkit.solvers.paths.wide import solve_wide_path

# Penalties, or numbers of components.
TuningValues = NDArray[Any]

GRID_SIZE = 100
# A solve has failed if its optimality error, relative to the penalty, exceeds this value.
MAX_OPTIMALITY_ERROR = 1e-6
_NO_COLUMNS = np.empty(0, np.intp)


def build_solution(
    problem: Problem, b: Array, errors: Array, columns: IndexArray | slice = slice(None)
) -> PathSolution:
    """Rescale the standardised coefficients `b` in place to the data's units, and return the solution."""
    scaling = problem.scaling
    b *= (scaling.inverse_scale[..., :-1][..., columns] * scaling.scale[..., -1:])[..., None, :]
    return PathSolution(scaling, b, columns, errors)


def solve_normal_equations(gram: Array, targets: Array) -> Array:
    """Solve `gram` @ b = `targets`, returning the minimum-norm solution if `gram` is singular."""
    with suppress(np.linalg.LinAlgError):
        lower = np.linalg.cholesky(gram)
        if lower.diagonal().min() > 1e-5:
            return cast("Array", linalg.cho_solve((lower.T, False), targets, check_finite=False))
    return cast("Array", linalg.lstsq(gram, targets, 1e-13, check_finite=False, lapack_driver="gelsy")[0])


def solve_signed_least_squares(gram: Array, c: Array, required_signs: Array) -> Array:
    """Minimise b'Gb / 2 − c'b subject to `required_signs` · b ≥ 0."""
    b = solve_normal_equations(gram, c)
    if (b * required_signs >= 0).all():
        return b
    no_penalty = np.zeros(1)
    path, _errors = solve_gram_path(
        np.ascontiguousarray(gram), c, np.ones(len(c)), required_signs, no_penalty, no_penalty
    )
    return cast("Array", path[0])


@dataclass(frozen=True)
class PenalizedMethod:
    """The elastic net: minimise RSS / 2n + λ [ρ Σ|bⱼ| + (1 − ρ) / (2 s_y) Σ bⱼ²], where ρ is `l1_ratio`."""

    l1_ratio: float = 1.0
    standardize: bool = True
    intercept: bool = True
    # The indices of the columns excluded from the penalty.
    unpenalized_columns: tuple[int, ...] = ()
    # Whether the selected columns are refitted by least squares.
    relaxed: bool = False
    # Pairs of a column index and the sign, 1 or −1, that its coefficient must have unless it is zero.
    column_signs: tuple[tuple[int, int], ...] = ()

    @property
    def name(self) -> str:
        return {0.0: "ridge", 1.0: "lasso"}.get(self.l1_ratio, "elastic_net")

    @property
    def is_linear_smoother(self) -> bool:
        """Whether the coefficients are linear in the response, which holds for unconstrained ridge only."""
        return not (self.l1_ratio or self.column_signs)

    @property
    def is_plain(self) -> bool:
        """Whether each fold is determined by its correlations alone, with one penalty for all columns."""
        has_options = self.unpenalized_columns or self.relaxed or not (self.standardize and self.intercept)
        # A subclass has a penalty of its own.
        return type(self) is PenalizedMethod and not has_options

    def solve_stack(self, problems: GramProblem, values: TuningValues) -> PathSolution:
        """Solve a stack of `problems`, as `solve_path` would solve each. The method must be plain."""
        penalties = values * problems.scaling.inverse_scale[:, -1:]
        factors, signs = np.ones(problems.c.shape[1]), self.build_required_signs(problems)
        l1, l2 = penalties * self.l1_ratio, penalties * (1 - self.l1_ratio)
        b, errors = np.empty((*penalties.shape, len(factors))), np.empty(penalties.shape)
        for k, (gram, c) in enumerate(zip(problems.gram, problems.c, strict=True)):
            b[k], errors[k] = (
                _solve_ridge_path(ReducedProblem.from_correlations(gram, c), l2[k])
                if self.is_linear_smoother
                else solve_gram_path(gram, c, factors, signs, l1[k], l2[k])
            )
        return build_solution(problems, b, errors)

    def solve_reduced(
        self, reduced_problem: ReducedProblem, problem: Problem, values: TuningValues
    ) -> tuple[Array, Array]:
        """Return the coordinates and optimality errors of ridge on `reduced_problem`, a form of `problem`."""
        return _solve_ridge_path(reduced_problem, values * problem.scaling.inverse_scale[-1])

    def build_required_signs(self, problem: Problem) -> Array:
        """Return ±1 for each constrained column of `problem`, and 0 for the others."""
        required_signs = np.zeros(problem.scaling.scale.shape[-1] - 1)
        for column, sign in self.column_signs:
            required_signs[column] = sign
        return required_signs

    def compute_penalty_factors(self, problem: Problem) -> Array:
        """Return the factors that convert the standardised coefficients of `problem` to the penalised bⱼ."""
        scaling = problem.scaling
        penalty_factors = np.ones(len(scaling.scale) - 1)
        if not (self.standardize and self.intercept):
            nonconstant_mask = scaling.scale[:-1] > 0
            penalty_factors[nonconstant_mask] = (
                (scaling.std if self.standardize else 1) * scaling.inverse_scale
            )[:-1][nonconstant_mask]
        if self.unpenalized_columns:
            unpenalized_columns = np.array(self.unpenalized_columns)
            penalty_factors[unpenalized_columns[scaling.scale[unpenalized_columns] > 0]] = 0
        return penalty_factors

    def compute_max_gradient(self, problem: Problem) -> float:
        """Return the largest gradient of a penalised bⱼ, with only the unpenalised columns fitted."""
        penalty_factors, c = self.compute_penalty_factors(problem), problem.c
        if len(unpenalized_columns := np.flatnonzero(penalty_factors == 0)):
            gram_rows = problem.compute_gram_rows(unpenalized_columns)
            b = solve_signed_least_squares(
                gram_rows[:, unpenalized_columns],
                c[unpenalized_columns],
                self.build_required_signs(problem)[unpenalized_columns],
            )
            c = c - b @ gram_rows
        gradients = np.maximum(np.abs(c), 1e-12)[penalty_factors > 0] / penalty_factors[penalty_factors > 0]
        return float(gradients.max(initial=0.0))

    def build_grid(self, problem: Problem, decades: float = 0) -> TuningValues:
        """Return glmnet's penalty grid, extended downwards by `decades`.

        It starts at the smallest penalty at which no penalised column would be selected with either sign.
        """
        # If the gradient is zero, any positive scale is valid.
        max_gradient = self.compute_max_gradient(problem) or 1.0
        max_penalty = max_gradient * (problem.scaling.scale[-1] or 1.0) / max(self.l1_ratio, 1e-3)
        # The ridge grid starts 1,000 times higher, and glmnet's nearly always ends above the best penalty.
        decades += (4 if problem.n > len(problem.c) else 2) + 2 * (self.l1_ratio < 0.01)
        return max_penalty * 10 ** np.linspace(0, -decades, GRID_SIZE)

    def solve_path(self, problem: Problem, values: TuningValues) -> PathSolution:
        """Solve `problem` at each of the decreasing penalties `values`."""
        if not problem.scaling.scale[-1]:
            return build_solution(problem, np.zeros((len(values), 0)), np.zeros(len(values)), _NO_COLUMNS)
        solution = self._solve_standardised(problem, values * problem.scaling.inverse_scale[-1])
        if self.relaxed and self.l1_ratio:
            return refit_active_columns(problem, solution, self.build_required_signs(problem))
        return solution

    def _solve_standardised(self, problem: Problem, penalties: Array) -> PathSolution:
        """Solve at `penalties`, which are in units of the response's scale."""
        if self.is_linear_smoother:
            reduced_problem = ReducedProblem.from_problem(problem, *self.compute_column_scales(problem))
            coordinates, errors = _solve_ridge_path(reduced_problem, penalties)
            return build_solution(problem, reduced_problem.expand_coordinates(coordinates), errors)
        penalty_factors, required_signs = (
            self.compute_penalty_factors(problem),
            self.build_required_signs(problem),
        )
        if isinstance(problem, RowProblem):
            return build_solution(
                problem, *solve_wide_path(problem, penalty_factors, required_signs, penalties, self.l1_ratio)
            )
        l1, l2 = penalties * self.l1_ratio, penalties * (1 - self.l1_ratio)
        return build_solution(
            problem, *solve_gram_path(problem.gram, problem.c, penalty_factors, required_signs, l1, l2)
        )

    def find_binding_columns(self, problem: Problem, slopes: Array, penalty: float) -> IndexArray:
        """Return the columns that are zero in `slopes`, solved at `penalty`, only because of their sign."""
        scaling, active_columns = problem.scaling, np.flatnonzero(slopes)
        b = (slopes * scaling.scale[:-1] * scaling.inverse_scale[-1])[active_columns]
        if isinstance(problem, GramProblem):
            gradient = problem.c - b @ problem.gram[active_columns]
        else:
            gradient = problem.multiply_columns(
                (problem.y - b @ problem.standardise_columns(active_columns))[None]
            )[0]
        thresholds = (
            penalty * scaling.inverse_scale[-1] * self.l1_ratio * self.compute_penalty_factors(problem)
        )
        excess = -gradient * self.build_required_signs(problem) - thresholds
        return np.flatnonzero((slopes == 0) & (excess > 1e-9))

    def compute_column_scales(self, problem: Problem) -> tuple[Array, IndexArray]:
        """Return the column scales that equalise the penalty factors, and the unpenalised column indices."""
        penalty_factors = self.compute_penalty_factors(problem)
        column_scales = np.divide(
            1.0, penalty_factors, np.ones(len(penalty_factors)), where=penalty_factors > 0
        )
        return column_scales * (problem.scaling.scale[:-1] > 0), np.flatnonzero(penalty_factors == 0)


def eliminate_unpenalized(reduced_problem: ReducedProblem) -> tuple[Array, Array, Array]:
    """Regress out the unpenalised columns.

    Return the remaining `gram` and `c`, and the coefficients of [x y] on the unpenalised columns.
    """
    gram, c, unpenalized_columns = (
        reduced_problem.gram,
        reduced_problem.c,
        reduced_problem.unpenalized_indices,
    )
    if not len(unpenalized_columns):
        return gram, c, np.empty((0, len(c) + 1))
    regression = solve_normal_equations(
        gram[np.ix_(unpenalized_columns, unpenalized_columns)],
        np.column_stack([gram[unpenalized_columns], c[unpenalized_columns]]),
    )
    gram, c = (
        gram - gram[:, unpenalized_columns] @ regression[:, :-1],
        c - gram[:, unpenalized_columns] @ regression[:, -1],
    )
    gram[unpenalized_columns] = gram[:, unpenalized_columns] = c[unpenalized_columns] = 0
    return gram, c, regression


def _solve_ridge_path(reduced_problem: ReducedProblem, shifts: Array) -> tuple[Array, Array]:
    """Solve (G + shift I) b = c for each of the decreasing `shifts`, with no shift on unpenalised columns.

    Return the coefficients (shifts, p) and the optimality errors. The active-set solver replaces Lanczos
    if the problem is badly scaled, a shift is zero, or the error reaches `MAX_OPTIMALITY_ERROR` / 100.
    """
    if not reduced_problem.badly_scaled and shifts[-1] > 0:
        gram, c, regression = eliminate_unpenalized(reduced_problem)
        coordinates, basis = solve_ridge_lanczos(gram, c, shifts)
        b = coordinates.T @ basis
        # The smallest shift converges last, so checking it is sufficient.
        error = np.abs(c - gram @ b[-1] - shifts[-1] * b[-1]).max(initial=0.0) / shifts[-1]
        if error < MAX_OPTIMALITY_ERROR / 100:
            if len(reduced_problem.unpenalized_indices):
                b[:, reduced_problem.unpenalized_indices] = regression[:, -1] - b @ regression[:, :-1].T
            return b, np.full(len(shifts), error)
    # One Cholesky factorisation for each penalty is slower, but insensitive to column scaling.
    column_scales = np.sqrt(reduced_problem.gram.diagonal())
    inverse_scales = 1 / np.where(column_scales > 0, column_scales, 1)
    penalty_factors = inverse_scales.copy()
    penalty_factors[reduced_problem.unpenalized_indices] = 0
    b, errors = solve_gram_path(
        reduced_problem.gram * inverse_scales * inverse_scales[:, None],
        reduced_problem.c * inverse_scales,
        penalty_factors,
        np.zeros(len(penalty_factors)),
        0 * shifts,
        shifts,
    )
    return b * inverse_scales, errors


def compute_gram_subproblem(problem: Problem, column_indices: IndexArray) -> tuple[Array, Array]:
    """Return the `gram` and `c` of `problem`, restricted to `column_indices`."""
    if isinstance(problem, GramProblem):
        return problem.gram[np.ix_(column_indices, column_indices)], problem.c[column_indices]
    z = problem.standardise_columns(column_indices)
    return z @ z.T, z @ problem.y


def refit_active_columns(
    problem: Problem, solution: PathSolution, required_signs: Array | None = None
) -> PathSolution:
    """Refit by least squares, under `required_signs`, the columns that `solution` selects at each penalty."""
    columns = np.arange(len(problem.scaling.scale) - 1)[solution.columns]
    column_signs = np.zeros(len(columns)) if required_signs is None else required_signs[columns]
    b = np.zeros_like(solution.slopes)
    for step_index, active_mask in enumerate(solution.slopes != 0):
        active_signs = column_signs[active_mask]
        if step_index and np.array_equal(active_mask, solution.slopes[step_index - 1] != 0):
            b[step_index] = b[step_index - 1]
        elif isinstance(problem, RowProblem) and len(active_signs) > problem.n and not active_signs.any():
            z = problem.standardise_columns(columns[active_mask])
            b[step_index, active_mask] = z @ solve_normal_equations(z.T @ z, problem.y)
        elif active_mask.any():
            b[step_index, active_mask] = solve_signed_least_squares(
                *compute_gram_subproblem(problem, columns[active_mask]), active_signs
            )
    return build_solution(problem, b, solution.optimality_errors, solution.columns)


@dataclass(frozen=True)
class ComponentMethod:
    """Least squares on the first few principal components (`pcr`) or PLS components (`pls`)."""

    name: Literal["pcr", "pls"]
    standardize: bool = True
    intercept = True

    def compute_column_scales(self, problem: Problem) -> Array:
        scales = problem.scaling.scale[:-1]
        return np.sign(scales) if self.standardize else scales / (scales.max() or 1.0)

    @property
    def is_plain(self) -> bool:
        """Whether each fold is determined by its correlations alone."""
        return self.standardize

    def _reduce_problem(self, problem: Problem) -> ReducedProblem:
        if self.standardize and isinstance(problem, GramProblem):
            return ReducedProblem.from_correlations(problem.gram, problem.c)
        return ReducedProblem.from_problem(problem, self.compute_column_scales(problem), _NO_COLUMNS)

    def _compute_directions(
        self, reduced_problem: ReducedProblem, max_components: int
    ) -> tuple[Array, Array]:
        gram, max_components = reduced_problem.gram, min(max_components, len(reduced_problem.c))
        if self.name == "pls":
            return cast(
                "tuple[Array, Array]", compute_pls_directions(gram, reduced_problem.c, max_components)
            )
        eigenvalues, eigenvectors = compute_eigenpairs(gram, max_components, reduced_problem.badly_scaled)
        return eigenvectors / np.sqrt(eigenvalues)[:, None], eigenvectors

    def extract_components(
        self, problem: Problem, max_components: int
    ) -> tuple[ReducedProblem, Array, Array]:
        """Return the reduced problem, and the unit-variance directions and weights of the components as
        rows.
        """
        reduced_problem = self._reduce_problem(problem)
        return reduced_problem, *self._compute_directions(reduced_problem, min(max_components, problem.n - 1))

    def build_grid(self, problem: Problem, decades: float = 0) -> TuningValues:
        return np.arange(1, min(GRID_SIZE, len(problem.scaling.scale) - 1) + 1)

    def solve_path(self, problem: Problem, values: TuningValues) -> PathSolution:
        """Solve `problem` at each of the increasing component counts `values`.

        A count above the rank repeats the last model, and its entry in `optimality_errors` is NaN.
        """
        reduced_problem = self._reduce_problem(problem)
        coordinates, errors = self.solve_reduced(reduced_problem, problem, values)
        return build_solution(problem, reduced_problem.expand_coordinates(coordinates), errors)

    def solve_reduced(
        self, reduced_problem: ReducedProblem, problem: Problem, values: TuningValues
    ) -> tuple[Array, Array]:
        """Return the coordinates and optimality errors on `reduced_problem`, a form of `problem`."""
        directions, _weights = self._compute_directions(reduced_problem, min(int(values[-1]), problem.n - 1))
        return _sum_components(directions, reduced_problem.c, values, len(directions))

    def solve_stack(self, problems: GramProblem, values: TuningValues) -> PathSolution:
        """Solve a stack of `problems` with more rows than columns, as `solve_path` would solve each."""
        (fold_count, p), count = problems.c.shape, min(int(values[-1]), problems.c.shape[1])
        directions, ranks = np.zeros((fold_count, count, p)), np.empty((fold_count, 1), np.intp)
        if self.name == "pcr":
            eigenvalues, eigenvectors, rank_mask = decompose_symmetric(problems.gram, count)
            lengths = np.sqrt(np.abs(eigenvalues))[..., None]
            np.divide(eigenvectors, lengths, directions, where=rank_mask[..., None])
            ranks = rank_mask.sum(axis=1, keepdims=True)
        else:
            for k in range(fold_count):
                fold_directions, _weights = compute_pls_directions(problems.gram[k], problems.c[k], count)
                directions[k, : len(fold_directions)], ranks[k, 0] = fold_directions, len(fold_directions)
        return build_solution(problems, *_sum_components(directions, problems.c, values, ranks))


def _sum_components(
    directions: Array, c: Array, counts: TuningValues, rank: int | IndexArray
) -> tuple[Array, Array]:
    """Return the coordinates of least squares on the first `counts` of the uncorrelated `directions`.

    The optimality errors are NaN for a count above `rank`, else 0.
    """
    effects = (counts[:, None] > np.arange(directions.shape[-2])) * np.matvec(directions, c)[..., None, :]
    return effects @ directions, np.where(counts > rank, np.nan, 0.0)


PathMethod = PenalizedMethod | ComponentMethod
