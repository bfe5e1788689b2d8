"""Chart of the labelled coefficient paths, above a panel of the path's errors."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from regkit.figures.figure_spec import FigureSpec
from regkit.figures.style import GREY, build_axis_title, escape_text, get_coefficient_colour, to_rgba
from regkit.figures.validation import (
    BOTTOM_MARGIN,
    TOP_MARGIN,
    PlotlyDicts,
    build_click_targets,
    build_error_panel,
    resolve_path_and_model,
    to_axis_values,
    to_layout_coordinate,
)
from regkit.messages import Message, _
from regkit.models.estimators.paths.path_findings import find_largest_terms
from regkit.models.printing import truncate_text
from regkit.solvers import Array

if TYPE_CHECKING:
    from regkit.models.estimators.paths.path import Path
    from regkit.models.estimators.paths.path_model import PathModel

MAX_LABELS = 14
MAX_LINES = 120
MAX_LABEL_LENGTH = 18
# In pixels.
HEIGHT, LABEL_HEIGHT, LEADER_LENGTH = 490, 14, 22
# Panel boundaries, as fractions of the plot height.
ERROR_PANEL_TOP, COEFFICIENT_PANEL_BOTTOM = 0.33, 0.4
COEFFICIENT_PANEL_HEIGHT = (1 - COEFFICIENT_PANEL_BOTTOM) * (HEIGHT - TOP_MARGIN - BOTTOM_MARGIN)


class _LineLabel(NamedTuple):
    name: str
    colour: str
    # The anchor point on the line: its index along the path, and its coefficient value.
    path_index: int
    y: float
    # The label's offset above the anchor point, in pixels.
    y_offset: float


def path_chart(path: Path, model: PathModel | None = None) -> FigureSpec:
    """Plot the standardised coefficients and the held-out error along a path.

    Parameters
    ----------
    path : Path
        A fitted path.
    model : PathModel, optional
        The model to mark. Defaults to the best one if `path` is cross-validated.

    Returns
    -------
    Figure
        A coefficient panel above an error panel, with a shared tuning axis.
    """
    path, model = resolve_path_and_model(path, model)
    lines, labels, y_range = _build_coefficient_lines(path, _select_plotted_terms(path, model))
    y_axis = {
        "domain": (COEFFICIENT_PANEL_BOTTOM, 1),
        "anchor": "x",
        "title": build_axis_title(_("Coefficient per standard deviation")),
        "range": y_range,
        "zeroline": True,
        "fixedrange": True,
    }
    margin = {
        "l": 88,
        "r": 30 + 7 * min(max((len(label.name) for label in labels), default=0), MAX_LABEL_LENGTH),
    }
    # Annotations dominate the rendering time, so only labels inside the plot or with a tooltip use them.
    margin_labels = [
        label for label in labels if label.path_index == -1 and len(label.name) <= MAX_LABEL_LENGTH
    ]
    annotations = [_build_annotation(path, label) for label in labels if label not in margin_labels]
    label_trace, leaders = _build_margin_labels(
        path, margin_labels, (y_range[1] - y_range[0]) / COEFFICIENT_PANEL_HEIGHT
    )
    figure = build_error_panel(
        path,
        model,
        HEIGHT,
        ERROR_PANEL_TOP,
        yaxis2=y_axis,
        annotations=annotations,
        shapes=leaders,
        margin=margin,
    )
    return figure.add_traces(*lines, label_trace, build_click_targets(path, "y2"))


def describe_omitted_lines(path: Path) -> list[Message]:
    """Return one message if `path` has more than `MAX_LINES` nonzero terms, else an empty list."""
    nonzero_count = int(path.standardized.to_numpy().any(axis=0).sum())
    message = _("The {count} main lines of {total} are drawn.", count=MAX_LINES, total=nonzero_count)
    return [message] * (nonzero_count > MAX_LINES)


def _select_plotted_terms(path: Path, model: PathModel | None) -> list[str]:
    """Return at most `MAX_LINES` term names, in order of priority.

    The order is: largest in `model`, largest in the one-standard-error model, largest at any penalty, then
    the path's leading terms.
    """
    model_terms = find_largest_terms(model, MAX_LABELS // 2) if model else []
    one_se_terms = find_largest_terms(path.at("one_se"), 3) if path.tuned.validation else []
    peaks = np.abs(path.standardized.to_numpy()).max(axis=0)
    peak_terms = [path.design.names[j] for j in np.argsort(-peaks, kind="stable")[:3] if peaks[j]]
    return list(dict.fromkeys([*model_terms, *one_se_terms, *peak_terms, *path.leading(MAX_LINES)]))[
        :MAX_LINES
    ]


def _build_coefficient_lines(
    path: Path, names: list[str]
) -> tuple[PlotlyDicts, list[_LineLabel], tuple[float, float]]:
    """Return the traces of the terms `names`, their labels, and the y range."""
    table, x = path.standardized, to_axis_values(path, path.tuned.values)
    column_indices = table.columns.get_indexer(names)
    coefficients = table.to_numpy()[:, column_indices].T
    low, high = coefficients.min(initial=0.0), coefficients.max(initial=0.0)
    padding = 0.05 * (high - low) or 1.0
    low, high = low - padding, high + padding
    trace_options = {"yaxis": "y2", "hoverinfo": "skip", "showlegend": False}
    trace_options["mode"] = "lines" if len(x) > 1 else "markers"
    lines: PlotlyDicts = []
    # When there are many lines, those that stay near zero get no label.
    peaks = np.abs(coefficients).max(axis=1) / (high - low)
    labelled_indices = np.flatnonzero((peaks > 0.01) | (len(names) <= MAX_LABELS // 2))[:MAX_LABELS]
    if len(unlabelled := np.delete(coefficients, labelled_indices, axis=0)):
        # One NaN-separated trace renders much faster than one trace per term.
        y = np.hstack([unlabelled, np.full((len(unlabelled), 1), np.nan)]).ravel()
        # Most paths have long runs of zeros, which need only their endpoints.
        vertex_mask = (y != 0) | (np.roll(y, 1) != 0) | (np.roll(y, -1) != 0)
        coordinates = {"x": np.tile(np.append(x, np.nan), len(unlabelled))[vertex_mask], "y": y[vertex_mask]}
        lines.append({**trace_options, **coordinates, "line": {"color": to_rgba(GREY, 0.35), "width": 1}})

    coefficients = coefficients[labelled_indices]
    # A line that returns to zero is indistinguishable at its end, so it is labelled at its peak.
    at_peak = (coefficients[:, -1] == 0) & (peaks[labelled_indices] > 0.15)
    pixel_y, y_offsets = (
        (coefficients[~at_peak, -1] - low) / (high - low) * COEFFICIENT_PANEL_HEIGHT,
        np.zeros(len(coefficients)),
    )
    # Reserve one label height at the top for the toolbar.
    y_offsets[~at_peak] = _resolve_label_overlaps(pixel_y, COEFFICIENT_PANEL_HEIGHT - LABEL_HEIGHT) - pixel_y
    labels = []
    for column_index, line, y_offset, is_at_peak in zip(
        column_indices[labelled_indices], coefficients, y_offsets, at_peak, strict=True
    ):
        name = path.design.names[column_index]
        colour = get_coefficient_colour(path.sample, column_index)
        lines.append(
            {
                **trace_options,
                "x": x,
                "y": line,
                "name": escape_text(name),
                "line": {"color": colour, "width": 2},
            }
        )
        path_index = int(np.abs(line).argmax()) if is_at_peak else -1
        labels.append(
            _LineLabel(
                name,
                colour,
                path_index,
                line[path_index],
                4 * np.sign(line[path_index]) if is_at_peak else y_offset,
            )
        )
    return lines, labels, (low, high)


def _build_annotation(path: Path, label: _LineLabel) -> dict[str, Any]:
    """Return a Plotly annotation for `label`, with the full name as a tooltip if it is truncated."""
    truncated_name = truncate_text(label.name, MAX_LABEL_LENGTH)
    text_options = {
        "text": escape_text(truncated_name),
        "hovertext": escape_text(label.name) if truncated_name != label.name else None,
    }
    position = {
        "x": to_layout_coordinate(path, path.tuned.values[label.path_index]),
        "y": label.y,
        "yref": "y2",
    }
    position |= {"xanchor": "left", "ax": LEADER_LENGTH, "ay": -label.y_offset}
    leader_style = {
        "arrowhead": 0,
        "arrowwidth": 0.7,
        "arrowcolor": label.colour,
        "standoff": 2,
        "borderpad": 0,
    }
    return {**text_options, **position, **leader_style, "font": {"color": label.colour}}


def _build_margin_labels(
    path: Path, labels: list[_LineLabel], units_per_pixel: float
) -> tuple[dict[str, Any], PlotlyDicts]:
    """Return a text trace of `labels` in the right margin, and the shapes of their leader lines.

    `units_per_pixel` converts pixel offsets to y axis units.
    """
    end_x, label_positions = (
        float(to_axis_values(path, path.tuned.values[-1])),
        [label.y + label.y_offset * units_per_pixel for label in labels],
    )
    label_trace = {
        "x": [end_x] * len(labels),
        "y": label_positions,
        "yaxis": "y2",
        "text": [escape_text(label.name) for label in labels],
        "textfont": {"color": [label.colour for label in labels]},
        "textposition": "middle right",
        # A transparent marker offsets the text from its leader line.
        "mode": "markers+text",
        "marker": {"size": 1.6 * LEADER_LENGTH, "color": "rgba(0,0,0,0)"},
        "cliponaxis": False,
        "hoverinfo": "skip",
        "showlegend": False,
    }
    leader_options = {
        "type": "line",
        "xref": "paper",
        "xsizemode": "pixel",
        "xanchor": 1,
        "x0": -5,
        "x1": LEADER_LENGTH - 9,
    }
    leaders = [
        {
            **leader_options,
            "yref": "y2",
            "y0": label.y,
            "y1": label_y,
            "line": {"color": label.colour, "width": 0.7},
        }
        for label, label_y in zip(labels, label_positions, strict=True)
    ]
    return label_trace, leaders


def _resolve_label_overlaps(positions: Array, max_position: float) -> Array:
    """Return positions near `positions`, in the same order and at least `LABEL_HEIGHT` pixels apart."""
    if not len(positions):
        return positions
    order, min_offsets = np.argsort(positions), LABEL_HEIGHT * np.arange(len(positions))
    slack, adjusted_positions = positions[order] - min_offsets, np.empty(len(positions))
    # Average the solution that moves overlapping labels up and the one that moves them down.
    slack = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    adjusted_positions[order] = min_offsets + np.clip(slack, 0, max_position - min_offsets[-1])
    return adjusted_positions
