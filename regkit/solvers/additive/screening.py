"""Cheap scores that decide which columns and pairs are worth fitting."""

import numpy as np

from regkit.solvers import Array
from regkit.solvers.additive.grid import LocatedRows
from regkit.solvers.additive.priors import TermPrior

MAX_SCREENING_ROWS = 20_000
# The prior scales at which a pair is scored, in units of 1 / rows.
TRIAL_SCALES = (1, 5, 25, 125)


def score_columns(x: Array, residuals: Array) -> Array:
    """Return each column's squared correlation with `residuals`, plus that of its distance from its mean."""
    step = -(-len(x) // MAX_SCREENING_ROWS)
    values, scores = np.ma.masked_invalid(x[::step]), np.zeros(x.shape[1])
    for _feature in range(2):
        values = values - values.mean(axis=0)
        centred = values.filled(0)
        scores += (residuals[::step] @ centred) ** 2 / np.maximum(np.square(centred).sum(axis=0), 1e-300)
        values = abs(values)
    return scores


def score_pairs(priors: list[TermPrior], rows: LocatedRows, residuals: Array, weights: Array) -> Array:
    """Return the matrix of the log evidence that each product of two `priors` would add.

    The coefficients of a product are taken as orthogonal, so two dense products score every pair.
    """
    sampled_rows = slice(None, None, -(-len(residuals) // MAX_SCREENING_ROWS))
    blocks = []
    for prior in priors:
        nodes, node_weights = rows.find_corners(prior.axes, sampled_rows)
        scaled_basis = (prior.basis * np.sqrt(prior.spectrum.mean(axis=1))).astype(np.float32)
        blocks.append(np.einsum("cn,cnk->nk", node_weights.astype(np.float32), scaled_basis[nodes]))
    root_weights = np.sqrt(weights[sampled_rows, None], dtype=np.float32)
    features = np.hstack(blocks) * np.sqrt(root_weights)
    errors = root_weights * residuals[sampled_rows, None].astype(np.float32)
    errors /= errors.std() or 1
    squared_products = (features.T @ (features * errors)) ** 2
    # The mean of the classical and the heteroskedasticity-robust variance of each product.
    squares = features**2 * np.sqrt((1 + errors**2) / 2)
    variances = squares.T @ squares
    starts, gains = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])]), []
    for scale in np.array(TRIAL_SCALES, np.float32) / len(errors):
        cell_gains = (squared_products * scale / (1 + scale * variances) - np.log1p(scale * variances)) / 2
        gains.append(np.add.reduceat(np.add.reduceat(cell_gains, starts, axis=0), starts, axis=1))
    scores: Array = np.max(gains, axis=0)
    return scores
