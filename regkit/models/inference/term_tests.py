"""Type II tests and variance inflation by formula term, as R's car package defines them."""

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from scipy.special import fdtrc

from regkit.models.inference.aliasing import TermSpaces
from regkit.models.inference.linear_fit import LinearFit
from regkit.solvers import Array
from regkit.solvers.threads import limit_blas_threads


@limit_blas_threads()
def compute_term_table(fit: LinearFit) -> pd.DataFrame:
    """Return the Type II test and generalised VIF of each formula term.

    Each term is adjusted for all other terms except the interactions that contain it. Its `df` is the rank
    that it adds to those terms, so it is 0 for an absorbed term wherever that stands in the formula.
    """
    solution, design, uncertainty = fit.solution, fit.design, fit.uncertainty
    spaces, estimable_indices = TermSpaces(design, solution), np.cumsum(solution.independent_mask) - 1
    whitener, root = _compute_uncentered_factors(fit)
    df, term_statistics = np.zeros(len(spaces.spans), int), np.full((len(spaces.spans), 4), np.nan)
    for term_index, span in enumerate(spaces.spans):
        directions, df[term_index] = _compute_term_directions(spaces, term_index)
        if not df[term_index]:
            continue
        effects = fit.effects[solution.intercept :] @ directions.T[solution.intercept :]
        start = len(directions) - df[term_index]
        wald = uncertainty.compute_wald_statistic(directions, effects)
        wald -= uncertainty.compute_wald_statistic(directions[:start], effects[:start])
        term_statistics[term_index, 0] = np.sum(effects[start:] ** 2)
        term_statistics[term_index, 1:3] = uncertainty.scale_wald_statistic(
            np.maximum(wald, 0), directions[start:]
        )
        if columns := [column for column in span if solution.independent_mask[column]]:
            # Fox and Monette (1992): det(C_jj) det((C⁻¹)_jj), for C the centred cross-products.
            log_vif = _compute_gram_log_det(whitener[columns].T) + _compute_gram_log_det(
                root[:, estimable_indices[columns]]
            )
            term_statistics[term_index, 3] = np.exp(min(log_vif, 700))
    sum_sq, f, df_residual, vif = term_statistics.T
    p_value = fdtrc(df, df_residual, f)
    table = {"df": df, "sum_sq": sum_sq, "f": f, "p_value": p_value, "vif": vif}
    return pd.DataFrame(table, pd.Index(list(design.term_columns), name="term"))


def _compute_term_directions(spaces: TermSpaces, term_index: int) -> tuple[Array, int]:
    """Return orthonormal rows for a term and the interactions that contain it, and the term's df.

    The last df rows span the term's contribution, orthogonal to those interactions.
    """
    containing_terms = spaces.find_containing_terms(term_index)
    directions = spaces.compute_added_directions([*containing_terms, term_index])
    if not containing_terms:
        return directions, len(directions)
    interaction_directions = spaces.compute_added_directions(containing_terms)
    rotation = np.linalg.qr(directions @ interaction_directions.T, mode="complete").Q
    return rotation.T @ directions, len(directions) - len(interaction_directions)


def _compute_uncentered_factors(fit: LinearFit) -> tuple[Array, Array]:
    """Return the whitener and the triangular factor for raw (uncentred) powers.

    The VIF of an interaction depends on the origin of its variables.
    """
    solution, design, basis_change = fit.solution, fit.design, fit.uncentering_matrix
    if basis_change is None:
        return solution.whitener, solution.r_factor
    basis_change, within_term_change = basis_change[1:, 1:], np.eye(len(solution.independent_mask))
    # A basis change within a term leaves every VIF unchanged and loses precision, so it is factored out.
    for span in design.term_columns.values():
        within_term_change[np.ix_(span, span)] = basis_change[np.ix_(span, span)]
    basis_change = solve_triangular(within_term_change, basis_change)
    estimable_change = basis_change[np.ix_(solution.independent_mask, solution.independent_mask)]
    return basis_change @ solution.whitener, solve_triangular(
        estimable_change, solution.r_factor.T, trans="T"
    ).T


def _compute_gram_log_det(columns: Array) -> float:
    """Return log det(XᵀX) for X = `columns`."""
    if columns.shape[1] == 1:
        return float(2 * np.log(np.linalg.norm(columns)))
    return float(
        2
        * np.log(
            np.linalg.svdvals(columns / (column_norms := np.linalg.norm(columns, axis=0))) * column_norms
        ).sum()
    )
