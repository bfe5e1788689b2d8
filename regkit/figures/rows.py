"""Scatter traces of a model's rows, with row identifiers, highlighting and downsampling."""

from collections.abc import Collection, Sequence
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from regkit.figures import style
from regkit.figures.figure_spec import FigureSpec, Trace
from regkit.messages import Message, _, get_language
from regkit.models.model import Model
from regkit.tables import Table

RowIndices = NDArray[np.intp]
# Index labels of the rows to highlight.
MarkedRows = Collection[Any]
TAIL_SAMPLE_SIZE = 600
MAX_CACHED_LABEL_LISTS = 4
# By table, then by language and rows. An entry is freed with its table.
_hover_labels: WeakKeyDictionary[Table, dict[tuple[Any, ...], list[str]]] = WeakKeyDictionary()


def build_marked_mask(model: Model, marked: MarkedRows) -> NDArray[np.bool_]:
    index = model.sample.index
    return index.isin(list(marked)) if len(marked) else np.zeros(len(index), dtype=bool)


def select_visible_rows(model: Model, *values: ArrayLike, marked: MarkedRows = ()) -> RowIndices:
    """Return the indices of the rows to plot: all of them, up to `MAX_POINTS`.

    Above that, return a random sample plus the `marked` rows, the most influential rows and the extremes of
    each array in `values`.
    """
    n = len(model.sample.index)
    if n <= style.MAX_POINTS:
        return np.arange(n)
    influence = model.observations.get("cooks_distance", model.observations["residual"])
    scores = [np.nan_to_num(np.asarray(array).astype(float, copy=False)) for array in (*values, influence)]
    marked_indices = np.flatnonzero(build_marked_mask(model, marked))
    # Include the extremes of progressively sparser subsets, or the tails would look like separate clusters.
    tail_indices = [
        stride
        * style.downsample_indices(
            len(scores[0][::stride]), *(array[::stride] for array in scores), max_count=TAIL_SAMPLE_SIZE
        )
        for stride in (1, 3, 11, 37, 127)
        if n > stride * style.MAX_POINTS
    ]
    random_indices = style.downsample_indices(
        n, max_count=style.MAX_POINTS - TAIL_SAMPLE_SIZE * len(tail_indices)
    )
    return np.unique(
        np.concatenate(
            [random_indices, *tail_indices, marked_indices[style.downsample_indices(len(marked_indices))]]
        )
    )


def build_row_identifiers(model: Model, row_indices: RowIndices) -> dict[str, Any]:
    """Return the `customdata` (index labels) and `hovertext` (row labels) of the rows at `row_indices`."""
    index = model.sample.index[row_indices]
    return {
        "customdata": index.to_numpy() if index.dtype.kind in "iu" else [str(row) for row in index],
        "hovertext": _format_hover_labels(model.sample.table, index),
    }


def _format_hover_labels(table: Table, index: pd.Index) -> list[str]:
    """Return the escaped labels of the rows `index`. They are cached, as each refit plots the same rows."""
    labels_by_rows, key = _hover_labels.setdefault(table, {}), (get_language(), *index.tolist())
    if (labels := labels_by_rows.get(key)) is None:
        if len(labels_by_rows) >= MAX_CACHED_LABEL_LISTS:
            labels_by_rows.clear()
        labels = labels_by_rows[key] = [style.escape_text(label) for label in table.build_row_labels(index)]
    return list(labels)


def describe_downsampling(model: Model, row_indices: RowIndices) -> Message | None:
    """Return a note on how `row_indices` were sampled, or None if all rows are plotted."""
    if len(model.sample.index) == model.sample.n <= style.MAX_POINTS:
        return None
    if not model.sample.holds_all_rows and np.asarray(model.sample.typical)[row_indices].all():
        return _(
            "{shown} rows drawn, from a random sample of the {n}. Estimates use all rows.",
            shown=len(row_indices),
            n=model.sample.n,
        )
    return _(
        "{shown} of {n} rows drawn, extreme and influential ones included. Estimates use all rows.",
        shown=len(row_indices),
        n=model.sample.n,
    )


def _get_axis_title(figure: FigureSpec, axis: str) -> str | None:
    return cast("str | None", figure.layout[f"{axis}axis"]["title"]["text"])


def add_footnote(figure: FigureSpec, note: Message | None) -> None:
    """Append `note` to the x axis title, where it covers no point and is included in exported images."""
    if note is not None:
        lines = style.escape_text(note).replace(". ", ".<br>")
        title = f"{_get_axis_title(figure, 'x') or ''}<br><span style='font-size:10px'>{lines}</span>"
        figure.update_layout(xaxis={"title": {"text": title}})


def add_foreground_trace(figure: FigureSpec, trace: Trace) -> None:
    """Add `trace` above the existing traces, using WebGL if any of them does, as WebGL covers SVG."""
    is_webgl = any(existing_trace["type"] == "scattergl" for existing_trace in figure.data)
    figure.add_traces({**trace, "type": "scattergl"} if is_webgl else trace)


def add_rows(
    figure: FigureSpec,
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    marked: MarkedRows = (),
    groups: tuple[NDArray[np.intp], Sequence[str]] | None = None,
    **trace: Any,
) -> RowIndices:
    """Add the rows of `model` to `figure` as points, and return the indices of those plotted.

    `x` and `y` have one value per row. `groups` is a pair of each row's level code and the level labels.
    """
    x_values, y_values = np.asarray(x), np.asarray(y)
    visible_rows = select_visible_rows(model, x_values, y_values, marked=marked)
    visible_rows = visible_rows[np.isfinite(x_values[visible_rows]) & np.isfinite(y_values[visible_rows])]
    axis_titles = [_get_axis_title(figure, axis) or axis for axis in "xy"]
    hover_template = "<br>".join(
        f"{name} = %{{{axis}{'' if values.dtype.kind == 'M' else ':,.6~r'}}}"
        for name, axis, values in zip(axis_titles, "xy", (x_values, y_values), strict=True)
    )

    def add_points(row_indices: RowIndices, **trace_options: Any) -> None:
        trace_options = {
            "hovertemplate": f"<b>%{{hovertext}}</b><br>{hover_template}<extra></extra>",
            **trace_options,
        }
        scatter_trace = style.build_scatter_trace(
            x_values[row_indices],
            y_values[row_indices],
            **build_row_identifiers(model, row_indices),
            **trace_options,
        )
        add_foreground_trace(figure, scatter_trace)

    if groups is None:
        add_points(visible_rows, **trace)
    else:
        for code, label in enumerate(groups[1]):
            colour = style.PALETTE[code % len(style.PALETTE)]
            trace_options = {
                "name": style.escape_text(label),
                "legendgroup": str(code),
                "marker": {"color": colour},
            }
            add_points(
                visible_rows[groups[0][visible_rows] == code],
                **{"showlegend": True, **trace_options, **trace},
            )
    if (marked_indices := visible_rows[build_marked_mask(model, marked)[visible_rows]]).size:
        marked_style = {
            "color": style.MARKED_COLOUR,
            "size": 10,
            "opacity": 1,
            "line": {"width": 1.5, "color": "#5A2747"},
        }
        add_points(
            marked_indices,
            marker={**marked_style, "symbol": "diamond"},
            name=style.escape_text(_("Selected")),
        )
    add_footnote(figure, describe_downsampling(model, visible_rows))
    return visible_rows
