"""The Newey-West meat matrix, as a moving-sum filter on the scores.

Two scores that are d ≤ L periods apart share L + 1 − d windows of L + 1 periods. The Bartlett-weighted sum
of their products is therefore Σ m m' / (L + 1) over the sums m of all windows, and one cumulative sum gives
every m, whatever L is.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from regkit.design import Block, ModelFrame
from regkit.limits import check_cell_count
from regkit.models.estimators.least_squares.clusters import CodedRows, Codes, merge_coded_sums
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.solvers import Array
from regkit.solvers.least_squares import LeastSquaresSolution

WINDOW_BATCH_CELLS = 250_000


def compute_hac_meat(
    model_frame: ModelFrame, solution: LeastSquaresSolution, lags: int, in_row_order: bool
) -> tuple[Array, Array]:
    """Return the meat matrix over `lags` periods, and the coordinates of the rows with leverage 1.

    Rows of different groups are independent, and the scores of rows with the same group and time are summed.
    Without times, each row of a group is one period. `in_row_order` ignores both groups and times.
    """
    if in_row_order or not (model_frame.groups or model_frame.time):
        segment = model_frame.reduce(
            partial(_compute_segment, solution, lags), partial(_merge_segments, lags), min_rows=8 * lags
        )
        return segment.meat, segment.unit_leverage_rows
    period_count = model_frame.time_count or model_frame.n
    cell_count = min(model_frame.n, max(model_frame.group_count, 1) * period_count)
    check_cell_count(cell_count, solution.rank - solution.intercept)
    # Groups are laid end to end on one axis, with more than `lags` periods between them.
    stride = period_count + lags
    parts, unit_leverage_rows = model_frame.reduce(
        partial(_compute_coded_scores, solution, stride), partial(_merge_coded_scores, cell_count)
    )
    positions = np.concatenate([part.codes for part in parts])
    order = np.argsort(positions, kind="stable")
    ranks, positions = np.empty_like(order), positions[order]
    ranks[order] = np.arange(1, len(order) + 1)
    padded_scores, start = np.zeros((len(order) + 1, solution.rank)), 0
    for part in parts:
        padded_scores[ranks[start : start + len(part.codes)]] = part.values
        start += len(part.codes)
    if not model_frame.time:
        positions = positions // stride * stride + np.arange(len(positions))
    return _filter_scores(padded_scores, positions, lags), unit_leverage_rows


def _filter_scores(padded_scores: Array, positions: Codes, lags: int) -> Array:
    """Return the meat matrix of scores at the sorted `positions`.

    `padded_scores` has a leading row of zeros, and is overwritten with its cumulative sums.
    """
    cumulative_sums, rank = np.cumsum(padded_scores, axis=0, out=padded_scores), padded_scores.shape[1]
    # The window sum changes only where a score enters or leaves it.
    breakpoints = np.sort(np.concatenate([positions, positions + lags + 1]), kind="stable")
    lengths = np.diff(breakpoints)
    breakpoints, weights = breakpoints[:-1][lengths > 0], np.sqrt(lengths[lengths > 0] / (lags + 1))
    stops, starts = (np.searchsorted(positions, breakpoints - shift, "right") for shift in (0, lags + 1))
    meat, batch_size = np.zeros((rank, rank)), max(WINDOW_BATCH_CELLS // rank, 4 * rank)
    for start in range(0, len(breakpoints), batch_size):
        batch = slice(start, start + batch_size)
        window_sums = cumulative_sums[stops[batch]]
        window_sums -= cumulative_sums[starts[batch]]
        window_sums *= weights[batch, None]
        meat += window_sums.T @ window_sums
    return meat


def _compute_scores(solution: LeastSquaresSolution, block: Block) -> tuple[Array, Array]:
    """Return the scores of `block`, and the coordinates of its rows with leverage 1."""
    residuals = BlockResiduals.from_solution(solution, block)
    return residuals.coordinates * residuals.weighted[:, None], residuals.unit_leverage_rows


type _CodedScores = tuple[list[CodedRows], Array]


def _compute_coded_scores(solution: LeastSquaresSolution, stride: int, block: Block) -> _CodedScores:
    scores, unit_leverage_rows = _compute_scores(solution, block)
    periods = block.positions if block.times is None else block.times
    positions = periods if block.groups is None else block.groups * stride + periods
    return [CodedRows(positions, scores)], unit_leverage_rows


def _merge_coded_scores(cell_count: int, first: _CodedScores, second: _CodedScores) -> _CodedScores:
    return merge_coded_sums(cell_count, first[0], second[0]), np.vstack([first[1], second[1]])


class _Segment(NamedTuple):
    """The meat matrix of consecutive rows, with their first and last `lags` scores for merging."""

    meat: Array
    head: Array
    tail: Array
    unit_leverage_rows: Array


def _filter_consecutive_scores(scores: Array, lags: int) -> Array:
    """Like `_filter_scores` with one score for each period, so that the windows are slices."""
    sums = np.zeros((len(scores) + 2 * lags + 1, scores.shape[1]), order="F")
    np.cumsum(scores, axis=0, out=sums[lags + 1 : lags + 1 + len(scores)])
    sums[lags + 1 + len(scores) :] = sums[lags + len(scores)]
    window_sums = sums[lags + 1 :] - sums[: -lags - 1]
    return window_sums.T @ window_sums / (lags + 1)


def _copy_last_rows(scores: Array, row_count: int) -> Array:
    return scores[max(len(scores) - row_count, 0) :].copy()


def _compute_segment(solution: LeastSquaresSolution, lags: int, block: Block) -> _Segment:
    scores, unit_leverage_rows = _compute_scores(solution, block)
    meat = _filter_consecutive_scores(scores, lags)
    return _Segment(meat, scores[:lags].copy(), _copy_last_rows(scores, lags), unit_leverage_rows)


def _merge_segments(lags: int, first: _Segment, second: _Segment) -> _Segment:
    """Merge adjacent segments, adding the autocovariance terms that cross their boundary."""
    # Window i holds the last `lags` − i scores of `first` and the first i + 1 scores of `second`.
    window_indices, zeros = np.arange(lags), np.zeros((1, len(first.meat)))
    tail_sums = np.cumsum(np.vstack([zeros, first.tail[::-1]]), axis=0)
    head_sums = np.cumsum(np.vstack([zeros, second.head]), axis=0)
    cross_terms = tail_sums.take(lags - window_indices, 0, mode="clip").T @ head_sums.take(
        window_indices + 1, 0, mode="clip"
    )
    return _Segment(
        first.meat + second.meat + (cross_terms + cross_terms.T) / (lags + 1),
        np.vstack([first.head, second.head])[:lags],
        _copy_last_rows(np.vstack([first.tail, second.tail]), lags),
        np.vstack([first.unit_leverage_rows, second.unit_leverage_rows]),
    )
