"""Candidate terms with their hierarchy constraints, and stepwise searches on the correlation matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regkit.design import Design, Term
from regkit.expressions import Binary, Call, Number
from regkit.progress import report_progress
from regkit.solvers import Array
from regkit.solvers.paths.methods import compute_gram_subproblem
from regkit.solvers.paths.problems import Problem
from regkit.solvers.subsets.elimination import EXACT_FIT_TOLERANCE
from regkit.solvers.subsets.stepwise import (
    NO_TERM,
    add_term,
    find_entering_term,
    find_leaving_term,
    update_sweeps,
)


@dataclass(frozen=True)
class Subset:
    """A subset of the formula's terms, with its size and lack of fit."""

    # Indices of formula terms; in order of entry after a forward search.
    terms: tuple[int, ...]
    # The number of independent columns, and the unexplained fraction of the response's variance.
    size: int
    unexplained: float


@dataclass(frozen=True, eq=False)
class CandidateTerms:
    """Each term's design columns (`spans`), and the lower-order terms that it requires."""

    spans: Sequence[range]
    prerequisites: Sequence[frozenset[int]]

    @classmethod
    def from_design(cls, design: Design) -> CandidateTerms:
        terms = design.formula.terms
        powers, terms_by_base = [_count_powers(term) for term in terms], {}  # type: ignore[var-annotated]
        for term_index, term_powers in enumerate(powers):
            for base in term_powers:
                terms_by_base.setdefault(base, []).append(term_index)
        prerequisites, formula_terms = [], set(map(frozenset, terms))
        for term_index, (term, term_powers) in enumerate(zip(terms, powers, strict=True)):
            related_terms = {
                other_index
                for base in term_powers
                for other_index in terms_by_base[base]
                if powers[other_index] != term_powers
            }
            lower_order_terms = {
                j
                for j in related_terms
                if all(term_powers.get(base, 0) >= power for base, power in powers[j].items())
            }
            # In x:f + x:g without x, the contrast coding of g assumes that x:f is in the model.
            for marginal_term in (
                frozenset(term) - {variable} for variable in term if variable in design.levels
            ):
                if marginal_term and marginal_term not in formula_terms:
                    lower_order_terms |= {
                        j for j in related_terms if j < term_index and marginal_term <= set(terms[j])
                    }
            prerequisites.append(frozenset(lower_order_terms))
        return cls(list(design.term_columns.values()), prerequisites)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first column of each term, then the number of columns."""
        return np.cumsum([0, *map(len, self.spans)])

    @cached_property
    def prerequisite_pairs(self) -> np.ndarray:
        """One row for each term and each term that it requires."""
        pairs = [(term, other) for term, others in enumerate(self.prerequisites) for other in others]
        return np.array(pairs, np.intp).reshape(-1, 2)

    def allocate_workspace(self) -> Array:
        return np.empty((max(map(len, self.spans)) + 1,) * 2)

    def get_column_indices(self, terms: Sequence[int]) -> np.ndarray:
        return np.array([column for term in terms for column in self.spans[term]], dtype=np.intp)


def _count_powers(term: Term) -> dict[object, float]:
    """Return the total exponent of each base variable in `term`."""
    exponents: dict[object, float] = {}
    for variable in term:
        match variable:
            case Call("I", Binary("^", base, Number(power))) if power > 1 and power % 1 == 0:
                exponents[base] = exponents.get(base, 0) + power
            case _:
                exponents[variable] = exponents.get(variable, 0) + 1
    return exponents


def build_bordered_matrix(problem: Problem, columns: np.ndarray) -> Array:
    """Return the correlation matrix of `columns`, with the response as its last row and column."""
    gram, c = compute_gram_subproblem(problem, columns)
    matrix = np.ones((len(c) + 1, len(c) + 1))
    matrix[:-1, :-1], matrix[-1, :-1], matrix[:-1, -1] = gram, c, c
    return matrix


def search_forward(
    problem: Problem, candidates: CandidateTerms, max_size: int, size_penalty: float, max_terms: int
) -> Iterator[Subset]:
    """Yield subsets from the empty one, each adding the term that minimises the information criterion.

    The criterion is log(unexplained) + `size_penalty` × size. A Cholesky factor is extended at each step.
    Stop when the fit is exact, at `max_terms` terms, or when no term can be added within `max_size` columns.
    """
    spans, starts, c = candidates.spans, candidates.starts, problem.c.copy()
    max_size = min(max_size, sum(sorted(map(len, spans))[-max_terms:]))
    variances, workspace = np.sign(problem.scaling.scale), candidates.allocate_workspace()
    blocks = np.concatenate(
        [
            compute_gram_subproblem(problem, np.array(span))[0].ravel()
            if len(span) > 1
            else variances[span.start : span.stop]
            for span in spans
        ]
    )
    partial_moments = starts, blocks, np.cumsum([0, *(len(span) ** 2 for span in spans)]), c
    cholesky_factor, criteria = np.empty((max_size, len(c))), np.empty((2, len(spans)))
    selected_terms: tuple[int, ...] = ()
    selected_mask, size, unexplained = np.zeros(len(spans), bool), 0, 1.0
    while True:
        yield Subset(selected_terms, size, unexplained)
        report_progress(size, max_size or 1)
        if unexplained <= EXACT_FIT_TOLERANCE or len(selected_terms) >= max_terms:
            return
        term = find_entering_term(
            *partial_moments,
            selected_mask,
            candidates.prerequisite_pairs,
            unexplained,
            max_size - size,
            size_penalty,
            criteria,
            workspace,
        )
        if term == NO_TERM:
            return
        for entering_term in (*sorted(candidates.prerequisites[term]), term):
            if not selected_mask[entering_term]:
                selected_terms, selected_mask[entering_term] = (*selected_terms, entering_term), True
        gram_rows = np.ascontiguousarray(
            problem.compute_gram_rows(np.arange(spans[term].start, spans[term].stop))
        )
        size, explained = add_term(term, gram_rows, *partial_moments, cholesky_factor, size)
        unexplained -= explained


def search_backward(problem: Problem, candidates: CandidateTerms, size_penalty: float) -> Iterator[Subset]:
    """Yield subsets from the full one to the empty one.

    Each step drops the term that minimises the information criterion, among those that no other requires.
    """
    spans, selected_terms = candidates.spans, list(range(len(candidates.spans)))
    matrix = build_bordered_matrix(problem, candidates.get_column_indices(selected_terms))
    selected_mask, swept_mask = np.ones(len(matrix) - 1, bool), np.zeros(len(matrix) - 1, bool)
    pivot_row, workspace = np.empty(len(matrix)), candidates.allocate_workspace()
    # For each term, the number of selected terms that require it, or 1 once it has left.
    hold_counts = np.bincount(candidates.prerequisite_pairs[:, 1], minlength=len(spans))
    while True:
        size = update_sweeps(matrix, selected_mask, swept_mask, pivot_row)
        yield Subset(tuple(selected_terms), size, float(matrix[-1, -1]))
        report_progress(len(spans) - len(selected_terms), len(spans))
        if not selected_terms:
            return
        term = find_leaving_term(matrix, candidates.starts, swept_mask, hold_counts, size_penalty, workspace)
        selected_terms.remove(term)
        selected_mask[spans[term].start : spans[term].stop], hold_counts[term] = False, 1
        for prerequisite in candidates.prerequisites[term]:
            hold_counts[prerequisite] -= 1
