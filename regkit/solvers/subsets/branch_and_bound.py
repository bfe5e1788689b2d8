"""A depth-first search for the best subset of each size (Furnival and Wilson, 1974), which can be resumed.

The node at depth d has decided the first d terms. No subset below it fits better than the model with all
terms that it has not excluded, whose residual sum of squares (RSS) is its lower bound.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regkit.solvers.compiled import compile_vectorised
from regkit.solvers.moments import Array
from regkit.solvers.subsets.elimination import EXACT_FIT_TOLERANCE, eliminate_columns

# The bounds come from a matrix inverse, so they hold only to this tolerance.
BOUND_TOLERANCE = 1e-8
# The columns of `SearchState.nodes`: the number of children visited; the included terms as a bit mask, their
# count and their rank; and the indices of the node's matrices.
VISITED_COUNT, TERM_MASK, TERM_COUNT, SIZE, PARTIAL_INDEX, INVERSE_INDEX = range(6)
NODE_FIELD_COUNT = 6


class SearchState(NamedTuple):
    starts: NDArray[np.intp]
    # For each term, the bit mask of the earlier terms that it requires.
    prerequisite_masks: NDArray[np.int64]
    # One row for each depth, on the path from the root to the current node.
    nodes: NDArray[np.int64]
    # By depth, the correlations of the undecided columns and the response, given the included terms.
    partial_correlations: Array
    # By depth, [[G⁻¹, b], [b', −RSS]] for the undecided columns, in the model of the bound; or no matrix.
    inverses: Array
    # By size: the least RSS found, the least up to that size, and the best subset's bit mask and term count.
    best_unexplained: Array
    upper_bounds: Array
    best_masks: NDArray[np.int64]
    best_counts: NDArray[np.int64]


@compile_vectorised
def _can_improve(
    inverse: Array, starts: NDArray[np.intp], depth: int, size: int, upper_bounds: Array
) -> bool:
    """Return whether adding undecided terms to the `size` columns of a node may beat an incumbent.

    A term is needed if dropping its first column would alone raise the bound too far. The needed terms raise
    the least size, which tightens the upper bound, and so on.
    """
    response, min_size = len(inverse) - 1, size + 1
    while True:
        slack = upper_bounds[min_size] + BOUND_TOLERANCE + inverse[response, response]
        if slack <= 0:
            return False
        needed_size = size
        for term in range(depth, len(starts) - 1):
            j = starts[term]
            is_needed = inverse[j, response] * inverse[j, response] > slack * inverse[j, j]
            needed_size += is_needed * (starts[term + 1] - j)
        if needed_size <= min_size:
            return True
        min_size = needed_size


@compile_vectorised
def advance_search(state: SearchState, depth: int, max_operations: float) -> tuple[int, float]:
    """Continue from the node at `depth` until about `max_operations` array elements have been computed.

    Return the new depth, which is −1 at the end, and the number of operations, at least that if unfinished.
    """
    starts, nodes, partials, inverses = state.starts, state.nodes, state.partial_correlations, state.inverses
    term_count, end, operation_count = len(starts) - 1, partials.shape[1], 0.0
    while depth >= 0:
        node, child = nodes[depth], nodes[depth + 1]
        if node[VISITED_COUNT] == 2:
            depth -= 1
            continue
        start, stop, includes = starts[depth], starts[depth + 1], node[VISITED_COUNT] == 0
        if includes:
            operation_count += (end - start) * (end - start) * (stop - start)
            if operation_count > max_operations:
                break
        node[VISITED_COUNT] += 1
        for field in range(NODE_FIELD_COUNT):
            child[field] = node[field]
        child[VISITED_COUNT] = 0
        if includes:
            if state.prerequisite_masks[depth] & ~node[TERM_MASK]:
                continue
            if stop > start:
                child[PARTIAL_INDEX] = depth + 1
            child[SIZE] += eliminate_columns(
                partials[node[PARTIAL_INDEX]], partials[depth + 1], start, stop, end
            )
            child[TERM_MASK], child[TERM_COUNT] = node[TERM_MASK] | 1 << depth, node[TERM_COUNT] + 1
            size, unexplained = child[SIZE], partials[child[PARTIAL_INDEX], end - 1, end - 1]
            # Among subsets tied within rounding error, the one with the fewest terms has no redundant term.
            margin = EXACT_FIT_TOLERANCE * (1 if child[TERM_COUNT] < state.best_counts[size] else -1)
            if unexplained < state.best_unexplained[size] + margin:
                state.best_unexplained[size] = unexplained
                state.best_masks[size], state.best_counts[size] = child[TERM_MASK], child[TERM_COUNT]
                while size <= end and unexplained < state.upper_bounds[size]:
                    state.upper_bounds[size], size = unexplained, size + 1
        elif len(inverses) and stop > start:
            inverse, child[INVERSE_INDEX] = inverses[node[INVERSE_INDEX]], depth + 1
            # The rise for the term's first column alone often prunes the child, at no cost.
            bound = (
                inverse[start, end - 1] * inverse[start, end - 1] / inverse[start, start] - inverse[-1, -1]
            )
            if bound >= state.upper_bounds[node[SIZE] + 1] + BOUND_TOLERANCE:
                continue
            eliminate_columns(inverse, inverses[depth + 1], start, stop, end)
        if depth + 1 < term_count and (
            not len(inverses)
            or _can_improve(
                inverses[child[INVERSE_INDEX]], starts, depth + 1, child[SIZE], state.upper_bounds
            )
        ):
            depth += 1
    return depth, operation_count
