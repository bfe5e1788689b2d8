"""Charts that compare estimates from simulated data with the true parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regkit.figures import style
from regkit.figures.figure_spec import FigureSpec, Trace
from regkit.lab.collinearity import TRUE_EFFECT, CollinearitySimulation
from regkit.lab.line import SamplingDistribution, TrueModel
from regkit.messages import _
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.registry import get_estimator_type

TRUE_LINE = {"color": style.GREEN, "width": 2.5, "dash": "dash"}
MAX_INTERVALS = 100


def _build_sample_traces(truth: TrueModel, fit: Fit, show_legend: bool = True, **axes: str) -> list[Trace]:
    """Return the traces of one sample: its points, the true line and the fitted line."""
    rows, is_curved = fit.sample.rows, truth.flaw == "curvature"
    x_grid = truth.x if is_curved else truth.x[[0, -1]]
    lines = [
        (_("True curve") if is_curved else _("True line"), truth.compute_mean(x_grid), TRUE_LINE),
        (_("Fitted line"), fit.equation(x_grid[:, None]), {"color": style.LINE_COLOUR, "width": 2.5}),
    ]
    trace_options = {"x": x_grid, "mode": "lines", "showlegend": show_legend, "hoverinfo": "name", **axes}
    return [
        style.build_scatter_trace(
            rows.x[:, 0], rows.y, hovertemplate="x = %{x:.2f}<br>y = %{y:.2f}<extra></extra>", **axes
        ),
        *(
            {**trace_options, "y": y, "line": line, "name": style.escape_text(name)}
            for name, y, line in lines
        ),
    ]


def plot_true_and_fitted(truth: TrueModel, fit: Fit, height: int = 420) -> FigureSpec:
    return style.create_figure("x", "y", height).add_traces(*_build_sample_traces(truth, fit))


def plot_noise_levels(samples: Sequence[tuple[TrueModel, Fit]]) -> FigureSpec:
    """Plot four `samples` in a 2 × 2 grid with a shared y range."""
    layout: dict[str, Any] = {"legend": {"y": 1.07}}
    traces, titles = [], []
    for panel_index, (truth, fit) in enumerate(samples):
        suffix, (row, column) = str(panel_index + 1) if panel_index else "", divmod(panel_index, 2)
        x, y = f"x{suffix}", f"y{suffix}"
        layout[f"xaxis{suffix}"] = {
            "domain": [0.52 * column, 0.52 * column + 0.48],
            "anchor": y,
            "title": {"text": "x" * row},
        }
        layout[f"yaxis{suffix}"] = {
            "domain": [0.56 * (1 - row), 0.56 * (1 - row) + 0.44],
            "anchor": x,
            "matches": "y" if panel_index else None,
            "showticklabels": not column,
            "title": {"text": "y" * (not column)},
        }
        traces += _build_sample_traces(truth, fit, not panel_index, xaxis=x, yaxis=y)
        title = _("Noise {noise:2}: R² = {r2:2}", noise=truth.noise, r2=fit.statistics["r2"])
        title_position = {"x": 0, "y": 1, "xref": f"{x} domain", "yref": f"{y} domain", "yanchor": "bottom"}
        titles.append({"text": style.escape_text(title), "showarrow": False, **title_position})
    return style.create_figure(height=560, annotations=titles, **layout).add_traces(*traces)


def plot_slope_histogram(repetition: SamplingDistribution) -> FigureSpec:
    """Plot a histogram of the estimated slopes, with the normal curve that their standard error implies."""
    truth, slopes = repetition.true_model, repetition.slopes["estimate"].to_numpy()
    z = np.linspace(-4, 4, 161)
    counts, edges = np.histogram(slopes, truth.slope + truth.slope_std_error * z[::8])
    figure = style.create_figure(_("Estimated slope"), _("Samples"), bargap=0.05)
    figure.add_trace(
        type="bar",
        x=(edges[1:] + edges[:-1]) / 2,
        y=counts,
        marker={"color": style.to_rgba(style.POINT_COLOUR, 0.6)},
        name=style.escape_text(_("Samples")),
    )
    expected_counts = len(slopes) * (z[8] - z[0]) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    name = style.escape_text(_("Predicted by the formula"))
    return figure.add_trace(
        x=truth.slope + truth.slope_std_error * z,
        y=expected_counts,
        line=TRUE_LINE,
        name=name,
        hoverinfo="skip",
    )


def plot_slope_intervals(repetition: SamplingDistribution) -> FigureSpec:
    """Plot the first `MAX_INTERVALS` confidence intervals, coloured by coverage of the true slope."""
    slopes = repetition.slopes.head(MAX_INTERVALS)
    figure = style.create_figure(_("Sample"), _("Slope and its 95% interval"))
    for covers, name, colour in (
        (True, _("Covers the truth"), style.POINT_COLOUR),
        (False, _("Misses it"), style.RED),
    ):
        subset = slopes[slopes["covers"] == covers]
        error_bars = {
            "array": (subset["ci_high"] - subset["estimate"]).to_numpy(),
            "width": 0,
            "thickness": 1.2 if covers else 2.2,
        }
        marker = {"color": colour, "size": 4, "opacity": 1}
        figure.add_traces(
            style.build_scatter_trace(
                subset.index + 1,
                subset["estimate"],
                marker=marker,
                error_y=error_bars,
                name=style.escape_text(name),
                showlegend=True,
            )
        )
    true_slope_y = [repetition.true_model.slope] * 2
    return figure.add_trace(
        x=[0, len(slopes) + 1],
        y=true_slope_y,
        mode="lines",
        line=TRUE_LINE,
        name=style.escape_text(_("True slope")),
    )


def plot_collinear_slopes(simulation: CollinearitySimulation) -> FigureSpec:
    """Plot the slope estimates of two correlated predictors, on fixed axes so that spreads are comparable."""
    fixed_axis = {"range": [TRUE_EFFECT - 6, TRUE_EFFECT + 6], "zeroline": True}
    figure = style.create_figure(
        _("Slope of {name}", name="x1"),
        _("Slope of {name}", name="x2"),
        440,
        xaxis=fixed_axis,
        yaxis=fixed_axis,
    )
    for (method, slopes), colour in zip(simulation.slopes.items(), (style.BLUE, style.ORANGE), strict=True):
        name = style.escape_text(get_estimator_type(method).label)
        figure.add_traces(
            style.build_scatter_trace(
                slopes["x1"], slopes["x2"], marker={"color": colour}, name=name, showlegend=True
            )
        )
    marker = {"color": style.GREEN, "symbol": "x", "size": 13, "opacity": 1}
    return figure.add_traces(
        style.build_scatter_trace(
            [TRUE_EFFECT], [TRUE_EFFECT], marker=marker, name=style.escape_text(_("Truth")), showlegend=True
        )
    )
