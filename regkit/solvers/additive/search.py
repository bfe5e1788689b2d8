"""Selection of the terms and of their smoothness, on rows in memory.

1. A pilot fit of all columns gives each row a weight that is lower where errors are large.
2. The columns are fitted with those weights, and those with little evidence are removed.
3. In each of a few rounds, the pairs that best match the residuals are added and tested in the same way.
4. Straight lines, or the intercept alone, replace the result unless its evidence is clearly higher.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb, sqrt
from typing import Literal, cast

import numpy as np
from scipy.special import ndtri

from regkit.progress import report_progress
from regkit.solvers import Array
from regkit.solvers.additive.evidence import NormalEquations, Posterior, eliminate_blocks
from regkit.solvers.additive.grid import Axis, count_nodes
from regkit.solvers.additive.priors import (
    ColumnPriors,
    TermPrior,
    build_factor_axis,
    build_pair_prior,
)
from regkit.solvers.additive.random_effects import RandomEffects, fit_random_effects
from regkit.solvers.additive.screening import score_columns, score_pairs
from regkit.solvers.additive.system import TermSystem
from regkit.solvers.additive.weighting import ErrorWeighting

ROUND_COUNT, PAIRS_PER_ROUND, MAX_PAIRED_COLUMNS = 3, 10, 24
# Up to three fits of the columns precede the rounds.
MAX_FIT_COUNT = 3 + ROUND_COUNT
# The first fit has one column for two rows, within these bounds, and each round adds this share of that.
MIN_FIRST_COLUMNS, MAX_FIRST_COLUMNS, ROUND_COLUMN_SHARE = 30, 100, 0.3
# Pairs are added while the system has fewer nodes than this, which bounds memory.
MAX_NODES = 4_500
# A larger factor is fitted as random effects, and more groups than this are treated as independent rows.
MAX_DENSE_LEVELS, MAX_GROUPS = 300, 5_000
# The false discovery rate of terms: lenient, since a weak term is shrunk and costs little.
DISCOVERY_RATE, MIN_TERM_GAIN = 0.3, 1.0
# Gains in log evidence: to try a pair, to extend a line through extreme values, and to prefer a larger model.
MIN_PAIR_SCORE, MIN_TAIL_GAIN, MIN_MODEL_GAIN = 0.5, 10.0, 2.0
TAIL_GAIN_PER_ROW, NEW_TERM_SCALE, INITIAL_GROUP_SCALE = 0.01, 0.02, 1e3


@dataclass(frozen=True)
class ColumnLayout:
    """What the columns of x hold: numbers, or level indices. NaN is a missing value."""

    # For each predictor, its number of levels; 0 for a numeric column.
    level_counts: tuple[int, ...]
    # +1 for an increasing curve and -1 for a decreasing one, by column.
    signs: Mapping[int, int]
    # The pairs to try whatever their score.
    requested_pairs: tuple[tuple[int, int], ...] = ()
    # If positive, x has one more column, with each row's group index.
    group_count: int = 0
    # The most flexible terms allowed. "straight" is the baseline: lines only, without weights or selection.
    flexibility: Literal["straight", "curves", "pairs"] = "pairs"
    # The number of rows that carry as much evidence as one independent row.
    design_effect: float = 1.0


class TermSearch:
    """The search on `columns` and the standardised `y`. After `run`, it describes the selected model."""

    posterior: Posterior
    weighting: ErrorWeighting | None = None
    fit_count = 0

    def __init__(self, columns: ColumnPriors, y: Array, weights: Array, layout: ColumnLayout) -> None:
        self.columns, self.y, self.base_weights, self.layout = columns, y, weights, layout
        self.rows, x = columns.rows, columns.rows.x
        self.column_count = len(layout.level_counts)
        self.group_axis = None
        if 1 < layout.group_count <= MAX_GROUPS:
            self.group_axis = build_factor_axis(self.column_count, x[:, -1], layout.group_count)
        self.system = TermSystem(self.rows, weights, self.group_axis, layout.signs, layout.design_effect)
        self.group_effects: RandomEffects | None = None
        # By axis, the effects of the factors above `MAX_DENSE_LEVELS`.
        self.large_factors: dict[Axis, RandomEffects | None] = {
            build_factor_axis(column, x[:, column], count): None
            for column, count in enumerate(layout.level_counts)
            if count > MAX_DENSE_LEVELS
        }
        self.untried_columns = [j for j, count in enumerate(layout.level_counts) if count <= MAX_DENSE_LEVELS]
        self.tried_pairs: set[frozenset[int]] = set()
        self.residuals, self.importance = y, np.zeros(self.column_count)

    def run(self) -> None:
        first_count = min(max(len(self.y) // 2, MIN_FIRST_COLUMNS), MAX_FIRST_COLUMNS)
        priors = self._take_columns(first_count)
        initial_scale = 1 / max(sum(len(prior.roles) for prior in priors), 1)
        self.system.add_terms(priors, initial_scale)
        if self.group_axis:
            # The groups start with all the variance between them, which columns must then earn.
            effects = fit_random_effects(self.group_axis, self.rows, self.y, self.base_weights, 0)
            self.group_effects = replace(effects, scale=effects.scale and INITIAL_GROUP_SCALE)
        if self.layout.flexibility == "straight":
            self.system.scales = self.system.build_straight_scales()
            for _fit_index in range(2 if self.group_axis or self.large_factors else 1):
                self._fit(eliminates=False)
            return
        self._fit(eliminates=False)
        if self._straighten_tails():
            self._fit(eliminates=False)
        self.weighting = ErrorWeighting.from_fit(self.y - self.residuals, self.residuals, self.base_weights)
        weights = self.weighting.compute_weights(self.y - self.residuals, self.residuals, self.base_weights)
        pilot_scales = self.system.scales
        self.system = TermSystem(
            self.rows, weights, self.group_axis, self.layout.signs, self.layout.design_effect
        )
        self.system.add_terms(priors, 1e-3 * initial_scale)
        self.system.scales[1:] += pilot_scales[1:]
        self._update_random_effects(self.y - self.fixed_fit)
        straight_system = copy(self.system)
        self._fit()
        for _round_index in range(ROUND_COUNT):
            self.system.drop_unused_terms()
            old_count = len(self.system.priors)
            if not (priors := self._take_columns(int(ROUND_COLUMN_SHARE * first_count)) + self._take_pairs()):
                break
            self.system.add_terms(priors, NEW_TERM_SCALE)
            self._fit()
            if not self.system.scales[self.system.component_terms >= old_count].any():
                break
        self._simplify(straight_system)

    @property
    def random_effects(self) -> list[RandomEffects]:
        return [e for e in (*self.large_factors.values(), self.group_effects) if e and e.scale]

    def _evaluate_effects(self, effects: RandomEffects | None) -> Array | float:
        return self.rows.interpolate((effects.axis,), effects.values) if effects else 0.0

    def subtract_large_factors(self, values: Array) -> Array:
        return values - sum(map(self._evaluate_effects, self.large_factors.values()))

    def _fit(self, eliminates: bool = True) -> None:
        """Optimise the scales, optionally remove the weak terms, and update the residuals."""
        system = self.system
        report_progress(self.fit_count, MAX_FIT_COUNT)
        self.fit_count += 1
        equations = system.build_equations(self.subtract_large_factors(self.y), self.group_effects)
        system.scales = system.optimize(equations, system.scales)
        if eliminates:
            self._eliminate(system, equations, MIN_TERM_GAIN)
        self.posterior = system.solve(equations, system.scales)
        term_values = system.evaluate_terms(self.posterior.mean)
        self.importance = np.zeros(self.column_count)
        for prior, values in zip(system.priors, term_values, strict=True):
            centred = values - values.sum() / len(values)
            self.importance[[axis.column for axis in prior.axes]] += sqrt(centred @ centred / len(values))
        self.fixed_fit: Array = np.sum(term_values, axis=0)
        self._update_random_effects(self.y - self.fixed_fit)

    def _update_random_effects(self, residuals: Array) -> None:
        """Refit each large factor in turn on `residuals` less the other effects, then the groups."""
        residuals = self.subtract_large_factors(residuals)
        for axis in [*self.large_factors] * 2:
            residuals = residuals + self._evaluate_effects(self.large_factors[axis])
            min_gain = MIN_MODEL_GAIN + np.log(len(self.large_factors))
            effects = fit_random_effects(axis, self.rows, residuals, self.system.weights, min_gain)
            self.large_factors[axis], values = effects, self._evaluate_effects(effects)
            self.importance[axis.column] = np.std(values)
            residuals = residuals - values
        if self.group_axis:
            # Without these variances, curves that mimic the groups would take their variance to zero.
            variances = self.system.compute_group_variances(self.posterior)
            self.group_effects = fit_random_effects(
                self.group_axis, self.rows, residuals, self.system.weights, 0, variances
            )
        self.residuals = residuals - self._evaluate_effects(self.group_effects)

    def _count_candidates(self) -> Array:
        """Return the number of candidate terms with 0, 1 and 2 columns."""
        return np.maximum([1, self.column_count, comb(min(self.column_count, MAX_PAIRED_COLUMNS), 2)], 1)

    def _eliminate(self, system: TermSystem, equations: NormalEquations, min_gain: float) -> None:
        """Zero the scales of the terms below `min_gain` or Benjamini and Hochberg's threshold."""
        orders = np.array([len(prior.axes) for prior in system.priors])

        def compute_thresholds(terms: list[int]) -> Array:
            kept_shares = np.bincount(orders[terms], minlength=3) / self._count_candidates()
            thresholds = ndtri(np.minimum(DISCOVERY_RATE * kept_shares, 0.5)) ** 2 / 2
            thresholds = np.maximum(thresholds, min_gain)
            thresholds[0] = -np.inf
            return cast("Array", thresholds[orders[terms]])

        posterior = system.solve(equations, system.scales)
        kept_terms = eliminate_blocks(posterior, system.coefficient_terms, compute_thresholds)
        system.scales = system.optimize(
            equations, system.scales * np.isin(system.component_terms, kept_terms), 2
        )

    def _straighten_tails(self) -> bool:
        """Extend each line through the extreme values that clearly follow it. Return whether any does."""
        system, posterior = self.system, self.posterior
        # A term's "straight" component follows its "linear" one, and each has one coefficient.
        components = np.flatnonzero((system.roles[:-1] == "linear") & (system.roles[1:] == "straight"))
        linear = system.spectrum[:, components].argmax(axis=0)
        tails = posterior.equations.gram[linear + 1] - posterior.equations.gram[linear]
        squares = (tails[:, linear + 1] - tails[:, linear]).diagonal() - (
            posterior.apply_covariance(tails) * tails
        ).sum(axis=1)
        products, slopes = (
            posterior.residual_products[linear + 1] - posterior.residual_products[linear],
            posterior.mean[linear],
        )
        gains = slopes * (products - slopes * squares / 2) / posterior.error_variance
        selected = components[gains > max(MIN_TAIL_GAIN, TAIL_GAIN_PER_ROW * len(self.y))]
        system.scales[selected + 1], system.scales[selected] = system.scales[selected], 0
        return bool(len(selected))

    def _simplify(self, straight_system: TermSystem) -> None:
        """Keep the best of the model, straight lines on `straight_system` and the intercept alone."""
        y = self.subtract_large_factors(self.y)
        equations = straight_system.build_equations(y, self.group_effects)
        straight_system.scales = straight_system.build_straight_scales()
        straight_system.scales = straight_system.optimize(equations, straight_system.scales)
        self._eliminate(straight_system, equations, 0)
        intercept_system = copy(straight_system)
        intercept_system.scales = straight_system.scales * (straight_system.roles == "intercept")
        posteriors = {}
        for system in (intercept_system, straight_system, self.system):
            system.drop_unused_terms()
            posteriors[system] = system.solve(system.build_equations(y, self.group_effects), system.scales)
        self.system = max(
            posteriors, key=lambda system: posteriors[system].log_evidence - self._compute_optimism(system)
        )
        self.posterior = posteriors[self.system]

    def _compute_optimism(self, system: TermSystem) -> float:
        """Return the log evidence that choosing the terms and the curves of `system` gives to noise."""
        kept_counts = np.bincount([len(prior.axes) for prior in system.priors], minlength=3)
        choices = np.log(np.maximum(self._count_candidates() / np.maximum(kept_counts, 1), 1))
        curve_count = len(set(system.component_terms[(system.roles == "curve") & (system.scales > 0)]))
        extension_count = (len(system.priors) > 1) + (curve_count > 0)
        return float(kept_counts @ choices + curve_count / 2 + MIN_MODEL_GAIN * extension_count)

    def _take_columns(self, count: int) -> list[TermPrior]:
        """Return the priors of up to `count` untried columns: factors, then the best for the residuals."""
        columns = self.untried_columns
        if len(columns) > count:
            scores = score_columns(self.rows.x[:, : self.column_count], self.residuals)
            columns = sorted(
                columns, key=lambda column: (not self.layout.level_counts[column], -scores[column])
            )
        self.untried_columns = columns[count:]
        return [
            prior for column in columns[:count] if (prior := self.columns.get_prior(column, for_pair=False))
        ]

    def _take_pairs(self) -> list[TermPrior]:
        """Return the priors of the requested pairs, and of the best untried pairs of important columns."""
        if self.layout.flexibility != "pairs":
            return []
        ranked_columns = [
            j for j in np.argsort(-self.importance, kind="stable").tolist() if j not in self.layout.signs
        ]
        requested_pairs = [
            pair for pair in self.layout.requested_pairs if self.layout.signs.keys().isdisjoint(pair)
        ]
        margins = {
            column: prior
            for column in {*ranked_columns[:MAX_PAIRED_COLUMNS]}.union(*requested_pairs)
            if (prior := self.columns.get_prior(column, for_pair=True))
        }
        columns = [column for column in ranked_columns[:MAX_PAIRED_COLUMNS] if column in margins]
        if len(columns) < 2:
            return []
        scores = score_pairs([margins[j] for j in columns], self.rows, self.residuals, self.system.weights)
        index_pairs = [pair for pair in combinations(range(len(columns)), 2) if scores[pair] > MIN_PAIR_SCORE]
        pairs = [(columns[i], columns[j]) for i, j in sorted(index_pairs, key=lambda pair: -scores[pair])]
        node_count, priors = sum(len(prior.basis) for prior in self.system.priors), list[TermPrior]()
        for first, second in requested_pairs + pairs:
            if len(priors) == PAIRS_PER_ROUND:
                break
            if frozenset((first, second)) not in self.tried_pairs and {first, second} <= margins.keys():
                size = count_nodes(margins[first].axes + margins[second].axes)
                if node_count + size <= MAX_NODES:
                    node_count += size
                    self.tried_pairs.add(frozenset((first, second)))
                    priors.append(build_pair_prior(margins[first], margins[second]))
        return priors
