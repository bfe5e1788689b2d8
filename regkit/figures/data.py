"""Exploratory charts of a table: distributions, missing values and associations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from regkit.expressions import encode_display_labels, infer_kind, to_numbers
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.style import (
    BLUE,
    GREY,
    MAX_SVG_POINTS,
    POINT_COLOUR,
    RED,
    build_category_axis,
    create_category_figure,
    create_figure,
    escape_text,
    get_column_colour,
    to_rgba,
)
from regkit.messages import _, format_number
from regkit.models.printing import truncate_text
from regkit.tables.associations import Associations, sample_rows
from regkit.tables.table import TableLike, as_table

MAX_BARS = 25


def _build_bar_chart(values: pd.Series, title: str, **trace: object) -> FigureSpec:
    """Return a horizontal bar chart of `values`, labelled by their index."""
    names = values.index.tolist()
    figure = create_category_figure(title, names, 110 + 26 * len(names))
    hover_labels = [f"{escape_text(str(name))}<br>{format_number(value)}" for name, value in values.items()]
    return figure.add_trace(
        type="bar", x=values.to_numpy(), orientation="h", hovertext=hover_labels, hoverinfo="text", **trace
    )


def distribution_chart(data: TableLike, name: str) -> FigureSpec:
    """Plot the distribution of one column.

    Parameters
    ----------
    data : Table or DataFrame
        The table. A large table is represented by its random sample.
    name : str
        The column name.

    Returns
    -------
    Figure
        A histogram, or for a categorical column the counts of the most frequent levels.
    """
    table = as_table(data).load_sample()
    frame, count_title = table.frame, _("Rows")
    if len(frame) < table.row_count:
        count_title = _("Rows in a sample of {count}", count=len(frame))
    column, colour = frame[name], get_column_colour(frame.columns, name)
    if infer_kind(column) == "category":
        level_counts = column.value_counts()
        return _build_bar_chart(
            level_counts[level_counts > 0].head(MAX_BARS), str(count_title), marker={"color": colour}
        )
    values = to_numbers(column)
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    bin_count = int(np.clip(2 * len(values) ** (1 / 3), 8, 60))
    if high - low < 2 * bin_count and (values == np.round(values)).all():
        edges = np.arange(-0.5, high - low + 1) + low
    else:
        edges = np.linspace(low, high, bin_count + 1) if high > low else low + np.array([-0.5, 0.5])
    bin_counts, centres = np.histogram(values, edges)[0], edges[:-1] / 2 + edges[1:] / 2
    x = pd.to_datetime(centres * 86_400, unit="s") if infer_kind(column) == "date" else centres
    return create_figure(name, count_title, height=300, bargap=0.04).add_trace(
        type="bar", x=x, y=bin_counts, name="", marker={"color": colour}
    )


def correlation_heatmap(correlations: pd.DataFrame) -> FigureSpec:
    """Plot a correlation matrix.

    Parameters
    ----------
    correlations : DataFrame
        A square matrix, labelled by column name.

    Returns
    -------
    Figure
        A heatmap, with values printed in the cells for up to 12 columns.
    """
    names, k = correlations.columns.tolist(), len(correlations)
    tick_stride = -(-k // 30)
    figure = create_figure(
        height=int(np.clip(160 + 34 * k, 340, 700)),
        xaxis=build_category_axis(names, stride=tick_stride),
        yaxis=build_category_axis(names, stride=tick_stride) | {"autorange": "reversed"},
    )
    escaped_names = [escape_text(name) for name in names]
    return figure.add_trace(
        type="heatmap",
        z=correlations.to_numpy(dtype=np.float32),
        zmin=-1,
        zmax=1,
        colorscale=[(0, RED), (0.5, "#F4F4F4"), (1, BLUE)],
        colorbar={"thickness": 12, "outlinewidth": 0},
        xgap=int(k <= 30),
        ygap=int(k <= 30),
        texttemplate="%{z:.2f}" if k <= 12 else None,
        hovertext=[[f"{row} × {column}" for column in escaped_names] for row in escaped_names],
        hovertemplate="%{hovertext}<br>r = %{z:.3f}<extra></extra>",
        hoverongaps=False,
    )


def missing_map(data: TableLike, names: Sequence[str]) -> FigureSpec:
    """Plot the location of missing values in the file.

    Parameters
    ----------
    data : Table or DataFrame
        The table. A large table is represented by its random sample.
    names : sequence of str
        The columns to show.

    Returns
    -------
    Figure
        A heatmap of the fraction missing in at most 400 bins of consecutive rows.
    """
    table = as_table(data).load_sample()
    missing_mask, n = table.frame[list(names)].isna().to_numpy(), len(table.frame)
    bin_starts = np.arange(0, n, -(-n // 400))
    missing_fractions = (
        np.add.reduceat(missing_mask, bin_starts, dtype=np.int64) / np.diff([*bin_starts, n])[:, None]
    )
    line_numbers = (
        bin_starts + 1 if table.lines is None else table.lines.loc[table.frame.index[bin_starts]].to_numpy()
    )
    title = _("Line")
    if table.is_large:
        line_numbers, title = (
            table.frame.index[bin_starts] + 1,
            _("Row, in a random sample of {count}", count=n),
        )
    figure = create_category_figure(title, names, 120 + 26 * len(names))
    return figure.add_trace(
        type="heatmap",
        x=line_numbers,
        z=missing_fractions.T.astype(np.float32),
        zmin=0,
        zmax=1,
        # The colour stop at 1e-6 keeps a single missing value visible in a large bin.
        colorscale=[(0, to_rgba(GREY, 0.15)), (1e-6, to_rgba(RED, 0.35)), (1, RED)],
        showscale=False,
        ygap=3,
        hovertemplate="%{x:d}<br>%{z:.0%}<extra></extra>",
    )


def association_bars(associations: Associations) -> FigureSpec:
    """Plot the 15 predictors with the strongest univariate association with the response.

    Parameters
    ----------
    associations : Associations
        The result of `regkit.tables.associations.associations`.

    Returns
    -------
    Figure
        One bar per predictor, coloured by the sign of its correlation.
    """
    ranking = associations.ranking.head(15)
    figure = _build_bar_chart(
        ranking["strength"], str(_("Strength of association with {name}", name=associations.response))
    )
    signs = np.sign(ranking["correlation"].fillna(0).to_numpy())
    base_trace = figure.data.pop()
    for sign, colour, label in (
        (1, BLUE, _("Rises with it")),
        (-1, RED, _("Falls with it")),
        (0, GREY, _("Categories")),
    ):
        if ranking["strength"][signs == sign].any():
            strengths = np.where(signs == sign, ranking["strength"], np.nan)
            figure.add_traces(
                {**base_trace, "x": strengths, "name": escape_text(label), "marker": {"color": colour}}
            )
    return figure.update_layout(barmode="overlay", showlegend=True, xaxis={"range": (0, 1)})


def scatter_matrix(data: TableLike, names: Sequence[str]) -> FigureSpec:
    """Plot each pair of columns, using at most 1,500 rows.

    Parameters
    ----------
    data : Table or DataFrame
        The table.
    names : sequence of str
        The columns to show. The last is on the y axis of the bottom row.

    Returns
    -------
    Figure
        A lower-triangular grid of scatter plots.
    """
    table = as_table(data).load_sample()
    frame, k = sample_rows(table.frame[list(names)], MAX_SVG_POINTS), len(names) - 1
    hover_labels = [escape_text(name) for name in table.format_row_labels(frame.index)]
    column_values: list[np.ndarray] = []
    axes: list[Any] = []
    for name, column in frame.items():
        axis: dict[str, object] = {"title": {"text": escape_text(truncate_text(str(name), 20))}, "nticks": 5}
        if infer_kind(column) == "category":
            codes, labels = encode_display_labels(column)
            jitter = np.random.default_rng(len(column_values)).uniform(-0.2, 0.2, len(codes))
            column, axis = (
                np.where(codes < 0, np.nan, codes + jitter),
                axis | build_category_axis(labels, stride=-(-len(labels) // 6) or 1),
            )
        # At nanosecond resolution, NaT would reach the browser as a date in 1677.
        column_values.append(np.asarray(column.dt.as_unit("us") if column.dtype.kind == "M" else column))
        axes.append(axis)
    grid = {"rows": k, "columns": k, "pattern": "coupled", "xgap": 0.08, "ygap": 0.08}
    axis_suffixes = ["", *map(str, range(2, k + 1))]
    layout = {f"{axis}axis{axis_suffixes[i]}": axes[i + (axis == "y")] for axis in "xy" for i in range(k)}
    marker = {"color": POINT_COLOUR, "size": 4 if len(frame) > 300 else 6, "opacity": 0.7}
    trace_style = {
        "mode": "markers",
        "marker": marker,
        "hovertext": hover_labels,
        "name": "",
        "showlegend": False,
    }
    trace_type = "scattergl" if len(frame) * k * k > 4 * MAX_SVG_POINTS else "scatter"
    figure = create_figure(height=max(360, 170 * k), grid=grid, **layout)
    for grid_row, grid_column in zip(*np.tril_indices(k), strict=True):
        figure.add_trace(
            type=trace_type,
            x=column_values[grid_column],
            y=column_values[grid_row + 1],
            xaxis=f"x{axis_suffixes[grid_column]}",
            yaxis=f"y{axis_suffixes[grid_row]}",
            **trace_style,
        )
    return figure
