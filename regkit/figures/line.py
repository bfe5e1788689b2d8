"""Scatter plot of a one-predictor model, with its fitted curve and interval bands in original units."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from regkit.expressions import encode_display_labels, evaluate_expression
from regkit.figures import style
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.residuals import add_curve
from regkit.figures.rows import MarkedRows, add_rows
from regkit.messages import RegkitError, _
from regkit.models.inference.curves import require_curve_spec
from regkit.models.inference.effects import MAX_LEVELS, get_training_values, predict_at_values, restore_dates
from regkit.models.inference.linear_fit import LinearFit
from regkit.models.prediction.profiles import DEFAULT_GRID_POINTS, to_original_units
from regkit.solvers import Array

if TYPE_CHECKING:
    from regkit.models.estimators.least_squares.fit import Fit

# More prediction bands would overlap too much to be readable.
MAX_PREDICTION_BANDS = 3
QUANTILE_DASHES = ("dot", "dash", "dashdot")


def add_band(
    figure: FigureSpec, x: Any, low: pd.Series, high: pd.Series, *band_style: Any, **trace: Any
) -> None:
    """Add a band between `low` and `high` where both are finite. `band_style` is its colour and opacity."""
    low_values, high_values = low.to_numpy(), high.to_numpy()
    finite_mask = np.isfinite(low_values) & np.isfinite(high_values)
    figure.add_traces(
        style.build_band_trace(
            np.asarray(x)[finite_mask],
            low_values[finite_mask],
            high_values[finite_mask],
            *band_style,
            **trace,
        )
    )


def join_segments(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Interleave `starts`, `ends` and NaN (or NaT) to give one coordinate of disjoint segments in one
    trace.
    """
    separators = np.full(len(starts), "NaT" if starts.dtype.kind == "M" else np.nan, starts.dtype)
    return np.column_stack([starts, ends, separators]).ravel()


def _build_x_grid(x: Array, extra_value: float | None) -> Array:
    """Return a grid that covers the observed `x` and `extra_value`.

    Quantiles of `x` make the grid denser where the data are, which is where a logarithm curves most.
    """
    if not len(x := x[np.isfinite(x)]):
        return x
    subsample = x[:: len(x) // 2000 + 1]
    limits = [x.min(), x.max(), *([] if extra_value is None else [extra_value])]
    return np.union1d(
        np.linspace(min(limits), max(limits), DEFAULT_GRID_POINTS),
        np.quantile(subsample, np.linspace(0, 1, 30)),
    )


def line_plot(
    fit: Fit,
    residuals: bool = False,
    bands: bool = True,
    at: float | None = None,
    group: str | None = None,
    marked: MarkedRows = (),
    quantile_fits: Sequence[LinearFit] = (),
) -> FigureSpec:
    """Plot the data and fitted curve of a model with one numeric predictor and at most one factor.

    Parameters
    ----------
    fit : Fit
        A least-squares fit.
    residuals : bool, default False
        Connect each point to the curve.
    bands : bool, default True
        Show the confidence and prediction bands.
    at : float, optional
        A predictor value at which to mark the prediction.
    group : str, optional
        The factor level that `at` applies to.
    marked : collection, optional
        Index labels of the rows to highlight.
    quantile_fits : sequence, optional
        Fits of the same formula by `fit_quantile`, drawn as broken lines.

    Returns
    -------
    Figure
        The points and one curve per level, in original units.
    """
    curve, model_frame, scale = require_curve_spec(fit), fit.sample, fit.predictor.scale
    x = get_training_values(fit, curve.column)
    y = (
        evaluate_expression(scale.base_expression, model_frame.table.frame)[model_frame.used_mask]
        if scale.inverse_steps
        else model_frame.rows.y
    )
    figure = style.create_figure(curve.column, fit.predictor.response, 450, legend={"traceorder": "normal"})
    codes, levels = np.zeros(len(x), dtype=np.intp), [""]
    if curve.group_column:
        codes, levels = encode_display_labels(
            model_frame.table.frame[curve.group_column][model_frame.used_mask]
        )
        if len(levels) > MAX_LEVELS:
            raise RegkitError(_("A chart can show {limit} groups at most.", limit=MAX_LEVELS))
        figure.update_layout(legend={"title": {"text": style.escape_text(curve.group_column)}})

    prediction_x_by_level = [at if group == level or not curve.group_column else None for level in levels]
    grids = [
        _build_x_grid(x[codes == code], prediction_x)
        for code, prediction_x in enumerate(prediction_x_by_level)
    ]
    grid_codes = np.repeat(np.arange(len(levels)), list(map(len, grids)))
    grid_x = restore_dates(fit, curve.column, np.concatenate(grids))
    group_values = (
        {curve.group_column: np.array(levels, dtype=object)[grid_codes]} if curve.group_column else {}
    )

    def predict_lines(model: LinearFit) -> Any:
        predictions = to_original_units(predict_at_values(model, {curve.column: grid_x, **group_values}))
        return predictions.assign(x=grid_x).groupby(grid_codes)

    lines = predict_lines(fit)
    colours = [
        style.PALETTE[code % len(style.PALETTE)] if group_values else style.LINE_COLOUR
        for code in range(len(levels))
    ]

    for code, line in lines if bands else ():
        _add_bands(figure, fit, line, colours[code], str(code) if group_values else None, len(levels))
    x_values = restore_dates(fit, curve.column, x)
    visible_rows = add_rows(figure, fit, x_values, y, marked, (codes, levels) if group_values else None)
    if residuals:
        fitted = scale.invert_values(fit.observations["fitted"].to_numpy()[visible_rows])
        residual_style = {"color": style.to_rgba(style.GREY, 0.7), "width": 1}
        add_curve(
            figure,
            join_segments(x_values[visible_rows], x_values[visible_rows]),
            join_segments(y[visible_rows], fitted),
            residual_style,
        )
    for index, quantile_fit in enumerate(quantile_fits):
        name = style.escape_text(_("Quantile {quantile:6}", quantile=quantile_fit.estimator.estimand))
        for code, line in predict_lines(quantile_fit):
            colour = colours[code] if group_values else style.GREEN
            add_curve(
                figure,
                line["x"].to_numpy(),
                line["prediction"].to_numpy(),
                {"color": colour, "width": 2, "dash": QUANTILE_DASHES[index % len(QUANTILE_DASHES)]},
                name=name,
                legendgroup=name,
                showlegend=not code,
            )
    for code, line in lines:
        line_style = {"color": colours[code], "width": 2.5}
        add_curve(
            figure, line["x"].to_numpy(), line["prediction"].to_numpy(), line_style, legendgroup=str(code)
        )
        if (prediction_x := prediction_x_by_level[code]) is not None:
            group_value = {name: [levels[code]] for name in group_values}
            _add_prediction(
                figure,
                fit,
                {curve.column: restore_dates(fit, curve.column, np.array([prediction_x])), **group_value},
            )
    return figure


def _add_bands(
    figure: FigureSpec, fit: Fit, line: pd.DataFrame, colour: str, group: str | None, group_count: int
) -> None:
    """Add the confidence and prediction bands of `line`.

    The bands of a `group` have no legend entry, and are toggled together with the group's points.
    """
    confidence_label = (
        _("{level:%} confidence band (median)", level=fit.level)
        if fit.predictor.scale.inverse_steps
        else _("{level:%} confidence band (mean)", level=fit.level)
    )
    prediction_label = _("{level:%} prediction band (one row)", level=fit.level)
    confidence_options, prediction_options = (
        {"legendgroup": group} if group else {"name": style.escape_text(name)}
        for name in (confidence_label, prediction_label)
    )
    if group_count <= MAX_PREDICTION_BANDS:
        add_band(
            figure,
            line["x"],
            line["pi_low"],
            line["pi_high"],
            colour,
            0.08 if group else 0.14,
            **prediction_options,
        )
    add_band(figure, line["x"], line["ci_low"], line["ci_high"], colour, 0.25, **confidence_options)


def _add_prediction(figure: FigureSpec, fit: Fit, values: dict[str, Any]) -> None:
    """Mark the prediction at the predictor `values`, with its prediction interval."""
    row, x = to_original_units(predict_at_values(fit, values)).iloc[0], next(iter(values.values()))
    add_curve(
        figure,
        x.repeat(3),
        row[["pi_low", "prediction", "pi_high"]].to_numpy(float),
        {"color": style.GREEN, "width": 2},
        mode="lines+markers",
        marker={"size": [6, 13, 6], "symbol": "diamond", "opacity": 1},
        hoverinfo="y",
    )
