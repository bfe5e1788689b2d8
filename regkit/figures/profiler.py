"""Charts of the prediction as a function of one predictor."""

from typing import Any

import numpy as np
import pandas as pd

from regkit.figures.figure_spec import FigureSpec, Trace
from regkit.figures.style import BLUE, DASHED_LINE, RED, build_band_trace, create_figure, escape_text, to_rgba
from regkit.messages import Message, _
from regkit.models.prediction.profiles import to_original_units
from regkit.models.printing import truncate_text

BAND_OPACITIES = {"pi": 0.16, "ci": 0.3}
MAX_LEVELS = 30


def profile_chart(
    curve: pd.DataFrame,
    response: Message | str | None = None,
    marked: tuple[Any, float] | None = None,
    colour: str = BLUE,
    **layout: Any,
) -> FigureSpec:
    """Plot a prediction profile in the response's original units.

    Parameters
    ----------
    curve : DataFrame
        The result of `profile`.
    response : Message or str, optional
        The y axis title.
    marked : tuple, optional
        A predictor value and its prediction, to highlight.
    colour : str
        The curve's colour, as `#RRGGBB`.
    **layout
        Plotly layout properties.

    Returns
    -------
    Figure
        The curve, dotted where it extrapolates, with a wide prediction band and a narrow confidence band.
    """
    curve = to_original_units(curve)
    figure = create_figure(truncate_text(str(curve.index.name), 40), response or _("Prediction"), **layout)
    if curve.index.dtype.kind in "fiM":
        figure.add_traces(*_build_curve_traces(curve, colour))
    else:
        if len(curve) > MAX_LEVELS:
            curve = curve[(np.arange(len(curve)) < MAX_LEVELS) | (curve.index == (marked and marked[0]))]
        figure.add_traces(*_build_level_traces(curve, colour))
        tick_labels = [escape_text(truncate_text(level, 12)) for level in curve.index]
        axis = {"tickvals": np.arange(len(curve)), "ticktext": tick_labels, "ticklabeloverflow": "allow"}
        figure.update_layout(xaxis={**axis, "range": [-0.6, len(curve) - 0.4]})
        marked = marked and (curve.index.get_loc(marked[0]), marked[1])
    if marked and np.isfinite(marked[1]):
        marker = {"color": RED, "size": 11, "line": {"color": "white", "width": 1.5}}
        figure.add_trace(
            x=[marked[0]], y=[marked[1]], mode="markers", marker=marker, showlegend=False, hoverinfo="skip"
        )
    return figure


def target_chart(
    curve: pd.DataFrame, target: Any, response: Message | str | None = None, **options: Any
) -> FigureSpec:
    """Plot the profile `curve`, with the target value and solutions of `target`, a result of `reach`."""
    figure = profile_chart(curve, response, **options)
    has_one_target = np.ndim(target.target) == 0
    if has_one_target:
        figure.add_reference_line("y", target.target, DASHED_LINE)
    if target.in_range or not has_one_target:
        solutions = target.solutions["value"].tolist()
        marker = {"color": RED, "size": 11}
        figure.add_trace(
            x=solutions,
            y=[target.target] * len(solutions) if has_one_target else target.solutions.index.tolist(),
            mode="markers",
            marker=marker,
            showlegend=False,
            name="",
        )
    return figure


def _build_hover_options(curve: pd.DataFrame, label_template: str) -> dict[str, Any]:
    """Return hover properties that show `label_template`, the prediction and any prediction interval."""
    template = label_template + ": <b>%{y:.5~g}</b>"
    interval_bounds = np.column_stack([curve["pi_low"].to_numpy(), curve["pi_high"].to_numpy()])
    if not np.isnan(interval_bounds[:, 0]).all():
        template += " (%{customdata[0]:.5~g} – %{customdata[1]:.5~g})"
    return {
        "customdata": interval_bounds,
        "hovertemplate": template + "<extra></extra>",
        "showlegend": False,
    }


def _build_curve_traces(curve: pd.DataFrame, colour: str) -> list[Trace]:
    """Return the band and line traces for a numeric or date predictor."""
    x, y, traces = curve.index.to_numpy(), curve["prediction"].to_numpy(), []
    for name, opacity in BAND_OPACITIES.items():
        low, high = curve[f"{name}_low"].to_numpy(), curve[f"{name}_high"].to_numpy()
        if (finite_mask := np.isfinite(low) & np.isfinite(high)).any():
            traces.append(
                build_band_trace(x[finite_mask], low[finite_mask], high[finite_mask], colour, opacity)
            )
    extrapolation_mask, line_style = curve["extrapolates"].to_numpy(), {"color": colour, "width": 2.5}
    mode = "lines" if np.isfinite(y).sum() > 2 else "lines+markers"
    dash_style = {"dash": "dot"} if extrapolation_mask.any() else {}
    traces.append(
        {"x": x, "y": y, "mode": mode, "line": line_style | dash_style, **_build_hover_options(curve, "%{x}")}
    )
    if extrapolation_mask.any():
        interpolation_trace = {
            "x": x,
            "y": np.where(extrapolation_mask, np.nan, y),
            "mode": "lines",
            "line": line_style,
        }
        traces.append({**interpolation_trace, "showlegend": False, "hoverinfo": "skip"})
    return traces


def _build_level_traces(curve: pd.DataFrame, colour: str) -> list[Trace]:
    """Return the interval bars and the marker trace for a categorical predictor."""
    x = np.arange(len(curve))
    bars = [
        {
            "type": "bar",
            "x": x,
            "base": curve[f"{name}_low"].to_numpy(),
            "y": (curve[f"{name}_high"] - curve[f"{name}_low"]).to_numpy(),
            "width": 0.4,
            "offset": -0.2,
            "marker": {"color": to_rgba(colour, opacity)},
            "showlegend": False,
            "hoverinfo": "skip",
        }
        for name, opacity in BAND_OPACITIES.items()
    ]
    marker = {"color": colour, "size": 9, "symbol": np.where(curve["extrapolates"], "circle-open", "circle")}
    names = [escape_text(level) for level in curve.index]
    points = {"x": x, "y": curve["prediction"].to_numpy(), "mode": "markers", "marker": marker, "text": names}
    return [*bars, points | _build_hover_options(curve, "%{text}")]
