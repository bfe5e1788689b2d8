"""Best-subset search by branch and bound: its starting point, its limits and its result."""

import numpy as np
from scipy.linalg import lapack

from regkit.limits import check_cell_count
from regkit.messages import RegkitError, _
from regkit.models.subsets.subset_search import CandidateTerms, Subset, build_bordered_matrix, search_forward
from regkit.progress import report_progress
from regkit.solvers import Array
from regkit.solvers.paths.problems import Problem
from regkit.solvers.subsets.branch_and_bound import (
    NODE_FIELD_COUNT,
    VISITED_COUNT,
    SearchState,
    advance_search,
)
from regkit.solvers.subsets.elimination import EXACT_FIT_TOLERANCE

MAX_TERMS = 40
# The limit on array elements computed, equivalent to a second or two.
MAX_OPERATIONS = 1e9
# The search reports its progress after this many operations, then twice as many, up to the second number.
MIN_BATCH_OPERATIONS, MAX_BATCH_OPERATIONS = 1e5, 3e7
# The bounds use a matrix inverse, so they apply only up to this variance inflation factor.
MAX_VIF = 1e6


def estimate_exhaustive_operations(candidates: CandidateTerms) -> float:
    """Estimate the number of array elements that the search computes without pruning."""
    if len(candidates.spans) > MAX_TERMS:
        return np.inf
    widths = np.array([len(span) for span in candidates.spans], dtype=float)
    return float(np.exp2(np.arange(len(widths))) @ (widths * (widths[::-1].cumsum()[::-1] + 1) ** 2))


def find_best_subsets(
    problem: Problem, candidates: CandidateTerms, max_size: int, max_operations: float = MAX_OPERATIONS
) -> list[Subset]:
    """Return the subset with the smallest RSS for each size up to `max_size`, by increasing size.

    A size is omitted if a smaller subset has a lower RSS. Raise `RegkitError` if the search exceeds
    `MAX_TERMS` or `max_operations`.
    """
    if len(candidates.spans) > MAX_TERMS:
        raise _build_too_many_terms_error(len(candidates.spans))
    # Forward selection gives the first incumbents, and an order in which strong terms prune early.
    initial_subsets = list(search_forward(problem, candidates, max_size, 0.0, MAX_TERMS))
    term_order = _sort_topologically(candidates, [*initial_subsets[-1].terms, *range(len(candidates.spans))])
    state = _build_root_state(problem, candidates, term_order, initial_subsets)
    depth, remaining_operations, batch_operations = 0, max_operations, MIN_BATCH_OPERATIONS
    while depth >= 0:
        depth, operation_count = advance_search(state, depth, min(batch_operations, remaining_operations))
        if depth >= 0:
            if batch_operations >= remaining_operations:
                raise _build_too_many_terms_error(len(candidates.spans))
            # One node with wide terms can exceed any batch.
            remaining_operations -= min(operation_count, batch_operations)
            batch_operations = max(min(2 * batch_operations, MAX_BATCH_OPERATIONS), operation_count)
            finished_counts = state.nodes[:depth, VISITED_COUNT] - 1
            report_progress(float(finished_counts @ 0.5 ** np.arange(1, depth + 1)), 1)
    best_unexplained, best_masks = state.best_unexplained, state.best_masks.tolist()
    nondominated_sizes = np.flatnonzero(
        best_unexplained <= np.minimum.accumulate(best_unexplained) + EXACT_FIT_TOLERANCE
    )
    return [
        Subset(
            tuple([term for bit, term in enumerate(term_order) if best_masks[size] >> bit & 1]),
            size,
            float(best_unexplained[size]),
        )
        for size in nondominated_sizes[nondominated_sizes <= max_size].tolist()
    ]


def _build_root_state(
    problem: Problem, candidates: CandidateTerms, term_order: list[int], incumbents: list[Subset]
) -> SearchState:
    """Return the state of a search that decides the terms in `term_order`, and starts from `incumbents`."""
    matrix = build_bordered_matrix(problem, candidates.get_column_indices(term_order))
    depth_count, bits = len(term_order) + 1, {term: 1 << index for index, term in enumerate(term_order)}
    check_cell_count(depth_count * len(matrix), len(matrix))
    partial_correlations, inverses = np.empty((2, depth_count, *matrix.shape))
    partial_correlations[0], has_bounds = matrix, _fill_bordered_inverse(matrix, inverses[0])
    best_unexplained, (best_masks, best_counts) = (
        np.full(len(matrix) + 1, np.inf),
        np.zeros((2, len(matrix) + 1), np.int64),
    )
    for subset in incumbents:
        best_unexplained[subset.size], best_counts[subset.size] = subset.unexplained, len(subset.terms)
        best_masks[subset.size] = sum(map(bits.__getitem__, subset.terms))
    return SearchState(
        np.cumsum([0, *(len(candidates.spans[term]) for term in term_order)]),
        np.array(
            [sum(map(bits.__getitem__, candidates.prerequisites[term])) for term in term_order], np.int64
        ),
        np.zeros((depth_count, NODE_FIELD_COUNT), np.int64),
        partial_correlations,
        inverses if has_bounds else inverses[:0],
        best_unexplained,
        np.minimum.accumulate(best_unexplained),
        best_masks,
        best_counts,
    )


def _build_too_many_terms_error(term_count: int) -> RegkitError:
    message = _(
        "There are too many terms ({count}) to try every subset. Choose forward or backward steps.",
        count=term_count,
    )
    return RegkitError(message)


def _sort_topologically(candidates: CandidateTerms, terms: list[int]) -> list[int]:
    """Return `terms` without duplicates, each preceded by its prerequisites."""
    ordered_terms: dict[int, None] = {}
    for term in terms:
        if term not in ordered_terms:
            ordered_terms |= dict.fromkeys(
                [*_sort_topologically(candidates, sorted(candidates.prerequisites[term])), term]
            )
    return list(ordered_terms)


def _fill_bordered_inverse(matrix: Array, output: Array) -> bool:
    """Write the upper triangle of [[G⁻¹, b], [b', −RSS]] for the bordered correlation `matrix` into `output`.

    Return False if G is ill-conditioned, which disables pruning.
    """
    cholesky_factor, lapack_info = lapack.dpotrf(matrix[:-1, :-1])
    if lapack_info or cholesky_factor.diagonal().min() ** 2 < 1 / MAX_VIF:
        return False
    inverse = output[:-1, :-1] = lapack.dpotrs(cholesky_factor, np.eye(len(cholesky_factor)))[0]
    slopes = output[:-1, -1] = inverse @ matrix[-1, :-1]
    output[-1, -1] = slopes @ matrix[-1, :-1] - 1
    return bool(inverse.diagonal().max() <= MAX_VIF)
