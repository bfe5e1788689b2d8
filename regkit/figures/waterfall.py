"""The waterfall that leads from the average prediction to one row's prediction."""

import numpy as np

from regkit.figures.figure_spec import FigureSpec
from regkit.figures.style import BLUE, DASHED_LINE, GREY, ORANGE, create_category_figure
from regkit.messages import _, format_number, ngettext
from regkit.models.inference.marginal.explanation import Explanation

MAX_BARS = 10


def build_waterfall_chart(explanation: Explanation) -> FigureSpec:
    """Return one bar for each of the largest contributions, each starting where the last one ends."""
    contributions, average = explanation.contributions, explanation.average
    count = len(contributions) if len(contributions) <= MAX_BARS else MAX_BARS - 1
    labels = [explanation.format_input(str(name)) for name in contributions.index[:count]]
    changes = contributions.to_numpy()[:count]
    if other_count := len(contributions) - count:
        labels.append(ngettext("{n} other predictor", "{n} other predictors", other_count))
        changes = np.append(changes, contributions.iloc[count:].sum())
    ends = average + np.append(0, changes.cumsum())
    names = [str(label) for label in (_("Average"), *labels, _("Prediction"))]
    margin = 0.22 * (np.ptp(ends) or abs(average) or 1)
    figure = create_category_figure(
        explanation.response,
        names,
        90 + 30 * len(names),
        max_length=30,
        margin={"t": 24},
        xaxis={"range": [ends.min() - margin, ends.max() + margin]},
    )
    shared = {"showlegend": False, "hoverinfo": "skip", "cliponaxis": False}
    figure.add_trace(
        type="bar",
        orientation="h",
        base=ends[:-1],
        x=changes,
        y=np.arange(1, len(changes) + 1),
        width=0.7,
        marker={"color": np.where(changes > 0, BLUE, ORANGE)},
        text=["+" * bool(change > 0) + format_number(change, 3) for change in changes],
        textposition="outside",
        constraintext="none",
        **shared,
    )
    figure.add_trace(
        x=ends[[0, -1]],
        y=[0, len(names) - 1],
        mode="markers+text",
        marker={"color": GREY, "size": 11, "symbol": "diamond"},
        text=[format_number(value, 4) for value in ends[[0, -1]]],
        textposition="middle right",
        **shared,
    )
    return figure.add_reference_line("x", average, DASHED_LINE | {"width": 1})
