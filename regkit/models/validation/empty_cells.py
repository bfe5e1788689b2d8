"""The least-squares solution for a fold whose training rows leave some effects of factors undetermined.

Dropping dependent columns in order predicts an empty cell in a way that depends on the names of the levels.
Sum-to-zero effects do not, so this module takes the solution whose effects are smallest, highest order first.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from regkit.design import Design
from regkit.design.encoding import ColumnComponent
from regkit.design.formula import Variable
from regkit.solvers import Array, Moments
from regkit.solvers.least_squares import LeastSquaresSolution

# A unit direction of the null space whose effects have a smaller norm is rounding error.
MIN_EFFECT_NORM = 1e-7

# The factors across which an effect varies, and the numeric components that it multiplies.
type EffectKey = tuple[tuple[Variable, ...], frozenset[ColumnComponent]]


def minimize_undetermined_effects(design: Design, solution: LeastSquaresSolution, moments: Moments) -> Array:
    """Return slopes with the fitted values of `solution`, whose training rows `moments` summarises."""
    if not solution.dependencies or not design.levels:
        return solution.slopes
    null_space = -np.column_stack(list(solution.dependencies.values()))
    null_space[list(solution.dependencies), np.arange(null_space.shape[1])] += 1
    # Each numeric component is measured by its own column's deviation, so that its unit does not matter.
    deviations = np.sqrt(np.diag(moments.cross_products)[:-1] / moments.total_weight)
    # That of a dependent column may be rounding error.
    deviations[~solution.independent_mask | (deviations == 0)] = 1
    scales = dict(zip(map(frozenset, design.columns), deviations, strict=True))
    column_scales = np.array([scales.get(_get_numeric_components(column), 1.0) for column in design.columns])
    null_space *= column_scales[:, None]
    # The slopes are the last column. Each step is a linear map of the columns, so effects follow it.
    vectors = np.column_stack([np.linalg.qr(null_space)[0], solution.slopes * column_scales])
    effects = _compute_effects(design, vectors)
    for order in sorted(effects, reverse=True):
        left, singular_values, right = np.linalg.svd(
            effects[order][:, :-1], full_matrices=len(effects[order]) < vectors.shape[1] - 1
        )
        rank = int((singular_values > MIN_EFFECT_NORM).sum())
        step = right[:rank].T @ (left[:, :rank].T @ effects[order][:, -1] / singular_values[:rank])
        update = np.block([[right[rank:].T, -step[:, None]], [np.zeros(len(right) - rank), np.ones(1)]])
        vectors, effects = vectors @ update, {key: values @ update for key, values in effects.items()}
        if vectors.shape[1] == 1:
            break
    slopes: Array = vectors[:, -1] / column_scales
    return slopes


def _get_numeric_components(column: tuple[ColumnComponent, ...]) -> frozenset[ColumnComponent]:
    return frozenset(component for component in column if not isinstance(component[1], str))


def _compute_effects(design: Design, vectors: Array) -> dict[int, Array]:
    """Return, by order of interaction, the sum-to-zero effects of each column of coefficients `vectors`."""
    effects: dict[EffectKey, Array] = {}
    for (factors, numeric_components), cells in _iter_cell_arrays(design, vectors):
        for count in range(1, len(factors) + 1):
            for axes in combinations(range(len(factors)), count):
                effect = cells.mean(axis=tuple(set(range(len(factors))) - set(axes)))
                for axis in range(count):
                    effect = effect - effect.mean(axis=axis, keepdims=True)
                key = (tuple(factors[axis] for axis in axes), numeric_components)
                effects[key] = effects.get(key, 0) + effect.reshape(-1, vectors.shape[1])
    by_order = defaultdict(list)
    for (factors, numeric_components), effect in effects.items():
        by_order[len(factors) + len(numeric_components)].append(effect)
    return {order: np.vstack(arrays) for order, arrays in by_order.items()}


def _iter_cell_arrays(design: Design, vectors: Array) -> Iterator[tuple[EffectKey, Array]]:
    """Yield the rows of `vectors` for each term, with one axis per factor and zeros at reference levels."""
    level_indices = {
        factor: {level: index for index, level in enumerate(levels)}
        for factor, levels in design.levels.items()
    }
    arrays: dict[EffectKey, Array] = {}
    for column, values in zip(design.columns, vectors, strict=True):
        levels = {variable: level for variable, level in column if isinstance(level, str)}
        factors = tuple(factor for factor in design.levels if factor in levels)
        if (key := (factors, _get_numeric_components(column))) not in arrays:
            arrays[key] = np.zeros([*(len(design.levels[factor]) for factor in factors), len(values)])
        arrays[key][tuple(level_indices[factor][levels[factor]] for factor in factors)] = values
    yield from arrays.items()
