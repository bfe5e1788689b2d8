"""Charts of one predictor in a multiple regression: effect, added-variable and partial-residual plots."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from regkit.diagnostics.rowwise import compute_trend
from regkit.expressions import encode_display_labels
from regkit.figures import style
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.line import add_band
from regkit.figures.residuals import add_curve
from regkit.figures.rows import MarkedRows, add_footnote, add_rows
from regkit.messages import _
from regkit.models.inference.effects import (
    MAX_LEVELS,
    compute_effect_profiles,
    get_training_values,
    restore_dates,
)
from regkit.models.inference.partial import (
    compute_added_variable,
    compute_partial_residuals,
    find_interacting_columns,
)
from regkit.models.prediction.profiles import validate_adjustable_column
from regkit.models.printing import format_cell, truncate_text

if TYPE_CHECKING:
    from regkit.models.estimators.least_squares.fit import Fit


def _format_label(value: object) -> str:
    is_date = isinstance(value, pd.Timestamp)
    return style.escape_text(
        str(value).removesuffix(" 00:00:00") if is_date else truncate_text(format_cell(value), 24)
    )


def _set_level_ticks(figure: FigureSpec, levels: list[str]) -> None:
    ticks = {"tickvals": list(range(len(levels))), "ticktext": list(map(_format_label, levels))}
    figure.update_layout(xaxis={**ticks, "range": [-0.6, len(levels) - 0.4], "showgrid": False})


def effect_plot(fit: Fit, column: str, by: str | None = None) -> FigureSpec:
    """Plot the fitted response along one predictor, with the others at typical values.

    Parameters
    ----------
    fit : Fit
        A least-squares fit.
    column : str
        The predictor on the x axis.
    by : str, optional
        A predictor with one line for each of a few of its values. Defaults to a column that interacts
        with `column`, if there is one.

    Returns
    -------
    Figure
        The predictions and their confidence intervals, in the response's original units.
    """
    validate_adjustable_column(fit.predictor, column)
    if not by or by == column:
        by = next(
            (
                name
                for name in find_interacting_columns(fit, column)
                if name not in fit.predictor.dependent_columns
            ),
            None,
        )
    lines, levels = compute_effect_profiles(fit, column, by), fit.predictor.ranges.levels
    # The legend is inside the plot area, so that adjacent plots have the same height.
    legend = {
        "title": {"text": by and style.escape_text(by)},
        "orientation": "v",
        "y": 1,
        "yanchor": "top",
        "tracegroupgap": 0,
        "bgcolor": "rgba(0,0,0,0)",
    }
    figure = style.create_figure(column, fit.predictor.response, 340, legend=legend)
    if column in fit.predictor.ranges.dates:
        figure.update_layout(xaxis=style.SPARSE_DATE_TICKS)
    predictor_colour = style.get_column_colour(fit.sample.table.frame.columns, column)
    for line_index, (value, line) in enumerate(lines.items()):
        colour, x, y = (
            style.PALETTE[line_index] if by else predictor_colour,
            line.index,
            line["prediction"],
        )
        trace_options = {
            "name": _format_label(value),
            "legendgroup": str(line_index),
            "showlegend": bool(by),
            "y": y.to_numpy(),
        }
        trace_options["hovertemplate"] = "%{y:,.4~r}<extra></extra>"
        if column in levels:
            error_bars = {
                "array": (line["ci_high"] - y).to_numpy(),
                "arrayminus": (y - line["ci_low"]).to_numpy(),
            }
            x_positions = np.arange(len(x)) + (line_index - (len(lines) - 1) / 2) * 0.4 / len(lines)
            figure.add_trace(
                x=x_positions,
                mode="markers",
                marker={"color": colour, "size": 11},
                error_y=error_bars,
                **trace_options,
            )
            _set_level_ticks(figure, list(x))
        else:
            add_band(figure, x, line["ci_low"], line["ci_high"], colour, legendgroup=str(line_index))
            figure.add_trace(
                x=x.to_numpy(), mode="lines", line={"color": colour, "width": 2.5}, **trace_options
            )
    for name, level_count in ((column, MAX_LEVELS), (by or "", len(lines))):
        if level_count < len(levels.get(name, ())):
            add_footnote(
                figure, _("Only the first {count} levels of {name} are drawn.", count=level_count, name=name)
            )
    return figure


def align_y_axes(figures: list[FigureSpec]) -> list[FigureSpec]:
    """Give the effect plots in `figures` a common y range, so that effect sizes are comparable."""
    y_arrays = [np.zeros(0)]
    for trace in (trace for figure in figures for trace in figure.data):
        y, error_bars = trace["y"], trace.get("error_y")
        y_arrays += [y, y + error_bars["array"], y - error_bars["arrayminus"]] if error_bars else [y]
    finite_y = (all_y := np.concatenate(y_arrays))[np.isfinite(all_y)]
    for figure in figures if finite_y.size else ():
        figure.update_layout(
            yaxis={"range": [finite_y.min() - np.ptp(finite_y) / 20, finite_y.max() + np.ptp(finite_y) / 20]}
        )
    return figures


def added_variable_plot(fit: Fit, coefficient: str, marked: MarkedRows = ()) -> FigureSpec:
    """Plot the response against one design column, both residualised on the other columns.

    Parameters
    ----------
    fit : Fit
        A least-squares fit.
    coefficient : str
        The coefficient name.
    marked : collection, optional
        Index labels of the rows to highlight.

    Returns
    -------
    Figure
        The residuals, and a line whose slope is the coefficient.
    """
    residuals, estimates = compute_added_variable(fit, coefficient), fit.coefficients.loc[coefficient]
    x_title, y_title = (
        _("{name}, net of the other terms", name=variable_name)
        for variable_name in (coefficient, fit.design.response)
    )
    figure = style.create_figure(x_title, y_title)
    x = pd.Series(np.sort([residuals["x"].min(), 0, residuals["x"].max()]))
    add_band(figure, x, x * estimates["ci_low"], x * estimates["ci_high"], style.LINE_COLOUR)
    add_rows(figure, fit, residuals["x"], residuals["y"], marked)
    add_curve(
        figure,
        x.to_numpy(),
        x.to_numpy() * estimates["estimate"],
        {"color": style.LINE_COLOUR, "width": 2.5},
    )
    return figure


def partial_residual_plot(fit: Fit, column: str, marked: MarkedRows = ()) -> FigureSpec:
    """Plot one predictor's fitted component plus the residuals.

    Parameters
    ----------
    fit : Fit
        A least-squares fit.
    column : str
        A predictor that is in no interaction.
    marked : collection, optional
        Index labels of the rows to highlight.

    Returns
    -------
    Figure
        The partial residuals and the component. For a numeric predictor, a dashed local mean shows
        any nonlinearity that the model omits.
    """
    partial_table = compute_partial_residuals(fit, column)
    figure = style.create_figure(column, _("Partial residual of {name}", name=fit.design.response))
    if column in fit.predictor.ranges.levels:
        codes, levels = encode_display_labels(fit.sample.table.frame[column][fit.sample.used_mask])
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(codes))
        add_rows(
            figure,
            fit,
            codes + jitter,
            partial_table["partial"],
            marked,
            hovertemplate="%{hovertext}<extra></extra>",
        )
        level_rows = partial_table.iloc[np.unique(codes, return_index=True)[1]]
        add_curve(
            figure,
            np.arange(len(levels)),
            level_rows["component"].to_numpy(),
            mode="markers",
            marker={"color": style.LINE_COLOUR, "size": 11},
            error_y={"array": (level_rows["ci_high"] - level_rows["component"]).to_numpy()},
        )
        _set_level_ticks(figure, levels)
        return figure
    x = get_training_values(fit, column)
    observed_indices = np.flatnonzero(np.isfinite(x))
    curve_indices = observed_indices[
        style.downsample_indices(len(observed_indices), x[observed_indices], max_count=400)
    ]
    curve_indices = curve_indices[np.argsort(x[curve_indices])]
    curve_x, curve_rows = restore_dates(fit, column, x[curve_indices]), partial_table.iloc[curve_indices]
    add_band(figure, curve_x, curve_rows["ci_low"], curve_rows["ci_high"], style.LINE_COLOUR)
    add_rows(figure, fit, restore_dates(fit, column, x), partial_table["partial"], marked)
    add_curve(figure, curve_x, curve_rows["component"].to_numpy(), {"color": style.LINE_COLOUR, "width": 2.5})
    trend_x, trend_y = compute_trend(
        x[fit.sample.typical], partial_table["partial"].to_numpy()[fit.sample.typical]
    )
    add_curve(figure, restore_dates(fit, column, trend_x), trend_y, {"color": style.GREEN, "dash": "dash"})
    return figure
