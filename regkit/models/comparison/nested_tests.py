"""F tests between nested least-squares fits."""

import operator
from collections.abc import Mapping
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd

from regkit.design import Block
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.narrowing import has_absorbed_effects
from regkit.solvers import Array
from regkit.solvers.least_squares import LeastSquaresSolution

NESTED_TEST_COLUMNS = ("smaller", "larger", "df", "df_residual", "sum_sq", "f", "p_value")


def compute_nested_tests(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Return one F test for each nested pair of `fits`, using the larger model's covariance.

    All `fits` must use the same rows.
    """
    rows = []
    for (smaller_name, smaller), (larger_name, larger) in permutations(fits.items(), 2):
        is_comparable = _get_response_and_weights(smaller) == _get_response_and_weights(larger)
        if (
            is_comparable
            and smaller.absorbed_factors == larger.absorbed_factors
            and smaller.solution.rank < larger.solution.rank
            and (added_directions := _find_added_directions(smaller, larger)) is not None
        ):
            added_effects, df = added_directions @ larger.effects, len(added_directions)
            test = larger.uncertainty.test_directions(added_directions, added_effects)
            rows.append(
                (
                    smaller_name,
                    larger_name,
                    df,
                    test.df_residual,
                    added_effects @ added_effects,
                    test.f,
                    test.p_value,
                )
            )
    return pd.DataFrame(rows, columns=NESTED_TEST_COLUMNS)


def _get_response_and_weights(fit: Fit) -> tuple[object, object]:
    """Return a key that is equal for fits with the same response and weights."""
    if fit.sample.source_table.is_large:
        return fit.design.formula.response, fit.sample.weights
    weights = fit.sample.rows.weights
    return fit.design.formula.response, None if weights is None else weights.tobytes()


def _find_added_directions(smaller: Fit, larger: Fit) -> Array | None:
    """Return the directions that `larger` adds to `smaller`, in its coordinates; None if not nested.

    Column spaces are compared rather than names, so x is nested in poly(x, 2), and I(a + b) in a + b.
    """
    (smaller_frame, smaller_solution), (larger_frame, larger_solution) = (
        (fit.within.model_frame, fit.within.solution)
        if has_absorbed_effects(fit)
        else (fit.sample, fit.solution)
        for fit in (smaller, larger)
    )
    gram = larger_frame.reduce_paired(
        smaller_frame, partial(_compute_joint_gram, smaller_solution, larger_solution), operator.add
    )
    rank = larger.solution.rank
    projection = np.linalg.lstsq(gram[:rank, :rank], gram[:rank, rank:])[0]
    residual_gram = gram[rank:, rank:] - gram[rank:, :rank] @ projection
    if residual_gram.trace() > 1e-11 * gram[rank:, rank:].trace():
        return None
    return np.linalg.qr(projection, mode="complete")[0][:, projection.shape[1] :].T


def _compute_joint_gram(
    smaller: LeastSquaresSolution, larger: LeastSquaresSolution, larger_block: Block, smaller_block: Block
) -> Array:
    """Return the weighted Gram matrix of the orthonormal coordinates of `larger`, then `smaller`."""
    z = np.hstack([larger.evaluate_rows(larger_block.x)[1], smaller.evaluate_rows(smaller_block.x)[1]])
    if larger_block.weights is not None:
        z *= np.sqrt(larger_block.weights)[:, None]
    return z.T @ z
