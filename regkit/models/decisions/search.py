"""Global search of a vectorised function over a box, optionally at a fixed sum of the coordinates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, cast

import numpy as np
lazy from scipy.optimize import brentq, minimize

from regkit.solvers import Array

# Maps points of shape (count, dimensions) to values of shape (count,), with NaN outside its domain.
type Objective = Callable[[Array], Array]

SAMPLE_COUNT, START_COUNT, LINE_POINT_COUNT = 600, 2, 33
# The finite-difference step, as a fraction of a coordinate's range.
RELATIVE_STEP = 1e-6
# Smaller differences, as a fraction of the objective's spread, are ties.
TIE_RTOL = 1e-9


@dataclass(frozen=True, eq=False)
class FeasibleSet:
    """The points from `low` to `high` whose coordinates sum to `total`, unless that is None."""

    low: Array
    high: Array
    total: float | None

    @cached_property
    def widths(self) -> Array:
        return self.high - self.low

    def project_points(self, points: Array) -> Array:
        """Clip `points`, then move each towards `low` or `high` until its sum is `total`."""
        points = np.clip(points, self.low, self.high)
        if self.total is None:
            return points
        deficits = self.total - points.sum(axis=-1, keepdims=True)
        slack = np.where(deficits > 0, self.high - points, points - self.low)
        slack_sums = slack.sum(axis=-1, keepdims=True)
        points = points + deficits * slack / np.where(slack_sums > 0, slack_sums, 1)
        return np.clip(points, self.low, self.high)

    def sample_points(self) -> Array:
        """Return seeded random points. A third of their coordinates start on a bound."""
        fractions = np.random.default_rng(0).uniform(-0.25, 1.25, (SAMPLE_COUNT, len(self.low)))
        return self.project_points(self.low + fractions * self.widths)

    def list_line_points(self, point: Array) -> Array:
        """Return a grid on each line through `point` along one axis or, with a total, between two."""
        fractions, identity = np.linspace(0, 1, LINE_POINT_COUNT)[:, None], np.eye(len(point))
        above, below = self.high - point, point - self.low
        if self.total is None:
            directions, forward, backward = identity, above, below
        else:
            first, second = np.array(list(combinations(range(len(point)), 2)), int).reshape(-1, 2).T
            directions = identity[first] - identity[second]
            forward, backward = (
                np.minimum(above[first], below[second]),
                np.minimum(below[first], above[second]),
            )
        steps = fractions * (forward + backward) - backward
        points = (point + steps[:, :, None] * directions).reshape(-1, len(point))
        return cast("Array", np.clip(np.vstack([point, points]), self.low, self.high))


class Search:
    """Optimises `objective` over `feasible`. Ties go to the point that is nearest to `current`."""

    def __init__(self, objective: Objective, feasible: FeasibleSet, current: Array) -> None:
        self.objective, self.feasible, self.current = objective, feasible, current
        self.start = feasible.project_points(current)
        self.samples = np.vstack([self.start, feasible.sample_points()])
        self.sample_values = objective(self.samples)
        finite_values = self.sample_values[np.isfinite(self.sample_values)]
        self.is_defined = bool(len(finite_values))
        self.spread = float(np.ptp(finite_values)) if self.is_defined else 0.0
        self.tolerance = TIE_RTOL * self.spread + 1e-14 * np.abs(finite_values).max(initial=0)
        self.scales = np.where(feasible.widths > 0, feasible.widths, 1.0)

    def evaluate_point(self, point: Array) -> float:
        return float(self.objective(point[None])[0])

    def find_extreme(self, sign: float) -> Array:
        """Return the maximiser of `sign` times the objective.

        Local searches start from the current point and the best samples. Line scans then leave local optima.
        """

        def select_best(points: Array) -> int:
            scores = np.nan_to_num(sign * self.objective(points), nan=-np.inf)
            return int(np.argmax(scores >= scores.max() - self.tolerance))

        order = np.argsort(-sign * self.sample_values, kind="stable")[:START_COUNT]
        starts = self.samples[np.unique([0, *order])]
        candidates = np.vstack([self.start, *(self._climb(start, sign) for start in starts), starts])
        point = candidates[select_best(candidates)]
        for _iteration in range(3 * len(point)):
            line_points = self.feasible.list_line_points(point)
            if not (index := select_best(line_points)):
                break
            candidates = np.vstack([self._climb(line_points[index], sign), line_points[index]])
            point = candidates[select_best(candidates)]
        return self._restore_inactive_coordinates(point)

    def find_target(self, target: float) -> Array:
        """Return a point near the current one whose value is `target`, or else the extreme nearest to it."""
        start = self.samples[np.argmax(np.isfinite(self.sample_values))]
        if abs(deficit := target - self.evaluate_point(start)) <= self.tolerance:
            return cast("Array", start)
        extreme = self.find_extreme(np.sign(deficit))
        if (self.evaluate_point(extreme) - target) * deficit <= 0:
            return extreme
        fractions = np.linspace(0, 1, 201)
        gaps = (self.objective(start + fractions[:, None] * (extreme - start)) - target) * np.sign(deficit)
        crossing_index = int(np.argmax(gaps >= 0))
        fraction = brentq(
            lambda step: np.nan_to_num(
                self.evaluate_point(start + step * (extreme - start)) - target, nan=-deficit
            ),
            *fractions[crossing_index - 1 : crossing_index + 1],
        )
        root = start + fraction * (extreme - start)
        origin = (self.current - self.feasible.low) / self.scales
        constraint = {
            "type": "eq",
            "fun": lambda unit_point: self._differentiate(unit_point)[0] - target / self.spread,
            "jac": lambda unit_point: self._differentiate(unit_point)[1],
        }
        nearest = self._solve(lambda u: (np.sum((u - origin) ** 2), 2 * (u - origin)), root, [constraint])
        return nearest if self.is_on_target(nearest, target) else root

    def is_on_target(self, point: Array, target: float) -> bool:
        return cast("bool", abs(self.evaluate_point(point) - target) <= 1e3 * self.tolerance)

    def _differentiate(self, unit_point: Array) -> tuple[float, Array]:
        """Return the objective over its spread, and its gradient, at a point of the unit box."""
        steps, limits = RELATIVE_STEP * np.eye(len(unit_point)), self.feasible.widths / self.scales
        forward, backward = np.clip(unit_point + steps, 0, limits), np.clip(unit_point - steps, 0, limits)
        values = self.objective(self.feasible.low + np.vstack([unit_point, forward, backward]) * self.scales)
        differences = np.subtract(*np.split(values[1:], 2)) / self.spread
        distances = np.diag(forward - backward)
        return values[0] / self.spread, np.nan_to_num(differences / np.where(distances > 0, distances, 1))

    def _climb(self, start: Array, sign: float) -> Array:
        if self.spread <= self.tolerance or np.isnan(start_value := self.evaluate_point(start) / self.spread):
            return start

        def compute_loss(unit_point: Array) -> tuple[float, Array]:
            value, gradient = self._differentiate(unit_point)
            # Outside the domain, a loss above that of `start` makes the line search step back.
            return 1.0 if np.isnan(value) else sign * (start_value - value), -sign * gradient

        return self._solve(compute_loss, start, [])

    def _solve(
        self, compute_loss: Callable[[Array], tuple[float, Array]], start: Array, constraints: list[Any]
    ) -> Array:
        """Minimise `compute_loss` by SLSQP, in coordinates that map the bounds to the unit box."""
        feasible, shares = self.feasible, self.scales / self.scales.sum()
        if not feasible.widths.any():
            return start
        if feasible.total is not None:
            share_sum = (feasible.total - feasible.low.sum()) / self.scales.sum()
            constraints = [
                *constraints,
                {"type": "eq", "fun": lambda u: u @ shares - share_sum, "jac": lambda _u: shares},
            ]
        unit_point = minimize(
            compute_loss,
            (start - feasible.low) / self.scales,
            jac=True,
            method="SLSQP",
            bounds=[(0, limit) for limit in feasible.widths / self.scales],
            constraints=constraints,
            options={"ftol": 1e-13, "maxiter": 60},
        ).x
        # SLSQP leaves rounding error on an active bound.
        point = np.where(unit_point < 1e-9, feasible.low, feasible.low + unit_point * self.scales)
        point = np.where(unit_point > 1 - 1e-9, feasible.high, point)
        if feasible.total is not None and abs(point.sum() - feasible.total) > 1e-12 * self.scales.sum():
            return feasible.project_points(point)
        return point

    def _restore_inactive_coordinates(self, point: Array) -> Array:
        """Return `point` with the coordinates that have no effect as near to `current` as is feasible."""
        feasible, value = self.feasible, self.evaluate_point(point)
        line_points = FeasibleSet(feasible.low, feasible.high, None).list_line_points(point)[1:]
        changes = np.abs(self.objective(line_points) - value).reshape(LINE_POINT_COUNT, -1)
        if not (mask := (changes <= self.tolerance).all(axis=0)).any():
            return point
        total = None if feasible.total is None else float(point[mask].sum())
        restored = point.copy()
        restored[mask] = FeasibleSet(feasible.low[mask], feasible.high[mask], total).project_points(
            self.current[mask]
        )
        return restored if abs(self.evaluate_point(restored) - value) <= self.tolerance else point
