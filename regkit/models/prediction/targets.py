"""Inverse prediction: solve for the value of one predictor at which the prediction equals a target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from regkit.messages import Message, RegkitError, _
from regkit.models.prediction.profiles import (
    PredictorLike,
    PredictorValues,
    predict_sweep,
    resolve_predictor,
    to_original_units,
    validate_adjustable_column,
)
from regkit.models.prediction.ranges import convert_days_to_dates
from regkit.models.prediction.target_findings import TargetFindingBuilder
from regkit.models.printing import Printable, Printout
from regkit.solvers import Array

CURVE_COLUMNS = ("prediction", "ci_low", "ci_high", "pi_low", "pi_high")
MAX_CROSSINGS = 20
MAX_TARGETS = 5_000
# Maximum search distance beyond the data, in multiples of the column's range.
MAX_SEARCH_DISTANCE = 1e4

# Maps values of the column to the `CURVE_COLUMNS` at each.
type CurveFunction = Callable[[Array], Array]


@dataclass(frozen=True, eq=False, repr=False)
class InversePrediction(Printable):
    """The result of `reach`.

    `solutions` has one row for each solution within the data's range or, if there is none, for the
    nearest one outside it. Its bounds are where the bands cross the target (Fieller's interval, for a
    line): `ci` for the mean response and `pi` for one observation. A bound is infinite if the band
    contains the target indefinitely in that direction. With several targets, `solutions` is indexed by
    target, and a target without any solution has one row of NaN.
    """

    column: str
    target: float | tuple[float, ...]
    solutions: pd.DataFrame
    # Whether some value within the data's range reaches the target, for every target.
    in_range: bool
    findings: tuple[Message, ...]

    def build_printout(self) -> Printout:
        return Printout(self.findings[0], self.solutions, self.findings[1:])


def reach(
    model: PredictorLike,
    column: str,
    target: float | Sequence[float],
    at: PredictorValues = None,
    level: float = 0.95,
) -> InversePrediction:
    """Solve for the value of `column` at which the prediction equals `target`.

    Parameters
    ----------
    model : Model, Path or Predictor
        The fitted model. For a path, its best model is used.
    column : str
        A numeric or date predictor.
    target : float or sequence of float
        In the response's original units. For a transformed response, it refers to the median.
    at : mapping or None
        Values of the other predictors. Each defaults to its median or most frequent level.
    level : float
        The confidence level of the bounds.

    Returns
    -------
    InversePrediction
        The `solutions` with their bounds, `in_range` and `findings`.
    """
    predictor = resolve_predictor(model)
    validate_adjustable_column(predictor, column)
    if column in predictor.ranges.levels:
        raise RegkitError(_("{name} holds categories: choose a column of numbers to solve for.", name=column))
    targets = _validate_targets(target)

    def predict_values(values: Array) -> pd.DataFrame:
        return to_original_units(predict_sweep(predictor, {column: values}, at, level))

    def compute_curves(values: Array) -> Array:
        return cast("Array", predict_values(values)[list(CURVE_COLUMNS)].to_numpy())

    low, high = predictor.ranges.get_bounds(column)
    grid = _build_search_grid(low, high)
    table, in_range_mask = predict_values(grid), (grid >= low) & (grid <= high)
    curves, predictions = table[list(CURVE_COLUMNS)].to_numpy(), table["prediction"][in_range_mask].dropna()
    if predictions.empty:
        raise RegkitError(
            _("There is no prediction for these values: {why}.", why=table["remark"][in_range_mask].iloc[0])
        )
    is_constant = predictions.min() == predictions.max()
    crossings = _find_crossings(
        compute_curves, grid, curves, np.full_like(targets, np.nan) if is_constant else targets
    )
    has_bands = np.isfinite(curves[in_range_mask]).any(axis=0)
    rows, in_range_flags = zip(
        *(_select_solutions(roots, has_bands, low, high) for roots in crossings), strict=True
    )
    solutions = pd.DataFrame(np.concatenate(rows), columns=["value", *CURVE_COLUMNS[1:]])
    values = solutions["value"].to_numpy()
    solutions["extrapolates"] = predict_values(values)["extrapolates"] if len(values) else np.zeros(0, bool)

    builder = TargetFindingBuilder(predictor, column, level, predictions.min(), predictions.max())
    if is_constant:
        findings = [builder.describe_constant_prediction()]
    elif np.ndim(target):
        findings = builder.describe_target_counts(sum(in_range_flags), len(targets))
    elif in_range_flags[0]:
        findings = builder.describe_solutions(float(targets[0]), solutions)
    else:
        findings = builder.describe_unreachable_target(float(targets[0]), values)
    if np.ndim(target):
        solutions = _index_by_target(solutions, targets, np.array(list(map(len, rows))))
    if column in predictor.ranges.dates:
        for name in solutions.columns[:-1]:
            solutions[name] = convert_days_to_dates(solutions[name].to_numpy())
    return InversePrediction(
        column,
        tuple(targets.tolist()) if np.ndim(target) else float(targets[0]),
        solutions,
        all(in_range_flags),
        (*findings, *builder.describe_fixed_values(at or {})),
    )


def _validate_targets(target: float | Sequence[float]) -> Array:
    """Return `target` as a vector. In a sequence, a missing value is accepted and has no solution."""
    try:
        targets = np.asarray(target)
    except ValueError:
        targets = np.empty(0)
    if targets.dtype.kind not in "fiu" or targets.ndim > 1 or not np.isfinite(targets).any():
        raise RegkitError(_("The target must be a number, or a list of numbers."))
    if targets.size > MAX_TARGETS:
        raise RegkitError(_("Give at most {limit} targets at once.", limit=MAX_TARGETS))
    return np.atleast_1d(targets).astype(float)


def _select_solutions(
    crossings: list[Array], has_bands: np.ndarray, low: float, high: float
) -> tuple[Array, bool]:
    """Return the solutions for one target with their bounds, and whether they lie from `low` to `high`.

    `crossings` and `has_bands` have one item for each of `CURVE_COLUMNS`, as has each returned row.
    """
    roots = crossings[0]
    distances = np.abs(roots - roots.clip(low, high))
    in_range_mask = distances <= 1e-9 * (high - low)
    roots = roots[in_range_mask] if in_range_mask.any() else roots[np.argsort(distances)[:1]]
    rows = np.full((len(roots), len(CURVE_COLUMNS)), np.nan)
    rows[:, 0] = roots
    for index in (1, 3):
        if has_bands[index]:
            endpoints = np.sort(np.concatenate([[-np.inf, np.inf], *crossings[index : index + 2]]))
            rows[:, index] = endpoints[np.searchsorted(endpoints, roots, "right") - 1]
            rows[:, index + 1] = endpoints[np.searchsorted(endpoints, roots)]
    return rows, bool(in_range_mask.any())


def _index_by_target(solutions: pd.DataFrame, targets: Array, solution_counts: np.ndarray) -> pd.DataFrame:
    """Label `solutions` by target, inserting a row of NaN for each target that has none."""
    row_counts = np.maximum(solution_counts, 1)
    solved_mask = np.repeat(solution_counts > 0, row_counts)
    table = solutions.set_axis(np.flatnonzero(solved_mask)).reindex(range(len(solved_mask)))
    table["extrapolates"] = table["extrapolates"].eq(True)
    return table.set_axis(pd.Index(np.repeat(targets, row_counts), name="target"))


def _build_search_grid(low: float, high: float) -> Array:
    """Return a grid that is uniform from `low` to `high` and geometrically spaced outside that range.

    It is also refined towards zero, where the domain of a logarithm ends.
    """
    offsets = (high - low) * np.geomspace(0.005, MAX_SEARCH_DISTANCE, 60)
    return np.unique(
        [*np.linspace(low, high, 201), *low - offsets, *high + offsets, *low * np.geomspace(1e-9, 1, 40)]
    )


def _find_crossings(
    compute_curves: CurveFunction, grid: Array, curves: Array, targets: Array
) -> list[list[Array]]:
    """Return, for each of `targets` and each column of `curves`, the values at which they meet.

    A jump of the first curve, the prediction, is no crossing. All brackets are refined together, because the
    overhead of one call to `compute_curves` equals the cost of hundreds of rows.
    """
    brackets = []
    for target_index, target in enumerate(targets):
        signs = np.sign(curves - target)
        sign_changes = (signs[:-1] * signs[1:] < 0) | ((signs[1:] == 0) & (np.abs(signs[:-1]) == 1))
        indices = np.nonzero(sign_changes & (sign_changes.cumsum(axis=0) <= MAX_CROSSINGS))
        brackets.append(np.array([np.full(len(indices[0]), target_index), *indices]))
    target_indices, grid_indices, curve_indices = np.hstack(brackets)
    left, right, bracket_indices = grid[grid_indices], grid[grid_indices + 1], np.arange(len(grid_indices))
    left_values, right_values = (
        curves[grid_indices + offset, curve_indices] - targets[target_indices] for offset in (0, 1)
    )
    initial_jump = np.abs(right_values - left_values)
    for _iteration in range(3 if len(grid_indices) else 0):
        fine_grid = np.linspace(left, right, 17, axis=1)
        fine_curves = compute_curves(fine_grid.ravel()).reshape(len(grid_indices), 17, -1)
        fine_values = fine_curves[bracket_indices, :, curve_indices] - targets[target_indices, None]
        fine_values[:, 0], fine_values[:, -1] = left_values, right_values
        crossing_indices = np.argmax(np.sign(fine_values) != np.sign(left_values)[:, None], axis=1)
        left, right, left_values, right_values = (
            fine_grid[bracket_indices, crossing_indices - 1],
            fine_grid[bracket_indices, crossing_indices],
            fine_values[bracket_indices, crossing_indices - 1],
            fine_values[bracket_indices, crossing_indices],
        )
    with np.errstate(invalid="ignore"):
        fraction = np.nan_to_num(left_values / (left_values - right_values), nan=0.5)
        is_crossing = (curve_indices > 0) | (np.abs(right_values - left_values) < initial_jump / 10)
    roots = left + (right - left) * fraction
    return [
        [roots[indices[curve_indices[indices] == curve_index]] for curve_index in range(len(CURVE_COLUMNS))]
        for indices in np.split(
            bracket_indices[is_crossing], np.searchsorted(target_indices[is_crossing], range(1, len(targets)))
        )
    ]
