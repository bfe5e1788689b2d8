"""Charts of a fit with absorbed fixed effects."""

import numpy as np

from regkit.figures.figure_spec import FigureSpec
from regkit.figures.style import BLUE, DASHED_LINE, GREY, create_figure, escape_text
from regkit.messages import _
lazy from regkit.models.estimators.least_squares.absorbed.event_study import EventStudy

MAX_PERIOD_LABELS = 9


def event_study_plot(study: EventStudy) -> FigureSpec:
    """Plot the gap between treated and other units in each period, with its interval.

    Parameters
    ----------
    study : EventStudy
        The result of `fit.estimate_event_study()`.
    """
    table = study.estimates
    times, labels = table["relative_time"].to_numpy(), list(map(escape_text, table.index))
    stride = -(-len(times) // MAX_PERIOD_LABELS)
    figure = create_figure(
        study.time,
        _("Gap in {response}", response=study.response),
        340,
        xaxis={"tickvals": times[::stride].tolist(), "ticktext": labels[::stride], "zeroline": False},
    )
    for mask, colour, name in ((times < 0, GREY, _("Before")), (times >= 0, BLUE, _("Treated"))):
        rows = table[mask]
        hover_texts = [
            _("{name}: {estimate} ({low} to {high})", name=label, estimate=estimate, low=low, high=high)
            if np.isfinite(low)
            else _("{name}: {estimate}", name=label, estimate=estimate)
            for label, estimate, low, high in rows[["estimate", "ci_low", "ci_high"]].itertuples()
        ]
        figure.add_trace(
            x=times[mask],
            y=rows["estimate"].to_numpy(),
            error_y={
                "array": (rows["ci_high"] - rows["estimate"]).fillna(0).to_numpy(),
                "color": colour,
                "width": 0,
            },
            mode="markers",
            marker={"color": colour, "size": 10},
            name=escape_text(name),
            hovertext=list(map(escape_text, hover_texts)),
            hoverinfo="text",
        )
    return figure.add_reference_line("y", 0, DASHED_LINE).add_reference_line("x", -0.5, DASHED_LINE)
