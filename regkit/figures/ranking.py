"""Charts for model comparison: held-out errors, and the selection criterion by model size."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from regkit.figures.figure_spec import FigureSpec
from regkit.figures.style import BLUE, GREEN, GREY, RED, create_category_figure, create_figure, escape_text
from regkit.messages import _, format_number
from regkit.models.printing import HEADINGS, truncate_text

if TYPE_CHECKING:
    from regkit.models.comparison.compare import Comparison
    from regkit.models.comparison.contest import Contest
    from regkit.models.comparison.selection import Selection


def standings_chart(result: Comparison | Contest) -> FigureSpec:
    """Plot the held-out RMSE of each model.

    Parameters
    ----------
    result : Comparison or Contest
        The result of `compare` or `contest`.

    Returns
    -------
    Figure
        One row per model. Each error bar is the confidence interval of the difference from the best
        model, whose RMSE is the dashed line.
    """
    ranking = result.ranking
    table = ranking.table.sort_values("rmse")
    labels = [str(ranking.labels[name]) for name in table.index]
    figure = create_category_figure(
        _("Held-out RMSE (less is better)"), labels, 130 + 36 * len(table), 32, yaxis={"showgrid": True}
    )
    tick_labels = np.array(figure.layout["yaxis"]["ticktext"])
    recommended_mask, tied_mask = table.index == ranking.recommended, table["too_close"].to_numpy()
    off_scale_mask, x_range = _find_off_scale_models(table)
    for row_mask, name, colour, symbol in (
        (recommended_mask, _("Recommended"), GREEN, "diamond"),
        (tied_mask & ~recommended_mask, _("Too close to call"), BLUE, "circle"),
        (~tied_mask & ~off_scale_mask, _("Worse"), GREY, "circle"),
    ):
        if row_mask.any():
            subset = table[row_mask]
            margins = (subset["difference_high"] - subset["difference"]).to_numpy()
            figure.add_trace(
                x=subset["rmse"].to_numpy(),
                y=np.flatnonzero(row_mask),
                mode="markers",
                name=escape_text(name),
                text=tick_labels[row_mask],
                marker={"color": colour, "size": 12 if symbol == "diamond" else 10, "symbol": symbol},
                error_x={"array": margins, "color": colour, "thickness": 2, "width": 0},
                hovertemplate="%{text}: <b>%{x:.5~g}</b><extra></extra>",
            )
    if off_scale_mask.any():
        figure.add_trace(
            x=np.full(off_scale_mask.sum(), x_range[1] - 0.02 * (x_range[1] - x_range[0])),
            y=np.flatnonzero(off_scale_mask),
            mode="markers+text",
            text=[format_number(rmse, 4) for rmse in table["rmse"][off_scale_mask]],
            textposition="middle left",
            marker={"color": GREY, "size": 11, "symbol": "triangle-right"},
            showlegend=False,
            hoverinfo="skip",
        )
        figure.update_layout(xaxis={"range": x_range})
    return figure.add_reference_line("x", table["rmse"].min(), {"color": GREY, "dash": "dash", "width": 1})


def _find_off_scale_models(table: pd.DataFrame) -> tuple[np.ndarray, list[float]]:
    """Return a mask of the off-scale models, and the x range without them (empty if there are none).

    A model is off scale if including its RMSE would make the other error bars too short to see. `table`
    must be sorted by RMSE.
    """
    best_rmse = table["rmse"].iloc[0]
    lows, highs = (
        best_rmse + table[bound_column].fillna(table["difference"])
        for bound_column in ("difference_low", "difference_high")
    )
    for visible_count in range(2, len(table)):
        low, high = lows.iloc[:visible_count].min(), highs.iloc[:visible_count].max()
        width = max(high - low, 0.02 * best_rmse)
        if (
            table["rmse"].iloc[visible_count] > high + 4 * width > high
            and not table["too_close"].iloc[visible_count:].any()
        ):
            return np.arange(len(table)) >= visible_count, [low - 0.1 * width, low + 1.4 * width]
    return np.zeros(len(table), dtype=bool), []


def selection_chart(selection: Selection, size: int | None = None) -> FigureSpec:
    """Plot the criterion of the best subset of each size, and mark `size` (default: the selected one)."""
    table, size = selection.table, selection.size if size is None else size
    scores = table["cv_rmse" if selection.criterion == "cv" else selection.criterion]
    figure = create_figure(_("Number of slopes"), HEADINGS[str(scores.name)], height=320, showlegend=False)
    figure.add_trace(
        x=table.index.to_numpy(),
        y=scores.to_numpy(),
        mode="lines+markers",
        line={"color": BLUE},
        text=[escape_text(truncate_text(" + ".join(terms), 70)) for terms in table["terms"]],
        hovertemplate="<b>%{y:.6~g}</b><br>%{text}<extra></extra>",
    )
    figure.add_trace(
        x=[size], y=[scores[size]], mode="markers", marker={"color": RED, "size": 13}, hoverinfo="skip"
    )
    return figure.update_layout(xaxis={"dtick": 1 if table.index[-1] <= 12 else None})
