"""A preconditioner for poorly connected factors.

The normal equations of two factors are those of a bipartite graph's Laplacian, once one factor's sign is
reversed: levels are vertices, and rows are edges. The approximate inverses of all pairs are summed (additive
Schwarz), so the number of iterations hardly depends on how well the levels are connected.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from regkit.solvers import Array, map_parallel
from regkit.solvers.absorption.kernels import eliminate_vertices, solve_factorized

# A factor with fewer levels adds few slow directions, which conjugate gradients find more cheaply.
MIN_PAIRED_LEVELS = 30

type Codes = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class _PairFactorization:
    """The approximate Cholesky factor of one pair of factors."""

    # For each level of the pair, except the leading factor's: its index among the effects, vertex and sign.
    effect_indices: Codes
    vertices: Codes
    signs: Array
    # The arguments of `solve_factorized`.
    starts: Codes
    neighbours: Codes
    multipliers: Array
    pivots: Array
    skipped_count: int

    def solve(self, level_sums: Array) -> Array:
        values = np.zeros(len(self.pivots))
        values[self.vertices] = level_sums[self.effect_indices] * self.signs
        solve_factorized(
            self.starts, self.neighbours, self.multipliers, self.pivots, self.skipped_count, values
        )
        return values[self.vertices] * self.signs


class PairPreconditioner:
    """An approximate inverse of the normal equations of all factors but the first, net of the first.

    `codes` has one array for each factor, and `level_weights` the total weight of each of its levels.
    """

    def __init__(self, codes: Sequence[Codes], level_weights: Sequence[Array], weights: Array | None) -> None:
        self._codes, self._weights = codes, weights
        self._sizes = list(map(len, level_weights))
        self._starts = np.cumsum([0, *self._sizes]) - self._sizes[0]
        paired_factors = [index for index, size in enumerate(self._sizes) if size >= MIN_PAIRED_LEVELS]
        self._pairs = list(map_parallel(self._factorize_pair, list(combinations(paired_factors, 2))))
        self._diagonal = np.concatenate(
            [(len(totals) < MIN_PAIRED_LEVELS) / totals for totals in level_weights[1:]]
        )

    def __call__(self, level_sums: Array) -> Array:
        step = level_sums * self._diagonal
        for pair in self._pairs:
            step[pair.effect_indices] += pair.solve(level_sums)
        return step

    def _factorize_pair(self, pair: tuple[int, int]) -> _PairFactorization:
        first_codes, second_codes = (self._codes[index] for index in pair)
        first_size, second_size = (self._sizes[index] for index in pair)
        # The first factor's levels are eliminated first. Ties among the second's are broken at random.
        degrees = np.bincount(second_codes) + np.random.default_rng(0).random(second_size)
        second_vertices = np.empty(second_size, np.intp)
        second_vertices[np.argsort(degrees)] = np.arange(first_size, first_size + second_size)
        skipped_count, vertex_count = 0 if pair[0] else first_size, first_size + second_size
        starts, pivots = np.zeros(vertex_count + 1, np.intp), np.empty(vertex_count)
        neighbours, multipliers = eliminate_vertices(
            np.array(first_codes),
            second_vertices[second_codes],
            np.ones(len(first_codes)) if self._weights is None else np.array(self._weights),
            skipped_count,
            starts,
            pivots,
        )
        effect_indices = np.concatenate([np.arange(*self._starts[index : index + 2]) for index in pair])
        return _PairFactorization(
            effect_indices[skipped_count:],
            np.append(np.arange(first_size), second_vertices)[skipped_count:],
            np.repeat([-1.0, 1.0], [first_size, second_size])[skipped_count:],
            starts,
            neighbours,
            multipliers,
            pivots,
            skipped_count,
        )
