"""The terms under consideration, with their cross-products and the scales of their priors."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from regkit.solvers import Array
from regkit.solvers.additive.evidence import (
    MAX_ITERATIONS,
    MAX_SCALE,
    NormalEquations,
    Posterior,
    optimize_scales,
)
from regkit.solvers.additive.grid import Axis, LocatedRows
from regkit.solvers.additive.priors import INTERCEPT_PRIOR, TermPrior, stack_diagonally
from regkit.solvers.additive.random_effects import RandomEffects

# The active set holds this multiple of √rows coefficients, within these bounds.
ACTIVE_FACTOR, MIN_ACTIVE, MAX_ACTIVE = 10, 300, 800


class TermSystem:
    """A growing and shrinking list of terms on weighted rows. The first term is the intercept.

    With `group_axis`, a random intercept for each group is integrated out of the equations, so that repeated
    rows of one unit do not count as independent evidence. Alternatively, `design_effect` rows count as one.
    """

    def __init__(
        self,
        rows: LocatedRows,
        weights: Array,
        group_axis: Axis | None,
        signed_columns: Collection[int],
        design_effect: float,
    ) -> None:
        self.rows, self.weights, self.group_axis, self.signed_columns = (
            rows,
            weights,
            group_axis,
            signed_columns,
        )
        self.effective_row_count = len(weights) / design_effect
        self.max_active = int(np.clip(ACTIVE_FACTOR * len(weights) ** 0.5, MIN_ACTIVE, MAX_ACTIVE))
        self.priors: list[TermPrior] = []
        self.scales, self._gram = np.empty(0), np.empty((0, 0))
        self._group_sums = np.empty((group_axis.size if group_axis else 0, 0))
        self.add_terms([INTERCEPT_PRIOR], MAX_SCALE)

    def add_terms(self, priors: Sequence[TermPrior], initial_scale: float) -> None:
        """Append `priors`, with `initial_scale` for each component other than "straight"."""
        if not priors:
            return
        all_priors = [*self.priors, *priors]
        node_products = self.rows.compute_node_products(
            [prior.axes for prior in all_priors], len(self.priors), self.weights
        )
        products = _project_nodes(all_priors, _project_nodes(priors, node_products).T)
        old_count, gram = len(self._gram), np.empty((len(products), len(products)))
        gram[:old_count, :old_count], gram[:old_count, old_count:] = self._gram, products[:old_count]
        gram[old_count:], self._gram = products.T, gram
        if self.group_axis:
            self._group_sums = np.hstack(
                [self._group_sums, *map(partial(self._sum_by_group, self.group_axis), priors)]
            )
        new_scales = [initial_scale * (role != "straight") for prior in priors for role in prior.roles]
        self._set_terms(all_priors, np.append(self.scales, new_scales))

    def drop_unused_terms(self) -> None:
        """Remove the terms whose scales are all zero."""
        is_used = np.bincount(self.component_terms, self.scales) > 0
        coefficients = np.flatnonzero(is_used[self.coefficient_terms])
        self._gram = self._gram[coefficients].take(coefficients, axis=1)
        if self.group_axis:
            self._group_sums = self._group_sums[:, coefficients]
        priors = [prior for prior, flag in zip(self.priors, is_used, strict=True) if flag]
        self._set_terms(priors, self.scales[is_used[self.component_terms]])

    def _set_terms(self, priors: list[TermPrior], scales: Array) -> None:
        self.priors, self.scales = priors, scales
        self.spectrum: Array = stack_diagonally([prior.spectrum for prior in priors])
        self.roles = np.array([role for prior in priors for role in prior.roles])
        self.coefficient_terms, self.component_terms = (
            np.repeat(np.arange(len(priors)), counts)
            for counts in zip(*(prior.spectrum.shape for prior in priors), strict=True)
        )
        is_signed = [any(axis.column in self.signed_columns for axis in prior.axes) for prior in priors]
        self._required = np.array(is_signed)[self.coefficient_terms]

    def build_straight_scales(self) -> Array:
        """Return starting scales for the model of lines and steps alone."""
        term_scales = np.bincount(self.component_terms, self.scales)[self.component_terms]
        return term_scales * np.isin(self.roles, ["intercept", "straight", "step"])

    def _sum_by_group(self, group_axis: Axis, prior: TermPrior) -> Array:
        nodes, weights = self.rows.find_corners(prior.axes)
        groups = np.tile(self.rows.get_positions(group_axis).astype(np.int32), len(nodes))
        shape = (group_axis.size, len(prior.basis))
        sums: Array = (
            sparse.csr_array(((weights * self.weights).ravel(), (groups, nodes.ravel())), shape) @ prior.basis
        )
        return sums

    def build_equations(self, y: Array, group_effects: RandomEffects | None) -> NormalEquations:
        """Return the normal equations of the response `y`, given the scale of `group_effects`."""
        weighted_y = self.weights * y
        products = np.concatenate([self.rows.sum_by_node(p.axes, weighted_y) @ p.basis for p in self.priors])
        gram, square = self._gram, float(weighted_y @ y)
        if group_effects and group_effects.scale:
            factors = np.sqrt(group_effects.variances)
            sums = self._group_sums * factors[:, None]
            y_sums = self.rows.sum_by_node((group_effects.axis,), weighted_y) * factors
            gram, products, square = (
                gram - sums.T @ sums,
                products - y_sums @ sums,
                square - float(y_sums @ y_sums),
            )
        return NormalEquations(gram, products, square, self.effective_row_count)

    def solve(self, equations: NormalEquations, scales: Array) -> Posterior:
        return Posterior(equations, self.spectrum @ scales, self.max_active, self._required)

    def optimize(
        self, equations: NormalEquations, scales: Array, max_iterations: int = MAX_ITERATIONS
    ) -> Array:
        solve = partial(Posterior, equations, max_active=self.max_active, required=self._required)
        return optimize_scales(solve, self.spectrum, scales, max_iterations)

    def compute_group_variances(self, posterior: Posterior) -> Array:
        """Return the posterior variance of each group's weighted sum of fitted values."""
        variances: Array = np.einsum(
            "ij,ij->i", posterior.apply_covariance(self._group_sums), self._group_sums
        )
        return posterior.error_variance * variances

    def evaluate_terms(self, coefficients: Array) -> list[Array]:
        """Return each term's value at each row."""
        return [
            self.rows.interpolate(prior.axes, prior.basis @ coefficients[self.coefficient_terms == index])
            for index, prior in enumerate(self.priors)
        ]


def _project_nodes(priors: Sequence[TermPrior], matrix: Array) -> Array:
    """Convert the rows of `matrix` from the nodes of `priors` to their coefficients."""
    projected, node, row = np.empty((sum(len(prior.spectrum) for prior in priors), matrix.shape[1])), 0, 0
    for prior in priors:
        node_count, row_count = prior.basis.shape
        np.matmul(prior.basis.T, matrix[node : node + node_count], out=projected[row : row + row_count])
        node, row = node + node_count, row + row_count
    return projected
