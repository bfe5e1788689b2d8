"""Each fold's own imputation means, applied to cross-products that all folds share."""

from dataclasses import replace

import numpy as np

from regkit.design import Design
from regkit.solvers import Moments
from regkit.solvers.paths.problems import GramProblem
from regkit.solvers.paths.splits import MomentSplit


def impute_training_means(split: MomentSplit, fold: int, design: Design) -> MomentSplit:
    """Return `split` as if its missing cells held the means of the training rows of `fold`.

    Changing a mean by δ adds δ times the indicator to the column, so no row is read.
    """
    pairs, problem = design.indicator_pairs, split.build_problem(fold, intercept=True)
    assert pairs and isinstance(problem, GramProblem)
    columns, indicators = np.array(list(pairs.values())).T
    training_means = problem.moments.mean
    observed_shares = 1 - training_means[indicators]
    differences = training_means[columns] - [design.means[name] for name in pairs]
    shifts = np.divide(differences, observed_shares, np.zeros(len(pairs)), where=observed_shares > 1e-12)

    def shift_moments(moments: Moments) -> Moments:
        offset, cross_products = moments.offset.copy(), moments.cross_products.copy()
        offset[columns] += shifts * moments.mean[indicators]
        cross_products[columns] += shifts[:, None] * cross_products[indicators]
        cross_products[:, columns] += shifts * cross_products[:, indicators]
        return replace(moments, offset=offset, cross_products=cross_products)

    # A column whose observed training values are all equal becomes constant, but only up to rounding error,
    # which standardisation would magnify.
    shifted = shift_moments(problem.moments)
    before, after = (moments.cross_products.diagonal()[columns] for moments in (problem.moments, shifted))
    constant_columns = columns[(after <= 1e-10 * before) | (before == 0)]

    def clear_constant_columns(moments: Moments) -> Moments:
        origin = moments.origin.copy()
        origin[constant_columns], moments.offset[constant_columns] = shifted.mean[constant_columns], 0
        moments.cross_products[constant_columns] = moments.cross_products[:, constant_columns] = 0
        return replace(moments, origin=origin)

    return replace(split, folds=[clear_constant_columns(shift_moments(moments)) for moments in split.folds])
