"""The subspaces that terms span when design columns are linearly dependent."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from regkit.design import Design
from regkit.solvers import Array
from regkit.solvers.least_squares import LeastSquaresSolution

# A column takes part in a dependency if it contributes more than this fraction of the largest contribution.
DEPENDENCY_RTOL = 1e-6


class TermSpaces:
    """Rank computations on sets of terms, whose results do not depend on the order of the terms.

    Terms are given by their index in `design.formula.terms`.
    """

    def __init__(self, design: Design, solution: LeastSquaresSolution) -> None:
        self.solution = solution
        self.spans = list(design.term_columns.values())
        self.terms = [set(term) for term in design.formula.terms]
        self.interactions = [index for index, term in enumerate(self.terms) if len(term) > 1]
        self.aliased_columns = np.array(list(solution.dependencies), dtype=np.intp)

    @cached_property
    def column_norms(self) -> Array:
        """The norm of each centred design column; 0 if it is aliased."""
        norms = np.zeros(len(self.solution.independent_mask))
        norms[self.solution.independent_mask] = np.linalg.norm(self.solution.r_factor, axis=0)
        return norms

    @cached_property
    def contributions(self) -> Array:
        """The dependency of each aliased column on the unit-norm columns, scaled to a maximum of 1."""
        shape = len(self.aliased_columns), len(self.column_norms)
        contributions = np.reshape(list(self.solution.dependencies.values()), shape) * self.column_norms
        contributions /= np.abs(contributions).max(axis=1, keepdims=True, initial=1e-300)
        return np.where(np.abs(contributions) > DEPENDENCY_RTOL, contributions, 0.0)

    def find_containing_terms(self, term_index: int) -> list[int]:
        """Return the interactions that contain the term at `term_index`."""
        return [index for index in self.interactions if self.terms[index] > self.terms[term_index]]

    def _split_columns(self, term_indices: Sequence[int]) -> tuple[list[int], Array]:
        """Return the estimable columns of `term_indices`, and how other terms' columns depend on them."""
        columns = [column for index in term_indices for column in self.spans[index]]
        estimable_columns = [column for column in columns if self.solution.independent_mask[column]]
        if not self.solution.dependencies:
            return estimable_columns, np.empty((0, len(columns)))
        constraints = self.contributions[np.ix_(~np.isin(self.aliased_columns, columns), estimable_columns)]
        return estimable_columns, constraints[constraints.any(axis=1)]

    def count_added_dimensions(self, term_indices: Sequence[int]) -> int:
        """Return the rank that the design loses without `term_indices`."""
        columns, constraints = self._split_columns(term_indices)
        if not constraints.size:
            return len(columns)
        return len(columns) - int(np.linalg.matrix_rank(constraints, tol=DEPENDENCY_RTOL))

    def compute_added_directions(self, term_indices: Sequence[int]) -> Array:
        """Return orthonormal rows that span what `term_indices` add to all the other terms."""
        columns, constraints = self._split_columns(term_indices)
        # These rows are orthogonal to the other terms' estimable columns, but not yet to their aliased ones.
        directions = self.solution.whitener[columns] * self.column_norms[columns, None]
        if constraints.size:
            _left, singular_values, right = np.linalg.svd(constraints)
            directions = right[np.count_nonzero(singular_values > DEPENDENCY_RTOL) :] @ directions
        return np.linalg.qr(directions.T).Q.T

    def _is_spanned(self, term_index: int, excluded_terms: list[int]) -> bool:
        """Return whether the terms other than `excluded_terms` span the term at `term_index`."""
        count = self.count_added_dimensions
        return count([*excluded_terms, term_index]) == count(excluded_terms)

    def find_absorbing_terms(self, term_index: int) -> list[int]:
        """Return a minimal set of terms that span the term at `term_index`; empty if there is none."""
        excluded_terms = self.find_containing_terms(term_index)
        if not self._is_spanned(term_index, excluded_terms):
            return []
        relations = self.contributions != 0
        relations[np.arange(len(relations)), self.aliased_columns] = True
        related_mask = relations.any(axis=0)
        candidates = [
            index
            for index, span in enumerate(self.spans)
            if related_mask[span].any() and index != term_index and index not in excluded_terms
        ]
        # Narrow terms are discarded first, so that a unit's factor is named rather than its other attributes.
        for index in sorted(candidates, key=lambda index: len(self.spans[index])):
            if self._is_spanned(term_index, [*excluded_terms, index]):
                excluded_terms.append(index)
        return [index for index in candidates if index not in excluded_terms]


def find_absorbed_terms(
    design: Design, solution: LeastSquaresSolution, max_count: int
) -> dict[str, list[str]]:
    """Map up to `max_count` terms that add nothing to the others to the labels of those that absorb them."""
    absorbed_terms: dict[str, list[str]] = {}
    if solution.dependencies:
        spaces, labels = TermSpaces(design, solution), list(design.term_columns)
        for term_index, label in enumerate(labels):
            if len(absorbed_terms) < max_count and (absorbing := spaces.find_absorbing_terms(term_index)):
                absorbed_terms[label] = [labels[index] for index in absorbing]
    return absorbed_terms


def find_aliased_dependents(design: Design, solution: LeastSquaresSolution) -> dict[int, list[str]]:
    """Map each column index to the names of the aliased columns that depend on it."""
    dependents: dict[int, list[str]] = {}
    if solution.dependencies:
        spaces = TermSpaces(design, solution)
        for relation_index, column_index in np.argwhere(spaces.contributions).tolist():
            dependents.setdefault(column_index, []).append(
                design.names[spaces.aliased_columns[relation_index]]
            )
    return dependents
