"""A chart of any table of estimates with intervals."""

import pandas as pd

from regkit.figures.coefficients import MAX_TERMS, add_intervals
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.rows import add_footnote
from regkit.figures.style import BLUE, create_category_figure
from regkit.messages import Message, _


def estimate_plot(table: pd.DataFrame, title: Message, shows_zero: bool) -> FigureSpec:
    """Plot the first rows of `table`, which has the columns of a coefficient table, on an axis `title`."""
    visible_rows = table.reindex(columns=["estimate", "ci_low", "ci_high"]).head(MAX_TERMS)
    margin, names = {"t": 28, "b": 85}, list(visible_rows.index)
    height = sum(margin.values()) + 34 * max(len(names), 3)
    x_axis = {"zeroline": shows_zero, "rangemode": "tozero" if shows_zero else "normal", "showgrid": True}
    figure = create_category_figure(title, names, height, 36, margin=margin, xaxis=x_axis)
    add_intervals(figure, visible_rows, [BLUE] * len(names))
    if len(names) < len(table):
        add_footnote(figure, _("The first {shown} of {total} rows.", shown=len(names), total=len(table)))
    return figure
