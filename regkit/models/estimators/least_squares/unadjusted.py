"""Unadjusted slopes: each main effect fitted by least squares without the other terms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from regkit.design import Block, ModelFrame
from regkit.models.estimators.least_squares.covariance import Covariance
from regkit.models.inference.linear_fit import LinearFit
from regkit.models.printing.cells import COEFFICIENT_COLUMNS
from regkit.progress import report_progress
from regkit.solvers.least_squares import solve_least_squares


@dataclass(frozen=True)
class _ColumnSubset:
    """A column slice of a `ModelFrame`, whose other attributes are those of `model_frame`."""

    model_frame: ModelFrame
    columns: slice

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model_frame, name)

    def reduce(
        self, summarise: Callable[[Block], Any], merge: Callable[[Any, Any], Any], min_rows: int = 0
    ) -> Any:
        return self.model_frame.reduce(partial(_summarise_columns, self.columns, summarise), merge, min_rows)


def _summarise_columns(columns: slice, summarise: Callable[[Block], Any], block: Block) -> Any:
    return summarise(replace(block, x=block.x[:, columns]))


def compute_unadjusted_slopes(fit: LinearFit, covariance: Covariance) -> pd.DataFrame:
    """Return a coefficient table of the main effects, each fitted without the other terms.

    Every fit uses the rows of `fit` and the estimator `covariance`.
    """
    design, model_frame = fit.design, fit.sample
    spans = [
        s for t, s in zip(design.formula.terms, design.term_columns.values(), strict=True) if len(t) == 1
    ]
    # Without an intercept, the first factor is coded with all its levels, which span the constant.
    factor_spans = [s for s in spans if design.columns[s.start][0][0] in design.levels]
    basis_change = design.compute_uncentring_matrix() if model_frame.centred else None
    table = np.full((sum(map(len, spans)), len(COEFFICIENT_COLUMNS)), np.nan)
    for span in spans:
        report_progress(span.start, len(table))
        term_columns, moment_indices = slice(span.start, span.stop), [*span, -1]
        column_subset = _ColumnSubset(model_frame, term_columns)
        moments = replace(
            fit.moments,
            origin=fit.moments.origin[moment_indices],
            offset=fit.moments.offset[moment_indices],
            cross_products=fit.moments.cross_products[np.ix_(moment_indices, moment_indices)],
        )
        has_intercept = design.formula.intercept or (bool(factor_spans) and span != factor_spans[0])
        solution = solve_least_squares(moments, has_intercept, column_subset.reduce)
        if solution.independent_mask.any():
            term_basis_change = (
                np.eye(len(span))
                if basis_change is None
                else basis_change[1:, 1:][term_columns, term_columns]
            )
            is_exact = solution.rss <= 1e-24 * moments.cross_products[-1, -1]
            uncertainty = covariance.estimate_uncertainty(cast(ModelFrame, column_subset), solution, is_exact)
            tests = uncertainty.test_combinations(
                term_basis_change @ solution.whitener, term_basis_change @ solution.slopes, fit.level
            )
            table[term_columns] = np.where(
                solution.independent_mask[:, None], np.column_stack(list(tests.values())), np.nan
            )
    return pd.DataFrame(table, pd.Index(design.names[: len(table)], name="term"), COEFFICIENT_COLUMNS)
