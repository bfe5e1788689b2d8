"""A coefficient across quantiles."""

import pandas as pd

from regkit.figures import style
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.line import add_band
from regkit.messages import _, build_unknown_name_error


def quantile_plot(estimates: pd.DataFrame, term: str, mean_estimate: float | None = None) -> FigureSpec:
    """Plot one coefficient against the quantile.

    Parameters
    ----------
    estimates : DataFrame
        The result of a quantile fit's `estimate_quantiles`.
    term : str
        The name of the coefficient.
    mean_estimate : float, optional
        The least-squares coefficient, drawn as a dashed line.

    Returns
    -------
    Figure
        The estimates, with their pointwise confidence band.
    """
    if term not in (names := list(estimates.index.unique("term"))):
        message = _("There is no {option} named {name}.", option="term", name=str(term)[:80])
        raise build_unknown_name_error(message, str(term), names)
    table = estimates.loc[term]
    quantiles = table.index.to_numpy()
    figure = style.create_figure(_("Quantile"), term, 280, xaxis={"range": [0, 1]}, yaxis={"zeroline": True})
    add_band(figure, quantiles, table["ci_low"], table["ci_high"], style.BLUE)
    if mean_estimate is not None:
        name = style.escape_text(_("Least squares"))
        figure.add_trace(
            x=[0, 1], y=[mean_estimate] * 2, mode="lines", line=style.DASHED_LINE, name=name, showlegend=True
        )
    return figure.add_trace(
        x=quantiles,
        y=table["estimate"].to_numpy(),
        mode="lines+markers",
        line={"color": style.BLUE},
        hovertemplate="%{x}: %{y:.4~r}<extra></extra>",
        showlegend=False,
    )
