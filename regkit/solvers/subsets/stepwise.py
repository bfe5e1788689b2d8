"""One forward or backward step.

Each row of `prerequisites` is a term and another that it requires. `workspace` is a square matrix with one
row more than the widest term has columns.
"""

import numpy as np
from numpy.typing import NDArray

from regkit.solvers.compiled import compile_vectorised
from regkit.solvers.moments import Array
from regkit.solvers.subsets.elimination import ALIASING_TOLERANCE, compute_criterion, eliminate_columns

type Indices = NDArray[np.intp]

NO_TERM = -1


@compile_vectorised
def add_term(
    term: int,
    gram_rows: Array,
    starts: Indices,
    blocks: Array,
    block_starts: Indices,
    c: Array,
    factor: Array,
    size: int,
) -> tuple[int, float]:
    """Extend the `size` rows of the Cholesky `factor` by `term`; return the new size and the gain in R².

    `c` holds each column's covariance with the response, and `blocks` each term's flattened Gram matrix, from
    `block_starts`. Both are net of the selected terms, and are updated. `gram_rows` is overwritten.
    """
    explained, width = 0.0, len(gram_rows)
    for k in range(width):
        variance, column = blocks[block_starts[term] + k * (width + 1)], starts[term] + k
        if variance <= ALIASING_TOLERANCE or size == len(factor):
            continue
        row, scale = gram_rows[k], 1 / np.sqrt(variance)
        for i in range(size):
            weight = factor[i, column]
            for j in range(len(c)):
                row[j] -= weight * factor[i, j]
        effect = c[column] * scale
        for j in range(len(c)):
            factor[size, j] = row[j] * scale
            c[j] -= effect * factor[size, j]
        for other in range(len(starts) - 1):
            values, index = factor[size, starts[other] : starts[other + 1]], block_starts[other]
            for i in range(len(values)):
                for j in range(len(values)):
                    blocks[np.uint64(index + j)] -= values[i] * values[j]
                index += len(values)
        size, explained = size + 1, explained + effect * effect
    return size, explained


@compile_vectorised
def find_entering_term(
    starts: Indices,
    blocks: Array,
    block_starts: Indices,
    c: Array,
    selected_mask: NDArray[np.bool_],
    prerequisites: Indices,
    unexplained: float,
    max_rank: int,
    size_penalty: float,
    criteria: Array,
    workspace: Array,
) -> int:
    """Return the term of rank 1 to `max_rank` whose entry gives the least criterion, or `NO_TERM`.

    `criteria` is scratch space with two rows, and one column for each term.
    """
    for term in range(len(selected_mask)):
        width = 0 if selected_mask[term] else starts[term + 1] - starts[term]
        for i in range(width):
            for j in range(i, width):
                workspace[i, j] = blocks[block_starts[term] + i * width + j]
            workspace[i, width] = c[starts[term] + i]
        workspace[width, width] = unexplained
        rank = eliminate_columns(workspace, workspace, np.intp(0), width, width + 1)
        criterion = compute_criterion(workspace[width, width], rank, size_penalty)
        criteria[0, term], criteria[1, term] = criterion if 0 < rank <= max_rank else np.inf, rank
    # An aliased prerequisite enters together with the term that requires it.
    for k in range(len(prerequisites)):
        if criteria[1, prerequisites[k, 1]]:
            criteria[0, prerequisites[k, 0]] = np.inf
    best_term, best_criterion = NO_TERM, np.inf
    for term in range(len(selected_mask)):
        if criteria[0, term] < best_criterion:
            best_term, best_criterion = term, criteria[0, term]
    return best_term


@compile_vectorised
def update_sweeps(
    matrix: Array, selected_mask: NDArray[np.bool_], swept_mask: NDArray[np.bool_], pivot_row: Array
) -> int:
    """Sweep the upper triangle of `matrix` (Goodnight, 1979) until the selected, independent columns are in.

    `selected_mask` and `swept_mask` have one item for each column. Return the number of swept columns.
    """
    size = 0
    # Columns leave first, since that can make an aliased column independent.
    for sign in range(-1, 2, 2):
        for k in range(len(swept_mask)):
            pivot = matrix[k, k]
            enters = selected_mask[k] and not swept_mask[k] and pivot > ALIASING_TOLERANCE
            if enters if sign > 0 else swept_mask[k] and not selected_mask[k]:
                for j in range(len(matrix)):
                    pivot_row[j] = matrix[min(j, k), max(j, k)]
                for i in range(len(matrix)):
                    factor = pivot_row[i] / pivot
                    for j in range(np.uint64(i), np.uint64(len(matrix))):
                        matrix[i, j] -= factor * pivot_row[j]
                for j in range(len(matrix)):
                    matrix[min(j, k), max(j, k)] = sign * pivot_row[j] / pivot
                matrix[k, k], swept_mask[k] = -1 / pivot, sign > 0
            size += swept_mask[k] and sign > 0
    return size


@compile_vectorised
def find_leaving_term(
    matrix: Array,
    starts: Indices,
    swept_mask: NDArray[np.bool_],
    hold_counts: Indices,
    size_penalty: float,
    workspace: Array,
) -> int:
    """Return the term whose removal gives the least criterion, among those whose `hold_counts` is 0.

    A wholly aliased term leaves first.
    """
    best_term, best_criterion, response = NO_TERM, np.inf, len(swept_mask)
    for term in range(len(hold_counts)):
        if hold_counts[term]:
            continue
        start, width = starts[term], starts[term + 1] - starts[term]
        for i in range(width):
            for j in range(i, width):
                workspace[i, j] = -matrix[start + i, start + j] * (
                    swept_mask[start + i] & swept_mask[start + j]
                )
            workspace[i, width] = matrix[start + i, response]
        workspace[width, width] = -matrix[response, response]
        rank = eliminate_columns(workspace, workspace, np.intp(0), width, width + 1)
        criterion = compute_criterion(-workspace[width, width], -rank, size_penalty) if rank else -np.inf
        if criterion < best_criterion:
            best_term, best_criterion = term, criterion
    return best_term
