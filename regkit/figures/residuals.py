"""Residual charts for any model."""

from typing import Any, cast

import numpy as np

from regkit.diagnostics import rowwise
from regkit.figures import style
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.rows import MarkedRows, add_footnote, add_foreground_trace, add_rows
from regkit.messages import Message, _
from regkit.models.model import Model
from regkit.solvers import Array

FITTED_TITLE = _("Fitted value")
STANDARDIZED_TITLE = _("Standardised residual")
REFERENCE_LINE = {"color": style.GREY, "width": 1, "dash": "dash"}
MAX_BINS = 80


def add_curve(figure: FigureSpec, x: Any, y: Any, line: dict[str, Any] | None = None, **trace: Any) -> None:
    """Add a line trace above the existing traces."""
    trace_options = {"mode": "lines", "hoverinfo": "skip", "showlegend": False, **trace}
    add_foreground_trace(
        figure, {"x": x, "y": y, "line": line or {"color": style.LINE_COLOUR}, **trace_options}
    )


def _get_residual_title(model: Model) -> Message:
    return _("Residual") if model.sample.rows.weights is None else _("Weighted residual")


def _get_fitted_values(model: Model) -> Array:
    return cast("Array", model.observations["fitted"].to_numpy())


def _plot_with_trend(
    model: Model,
    axis_titles: tuple[Message, Message],
    x: Array,
    y: Array,
    marked: MarkedRows,
    span: float = 0.6,
) -> FigureSpec:
    """Return a scatter plot of `y` against `x`, with a local mean of width `span`."""
    figure = style.create_figure(*axis_titles)
    add_rows(figure, model, x, y, marked)
    add_curve(figure, *rowwise.compute_trend(x[model.sample.typical], y[model.sample.typical], span))
    return figure


def residuals_vs_fitted(model: Model, marked: MarkedRows = ()) -> FigureSpec:
    """Plot residuals against fitted values.

    Parameters
    ----------
    model : Model
        Any fitted model.
    marked : collection, optional
        Index labels of the rows to highlight.

    Returns
    -------
    Figure
        The points and their local mean, whose curvature indicates an omitted nonlinear effect.
    """
    axis_titles = FITTED_TITLE, _get_residual_title(model)
    figure = _plot_with_trend(
        model, axis_titles, _get_fitted_values(model), rowwise.compute_weighted_residuals(model), marked
    )
    return figure.add_reference_line("y", 0, REFERENCE_LINE)


def scale_location(model: Model, marked: MarkedRows = ()) -> FigureSpec:
    """Plot the square root of the absolute standardised residuals against fitted values.

    Parameters
    ----------
    model : Model
        Any fitted model.
    marked : collection, optional
        Index labels of the rows to highlight.

    Returns
    -------
    Figure
        The points and their local mean, which is flat under constant variance.
    """
    root_residuals = np.sqrt(np.abs(rowwise.compute_standardized_residuals(model)))
    figure = _plot_with_trend(
        model,
        (FITTED_TITLE, _("√|standardised residual|")),
        _get_fitted_values(model),
        root_residuals,
        marked,
    )
    return figure.update_layout(yaxis={"rangemode": "tozero"})


def residuals_in_order(model: Model, marked: MarkedRows = ()) -> FigureSpec:
    """Plot residuals against row position.

    Parameters
    ----------
    model : Model
        Any fitted model.
    marked : collection, optional
        Index labels of the rows to highlight.

    Returns
    -------
    Figure
        The points and their local mean.
    """
    residuals = rowwise.compute_weighted_residuals(model)
    axis_titles = _("Position among the rows used"), _get_residual_title(model)
    figure = _plot_with_trend(
        model, axis_titles, model.sample.rows.positions.astype(float) + 1, residuals, marked, span=0.25
    )
    return figure.add_reference_line("y", 0, REFERENCE_LINE).update_layout(xaxis={"exponentformat": "none"})


def actual_vs_fitted(model: Model, marked: MarkedRows = ()) -> FigureSpec:
    """Plot the observed response against fitted values.

    Parameters
    ----------
    model : Model
        Any fitted model.
    marked : collection, optional
        Index labels of the rows to highlight.

    Returns
    -------
    Figure
        The points and the identity line.
    """
    fitted = _get_fitted_values(model)
    figure = style.create_figure(FITTED_TITLE, model.design.response)
    add_rows(figure, model, fitted, model.sample.rows.y, marked)
    fitted_range = [fitted.min(), fitted.max()]
    add_curve(figure, fitted_range, fitted_range)
    return figure


def qq_plot(model: Model, marked: MarkedRows = ()) -> FigureSpec:
    """Plot standardised residuals against normal quantiles.

    Parameters
    ----------
    model : Model
        Any fitted model.
    marked : collection, optional
        Index labels of the rows to highlight.

    Returns
    -------
    Figure
        The points, the identity line and a pointwise 95% band.
    """
    residuals, representative_rows = np.full(len(model.sample.index), np.nan), model.sample.typical
    residuals[representative_rows] = rowwise.compute_standardized_residuals(model)[representative_rows]
    n = int(np.isfinite(residuals).sum())
    quantiles = np.full(len(residuals), np.nan)
    figure = style.create_figure(_("Normal quantile"), STANDARDIZED_TITLE)
    if n:
        quantiles[np.argsort(residuals)[:n]] = rowwise.compute_normal_quantiles(np.arange(1.0, n + 1), n)
        grid, low, high = rowwise.compute_normal_band(n)
        figure.add_traces(style.build_band_trace(grid, low, high, style.GREY))
        add_curve(figure, grid[[0, -1]], grid[[0, -1]], {"color": style.LINE_COLOUR, "width": 1.5})
    add_rows(figure, model, quantiles, residuals, marked)
    return figure


def residual_histogram(model: Model) -> FigureSpec:
    """Plot a histogram of the residuals.

    Parameters
    ----------
    model : Model
        Any fitted model.

    Returns
    -------
    Figure
        The histogram, and the normal curve with the same mean and standard deviation.
    """
    residuals = rowwise.compute_weighted_residuals(model)[model.sample.typical]
    n, mean, std = len(residuals), residuals.mean(), residuals.std()
    figure = style.create_figure(
        _get_residual_title(model), _("Number of rows"), bargap=0.04, yaxis={"exponentformat": "none"}
    )
    if std <= 1e-9 * abs(mean):
        return figure
    # Scott's rule, clipped so that one outlier cannot produce thousands of bins.
    bin_count = int(np.clip(np.ptp(residuals) / (3.5 * std) * n ** (1 / 3) + 2, 5, MAX_BINS))
    counts, edges = np.histogram(residuals, bin_count)
    figure.add_trace(
        type="bar",
        x=(edges[:-1] + edges[1:]) / 2,
        y=counts,
        marker={"color": style.to_rgba(style.POINT_COLOUR, 0.7)},
        showlegend=False,
        hovertemplate=style.escape_text(_("Number of rows")) + " = %{y:,}<extra></extra>",
    )
    z = np.linspace(-3.5, 3.5, 101)
    density = np.exp(-(z**2) / 2) / (std * np.sqrt(2 * np.pi))
    add_curve(figure, mean + std * z, n * (edges[1] - edges[0]) * density)
    if n < model.sample.n:
        add_footnote(figure, _("{shown} of {n} rows are counted.", shown=n, n=model.sample.n))
    return figure
