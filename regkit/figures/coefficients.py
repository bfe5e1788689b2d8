"""Charts that compare the coefficients of a least-squares fit."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from regkit.design.formula import get_variable_columns
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.rows import add_footnote
from regkit.figures.style import (
    BLUE,
    GREY,
    create_category_figure,
    create_figure,
    escape_text,
    get_coefficient_colour,
    get_column_colour,
)
from regkit.messages import Message, _, format_number, format_percentage
from regkit.models.inference.standardized import standardize_coefficients as in_deviations

if TYPE_CHECKING:
    from regkit.models.estimators.least_squares.fit import Fit
    from regkit.models.inference.inference_model import InferenceModel

MAX_TERMS = 30
STANDARDIZED_TITLE = _("Standardised coefficient")


def _create_term_figure(
    title: Message, names: list[str], total_count: int, row_height: int = 34
) -> FigureSpec:
    """Return an empty figure with one row per name, and a footnote if `total_count` exceeds their number.

    The default `row_height` equals that of a table row, so that an adjacent table aligns with the chart.
    """
    margin = {"t": 28, "b": 70 if len(names) == total_count else 85}
    height = sum(margin.values()) + row_height * max(len(names), 2)
    x_axis = {"zeroline": True, "rangemode": "tozero", "showgrid": True}
    figure = create_category_figure(title, names, height, 28, margin=margin, xaxis=x_axis)
    if len(names) < total_count:
        add_footnote(figure, _("The {shown} largest of {count}", shown=len(names), count=total_count))
    return figure


def _find_largest_indices(values: pd.Series) -> np.ndarray:
    """Return the sorted indices of the `MAX_TERMS` largest absolute `values`."""
    order = np.argsort(-values.abs().to_numpy(), kind="stable")[:MAX_TERMS]
    return np.sort(order)


def add_intervals(
    figure: FigureSpec,
    estimates: pd.DataFrame,
    colours: list[str],
    y_offset: float = 0,
    symbol: str = "circle",
) -> None:
    """Add each estimate with its confidence interval. The marker is hollow if the interval contains zero."""
    values = [estimates[column].tolist() for column in ("estimate", "ci_low", "ci_high")]
    for row_index, (name, estimate, low, high, colour) in enumerate(
        zip(estimates.index, *values, colours, strict=True)
    ):
        hover_text = _(
            "{name}: {estimate} ({low} to {high})", name=name, estimate=estimate, low=low, high=high
        )
        figure.add_trace(
            x=[low, estimate, high],
            y=[row_index + y_offset] * 3,
            mode="lines+markers",
            line={"color": colour, "width": 3},
            marker={
                "size": [0, 12, 0],
                "opacity": 1,
                "color": colour,
                "symbol": f"{symbol}-open" if low < 0 < high else symbol,
                "line": {"color": colour, "width": 2},
            },
            hovertemplate=f"{escape_text(hover_text)}<extra></extra>",
            showlegend=False,
        )


def coefficient_plot(fit: InferenceModel, standardized: bool = True) -> FigureSpec:
    """Plot the 30 largest slopes with their confidence intervals.

    Parameters
    ----------
    fit : Fit
        A least-squares, quantile or robust fit.
    standardized : bool, default True
        Show slopes in standard deviations instead of original units.

    Returns
    -------
    Figure
        One row per slope, with a hollow marker where the interval contains zero.
    """
    table = fit.standardized if standardized else fit.coefficients.loc[fit.design.names]
    visible_indices = _find_largest_indices(fit.standardized["estimate"])
    title = STANDARDIZED_TITLE if standardized else _("Coefficient")
    figure = _create_term_figure(title, list(table.index[visible_indices]), len(table))
    add_intervals(
        figure,
        table.iloc[visible_indices],
        [get_coefficient_colour(fit.sample, column_index) for column_index in visible_indices],
    )
    add_footnote(figure, _("Lines: {level:%} intervals", level=fit.level))
    return figure


def alone_and_adjusted_plot(fit: Fit) -> FigureSpec:
    """Plot each standardised slope from its single-term model and from the full model.

    Parameters
    ----------
    fit : Fit
        A least-squares fit.

    Returns
    -------
    Figure
        Diamonds for `fit.alone` and circles for `fit.standardized`.
    """
    unadjusted = in_deviations(fit, fit.alone)
    names = list(unadjusted.index[_find_largest_indices(unadjusted["estimate"])])
    figure = _create_term_figure(STANDARDIZED_TITLE, names, len(unadjusted), 40)
    colours = [
        get_coefficient_colour(fit.sample, column_index)
        for column_index in fit.standardized.index.get_indexer(names)
    ]
    add_intervals(figure, unadjusted.loc[names], [GREY] * len(names), -0.2, "diamond")
    add_intervals(figure, fit.standardized.loc[names], colours, 0.2)
    return figure


def r2_shares_plot(fit: Fit) -> FigureSpec:
    """Plot each term's share of R², in descending order.

    Parameters
    ----------
    fit : Fit
        A least-squares fit.

    Returns
    -------
    Figure
        One bar per term of `fit.r2_shares`.
    """
    shares = fit.r2_shares["r2_share"]
    columns = fit.sample.table.frame.columns
    first_variables = [(*get_variable_columns(term[0]), "")[0] for term in fit.design.formula.terms]
    order = np.argsort(-shares.to_numpy(), kind="stable")[:MAX_TERMS]
    figure = _create_term_figure(_("Share of R²"), list(shares.index[order]), len(shares), 28)
    values = shares.to_numpy()[order]
    figure.add_trace(
        type="bar",
        x=values,
        y=np.arange(len(order)),
        orientation="h",
        marker={"color": [get_column_colour(columns, first_variables[term_index]) for term_index in order]},
        text=[escape_text(format_percentage(value)) for value in values],
        textposition="outside",
        cliponaxis=False,
        hovertext=[
            escape_text(f"{shares.index[term_index]}: {format_number(shares.iloc[term_index])}")
            for term_index in order
        ],
        hoverinfo="text",
    )
    return figure.update_layout(xaxis={"tickformat": ".2~%", "range": [0, 1.15 * values.max(initial=1e-3)]})


def variation_plot(fit: Fit) -> FigureSpec:
    """Plot the total sum of squares, split into explained and residual parts.

    Parameters
    ----------
    fit : Fit
        A least-squares fit.

    Returns
    -------
    Figure
        One stacked bar.
    """
    figure = create_figure(
        height=70, barmode="stack", showlegend=False, margin={"l": 0, "r": 0, "t": 0, "b": 0}
    )
    r2 = fit.statistics["r2"]
    for label, share, colour in (
        (_("Explained: {share:%}", share=r2), r2, BLUE),
        (_("Residual: {share:%}", share=1 - r2), 1 - r2, GREY),
    ):
        trace_style = {
            "marker": {"color": colour},
            "textfont": {"color": "white"},
            "insidetextanchor": "middle",
            "textangle": 0,
        }
        figure.add_trace(
            type="bar",
            x=[share],
            orientation="h",
            text=escape_text(label),
            hoverinfo="text",
            textposition="inside",
            **trace_style,
        )
    hidden_axis = {"visible": False, "fixedrange": True}
    return figure.update_layout(
        xaxis={**hidden_axis, "range": [0, 1]}, yaxis=hidden_axis, uniformtext={"minsize": 12, "mode": "hide"}
    )
