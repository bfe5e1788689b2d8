"""Charts of each row's influence on a least-squares fit."""

import numpy as np

from regkit.design import INTERCEPT
from regkit.diagnostics import rowwise
from regkit.figures import style
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.residuals import REFERENCE_LINE, STANDARDIZED_TITLE, add_curve
from regkit.figures.rows import MarkedRows, add_rows
from regkit.messages import _
from regkit.models.estimators.least_squares.fit import Fit


def leverage_plot(fit: Fit, marked: MarkedRows = ()) -> FigureSpec:
    """Plot standardised residuals against leverage, with contours of Cook's distance.

    Parameters
    ----------
    fit : Fit
        A least-squares fit.
    marked : collection, optional
        Index labels of the rows to highlight.

    Returns
    -------
    Figure
        One point per displayed row.
    """
    rowwise.require_least_squares(fit)
    leverage, residuals = fit.observations["leverage"].to_numpy(), rowwise.compute_standardized_residuals(fit)
    figure = style.create_figure(_("Leverage"), STANDARDIZED_TITLE)
    visible_rows = add_rows(figure, fit, leverage, residuals, marked)
    if not visible_rows.size:
        return figure
    x_max, y_max = 1.08 * leverage[visible_rows].max(), 1.15 * max(np.abs(residuals[visible_rows]).max(), 2)
    # If no row reaches the conventional 0.5 and 1, a lower contour identifies the most influential rows.
    max_distance = fit.observations["cooks_distance"].max()
    extra_contours = [float(f"{max_distance / 2:.0e}")] if 0 < max_distance < 0.5 else []
    for distance, dash in zip((1.0, 0.5, *extra_contours), ("dash", "dashdot", "dot"), strict=False):
        # Cook's distance is r² h / (k (1 − h)).
        scaled_distance = distance * fit.solution.rank
        if (contour_start := scaled_distance / (scaled_distance + y_max**2)) < x_max:
            h = np.geomspace(contour_start, min(x_max, 1), 40)
            r = np.sqrt(scaled_distance * (1 - h) / h)
            add_curve(
                figure,
                np.concatenate([h, [np.nan], h]),
                np.concatenate([r, [np.nan], -r]),
                {"color": style.LINE_COLOUR, "width": 1.5, "dash": dash}
                if distance >= 0.5
                else REFERENCE_LINE,
                name=style.escape_text(_("Cook's distance {distance}", distance=distance)),
                showlegend=True,
            )
    return figure.update_layout(xaxis={"range": [0, x_max]}, yaxis={"range": [-y_max, y_max]})


def list_estimated_terms(fit: Fit) -> list[str]:
    """Return the names of the coefficients that have DFBETAS, with the intercept last."""
    return sorted(fit.coefficients["estimate"].dropna().index, key=INTERCEPT.__eq__)


def dfbetas_plot(fit: Fit, term: str | None = None, marked: MarkedRows = ()) -> FigureSpec:
    """Plot each row's DFBETAS for one coefficient.

    Parameters
    ----------
    fit : Fit
        A least-squares fit.
    term : str, optional
        The coefficient name. Defaults to the first slope.
    marked : collection, optional
        Index labels of the rows to highlight.

    Returns
    -------
    Figure
        DFBETAS by row position, with reference lines at ±2/√n.
    """
    rowwise.require_least_squares(fit)
    term = list_estimated_terms(fit)[0] if term is None else term
    dfbetas = rowwise.compute_dfbetas(fit, term)
    figure = style.create_figure(_("Position among the rows used"), _("DFBETAS of {term}", term=term))
    add_rows(figure, fit, np.arange(1, len(dfbetas) + 1), dfbetas, marked)
    for multiplier in (-2, 2):
        figure.add_reference_line("y", multiplier / fit.sample.n**0.5, REFERENCE_LINE)
    return figure.update_layout(xaxis={"exponentformat": "none"})
