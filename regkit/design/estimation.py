"""Estimate the parameters that a formula leaves out, by nonlinear least squares.

The coefficients are profiled out by variable projection, with the Jacobian of Kaufman (1975). The search
runs on each decay and on the logarithm of each half-saturation point.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from math import prod
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy.linalg import orth

from regkit.design.encoding import Design
from regkit.design.keys import rank_codes
from regkit.design.timeline import Window
from regkit.design.transforms import SeriesTransform, State
from regkit.design.values import Mask, VariableValues, fill_missing
from regkit.progress import track_stage
from regkit.solvers import Array
from regkit.solvers.nonlinear import minimize_squares
lazy from regkit.solvers.absorption.projection import Projector
lazy from regkit.solvers.threads import limit_blas_threads

MAX_DECAY = 0.95
# The range of a half-saturation point, in multiples of the typical positive value that it applies to.
SATURATION_RANGE = (0.05, 50.0)
START_COUNT = 8
# Each start gets a few steps, and only the best is then solved to convergence.
SCREENING_STEPS, MAX_STEPS = 19, 200
# Up to this many rows, all starts are evaluated together.
MAX_BATCHED_ROWS = 600
RANK_TOLERANCE = 1e-9


class TrainingRows(Protocol):
    @property
    def y(self) -> Array: ...
    @property
    def weights(self) -> Array | None: ...
    @property
    def absorbed(self) -> NDArray[np.intp] | None: ...


def learn_series(
    design: Design,
    frame: pd.DataFrame,
    used_mask: Mask,
    rows: TrainingRows,
    training_mask: Mask,
    centred: bool,
) -> Design:
    """Return `design` with its estimated parameters, and with the history of `frame` under them.

    `rows` and `training_mask` cover the rows of `frame` in `used_mask`.
    """
    design = replace(design, timeline=design.timeline and design.timeline.without_history)
    inputs, window = _read_inputs(design, frame)
    if design.free_parameters:
        row_mask = used_mask.copy()
        row_mask[used_mask] = training_mask
        with limit_blas_threads():
            values = design.read_values(frame).take_rows(row_mask)
            problem = _ProjectedProblem(
                design, values, inputs, window, row_mask, rows, training_mask, centred
            )
            design = replace(design, states=design.states | problem.solve())
    if design.timeline is None or window is None:
        return design
    histories = {
        variable: variable.record_histories(inputs[variable], design.states.get(variable, {}), window)
        for variable in design.formula.window_variables
    }
    return replace(design, timeline=replace(design.timeline, histories=histories))


def compute_parameter_bounds(design: Design, frame: pd.DataFrame, row_mask: Mask) -> Array:
    """Return the range searched for each of `design.free_parameters` on `row_mask`, of shape (2, count)."""
    return _compute_bounds(design, *_read_inputs(design, frame), row_mask)


def _read_inputs(design: Design, frame: pd.DataFrame) -> tuple[dict[SeriesTransform, Array], Window | None]:
    inputs = {
        variable: variable.evaluate(fill_missing(frame, variable.columns, design.means))
        for variable in design.formula.series_variables
    }
    return inputs, design.timeline.locate_rows(frame) if design.timeline else None


def _compute_bounds(
    design: Design, inputs: Mapping[SeriesTransform, Array], window: Window | None, row_mask: Mask
) -> Array:
    bounds = []
    for variable, name in design.free_parameters:
        if name == "decay":
            bounds.append((0.0, MAX_DECAY))
            continue
        stages = zip(variable.chain, variable.iter_stages(inputs[variable], {}, window), strict=False)
        x = next(
            x[row_mask, 0] for call, x in stages if call.parameter == name and getattr(call, name) is None
        )
        scale = float(x[x > 0].mean()) if (x > 0).any() else 1.0
        bounds.append((scale * SATURATION_RANGE[0], scale * SATURATION_RANGE[1]))
    return np.array(bounds).T


class _ProjectedProblem:
    """The weighted residuals as a function of the transform parameters alone, scaled to unit total."""

    def __init__(
        self,
        design: Design,
        values: VariableValues,
        inputs: Mapping[SeriesTransform, Array],
        window: Window | None,
        row_mask: Mask,
        rows: TrainingRows,
        training_mask: Mask,
        centred: bool,
    ) -> None:
        self.parameters, self.inputs, self.window = design.free_parameters, inputs, window
        self.row_indices = np.flatnonzero(row_mask)
        self.variables = list(dict.fromkeys(variable for variable, _name in self.parameters))
        self.is_logarithmic = np.array([name != "decay" for _variable, name in self.parameters])
        self.bounds = _compute_bounds(design, inputs, window, row_mask)
        self.bounds[:, self.is_logarithmic] = np.log(self.bounds[:, self.is_logarithmic])
        # Shape (variables, design columns): whether the variable is a component of the column.
        membership = np.array([[v in dict(column) for column in design.columns] for v in self.variables])
        is_varying = membership.any(axis=0)
        membership = membership[:, is_varying]
        # Shape (factors, varying columns): each column's variables, padded with the index of a constant.
        indices = np.where(membership, np.arange(len(membership))[:, None], len(membership))
        self.factors = np.sort(indices, axis=0)[: membership.sum(axis=0).max(initial=1)]
        owners = np.array([self.variables.index(variable) for variable, _name in self.parameters])
        # Shape (factors, varying columns, parameters): whether the parameter belongs to that factor.
        self.ownership = self.factors[:, :, None] == owners
        ones = dict.fromkeys(self.variables, np.ones((len(self.row_indices), 1)))
        x = design.build_matrix(replace(values, computed=values.computed | ones), centred)
        # What multiplies the estimated variables in each column that has any.
        self.multipliers = x[:, is_varying]
        self.project_constant = _build_constant_projection(design, rows, training_mask)
        self.root_weights = np.sqrt(np.ones(len(x)) if rows.weights is None else rows.weights[training_mask])
        fixed = self._weigh(x[:, ~is_varying])
        norms = np.linalg.norm(x[:, ~is_varying] * self.root_weights[:, None], axis=0)
        is_kept = np.linalg.norm(fixed, axis=0) > 1e-12 * norms
        fixed = fixed[:, is_kept] / np.linalg.norm(fixed[:, is_kept], axis=0)
        self.basis = orth(fixed, RANK_TOLERANCE) if fixed.size else fixed
        y = self._project(rows.y[training_mask, None])[:, 0]
        self.y = y / (np.linalg.norm(y) or 1.0)
        self._tiled_inputs: dict[int, tuple[list[Array], Window | None]] = {}

    def _weigh(self, columns: Array) -> Array:
        return (self.project_constant(columns) if columns.size else columns) * self.root_weights[:, None]

    def _project(self, columns: Array) -> Array:
        """Return the weighted residuals of `columns` on the terms that have no estimated parameter."""
        columns = self._weigh(columns)
        return columns - self.basis @ (self.basis.T @ columns)

    def _to_states(self, numbers: Iterable[Any]) -> dict[Any, State]:
        states: dict[Any, State] = {variable: {} for variable in self.variables}
        for (variable, name), number in zip(self.parameters, numbers, strict=True):
            states[variable][name] = number
        return states

    def _compute_series(self, numbers: Array) -> list[Array]:
        """Return each variable at each row of `numbers`, with shape (points, rows, 1 + its parameters)."""
        point_count = len(numbers)
        if point_count not in self._tiled_inputs:
            self._tiled_inputs[point_count] = (
                [np.tile(self.inputs[variable], point_count) for variable in self.variables],
                self.window and self.window.tile(point_count),
            )
        inputs, window = self._tiled_inputs[point_count]
        frame_length = len(inputs[0]) // point_count
        states = self._to_states(numbers.T.repeat(frame_length, axis=1)[:, :, None])
        return [
            variable.compute_series(values, states[variable], window)
            .reshape(point_count, frame_length, -1)
            .take(self.row_indices, axis=1)
            for variable, values in zip(self.variables, inputs, strict=True)
        ]

    def evaluate(self, points: Array) -> tuple[Array, Array]:
        """Return the residuals at each of `points`, NaN where a variable is undefined, and the Jacobians."""
        numbers = np.where(self.is_logarithmic, np.exp(points), points)
        series = self._compute_series(numbers)
        # A point such as decay 0 in log(adstock(x)), if x has zeros, must not fail the batch's SVD.
        is_undefined = ~np.all([np.isfinite(values).all(axis=(1, 2)) for values in series], axis=0)
        for values in series:
            values[is_undefined] = 0
        padded = np.array([*(values[..., 0] for values in series), np.ones(series[0].shape[:2])])
        factors = [padded[indices].transpose(1, 2, 0) for indices in self.factors]
        columns = prod(factors, start=self.multipliers)
        norms = np.sqrt(self.root_weights**2 @ columns**2)
        norms[norms == 0] = 1
        left, singular_values, right = np.linalg.svd(self._project(columns / norms[:, None]), False)
        is_independent = singular_values > RANK_TOLERANCE
        left *= is_independent[:, None]
        effects = self.y @ left
        slopes = np.vecmat(effects / np.where(is_independent, singular_values, 1), right) / norms
        chain_factors = np.where(self.is_logarithmic, numbers, 1)[:, None]
        # By the product rule, each factor in turn is replaced by its derivative.
        cofactors = sum(
            prod(factors[:index] + factors[index + 1 :], start=self.multipliers)
            @ (slopes[..., None] * mask * chain_factors)
            for index, mask in enumerate(self.ownership)
        )
        jacobians = self._project(np.concatenate([values[..., 1:] for values in series], axis=2) * cofactors)
        residuals = self.y - np.matvec(left, effects)
        residuals[is_undefined] = np.nan
        return residuals, left @ (left.mT @ jacobians) - jacobians

    def solve(self) -> dict[Any, State]:
        """Return the states at the best point found from `START_COUNT` starts."""
        # A Latin hypercube, as fractions of each range, after the centre.
        strata = np.tile(np.linspace(0.15, 0.85, START_COUNT - 1)[:, None], len(self.parameters))
        fractions = np.vstack([strata.mean(axis=0), np.random.default_rng(0).permuted(strata, axis=0)])
        starts = self.bounds[0] + fractions * np.ptp(self.bounds, axis=0)
        is_short = len(self.inputs[self.variables[0]]) <= MAX_BATCHED_ROWS
        batches, results = np.split(starts, 1 if is_short else START_COUNT), []
        for batch_index, batch in enumerate(batches):
            with track_stage(batch_index, len(batches) + 1):
                results.append(minimize_squares(self.evaluate, batch, self.bounds, 1e-5, SCREENING_STEPS))
        points, objectives = map(np.concatenate, zip(*results, strict=True))
        with track_stage(len(batches), len(batches) + 1):
            best = points[[objectives.argmin()]]
            point = minimize_squares(self.evaluate, best, self.bounds, 1e-12, MAX_STEPS)[0][0]
        return self._to_states(np.where(self.is_logarithmic, np.exp(point), point).tolist())


def _build_constant_projection(design: Design, rows: TrainingRows, mask: Mask) -> Callable[[Array], Array]:
    """Return the function that removes the intercept, or the absorbed factors, from (stacked) matrices."""
    weights = None if rows.weights is None else rows.weights[mask]
    if rows.absorbed is not None:
        projector = Projector([rank_codes(codes)[0] for codes in rows.absorbed[mask].T], weights)

        def project(x: Array) -> Array:
            if x.ndim > 2:
                return np.array(np.hsplit(project(np.hstack(list(x))), len(x)))
            return projector.project([*np.asfortranarray(x).T], np.average(x, 0, weights)).residuals

        return project
    shares = np.full(mask.sum(), 1 / mask.sum()) if weights is None else weights / weights.sum()
    return lambda x: x - (shares @ x)[..., None, :] if design.formula.intercept else x
