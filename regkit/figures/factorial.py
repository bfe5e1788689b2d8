"""The half-normal plot of a two-level design."""

import numpy as np

from regkit.figures.figure_spec import FigureSpec
from regkit.figures.style import BLUE, DASHED_LINE, GREY, RED, create_figure, escape_text
from regkit.messages import _, format_number
from regkit.models.printing import truncate_text
lazy from regkit.models.factorial import FactorialEffects


def half_normal_plot(effects: FactorialEffects) -> FigureSpec:
    """Plot the size of each effect against its half-normal quantile. Null effects follow the line.

    Parameters
    ----------
    effects : FactorialEffects
        The result of `estimate_factorial_effects`.
    """
    points = effects.half_normal_points
    limit = 1.08 * points["quantile"].max()
    figure = create_figure(_("Half-normal quantile"), _("Size of the effect"), xaxis={"range": [0, limit]})
    is_active = points["magnitude"] > effects.margin_of_error
    for rows, colour, mode in (
        (points[~is_active], BLUE, "markers"),
        (points[is_active], RED, "markers+text"),
    ):
        figure.add_trace(
            x=rows["quantile"].to_numpy(),
            y=rows["magnitude"].to_numpy(),
            mode=mode,
            marker={"color": colour, "size": 9},
            text=[escape_text(truncate_text(label, 30)) for label in rows.index],
            textposition="top left",
            hovertext=[
                escape_text(f"{label}: {format_number(size)}") for label, size in rows["magnitude"].items()
            ],
            hoverinfo="text",
            showlegend=False,
        )
    if np.isnan(effects.pseudo_standard_error):
        return figure
    for name, y, line in (
        (_("Noise alone"), [0, limit * effects.pseudo_standard_error], {"color": GREY, "width": 1.5}),
        (_("Margin for one effect"), [effects.margin_of_error] * 2, DASHED_LINE | {"dash": "dot"}),
        (_("Margin for all"), [effects.simultaneous_margin_of_error] * 2, DASHED_LINE),
    ):
        figure.add_trace(x=[0, limit], y=y, mode="lines", line=line, name=escape_text(name), hoverinfo="skip")
    return figure
