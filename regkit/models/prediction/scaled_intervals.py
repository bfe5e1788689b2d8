"""Intervals scaled to a model's errors: on rows in memory, or on every row of a partitioned table."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from regkit.design import Block, ModelFrame
from regkit.models.prediction.error_scale import ErrorBins, ErrorScale, fit_binned_error_scale
from regkit.models.prediction.intervals import HeldOutIntervals, StudentIntervals
from regkit.solvers import Array
lazy from regkit.design.partitioned import model_frame as partitioned_frames

type Equation = Callable[[Array], Array]
type BlockFunction = Callable[[Block], Array]
# An encoding of the rows, and the function of its held-out residuals: NaN outside its own folds.
type HeldOutEncoding = tuple[ModelFrame, BlockFunction]


def stack_errors(rows: Block, residuals: Array, fitted: Array | None) -> Array:
    """Return the response, residual, weighted residual and prediction of `rows`, shape (4, rows).

    The prediction is `fitted`, or the held-out prediction if that is None.
    """
    predictions = rows.y - residuals if fitted is None else fitted
    return np.array([rows.y, residuals, rows.apply_weights(residuals), predictions])


def build_scaled_intervals(errors: Array) -> HeldOutIntervals | None:
    """Return intervals from the `errors` of `stack_errors`; None if their size is constant."""
    y, residuals, weighted_residuals, predictions = errors[:, np.isfinite(errors[1])]
    # Without signal, a held-out prediction varies only through the response that was left out, so it would
    # appear to determine the size of that row's error.
    if not len(y) or not np.mean(residuals**2) < y.var():
        return None
    return HeldOutIntervals.from_scaled_residuals(predictions, weighted_residuals)


def build_partitioned_intervals(
    model_frame: ModelFrame, encodings: Sequence[HeldOutEncoding], equation: Equation | None
) -> HeldOutIntervals:
    """Return the intervals from every row of `model_frame`, scaled if the size of the errors varies.

    `equation` gives the fitted values; if it is None, the held-out predictions stand for them.
    """
    if model_frame.n > partitioned_frames.QUANTILE_COUNT:
        return _build_binned_intervals(model_frame, encodings, equation)
    blocks = []
    for frame, compute_residuals in encodings:
        collect = partial(_collect_errors, compute_residuals, equation)
        blocks += (
            frame.reduce(collect, operator.add)
            if frame is model_frame
            else frame.reduce_paired(model_frame, collect, operator.add)
        )
    errors = np.hstack(blocks)
    return build_scaled_intervals(errors) or HeldOutIntervals.from_residuals(errors[2])


def _collect_errors(
    compute_residuals: BlockFunction,
    equation: Equation | None,
    block: Block,
    fitted_block: Block | None = None,
) -> list[Array]:
    """Return the errors of the held-out rows of `block`. `fitted_block` has the encoding of `equation`."""
    fitted = None if equation is None else equation((block if fitted_block is None else fitted_block).x)
    errors = stack_errors(block, compute_residuals(block), fitted)
    return [errors[:, np.isfinite(errors[1])]]


def _build_binned_intervals(
    model_frame: ModelFrame, encodings: Sequence[HeldOutEncoding], equation: Equation | None
) -> HeldOutIntervals:
    """Fit the scale to a histogram of the predictions, then tabulate the errors in a second pass."""
    # `equation` needs its own encoding. On so many rows, held-out predictions are close to fitted values.
    collectors = [
        (frame, partial(_collect_errors, compute_residuals, equation if frame is model_frame else None))
        for frame, compute_residuals in encodings
    ]
    sums = reduce(_merge_bins, (_sum_bins(model_frame, frame, collect) for frame, collect in collectors))
    row_count, totals, scale = int(sums["count"].sum()), sums.sum(), None
    if totals["rss"] < totals["y_squared"] - totals["y"] ** 2 / row_count:
        scale = fit_binned_error_scale(_average_bins(sums))
    distributions = [
        frame.compute_distribution(partial(_standardize_errors, collect, scale, row_count))
        for frame, collect in collectors
    ]
    return replace(HeldOutIntervals.from_residuals(np.concatenate(distributions)), error_scale=scale)


def scale_student_intervals(
    intervals: StudentIntervals, model_frame: ModelFrame, equation: Equation, weighted: bool
) -> StudentIntervals:
    """Return `intervals`, scaled if the size of the residuals of `equation` varies with its fitted values."""
    collect = partial(_collect_training_errors, equation, weighted)
    if model_frame.holds_all_rows or model_frame.n <= partitioned_frames.QUANTILE_COUNT:
        _y, _residuals, errors, fitted = np.hstack(model_frame.reduce(collect, operator.add))
        return intervals.with_error_scale(fitted, errors)
    bins = _average_bins(_sum_bins(model_frame, model_frame, collect))
    if (scale := fit_binned_error_scale(bins)) is None:
        return intervals
    norms = np.sqrt(bins.counts * bins.squared)
    standardized_norms = scale.standardize_errors(bins.predictions, norms, model_frame.n)
    ratio = np.linalg.norm(standardized_norms) / np.linalg.norm(norms)
    return replace(intervals, sigma=float(intervals.sigma * ratio), error_scale=scale)


def _collect_training_errors(equation: Equation, weighted: bool, block: Block) -> list[Array]:
    fitted = equation(block.x)
    residuals = block.y - fitted
    return [np.array([block.y, residuals, block.apply_weights(residuals) if weighted else residuals, fitted])]


def _sum_bins(
    model_frame: ModelFrame, encoding: ModelFrame, collect: Callable[[Block], list[Array]]
) -> pd.DataFrame:
    """Bin the errors of `encoding`, around a centre that all the encodings of `model_frame` share."""
    centre = float(model_frame.rows.y[model_frame.typical].mean())
    return encoding.reduce(partial(_bin_errors, collect, centre), _merge_bins)


def _merge_bins(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    return first.add(second, fill_value=0)


def _average_bins(sums: pd.DataFrame) -> ErrorBins:
    means = sums.div(sums["count"], axis=0).assign(count=sums["count"]).sort_values("prediction")
    return ErrorBins(*means[["count", "prediction", "absolute", "squared"]].to_numpy(float).T)


def _bin_errors(collect: Callable[[Block], list[Array]], centre: float, block: Block) -> pd.DataFrame:
    """Sum the errors of `block` in bins under 0.1% wide of the prediction's distance from `centre`."""
    y, residuals, errors, predictions = collect(block)[0]
    columns = {
        "count": 1,
        "prediction": predictions,
        "absolute": np.abs(errors),
        "squared": errors**2,
        "rss": residuals**2,
        "y": y - centre,
        "y_squared": (y - centre) ** 2,
    }
    return pd.DataFrame(columns).groupby((predictions - centre).view(np.int64) >> 42).sum()


def _standardize_errors(
    collect: Callable[[Block], list[Array]], scale: ErrorScale | None, row_count: int, block: Block
) -> Array:
    _y, _residuals, errors, predictions = collect(block)[0]
    return np.asarray(errors) if scale is None else scale.standardize_errors(predictions, errors, row_count)
