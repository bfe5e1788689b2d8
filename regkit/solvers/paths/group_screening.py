"""The group LASSO on wide data: batches of penalties are solved on a working set of groups, then checked."""

import numpy as np

from regkit.limits import check_cell_count
from regkit.solvers.moments import Array
from regkit.solvers.paths.active_factor import ROUNDING_ERROR
from regkit.solvers.paths.group_descent import MIN_EXTRAPOLATION_POINTS, solve_group_path
from regkit.solvers.paths.group_problem import OrthonormalProblem
from regkit.solvers.paths.problems import IndexArray

PENALTY_BATCH_SIZE = 12
# A group is a candidate if its gradient is predicted to reach this fraction of its threshold.
SCREENING_THRESHOLD = 0.9
# The working set is rebuilt once it has this many times the groups that are needed.
MAX_SURPLUS_RATIO = 1.5
# Beyond this ratio of columns to rows, and this many columns, sweeping the columns costs less than their Gram
# matrix.
MAX_GRAM_ASPECT_RATIO, MIN_ROW_FORM_COLUMNS = 2, 200


class _WorkingSet:
    """Groups in their order of entry, with their columns `z` and a Gram matrix that is extended on demand."""

    def __init__(self, problem: OrthonormalProblem) -> None:
        self.problem, self._gram = problem, np.empty((0, 0))
        self.clear()

    def clear(self) -> None:
        self.groups, self._gram_size = np.empty(0, np.intp), 0
        self.group_mask = np.zeros(len(self.problem.widths), bool)

    def add_groups(self, groups: IndexArray) -> None:
        self.groups, self.group_mask[groups] = np.append(self.groups, groups), True
        self.columns = self.problem.list_columns(self.groups)
        check_cell_count(len(self.columns), 2 * len(self.columns))
        self.z = self.problem.z[self.columns]

    def update_gram(self) -> Array:
        """Return a matrix whose leading block is the Gram matrix of `z`."""
        start, end = self._gram_size, len(self.z)
        if end > len(self._gram):
            # A length that is no multiple of 16 keeps consecutive rows in different cache sets.
            previous_gram, self._gram = self._gram, np.empty((3 * end // 2 | 8,) * 2)
            self._gram[:start, :start] = previous_gram[:start, :start]
        np.matmul(self.z[start:], self.z.T, out=self._gram[start:end, :end])
        self._gram[:start, start:end], self._gram_size = self._gram[start:end, :start].T, end
        return self._gram


def solve_screened_path(
    problem: OrthonormalProblem, penalties: Array, tolerance: float
) -> tuple[Array, Array]:
    """Return the coefficients and optimality errors at `penalties[1:]`. `penalties[0]` selects no group."""
    path, errors = np.zeros((len(penalties), len(problem.c))), np.zeros(len(penalties))
    path[0], known_gradients, step_index = problem.initial_b, problem.initial_gradient[None], 1
    working_set, needed_mask = _WorkingSet(problem), ~problem.penalized_mask
    # Each group's score as a fraction of the penalty, at the end of the next batch.
    ratios = problem.initial_scores / penalties[: 1 + PENALTY_BATCH_SIZE][-1]
    while step_index < len(penalties):
        candidates = np.flatnonzero(~needed_mask & (ratios > SCREENING_THRESHOLD))
        needed_mask[candidates[np.argsort(-ratios[candidates])[: 20 + np.count_nonzero(needed_mask)]]] = True
        if np.count_nonzero(needed_mask | working_set.group_mask) > MAX_SURPLUS_RATIO * needed_mask.sum():
            working_set.clear()
        working_set.add_groups(np.flatnonzero(needed_mask & ~working_set.group_mask))
        groups, columns = working_set.groups, working_set.columns
        first_step, last_step = step_index - len(known_gradients), step_index + PENALTY_BATCH_SIZE
        is_gram = len(columns) <= max(MAX_GRAM_ASPECT_RATIO * len(problem.y), MIN_ROW_FORM_COLUMNS)
        b, batch_errors = solve_group_path(
            working_set.update_gram() if is_gram else working_set.z,
            problem.c[columns],
            problem.widths[groups],
            problem.weights[groups],
            penalties[first_step:last_step],
            path[first_step:step_index, columns],
            known_gradients[:, columns],
            tolerance,
            is_gram,
        )
        gradients = (problem.z @ (problem.y - b @ working_set.z).T).T
        rounding_errors = ROUNDING_ERROR * (1 + np.abs(b).sum(axis=1, keepdims=True))
        scores = problem.compute_scores(gradients) - rounding_errors
        batch_ratios = scores / penalties[step_index:last_step, None]
        outer_errors = ((batch_ratios - 1) * (problem.weights * ~working_set.group_mask)).max(axis=1)
        violation_mask = outer_errors > tolerance
        verified_count = int(violation_mask.argmax()) if violation_mask.any() else len(b)
        steps = slice(step_index, step_index + verified_count)
        path[steps, columns] = b[:verified_count]
        errors[steps] = np.maximum(batch_errors, outer_errors)[:verified_count]
        known_gradients = np.vstack([known_gradients, gradients[:verified_count][-MIN_EXTRAPOLATION_POINTS:]])
        known_gradients, step_index = known_gradients[-MIN_EXTRAPOLATION_POINTS:], steps.stop
        if violation_mask.any():
            needed_mask, ratios = working_set.group_mask.copy(), batch_ratios.max(axis=0)
        else:
            known_norms = problem.compute_group_norms(path[step_index - len(known_gradients) : step_index])
            needed_mask = ~problem.penalized_mask | known_norms.any(axis=0)
            ratios = np.maximum(2 * batch_ratios[-1] - batch_ratios[0], batch_ratios[-1])
    return path[1:], errors[1:]
