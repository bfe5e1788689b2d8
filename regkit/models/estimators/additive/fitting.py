"""Fit the additive equation on the rows of a model frame, in memory or partitioned."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, Literal

import numpy as np

from regkit.design import Block, ModelFrame
from regkit.messages import RegkitError, _, build_unknown_name_error
from regkit.models.estimators.additive.equation import AdditiveEquation
from regkit.models.estimators.additive.features import FeatureMap
from regkit.models.estimators.signs import SIGN_VALUES, TermSigns
from regkit.models.validation.folds import has_factor
from regkit.solvers import Array
from regkit.solvers.additive.fit import fit_additive_function
from regkit.solvers.additive.search import ColumnLayout
from regkit.solvers.paths.partition import permute_indices
from regkit.solvers.threads import limit_blas_threads

# The terms are selected on a random sample of at most this many rows, and fewer if the table is wide.
MAX_SAMPLE_ROWS, MIN_SAMPLE_ROWS, SAMPLE_CELLS = 60_000, 20_000, 5_000_000

# `ModelFrame.reduce` or `TrainingSet.reduce`, which gives the rows outside the training set a weight of zero.
type Reducer = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class _BlockReader:
    """Converts blocks to the solver's arrays, without the rows of zero weight."""

    feature_map: FeatureMap
    has_groups: bool

    def read_rows(self, block: Block, is_selected: np.ndarray | bool = True) -> tuple[Array, Array, Array]:
        weights = np.ones(len(block.y)) if block.weights is None else block.weights
        mask = (weights > 0) & is_selected
        rows = slice(None) if mask.all() else mask
        x = self.feature_map.encode(block.x[rows])
        if self.has_groups and block.groups is not None:
            x = np.column_stack([x, block.groups[rows]])
        return x, block.y[rows], weights[rows]

    def read_sample(self, row_count: int, sample_size: int, block: Block) -> list[tuple[Array, Array, Array]]:
        if row_count <= sample_size:
            return [self.read_rows(block)]
        return [
            self.read_rows(block, permute_indices(block.positions, row_count, np.uint64(1)) < sample_size)
        ]

    def summarize_block(self, summarize: Callable[[Array, Array, Array], Array], block: Block) -> Array:
        return summarize(*self.read_rows(block))


def fit_equation(
    model_frame: ModelFrame,
    reduce: Reducer,
    signs: TermSigns,
    flexibility: Literal["straight", "curves", "pairs"],
) -> AdditiveEquation:
    """Fit on the rows of `model_frame` to which `reduce` gives a positive weight."""
    feature_map = FeatureMap(model_frame.design)
    features = feature_map.features
    # A unit that is also a predictor has its effects already.
    group_count = 0 if has_factor(model_frame, model_frame.groups) else model_frame.group_count
    layout = ColumnLayout(
        tuple(len(feature.levels) for feature in features),
        _resolve_signs(feature_map, signs or {}),
        _list_requested_pairs(feature_map),
        group_count,
        flexibility,
    )
    reader = _BlockReader(feature_map, bool(group_count))
    sample_size = int(np.clip(SAMPLE_CELLS // max(len(features), 1), MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS))

    def sum_all_rows(summarize: Callable[[Array, Array, Array], Array]) -> Array:
        sums: Array = reduce(partial(reader.summarize_block, summarize), operator.add)
        return sums

    with limit_blas_threads():
        blocks = reduce(partial(reader.read_sample, model_frame.n, sample_size), operator.add)
        x, y, weights = map(np.concatenate, zip(*blocks, strict=True))
        del blocks
        solution = fit_additive_function(
            x, y, weights, layout, sum_all_rows if model_frame.n > sample_size else None
        )
    return AdditiveEquation(feature_map, solution.intercept, solution.terms, solution.degrees_of_freedom)


def _list_requested_pairs(feature_map: FeatureMap) -> tuple[tuple[int, int], ...]:
    """Return the pairs of features in the interactions of a compact formula, which have no column."""
    indices = {feature.variables: index for index, feature in enumerate(feature_map.features)}
    formula = feature_map.design.formula
    terms = formula.terms if formula.is_compact else ()
    return tuple((indices[a,], indices[b,]) for term in terms for a, b in combinations(term, 2))


def _resolve_signs(feature_map: FeatureMap, signs: Mapping[str, str]) -> dict[int, int]:
    """Return ±1 by feature index, or raise `RegkitError` for a sign that cannot be guaranteed."""
    features = feature_map.features
    indices, resolved = {feature.label: index for index, feature in enumerate(features)}, {}
    for label, sign in signs.items():
        if label not in indices:
            message = _("signs names {name}, which is not a term of the formula.", name=label[:80])
            raise build_unknown_name_error(message, label, indices)
        feature = features[indices[label]]
        if feature.levels:
            raise RegkitError(_("{name} holds categories, so its effect cannot have a sign.", name=label))
        for other in features:
            if other is not feature and not set(other.columns).isdisjoint(feature.columns):
                raise RegkitError(
                    _(
                        "{name} cannot have a sign, since {other} uses the same column.",
                        name=label,
                        other=other.label,
                    )
                )
        resolved[indices[label]] = SIGN_VALUES[sign]
    return resolved
