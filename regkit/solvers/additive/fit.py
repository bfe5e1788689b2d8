"""The entry point of the additive solver."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regkit.solvers import Array
from regkit.solvers.additive.grid import GridFunction, LocatedRows
from regkit.solvers.additive.priors import ColumnPriors
from regkit.solvers.additive.refinement import (
    CoefficientMap,
    project_on_constraints,
    solve_by_conjugate_gradients,
)
from regkit.solvers.additive.search import ColumnLayout, TermSearch
from regkit.solvers.additive.weighting import ErrorWeighting

# Given a function of (x, y, weights), returns its sum over blocks that cover all rows.
type RowSum = Callable[[Callable[[Array, Array, Array], Array]], Array]

MAX_SAMPLE_ITERATIONS, MAX_PASSES = 60, 6
# The error of conjugate gradients, as a share of the sampling variance of the fitted values.
TOLERANCE = 0.01
# A term with a smaller share of the response's standard deviation is rounding error.
MIN_IMPORTANCE = 1e-5


@dataclass(frozen=True, eq=False)
class AdditiveSolution:
    """The function `intercept + Σ terms`, with the terms in decreasing order of importance."""

    intercept: float
    terms: list[GridFunction]
    # The trace of the hat matrix, less the intercept.
    degrees_of_freedom: float


def fit_additive_function(
    x: Array, y: Array, weights: Array, layout: ColumnLayout, sum_all_rows: RowSum | None = None
) -> AdditiveSolution:
    """Fit y = intercept + Σ f(x_j) + Σ f(x_j, x_k) + error, choosing the terms and their smoothness.

    `x` has shape (rows, columns), as `layout` describes, and `weights` are positive. With `sum_all_rows`,
    these rows are a random sample that selects the terms, and the coefficients are estimated from all rows.
    """
    centre = float(np.average(y, weights=weights))
    spread, mean_weight = float(np.abs(y - centre).max()), float(weights.mean())
    if np.ptp(y) == 0:
        return AdditiveSolution(centre, [], 0.0)
    spread *= float(np.std((y - centre) / spread))
    columns = ColumnPriors(np.asfortranarray(x), layout.level_counts)
    search = TermSearch(columns, (y - centre) / spread, weights / mean_weight, layout)
    search.run()
    model = _SelectedModel(_choose_group_treatment(search))
    coefficients = model.solve_sample()
    if sum_all_rows:
        row_pass = _RowPass(model.map, model.search.weighting, coefficients, centre, spread, mean_weight)
        coefficients = model.solve_all_rows(row_pass, sum_all_rows)
    return model.build_solution(model.apply_signs(coefficients), centre, spread)


def _choose_group_treatment(search: TermSearch) -> TermSearch:
    """Return `search`, or a search without group effects if that should predict new groups better.

    With group effects, the curves follow the changes within each group. Where those differ from the
    differences between groups, such curves mispredict a new group.
    """
    if not (effects := search.group_effects) or not effects.scale:
        return search
    sizes = np.bincount(search.rows.x[:, -1].astype(np.intp))
    design_effect = 1 + (sizes @ sizes / sizes.sum() - 1) * effects.scale / (1 + effects.scale)
    layout = replace(search.layout, group_count=0, design_effect=design_effect)
    pooled = TermSearch(search.columns, search.y, search.base_weights, layout)
    pooled.run()
    # Generalised cross-validation, on the number of independent rows.
    share = pooled.posterior.compute_update_terms()[1].sum() / pooled.system.effective_row_count
    is_better = _compute_marginal_error(pooled) < max(1 - share, 0) ** 2 * _compute_marginal_error(search)
    return pooled if is_better else search


def _compute_marginal_error(search: TermSearch) -> float:
    """Return the variance of the errors of the selected terms, without the effects of the groups."""
    fitted = np.sum(search.system.evaluate_terms(search.posterior.mean), axis=0)
    return float(np.cov(search.subtract_large_factors(search.y) - fitted, aweights=search.base_weights))


@dataclass(frozen=True, eq=False)
class _RowPass:
    """Sums over a block of rows, weighted according to their errors under the coefficients `start`."""

    map: CoefficientMap
    weighting: ErrorWeighting | None
    start: Array
    centre: float
    spread: float
    mean_weight: float

    def sum_block(self, direction: Array | None, x: Array, y: Array, weights: Array) -> Array:
        """Return ΦᵀWΦ `direction`, or ΦᵀW times the residuals. The first entry is the sum of the weights."""
        rows = LocatedRows(x)
        fitted = self.map.apply(rows, self.start)
        residuals = (y - self.centre) / self.spread - fitted
        weights = weights / self.mean_weight
        if self.weighting:
            weights = self.weighting.compute_weights(fitted, residuals, weights)
        values = residuals if direction is None else self.map.apply(rows, direction)
        return np.append(weights.sum(), self.map.apply_transpose(rows, weights * values))


class _SelectedModel:
    """The coefficients of the selected terms: those of the dense system, then the random effects."""

    def __init__(self, search: TermSearch) -> None:
        self.search, self.effects = search, search.random_effects
        priors, posterior = search.system.priors, search.posterior
        sizes = [*(len(prior.spectrum) for prior in priors), *(len(e.values) for e in self.effects)]
        terms = [*((p.axes, p.basis) for p in priors), *(((e.axis,), None) for e in self.effects)]
        self.map = CoefficientMap(terms, np.cumsum(sizes).tolist())
        variances = np.concatenate(
            [posterior.variances, *(np.full(e.axis.size, e.scale) for e in self.effects)]
        )
        self.precisions = np.divide(1, variances, np.zeros(len(variances)), where=variances > 0)
        self.posterior, self.error_variance = posterior, posterior.error_variance
        self.degrees_of_freedom = float(posterior.compute_update_terms()[1].sum())

    def apply_covariance(self, vectors: Array) -> Array:
        """Multiply each row of `vectors` by the approximate posterior covariance over the error variance."""
        posterior = self.posterior
        dense, other = np.split(vectors, [len(posterior.mean)], axis=-1)
        variances = np.concatenate([[], *(effects.variances for effects in self.effects)])
        return np.concatenate([posterior.apply_covariance(dense), other * variances], axis=-1)

    def _minimize(
        self, start: Array, products: Array, apply_gram: Callable[[Array], Array], max_iterations: int
    ) -> Array:
        return solve_by_conjugate_gradients(
            start,
            self.precisions * start - products,
            lambda direction: apply_gram(direction) + self.precisions * direction,
            self.apply_covariance,
            TOLERANCE * self.degrees_of_freedom * self.error_variance,
            max_iterations,
        )

    def solve_sample(self) -> Array:
        rows, weights = self.search.rows, self.search.system.weights
        start = np.concatenate([self.posterior.mean, *(effects.values for effects in self.effects)])
        return self._minimize(
            start,
            self.map.apply_transpose(rows, weights * (self.search.y - self.map.apply(rows, start))),
            lambda direction: self.map.apply_transpose(rows, weights * self.map.apply(rows, direction)),
            MAX_SAMPLE_ITERATIONS,
        )

    def solve_all_rows(self, row_pass: _RowPass, sum_all_rows: RowSum) -> Array:
        sums = sum_all_rows(partial(row_pass.sum_block, None))
        # The sample's cross-products, scaled up to all rows, give the preconditioner and the bands.
        system, equations = self.search.system, self.posterior.equations
        ratio = sums[0] / system.weights.sum()
        self.posterior = system.solve(replace(equations, gram=ratio * equations.gram), system.scales)
        self.effects = [replace(e, level_weights=ratio * e.level_weights) for e in self.effects]
        return self._minimize(
            row_pass.start,
            sums[1:],
            lambda direction: sum_all_rows(partial(row_pass.sum_block, direction))[1:],
            MAX_PASSES,
        )

    def apply_signs(self, coefficients: Array) -> Array:
        """Return the most probable coefficients under which each signed curve is monotone."""
        constraints = []
        for (axes, basis), end in zip(self.map.terms, self.map.ends, strict=True):
            if basis is not None and axes and (sign := self.search.layout.signs.get(axes[0].column)):
                padding = (end - basis.shape[1], len(coefficients) - end)
                constraints.append(np.pad(sign * np.diff(basis[:-1], axis=0), ((0, 0), padding)))
        if not constraints:
            return coefficients
        return project_on_constraints(coefficients, np.vstack(constraints), self.apply_covariance)

    def _compute_standard_errors(self, index: int) -> Array:
        (axes, basis), end = self.map.terms[index], self.map.ends[index]
        if len(axes) > 1:
            return np.empty(0)
        if basis is None:
            variances = self.effects[index - len(self.search.system.priors)].variances
        else:
            variances = self.posterior.compute_variances(basis, end - basis.shape[1])
        return np.sqrt(variances * self.error_variance)

    def build_solution(self, coefficients: Array, centre: float, spread: float) -> AdditiveSolution:
        """Return the centred terms in the response's units, without the effects of the groups."""
        search = self.search
        rows, weights = search.rows, search.base_weights
        node_values = self.map.compute_node_values(coefficients)
        # Huber's weights shift the mean of skewed errors; the intercept restores it.
        residuals = search.y - self.map.apply(rows, coefficients)
        shift = np.average(residuals, weights=weights) - np.average(residuals, weights=search.system.weights)
        intercept, terms = node_values[0][0] + shift, []
        for index, ((axes, basis), values) in enumerate(zip(self.map.terms, node_values, strict=True)):
            if not axes or axes[0] is search.group_axis:
                continue
            if sign := search.layout.signs.get(axes[0].column):
                # This removes the rounding error of the projection.
                values[:-1] = sign * np.maximum.accumulate(sign * values[:-1])
            row_values = rows.interpolate(axes, values)
            mean = np.average(row_values, weights=weights)
            intercept, values = intercept + mean, values - mean
            if basis is None or (len(axes) == 1 and not basis[-1].any()):
                values[-1] = 0
            importance = np.sqrt(np.average((row_values - mean) ** 2, weights=weights))
            if importance > MIN_IMPORTANCE:
                errors = spread * self._compute_standard_errors(index)
                terms.append(GridFunction(axes, spread * values, float(spread * importance), errors))
        terms.sort(key=lambda term: -term.importance)
        degrees = max(self.degrees_of_freedom - 1, 0) + sum(
            effects.variances @ effects.level_weights
            for effects in self.effects
            if effects.axis is not search.group_axis
        )
        return AdditiveSolution(float(centre + spread * intercept), terms, float(degrees) if terms else 0.0)
