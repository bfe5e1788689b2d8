"""The charts of a marketing mix."""

from typing import Any

import numpy as np
import pandas as pd

from regkit.figures.coefficients import add_intervals
from regkit.figures.figure_spec import FigureSpec, Trace
from regkit.figures.style import (
    BLUE,
    GREY,
    MAX_SVG_POINTS,
    PALETTE,
    build_band_trace,
    create_category_figure,
    create_figure,
    escape_text,
    to_rgba,
)
from regkit.messages import Message, _
from regkit.models.decisions.backtest import Backtest
from regkit.models.decisions.marketing_mix import MarketingMix
from regkit.models.decisions.optimization import OptimalInputs
from regkit.models.printing import truncate_text

# Visible on both themes, and distinct from every channel's colour.
ACTUAL_COLOUR = "#6B7280"


def _get_colour(mix: MarketingMix, channel: str) -> str:
    # The last colour is the grey of the base.
    return PALETTE[mix.channels.index(channel) % (len(PALETTE) - 1)]


def _build_line(values: pd.Series, name: Message | str, colour: str, **line: Any) -> Trace:
    label = escape_text(truncate_text(str(name), 24))
    return {
        "x": values.index.to_numpy(),
        "y": values.to_numpy(),
        "mode": "lines",
        "name": label,
        "line": {"color": colour, "width": 2, **line},
        "yhoverformat": ",.4~r",
    }


def decomposition_chart(mix: MarketingMix) -> FigureSpec:
    """Plot the base and each channel's contribution, stacked, with the actual outcome."""
    parts = mix.decompose_outcome()
    rows = slice(None, None, -(-len(parts.actual) // MAX_SVG_POINTS))
    x_title = mix.model.sample.time or _("Rows, from the lowest fitted value")
    figure = create_figure(x_title, mix.response, hovermode="x unified", legend={"traceorder": "normal"})
    layers: list[tuple[pd.Series, Message | str, str]] = [(parts.base, _("Base"), GREY)]
    layers += [(parts.contributions[name], name, _get_colour(mix, name)) for name in parts.contributions]
    for values, name, colour in layers:
        fill = {"stackgroup": "outcome", "fillcolor": to_rgba(colour, 0.3 if colour == GREY else 0.75)}
        figure.add_traces(_build_line(values.iloc[rows], name, colour, width=0) | fill)
    return figure.add_traces(_build_line(parts.actual.iloc[rows], _("Actual"), ACTUAL_COLOUR, width=1.2))


def returns_chart(mix: MarketingMix) -> FigureSpec:
    """Plot each channel's return as a circle and its marginal return as a diamond, with intervals."""
    returns, margin = mix.returns, {"t": 28, "b": 60}
    figure = create_category_figure(
        _("{response} for each unit spent", response=mix.response),
        mix.channels,
        sum(margin.values()) + 44 * max(len(returns), 3),
        margin=margin,
        xaxis={"zeroline": True, "rangemode": "tozero"},
    )
    colours = [_get_colour(mix, name) for name in mix.channels]
    for name, offset, symbol in (("roi", -0.17, "circle"), ("marginal_roi", 0.17, "diamond")):
        estimates = returns[[name, f"{name}_ci_low", f"{name}_ci_high"]].replace([np.inf, -np.inf], np.nan)
        add_intervals(
            figure, estimates.set_axis(["estimate", "ci_low", "ci_high"], axis=1), colours, offset, symbol
        )
    return figure


def response_chart(mix: MarketingMix) -> FigureSpec:
    """Plot what each steady spend adds to the outcome, with its band and a point at the mean spend."""
    figure = create_figure(
        _("Steady spend"), _("Added {response}", response=mix.response), 340, showlegend=True
    )
    curves = mix.compute_response_curves()
    for name, curve in curves.items():
        colour, mean = _get_colour(mix, name), mix.spend.loc[name, "mean"]
        band = build_band_trace(curve.index.to_numpy(), curve["ci_low"], curve["ci_high"], colour, 0.12)
        point = {
            "x": [mean],
            "y": [np.interp(mean, curve.index, curve["estimate"])],
            "mode": "markers",
            "marker": {"color": colour, "size": 9},
            "hoverinfo": "skip",
            "showlegend": False,
        }
        traces = (band, _build_line(curve["estimate"], name, colour), point)
        figure.add_traces(*(trace | {"legendgroup": str(mix.channels.index(name))} for trace in traces))
    # One very wide band would flatten every curve.
    estimates = np.nan_to_num([0, *(value for curve in curves.values() for value in curve["estimate"])])
    return figure.update_layout(yaxis={"range": [1.3 * estimates.min(), 1.3 * estimates.max()]})


def carry_over_chart(mix: MarketingMix) -> FigureSpec:
    """Plot the share of a spend that is still at work after each number of periods."""
    figure = create_figure(
        _("Periods after the spend"),
        _("Share still at work"),
        340,
        showlegend=True,
        yaxis={"tickformat": ".0%"},
    )
    for name, shares in mix.compute_carry_over().items():
        figure.add_traces(
            _build_line(shares, str(name), _get_colour(mix, str(name))) | {"yhoverformat": ".0%"}
        )
    return figure


def backtest_chart(backtest: Backtest) -> FigureSpec:
    """Plot the actual outcome of the test periods with both forecasts."""
    predictions = backtest.predictions
    return create_figure(predictions.index.name, backtest.response, 300, hovermode="x unified").add_traces(
        _build_line(predictions["actual"], _("Actual"), ACTUAL_COLOUR),
        _build_line(predictions["prediction"], _("Forecast"), BLUE),
        _build_line(predictions["without_channels"], _("Without the channels"), GREY, dash="dot"),
    )


def plan_chart(plan: OptimalInputs, axis_title: Message | str | None = None) -> FigureSpec:
    """Plot the current and the proposed value of each input, on one axis titled `axis_title`."""
    inputs = plan.inputs
    height = 100 + 40 * max(len(inputs), 3)
    figure = create_category_figure(axis_title or _("Value"), list(inputs.index), height)
    for column, name, colour in (("current", _("Current"), GREY), ("value", _("Proposed"), BLUE)):
        figure.add_trace(
            type="bar",
            orientation="h",
            x=inputs[column].to_numpy(),
            y=np.arange(len(inputs)),
            name=str(name),
            marker={"color": colour},
            hovertemplate="%{x:,.4~r}",
        )
    return figure
