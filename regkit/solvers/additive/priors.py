"""The grid and the Gaussian prior of each kind of term.

A term's node values are `basis @ coefficients`. The coefficients are independent a priori, with variances
`spectrum @ scales` times the error variance. Each column of `spectrum` is a component with its own scale.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from regkit.solvers import Array
from regkit.solvers.additive.grid import Axes, Axis, LocatedRows

# "straight" is the line over the whole grid. "linear" is that line held constant beyond the bulk of the data,
# so that a few extreme values have no leverage. "step" is a level or a missing value.
type Role = Literal["intercept", "straight", "linear", "curve", "step"]

# The variance of a cosine falls as this power of its frequency: one component is rough, the other smooth.
CURVE_DECAY_POWERS, SURFACE_DECAY_POWERS = (1.0, 4.0), (1.5,)
# The bulk of a column extends its 5% and 95% quantiles by this share of their distance.
BULK_MARGIN = 0.3
# The shares of the data's range for which "linear" and "straight" continue beyond the data.
LINEAR_MARGIN, STRAIGHT_MARGIN = 0.03, 0.5
# New values of a long-tailed column overshoot more, so "straight" continues for this many tail lengths.
TAIL_MARGIN = 3
# Knots are evenly spaced in the rank plus this multiple of the value, so that sparse stretches get some.
VALUE_SPACING = 0.3
# A column that is nearly constant gets one knot for this many other rows.
MIN_KNOT_ROWS = 5
KNOT_FACTOR, PAIR_KNOT_FACTOR, MAX_KNOTS, MAX_PAIR_KNOTS, PAIR_LEVEL_FACTOR = 2.5, 1.3, 64, 12, 6


@dataclass(frozen=True, eq=False)
class TermPrior:
    """`basis` has shape (nodes, coefficients), and `spectrum` (coefficients, components)."""

    axes: Axes
    basis: Array
    spectrum: Array
    roles: tuple[Role, ...]


INTERCEPT_PRIOR = TermPrior((), np.ones((1, 1)), np.ones((1, 1)), ("intercept",))


class ColumnPriors:
    """The prior of each column of `x`, built on first use. Searches on the same rows share them."""

    def __init__(self, x: Array, level_counts: tuple[int, ...]) -> None:
        self.rows, self._level_counts = LocatedRows(x), level_counts
        self._priors: dict[tuple[int, bool], TermPrior | None] = {}

    def get_prior(self, column: int, for_pair: bool) -> TermPrior | None:
        """Return the prior of `column` alone, or as a margin of a pair; None if the column is constant."""
        if (column, for_pair) not in self._priors:
            self._priors[column, for_pair] = self._build_prior(column, for_pair)
        return self._priors[column, for_pair]

    def _build_prior(self, column: int, for_pair: bool) -> TermPrior | None:
        values, level_count = self.rows.x[:, column], self._level_counts[column]
        pair_knot_count = min(max(int(PAIR_KNOT_FACTOR * len(values) ** (1 / 4)), 4), MAX_PAIR_KNOTS)
        if level_count:
            max_levels = PAIR_LEVEL_FACTOR * pair_knot_count if for_pair else None
            return build_factor_prior(build_factor_axis(column, values, level_count, max_levels), values)
        knot_count = min(max(int(KNOT_FACTOR * len(values) ** (1 / 3)), 8), MAX_KNOTS)
        return build_curve_prior(column, values, pair_knot_count if for_pair else knot_count, for_pair)


def build_pair_prior(first: TermPrior, second: TermPrior) -> TermPrior:
    """Return the tensor product. The product of the first components has one scale, and the rest another."""
    basis, spectrum = (
        (left[:, None, :, None] * right[:, None]).reshape(len(left) * len(right), -1)
        for left, right in ((first.basis, second.basis), (first.spectrum, second.spectrum))
    )
    if spectrum.shape[1] > 2:
        spectrum = np.column_stack([spectrum[:, 0], spectrum[:, 1:].mean(axis=1)])
    role: Role = "curve"
    return TermPrior(first.axes + second.axes, basis, spectrum, (role,) * spectrum.shape[1])


def build_factor_axis(column: int, values: Array, level_count: int, max_levels: int | None = None) -> Axis:
    """Return the axis of the level indices `values`. With `max_levels`, the rarest levels share a node."""
    counts = np.bincount(np.nan_to_num(values, nan=level_count).astype(np.intp), minlength=level_count + 1)
    nodes = np.arange(level_count + 1)
    unseen_node = level_count + bool(counts[-1])
    if max_levels is not None:
        unseen_node = min(int(np.count_nonzero(counts)), max_levels)
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        nodes = np.where(counts > 0, np.minimum(ranks, max_levels - 1), unseen_node)
    return Axis(column, np.empty(0), np.append(nodes, unseen_node).astype(np.int32))


def build_factor_prior(axis: Axis, values: Array) -> TermPrior | None:
    """Return the prior of independent levels, or None if `values` has one level."""
    identity = np.eye(axis.size, axis.size - 1)
    return _assemble_prior(axis, values, [("step", identity, np.ones((axis.size - 1, 1)))])


def build_curve_prior(column: int, values: Array, max_knots: int, for_pair: bool) -> TermPrior | None:
    """Return the prior of a line, cosines and a missing-value step, or None if `values` is constant."""
    known_values = np.sort(values[~np.isnan(values)])
    if not len(known_values):
        return None
    data_knots = _choose_knots(known_values, max_knots)
    low, high = data_knots[[0, -1]]
    width = (high - low) or abs(low) or 1.0
    outward = np.array([-1.0, 1.0])
    last_rank = len(known_values) - 1
    quantiles = np.interp([0.05 * last_rank, 0.95 * last_rank], np.arange(last_rank + 1.0), known_values)
    bulk = quantiles + outward * BULK_MARGIN * (quantiles[1] - quantiles[0])
    if quantiles[0] == quantiles[1] or len(data_knots) <= 2:
        bulk = outward * np.inf
    margin = 0 if for_pair and high > low else LINEAR_MARGIN
    bulk = bulk.clip(low - margin * width, high + margin * width)
    data_knots = _merge_knots(data_knots, bulk.clip(low, high))
    margins = np.maximum(STRAIGHT_MARGIN * width, TAIL_MARGIN * outward * ([low, high] - bulk))
    outer_knots = np.empty(0) if for_pair else [low, high] + outward * margins
    axis = Axis(column, _merge_knots(data_knots, bulk, outer_knots), np.empty(0, np.int32))

    knots, unit = np.append(axis.knots, low)[:, None], np.ones((1, 1))
    straight, linear = (knots - low) / width, (knots.clip(*bulk) - low) / width
    frequencies = np.arange(1.0, len(data_knots) if len(data_knots) > 2 else 1)[:, None]
    phases = np.interp(knots, data_knots, (np.arange(len(data_knots)) + 0.5) / len(data_knots))
    decay_powers = np.array(SURFACE_DECAY_POWERS if for_pair else CURVE_DECAY_POWERS)
    parts: list[tuple[Role, Array, Array]] = [
        ("linear", linear, unit),
        ("curve", np.cos(np.pi * phases * frequencies.T), frequencies**-decay_powers),
    ]
    if not for_pair:
        parts.insert(1, ("straight", straight, unit))
    return _assemble_prior(axis, values, parts)


def _merge_knots(*parts: Array) -> Array:
    return np.array(sorted({*np.concatenate(parts).tolist()}))


def _choose_knots(sorted_values: Array, max_knots: int) -> Array:
    edges = np.flatnonzero(np.concatenate([[True], sorted_values[1:] != sorted_values[:-1], [True]]))
    distinct, counts = sorted_values[edges[:-1]], edges[1:] - edges[:-1]
    knot_count = min(max_knots, 1 + -(-np.minimum(counts, MIN_KNOT_ROWS).sum() // MIN_KNOT_ROWS))
    if len(distinct) <= knot_count:
        return distinct
    # A tie counts for less than its rows, so that a column of mostly zeros has knots on the other values.
    masses = np.minimum(counts, len(sorted_values) / max_knots)
    ranks = np.cumsum(masses) - masses / 2
    ranks, offsets = ranks - ranks[0], distinct - distinct[0]
    ranks = ranks / ranks[-1] + VALUE_SPACING * offsets / offsets[-1]
    indices = np.interp(np.linspace(0, ranks[-1], knot_count), ranks, np.arange(len(distinct)))
    knots: Array = distinct[sorted({*indices.round().astype(np.intp).tolist()})]
    return knots


def _assemble_prior(axis: Axis, values: Array, parts: list[tuple[Role, Array, Array]]) -> TermPrior | None:
    """Centre the (role, basis, spectrum) `parts` on `values`, and give each component a variance of 1.

    The last node is zero, which is the average, unless a numeric column has missing values.
    """
    positions = axis.locate(values)
    lower = positions.astype(np.intp)
    upper_weights = np.bincount(lower, positions - lower, axis.size)
    shares = np.bincount(lower, minlength=axis.size) - upper_weights
    shares[1:] += upper_weights[:-1]
    shares /= len(values)
    is_last = (np.arange(axis.size) == axis.size - 1)[:, None]
    known_shares = shares[:-1] / shares[:-1].sum()
    parts = [
        (role, (basis - known_shares @ basis[:-1]) * ~is_last, spectrum) for role, basis, spectrum in parts
    ]
    if shares[-1]:
        parts.append(("step", is_last - shares[-1], np.ones((1, 1))))
    bases, spectra, roles = [], [], []
    for role, basis, spectrum in parts:
        if ((variances := shares @ basis**2 @ spectrum) > 1e-12).all():
            bases.append(basis)
            spectra.append(spectrum / variances)
            roles += [role] * len(variances)
    return (
        TermPrior((axis,), np.concatenate(bases, axis=1), stack_diagonally(spectra), tuple(roles))
        if bases
        else None
    )


def stack_diagonally(matrices: list[Array]) -> Array:
    """Return the block-diagonal matrix of `matrices`. SciPy's `block_diag` is a fifth of a small fit."""
    stacked = np.zeros((sum(map(len, matrices)), sum(matrix.shape[1] for matrix in matrices)))
    row = column = 0
    for matrix in matrices:
        stacked[row : row + matrix.shape[0], column : column + matrix.shape[1]] = matrix
        row, column = row + matrix.shape[0], column + matrix.shape[1]
    return stacked
