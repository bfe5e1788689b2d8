"""Prediction of a level that a training set lacks, as the average of the levels that it has."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from regkit.design import Block, ModelFrame
from regkit.design.level_columns import LevelColumns, list_factor_columns
from regkit.models.validation.folds import Folds
from regkit.solvers import Array
from regkit.solvers.paths.splits import MomentSplit, Split

# A smaller share of the training weight is rounding error.
MIN_LEVEL_SHARE = 1e-11


@dataclass(frozen=True, eq=False)
class LevelWeights:
    """For each factor, its groups of columns and the weight of each level, with shape (folds, levels)."""

    factors: Sequence[tuple[list[LevelColumns], Array]]
    forward: bool
    intercept: bool

    @classmethod
    def from_folds(
        cls, model_frame: ModelFrame, folds: Folds, get_split: Callable[[], Split]
    ) -> LevelWeights:
        """Measure the weights. `get_split` is called only if `model_frame` has a factor."""
        factors, fold_sums = [], None
        for groups in filter(None, list_factor_columns(model_frame.design).values()):
            group, split = groups[0], get_split()
            if group.is_main_effect and isinstance(split, MomentSplit):
                if fold_sums is None:
                    fold_sums = np.array([fold.mean for fold in split.folds]) * split.fold_weights[:, None]
                weights = fold_sums[:, group.columns]
            else:
                # Without a main effect, a level's rows are spread over the groups of an interaction.
                counted = [other for other in groups if other.omits_reference == group.omits_reference]
                columns = np.array(
                    [other.columns for other in ([group] if group.is_main_effect else counted)]
                )
                weights = model_frame.reduce(partial(_sum_nonzero_weights, folds, columns), operator.add)
            if group.omits_reference:
                weights = np.column_stack([split.fold_weights - weights.sum(axis=1), weights])
            factors.append((groups, weights))
        return cls(factors, folds.forward, model_frame.design.formula.intercept)

    def drop_fold(self, fold: int) -> LevelWeights:
        """Return the weights of the training folds for `fold`, numbered as in `Split.without`."""
        return replace(
            self,
            factors=[
                (groups, weights[:fold] if self.forward else np.delete(weights, fold, axis=0))
                for groups, weights in self.factors
            ],
        )

    def build_adjustments(self) -> dict[int, Callable[[Array], Array]]:
        """Return, for each test fold with an unseen level, the function that adjusts its slopes."""
        shares_by_fold: dict[int, list[tuple[list[LevelColumns], Array]]] = {}
        for groups, weights in self.factors:
            training_weights = (weights.cumsum(axis=0) if self.forward else weights.sum(axis=0)) - weights
            tolerance = MIN_LEVEL_SHARE * weights.sum()
            training_weights[training_weights < tolerance] = 0
            has_unseen_level = ((training_weights == 0) & (weights >= tolerance)).any(axis=1)
            for fold in np.flatnonzero(has_unseen_level & training_weights.any(axis=1)).tolist():
                shares = training_weights[fold] / training_weights[fold].sum()
                shares_by_fold.setdefault(fold, []).append((groups, shares))
        return {
            fold: partial(_average_unseen_levels, factors, self.intercept)
            for fold, factors in shares_by_fold.items()
        }


def _sum_nonzero_weights(folds: Folds, columns: NDArray[np.intp], block: Block) -> Array:
    """Return, by fold and level, the weight of the rows with a non-zero among `columns` (groups, levels)."""
    nonzero_mask = reduce(operator.or_, (block.x[:, group_columns] != 0 for group_columns in columns))
    row_indices, column_indices = np.nonzero(nonzero_mask)
    level_count = columns.shape[1]
    return (
        np.bincount(
            folds.assign_rows(block)[row_indices] * level_count + column_indices,
            np.ones(len(row_indices)) if block.weights is None else block.weights[row_indices],
            folds.count * level_count,
        )
        .reshape(folds.count, level_count)
        .astype(float)
    )


def _average_unseen_levels(
    factors: Sequence[tuple[list[LevelColumns], Array]], intercept: bool, slopes: Array
) -> Array:
    """Return `slopes`, of shape (…, columns), with the weighted mean effect for each level of zero share.

    The predictions of the training rows are unchanged, so the value at their centre is too.
    """
    slopes = slopes.copy()
    for groups, shares in factors:
        for group in groups:
            coded_shares = shares[group.omits_reference :]
            mean_effect = slopes[..., group.columns] @ coded_shares
            slopes[..., group.columns[coded_shares == 0]] = mean_effect[..., None]
            has_base = group.base_column is not None or (group.is_main_effect and intercept)
            if group.omits_reference and shares[0] == 0 and has_base:
                slopes[..., group.columns] -= mean_effect[..., None]
                if group.base_column is not None:
                    slopes[..., group.base_column] += mean_effect
    return slopes
