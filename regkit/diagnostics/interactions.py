"""Search for the pairwise interactions that a model omits."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from regkit.design import Block, Term
from regkit.design.formula import format_variable_label, get_variable_columns
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.solvers import Array

MAX_TERM_COLUMNS = 30
# The test uses this many of the strongest main effects, their products up to this many columns, and a
# seeded sample of this many rows.
MAX_TESTED_VARIABLES, MAX_TESTED_COLUMNS, MAX_TESTED_ROWS = 10, 200, 4000
MAX_JOINT_TERMS = 3


@dataclass(frozen=True)
class Interaction:
    """The product of two main effects, whose columns in the design are `spans`."""

    term: Term
    spans: tuple[list[int], list[int]]

    @property
    def width(self) -> int:
        return len(self.spans[0]) * len(self.spans[1])

    @property
    def label(self) -> str:
        return " × ".join(map(format_variable_label, self.term))

    def build_columns(self, x: Array, is_centred: bool) -> Array:
        """Return the products of the columns of `x`. With an intercept, centring leaves the span as it is."""
        first, second = (normalise_columns(x[:, span], is_centred) for span in self.spans)
        return (first[:, :, None] * second[:, None, :]).reshape(len(x), -1)


@dataclass(frozen=True)
class InteractionSet:
    """Interactions that together explain `rss_share` of the residual sum of squares, on `df` of its df."""

    interactions: tuple[Interaction, ...]
    rss_share: float
    added_count: int
    df: int
    # The number of interactions among which they were chosen.
    candidate_count: int


def normalise_columns(columns: Array, is_centred: bool = True) -> Array:
    """Centre each column, unless not `is_centred`, and divide it by its range."""
    ranges = np.ptp(columns, axis=0)
    return (columns - is_centred * columns.mean(axis=0)) / np.where(ranges > 0, ranges, 1)


def generate_absent_interactions(fit: Fit, max_variables: int) -> Iterator[Interaction]:
    """Yield the interactions that `fit` lacks among its `max_variables` strongest main effects."""
    terms, solution = fit.design.formula.terms, fit.solution
    spans, existing_terms = list(map(list, fit.design.term_columns.values())), set(map(frozenset, terms))
    # Each column's t statistic, up to a common factor.
    scaled_t = np.abs(solution.slopes) / np.where(
        solution.independent_mask, np.linalg.norm(solution.whitener, axis=1), 1
    )
    indices = [index for index, term in enumerate(terms) if len(term) == 1 and spans[index]]
    indices.sort(key=lambda index: -scaled_t[spans[index]].max())
    # The pairs among the strongest main effects come first.
    for ranks in sorted(combinations(range(min(len(indices), max_variables)), 2), key=max):
        first, second = sorted(indices[rank] for rank in ranks)
        interaction = Interaction(terms[first] + terms[second], (spans[first], spans[second]))
        first_columns, second_columns = map(get_variable_columns, interaction.term)
        if (
            frozenset(interaction.term) not in existing_terms
            and set(first_columns).isdisjoint(second_columns)
            and interaction.width <= MAX_TERM_COLUMNS
        ):
            yield interaction


def _sample_rows(fit: Fit) -> Block:
    rows = fit.sample.rows
    if len(rows.y) == fit.sample.n <= MAX_TESTED_ROWS:
        return rows
    indices = np.arange(len(rows.y))[fit.sample.typical]
    indices = np.sort(np.random.default_rng(0).choice(indices, min(len(indices), MAX_TESTED_ROWS), False))
    return Block(
        rows.x[indices], rows.y[indices], None if rows.weights is None else rows.weights[indices], None
    )


def _sweep_block(gram: Array, indices: slice) -> tuple[Array, int]:
    """Return F such that `gram` − FF' is `gram` with the columns `indices` projected out, and their rank."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram[indices, indices])
    is_independent = eigenvalues > 1e-9
    factor = gram[:, indices] @ eigenvectors[:, is_independent] / np.sqrt(eigenvalues[is_independent])
    return factor, factor.shape[1]


def search_interactions(fit: Fit) -> Iterator[InteractionSet]:
    """Yield the best set of 1, 2… `MAX_JOINT_TERMS` absent interactions, by forward selection.

    One at a time is not enough: in a small factorial design, each inflates the error term of the others.
    """
    candidates = list(generate_absent_interactions(fit, MAX_TESTED_VARIABLES))
    ends = np.cumsum([candidate.width for candidate in candidates])
    slices = {
        index: slice(end - candidates[index].width, end)
        for index, end in enumerate(ends[ends <= MAX_TESTED_COLUMNS])
    }
    if not slices:
        return
    rows, candidate_count = _sample_rows(fit), len(slices)
    residuals = BlockResiduals.from_solution(fit.solution, rows)
    products = np.hstack(
        [candidates[index].build_columns(rows.x, fit.solution.intercept) for index in slices]
    )
    columns = np.column_stack([rows.apply_weights(products.T).T, residuals.weighted])
    columns /= np.maximum(np.abs(columns).max(axis=0), 1e-300)
    columns /= np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    q, rank = residuals.coordinates, fit.solution.rank
    projections = q.T @ columns
    if len(rows.y) < fit.sample.n:
        # The coordinates are orthonormal over all rows, but not over the sample.
        factor, rank = _sweep_block(np.vstack([q.T @ q, projections.T]), slice(0, rank))
        projections = factor[q.shape[1] :].T
    gram = columns.T @ columns - projections.T @ projections
    rss, df, added_count = gram[-1, -1], len(rows.y) - rank, 0
    selected: list[Interaction] = []
    while len(selected) < MAX_JOINT_TERMS and gram[-1, -1] > 1e-12:
        sweeps = {index: _sweep_block(gram, indices) for index, indices in slices.items()}
        # The fall in the residual sum of squares, less what noise would give.
        gains = {
            index: np.sum(factor[-1] ** 2) - width * gram[-1, -1] / (df - added_count)
            for index, (factor, width) in sweeps.items()
            if 0 < width < df - added_count
        }
        if not gains:
            return
        best_index = max(gains, key=gains.__getitem__)
        factor, width = sweeps[best_index]
        gram, added_count = gram - factor @ factor.T, added_count + width
        selected.append(candidates[best_index])
        yield InteractionSet(tuple(selected), float(1 - gram[-1, -1] / rss), added_count, df, candidate_count)
