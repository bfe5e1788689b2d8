"""Multiple imputation by chained Bayesian linear regressions (van Buuren 2018, algorithms 3.1 and 4.3).

Columns that are missing in the same rows form a block, and are drawn jointly from their regression on all
other columns, under Jeffreys' prior. The chains run side by side as one batch of matrices, and each keeps its
cross-products, so that a step reads only the rows that it draws.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from regkit.solvers.moments import Array

ITERATION_COUNT = 10
MAX_BATCH_CELLS = 4_000_000
# A predictor whose residual on the others is below this fraction of its sum of squares is left out.
RANK_TOLERANCE = 1e-9

type Indices = NDArray[np.intp]


class TooFewObservedError(ValueError):
    """Raised when the column at `column_index` has too few observed rows to estimate its regression."""

    def __init__(self, column_index: int) -> None:
        super().__init__(column_index)
        self.column_index = column_index


@dataclass(frozen=True, eq=False)
class _MissingBlock:
    """The `columns` that are missing in `rows`, which index the incomplete rows."""

    columns: Indices
    rows: Indices
    predictors: Indices
    residual_df: int


def draw_imputations(
    z: Array, missing_mask: NDArray[np.bool_], count: int, generator: np.random.Generator
) -> Iterator[Array]:
    """Yield `count` draws of `z[missing_mask]`. `z` is finite, of shape (rows, columns), with no constant."""
    # Rows are drawn in sorted order, so that the order of the table changes nothing.
    order = np.lexsort(np.where(missing_mask, np.inf, z).T)
    cell_numbers = np.cumsum(missing_mask).reshape(missing_mask.shape)[order][missing_mask[order]]
    cell_order = np.argsort(cell_numbers)
    for draws in _draw_in_order(z[order], missing_mask[order], count, generator):
        yield draws[cell_order]


def _draw_in_order(
    z: Array, missing_mask: NDArray[np.bool_], count: int, generator: np.random.Generator
) -> Iterator[Array]:
    observed = np.ma.MaskedArray(z, missing_mask)
    centre, scale = observed.mean(axis=0).filled(0), observed.std(axis=0).filled(0)
    # The constant is the last column.
    standardised = np.column_stack([(z - centre) / np.where(scale > 0, scale, 1), np.ones(len(z))])
    is_incomplete = missing_mask.any(axis=1)
    complete_rows, incomplete_rows = standardised[~is_incomplete], standardised[is_incomplete]
    complete_products = complete_rows.T @ complete_rows
    row_indices, column_indices = np.nonzero(missing_mask[is_incomplete])

    def start_chains(chain_count: int) -> tuple[Array, Array]:
        rows = np.tile(incomplete_rows, (chain_count, 1, 1))
        rows[:, row_indices, column_indices] = generator.standard_normal((chain_count, len(row_indices)))
        return rows, complete_products + rows.mT @ rows

    blocks = _plan_blocks(missing_mask[is_incomplete], *start_chains(1), len(z))
    batch_size = max(1, MAX_BATCH_CELLS // (incomplete_rows.size + complete_products.size))
    for start in range(0, count, batch_size):
        rows, products = start_chains(min(batch_size, count - start))
        # A single block depends on observed values only, so its first draw is exact.
        for _iteration in range(ITERATION_COUNT if len(blocks) > 1 else 1):
            for block in blocks:
                _draw_block(block, rows, products, generator)
        yield from rows[:, row_indices, column_indices] * scale[column_indices] + centre[column_indices]


def _plan_blocks(
    missing_mask: NDArray[np.bool_], rows: Array, products: Array, row_count: int
) -> list[_MissingBlock]:
    """Group the columns by missing rows, and find each group's independent predictors in the first chain."""
    columns_by_pattern: dict[bytes, list[int]] = {}
    for column_index in np.flatnonzero(missing_mask.any(axis=0)).tolist():
        columns_by_pattern.setdefault(missing_mask[:, column_index].tobytes(), []).append(column_index)
    blocks = []
    for columns in columns_by_pattern.values():
        row_indices = np.flatnonzero(missing_mask[:, columns[0]])
        candidates = np.setdiff1d(np.arange(rows.shape[2]), columns)
        missing_rows = rows[0][np.ix_(row_indices, candidates)]
        observed_products = products[0][np.ix_(candidates, candidates)] - missing_rows.T @ missing_rows
        _factor, pivots, rank, _status = lapack.dpstrf(observed_products, RANK_TOLERANCE * row_count)
        residual_df = row_count - len(row_indices) - rank
        if residual_df < len(columns) + 2:
            raise TooFewObservedError(columns[0])
        blocks.append(
            _MissingBlock(np.array(columns), row_indices, candidates[pivots[:rank] - 1], residual_df)
        )
    return blocks


def _draw_block(block: _MissingBlock, rows: Array, products: Array, generator: np.random.Generator) -> None:
    """Redraw `block` in every chain, updating `rows` (chains, n, p) and `products` (chains, p, p)."""
    columns, predictors, chain_count, width = block.columns, block.predictors, len(rows), len(block.columns)
    missing_rows = rows.take(block.rows, axis=1)
    observed = products - missing_rows.mT @ missing_rows
    gram, targets = observed[:, predictors[:, None], predictors], observed[:, predictors[:, None], columns]
    # Other blocks' draws can make two predictors exactly dependent.
    gram += np.eye(len(predictors)) * (1e-13 * products[0, -1, -1])
    noise = np.linalg.cholesky(gram) @ generator.standard_normal(targets.shape)
    estimates, deviations = np.split(
        np.linalg.solve(gram, np.concatenate([targets, noise], axis=2)), 2, axis=2
    )

    # An inverse Wishart draw of the residual covariance, as rootᵀ root, by Bartlett's decomposition.
    eigenvalues, eigenvectors = np.linalg.eigh(
        observed[:, columns[:, None], columns] - targets.mT @ estimates
    )
    eigenvalues[eigenvalues < RANK_TOLERANCE * products[0, -1, -1]] = 0
    bartlett = np.tril(generator.standard_normal((chain_count, width, width)), -1)
    diagonal = np.arange(width)
    bartlett[:, diagonal, diagonal] = np.sqrt(
        generator.chisquare(block.residual_df - diagonal, (chain_count, width))
    )
    root = np.linalg.solve(bartlett, np.sqrt(eigenvalues)[:, :, None] * eigenvectors.mT)

    coefficients = np.zeros((chain_count, rows.shape[2], width))
    coefficients[:, predictors] = estimates + deviations @ root
    draws = (
        missing_rows @ coefficients + generator.standard_normal((chain_count, len(block.rows), width)) @ root
    )
    rows[:, block.rows[:, None], columns] = missing_rows[:, :, columns] = draws
    updated = observed[:, :, columns] + missing_rows.mT @ draws
    products[:, :, columns], products[:, columns] = updated, updated.mT
