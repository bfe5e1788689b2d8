"""Charts of the terms of an additive model."""

from typing import Any

import numpy as np
import pandas as pd

from regkit.figures.figure_spec import FigureSpec
from regkit.figures.style import (
    BLUE,
    DASHED_LINE,
    GREY,
    ORANGE,
    SPARSE_DATE_TICKS,
    build_band_trace,
    build_category_axis,
    build_scatter_trace,
    create_category_figure,
    create_figure,
    downsample_indices,
    escape_text,
)
from regkit.messages import _
from regkit.models.estimators.additive.curves import build_index
from regkit.models.estimators.additive.model import AdditiveModel
from regkit.models.printing import format_cell

MAX_ROW_POINTS, MAX_LEVELS, MAX_SURFACE_LEVELS, MAX_BARS = 300, 12, 20, 20
# The effect axis spans the band and this central share of the rows' points.
VISIBLE_POINT_SHARE = 0.9
_MARGIN = {"t": 24, "r": 10}


def importance_chart(model: AdditiveModel) -> FigureSpec:
    """Plot the importance of the leading terms of an additive model.

    Parameters
    ----------
    model : AdditiveModel
        The result of `fit_additive`.

    Returns
    -------
    Figure
        One bar for each term, in the response's units. Interactions are orange.
    """
    terms = model.terms.head(MAX_BARS)
    title = _("Typical effect on {name}", name=model.design.response)
    figure = create_category_figure(title, list(terms.index), 90 + 24 * len(terms), 36, margin=_MARGIN)
    return figure.add_trace(
        type="bar",
        orientation="h",
        x=terms["importance"].to_numpy(),
        y=np.arange(len(terms)),
        marker={"color": [ORANGE if shape == "interaction" else BLUE for shape in terms["shape"]]},
        hovertemplate="%{x:.4~g}<extra></extra>",
    )


def term_chart(model: AdditiveModel, term: str, show_rows: bool = True, height: int = 300) -> FigureSpec:
    """Plot what one term of an additive model adds to the average prediction.

    Parameters
    ----------
    model : AdditiveModel
        The result of `fit_additive`.
    term : str
        A label in `model.terms`.
    show_rows : bool, default True
        Whether a curve has a sample of the rows around it, each at the curve plus its residual.
    height : int, default 300
        The height in pixels.

    Returns
    -------
    Figure
        A curve with its 95% band, the most frequent levels with their intervals, or a heat map.
    """
    table, axes = model.compute_curve(term), model.functions[term].axes
    if len(axes) > 1:
        return _build_surface_chart(model, term, table, height)
    if axes[0].is_factor:
        return _build_level_chart(table, height)
    is_missing, figure = (
        table.index.isna(),
        create_figure(term, _("Effect"), height, margin=_MARGIN | {"l": 68}),
    )
    curve, x = table[~is_missing], table.index[~is_missing].to_numpy()
    visible_values = [*table["effect"], *curve["ci_low"], *curve["ci_high"]]
    if show_rows:
        row_x, row_y = _sample_partial_residuals(model, term)
        marker = {"color": GREY, "size": 4, "opacity": 0.45}
        figure.add_traces(build_scatter_trace(row_x, row_y, marker=marker, hoverinfo="skip"))
        visible_values += np.quantile(row_y, 0.5 + np.array([-0.5, 0.5]) * VISIBLE_POINT_SHARE).tolist()
    figure.add_traces(
        build_band_trace(x, curve["ci_low"].to_numpy(), curve["ci_high"].to_numpy(), BLUE, 0.25)
    )
    hover = {"hovertemplate": "%{x}: <b>%{y:.4~g}</b><extra></extra>", "showlegend": False}
    mode = "lines" if len(x) > 3 else "lines+markers"
    figure.add_trace(
        x=x, y=curve["effect"].to_numpy(), mode=mode, line={"color": BLUE, "width": 2.5}, **hover
    )
    for effect in table["effect"][is_missing]:
        line = DASHED_LINE | {"color": ORANGE}
        figure.add_trace(x=x[[0, -1]], y=[effect] * 2, mode="lines", line=line, name=str(_("if missing")))
    padding = 0.06 * (np.ptp(visible_values) or 1)
    return figure.update_layout(
        xaxis=SPARSE_DATE_TICKS if x.dtype.kind == "M" else {},
        yaxis={"range": [min(visible_values) - padding, max(visible_values) + padding], "zeroline": True},
        showlegend=True,
    )


def _sample_partial_residuals(model: AdditiveModel, term: str) -> tuple[np.ndarray, np.ndarray]:
    function = model.functions[term]
    (axis,), (feature,) = function.axes, model.equation.get_features(function)
    column = model.feature_matrix[:, axis.column]
    indices = np.flatnonzero(~np.isnan(column))
    indices = indices[downsample_indices(len(indices), max_count=MAX_ROW_POINTS)]
    rows = model.sample.rows
    effects = np.interp(column[indices], axis.knots, function.values[:-1])
    residuals = rows.y[indices] - model.equation(rows.x[indices])
    return build_index(feature, model.design, column[indices]).to_numpy(), effects + residuals


def _build_level_chart(table: pd.DataFrame, height: int) -> FigureSpec:
    title: Any = _("Effect")
    if len(table) > MAX_LEVELS:
        title = _("Effect ({count} most frequent of {total})", count=MAX_LEVELS, total=len(table))
        table = table.nlargest(MAX_LEVELS, "share").sort_values("effect", ascending=False)
    figure = create_category_figure(
        title, list(table.index), height, 16, margin=_MARGIN, xaxis={"zeroline": True}
    )
    half_widths = (table["ci_high"] - table["effect"]).to_numpy()
    return figure.add_trace(
        x=table["effect"].to_numpy(),
        y=np.arange(len(table)),
        mode="markers",
        marker={"color": BLUE, "size": 8},
        error_x={"array": half_widths, "color": BLUE, "thickness": 1.5, "width": 0},
        text=[escape_text(level) for level in table.index],
        customdata=table["share"].to_numpy(),
        hovertemplate="%{text} (%{customdata:.1%}): <b>%{x:.4~g}</b><extra></extra>",
    )


def _build_surface_chart(model: AdditiveModel, term: str, table: pd.DataFrame, height: int) -> FigureSpec:
    """Return the heat map of an interaction, blank in the cells without a row."""
    table = table.where(model.count_surface_rows(term) > 0)
    labels, axes = [], []
    for dimension, axis in enumerate(model.functions[term].axes):
        if axis.is_factor:
            counts = table.notna().sum(axis=1 - dimension).to_numpy()
            table = table.take(
                np.sort(np.argsort(-counts, kind="stable")[:MAX_SURFACE_LEVELS]), axis=dimension
            )
        labels.append([_format_grid_value(value) for value in table.axes[dimension]])
        stride = 1 if axis.is_factor else -(-len(labels[-1]) // 6)
        axes.append(build_category_axis(labels[-1], 14, stride))
    # The right margin holds the colour bar.
    margin = _MARGIN | {"r": 78, "b": 60}
    figure = create_figure(
        str(table.index.name), str(table.columns.name), height, xaxis=axes[0], yaxis=axes[1], margin=margin
    )
    return figure.add_trace(
        type="heatmap",
        z=table.to_numpy().T,
        zmid=0,
        colorscale=[[0, ORANGE], [0.5, "#e8e8e8"], [1, BLUE]],
        colorbar={"thickness": 10, "outlinewidth": 0},
        text=[[escape_text(f"{first} · {second}") for first in labels[0]] for second in labels[1]],
        hovertemplate="%{text}: <b>%{z:.4~g}</b><extra></extra>",
        hoverongaps=False,
    )


def _format_grid_value(value: object) -> str:
    if pd.isna(value):
        return str(_("missing"))
    return str(value.date()) if isinstance(value, pd.Timestamp) else format_cell(value)
