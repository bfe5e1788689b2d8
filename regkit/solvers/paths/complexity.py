"""Effective degrees of freedom of penalised and PLS fits, excluding the intercept."""

import numpy as np

from regkit.solvers.moments import Array
from regkit.solvers.paths.methods import (
    ComponentMethod,
    PenalizedMethod,
    compute_gram_subproblem,
    eliminate_unpenalized,
)
from regkit.solvers.paths.problems import IndexArray, Problem, RowProblem
from regkit.solvers.paths.row_space import ReducedProblem, compute_eigenpairs, compute_pivoted_cholesky


def compute_pls_degrees_of_freedom(method: ComponentMethod, problem: Problem, component_count: int) -> float:
    """Return the divergence of the PLS fit in the response (Krämer and Sugiyama, 2011).

    In the eigenvectors of the predictors, the fit projects the effects z on a Krylov space and multiplies
    each by a factor f. With h the leverages of that projection, the divergence is Σ f + 2 Σ h (1 − f). It is
    noisy, so it is bounded by the number of components and the rank, and made non-decreasing.
    """
    reduced_problem = ReducedProblem.from_problem(
        problem, method.compute_column_scales(problem), np.empty(0, np.intp)
    )
    gram = reduced_problem.gram
    eigenvalues, eigenvectors = compute_eigenpairs(gram, len(gram), reduced_problem.badly_scaled)
    effects = eigenvectors @ reduced_problem.c / np.sqrt(eigenvalues)
    basis, vector = np.empty((0, len(effects))), effects
    df = float(component_count)
    for _component in range(component_count):
        vector = eigenvalues * vector
        # One pass of Gram-Schmidt loses orthogonality.
        for _pass in range(2):
            vector = vector - (basis @ vector) @ basis
        if not (norm := np.linalg.norm(vector)):
            break
        basis = np.vstack([basis, vector := vector / norm])
        factors = np.divide((basis @ effects) @ basis, effects, np.ones(len(effects)), where=effects != 0)
        df = max(df, float(factors.sum() + 2 * np.square(basis).sum(axis=0) @ (1 - factors)))
    return min(df, len(eigenvalues))


def compute_hat_spectrum(
    method: PenalizedMethod, problem: Problem, active_columns: IndexArray
) -> tuple[int, Array]:
    """Return the rank of the unpenalised columns, and the eigenvalues d of the other `active_columns`.

    The degrees of freedom are that rank plus Σ d / (d + λ (1 − ρ) / s_y) (Zou, Hastie and Tibshirani, 2007).
    """
    column_scales, unpenalized_columns = method.compute_column_scales(problem)
    if isinstance(problem, RowProblem) and len(active_columns) > problem.n:
        reduced_problem = ReducedProblem.from_problem(
            problem,
            column_scales * np.isin(np.arange(len(column_scales)), active_columns),
            unpenalized_columns,
        )
    else:
        gram, c = compute_gram_subproblem(problem, active_columns)
        reduced_problem = ReducedProblem.from_gram(
            gram,
            c,
            column_scales[active_columns],
            np.flatnonzero(np.isin(active_columns, unpenalized_columns)),
        )
    rank = (
        len(
            compute_pivoted_cholesky(
                reduced_problem.gram[
                    np.ix_(reduced_problem.unpenalized_indices, reduced_problem.unpenalized_indices)
                ]
            )[1]
        )
        if len(reduced_problem.unpenalized_indices)
        else 0
    )
    gram = eliminate_unpenalized(reduced_problem)[0]
    if reduced_problem.badly_scaled:
        return rank, compute_eigenpairs(gram, len(gram), badly_scaled=True)[0]
    eigenvalues = np.linalg.eigvalsh(gram).astype(float)
    return rank, eigenvalues[eigenvalues > 1e-13 * eigenvalues.max(initial=0.0)]
