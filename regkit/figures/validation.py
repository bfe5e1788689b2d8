"""Chart of a path's error by tuning value, with the best, one-standard-error and selected models marked."""

from typing import TYPE_CHECKING, Any

import numpy as np

from regkit.figures.figure_spec import FigureSpec
from regkit.figures.style import (
    BLUE,
    DASHED_LINE,
    GREY,
    LINE_COLOUR,
    ORANGE,
    build_band_trace,
    create_figure,
    escape_text,
)
from regkit.messages import _
from regkit.models.estimators.paths.path_findings import get_reference_path, has_signal
from regkit.solvers import Array

if TYPE_CHECKING:
    from regkit.models.estimators.paths.path import Path
    from regkit.models.estimators.paths.path_model import PathModel

# In pixels.
TOP_MARGIN, BOTTOM_MARGIN = 24, 84
# The axis covers at least this many components, even if the best model has far fewer.
MIN_VISIBLE_COMPONENTS = 20

PlotlyDicts = list[dict[str, Any]]


def validation_curve(path: Path, model: PathModel | None = None) -> FigureSpec:
    """Plot training and held-out error by tuning value, and mark `model` (default: the best)."""
    return build_error_panel(*resolve_path_and_model(path, model), height=380, height_fraction=0.93)


def resolve_path_and_model(path: Path, model: PathModel | None) -> tuple[Path, PathModel | None]:
    """Return the path to plot and the model to mark, by default the best of a cross-validated `path`."""
    model = model or (path.at() if path.tuned.validation else None)
    return get_reference_path(path, model) if model else path, model


def to_axis_values(path: Path, values: Any) -> Any:
    """Map tuning `values` to x values. A zero penalty has no logarithm, so it maps just below the grid."""
    grid = path.tuned.values
    return np.where(np.asarray(values) > 0, values, grid[grid > 0].min() / 3 if grid.any() else 1.0)


def to_layout_coordinate(path: Path, value: Any) -> float:
    """Return the x coordinate of `value` for ranges and annotations, which take log10 on a log axis."""
    return float(np.log10(to_axis_values(path, value)) if path.parameter == "penalty" else value)


def build_error_panel(
    path: Path, model: PathModel | None, height: int, height_fraction: float, **layout: Any
) -> FigureSpec:
    """Return a figure with the errors in the bottom `height_fraction`, and full-height marker lines."""
    markers: list[tuple[Any, Any, str]] = []
    if path.tuned.validation and len(path.values) > 1:
        markers += [(path.best, _("best"), "left"), (path.one_se, _("1 SE"), "right")]
    if model:
        markers.append((model.value, path.format_value(model.value), "center"))
    shapes, annotations = layout.pop("shapes", []), layout.pop("annotations", [])
    for value, label, anchor in markers:
        x, is_selected = float(to_axis_values(path, value)), anchor == "center"
        line = (
            {"color": LINE_COLOUR, "width": 2}
            if is_selected
            else {"color": GREY, "dash": "dot", "width": 1.3}
        )
        shapes.append({"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line})
        label_style = (
            {"y": 1, "font": {"color": LINE_COLOUR, "size": 12}}
            if is_selected
            else {"y": height_fraction, "borderpad": 3}
        )
        position = {
            "x": to_layout_coordinate(path, value),
            "xanchor": anchor,
            "yref": "paper",
            "yanchor": "bottom",
        }
        annotations.append({**position, **label_style, "text": escape_text(label), "showarrow": False})
    is_penalty = path.parameter == "penalty"
    figure = create_figure(
        _("Penalty λ, from strong to weak") if is_penalty else _("Number of components"),
        _("Error (RMSE)"),
        height,
        xaxis={**build_tuning_axis(path, model), "fixedrange": True},
        yaxis={**_build_error_axis(path), "domain": (0, height_fraction), "fixedrange": True},
        shapes=shapes,
        annotations=annotations,
        margin={"t": TOP_MARGIN, "b": BOTTOM_MARGIN, "r": 40, **layout.pop("margin", {})},
        legend={"x": 0.5, "xanchor": "center", "xref": "container", "y": 0, "yref": "container"},
        # Every pointer position then resolves to the nearest tuning value, which a click selects.
        hovermode="x",
        hoverdistance=-1,
        dragmode=False,
        modebar={"remove": ["select", "lasso"]},
        **layout,
    )
    return figure.add_traces(build_click_targets(path, "y"), *_build_error_traces(path, model))


def _build_log_ticks(decades: float) -> dict[str, Any]:
    return {"type": "log", "tickformat": ",~g", "dtick": "D2" if decades < 2.3 else 1 + int(decades / 9)}


def build_tuning_axis(path: Path, model: PathModel | None) -> dict[str, Any]:
    """Return the x axis: logarithmic and descending for penalties, linear for components."""
    values = path.tuned.values
    coordinates = [
        to_layout_coordinate(path, value)
        for value in (values[0], values[-1], *([model.value] if model else []))
    ]
    low, high = min(coordinates), max(coordinates)
    if path.parameter == "penalty":
        padding = 0.01 * (high - low) or 0.5
        return {**_build_log_ticks(high - low), "range": [high + padding, low - padding]}
    # Omit component counts far beyond the best one, which would compress the region of interest.
    if model and path.best and model.value <= (component_limit := max(MIN_VISIBLE_COMPONENTS, 3 * path.best)):
        high = min(high, component_limit)
    return {"range": [low - 0.5, high + 0.5], "dtick": 1 if high < 12 else None}


def _build_error_axis(path: Path) -> dict[str, Any]:
    """Return a log y axis if the held-out RMSE varies more than threefold, which would flatten its
    minimum.
    """
    validation = path.tuned.validation
    if not validation or not 0 < 9 * validation.mse.min() < validation.mse.max():
        return {}
    low, high = np.log10(
        _to_rmse([validation.mse.min(), (validation.mse + validation.mse_se).max()])
    ) + np.array([-0.25, 0.05])
    return {**_build_log_ticks(high - low), "range": [low, high]}


def _build_error_traces(path: Path, model: PathModel | None) -> PlotlyDicts:
    """Return the traces of training error, held-out error ± 1 SE, the baseline and `model`."""
    x, validation = to_axis_values(path, path.tuned.values), path.tuned.validation
    show_markers = path.parameter == "components" or len(x) == 1
    trace_options = {"x": x, "mode": "lines+markers" if show_markers else "lines", "hoverinfo": "skip"}
    trace_options |= {"marker": {"size": 5}, "unselected": {"marker": {"opacity": 1}}}
    training = {**trace_options, "y": _to_rmse(path.errors["mse"]), "name": escape_text(_("Training"))}
    traces: PlotlyDicts = [{**training, "line": DASHED_LINE}]
    if not validation:
        return traces
    # The lower bound must stay positive on a logarithmic axis.
    low = np.maximum(validation.mse - validation.mse_se, validation.mse * 1e-6)
    band_x = x if len(x) > 1 else x * [0.9, 1.1]
    low, high = (
        np.resize(_to_rmse(limit), len(band_x)) for limit in (low, validation.mse + validation.mse_se)
    )
    traces.insert(0, build_band_trace(band_x, low, high, BLUE, 0.16))
    traces.append(
        {
            **trace_options,
            "y": _to_rmse(validation.mse),
            "name": escape_text(_("Held out, ± 1 SE")),
            "line": {"color": BLUE},
        }
    )
    if not has_signal(path):
        baseline = {
            "y": np.full(len(x), validation.baseline_mse**0.5),
            "name": escape_text(_("Guessing the mean")),
        }
        baseline["mode"] = "lines" if len(x) > 1 else "markers"
        traces.append({**trace_options, **baseline, "line": {"color": ORANGE, "width": 1.5}})
    if model:
        model_point = {
            "x": [float(to_axis_values(path, model.value))],
            "y": [model.statistics["cv_mse"] ** 0.5],
        }
        marker_style = {"mode": "markers", "marker": {"color": LINE_COLOUR, "size": 10}, "showlegend": False}
        traces.append({**trace_options, **model_point, **marker_style})
    return traces


def _to_rmse(mse: Any) -> Array:
    return np.sqrt(np.maximum(np.asarray(mse), 0))


def build_click_targets(path: Path, axis: str) -> dict[str, Any]:
    """Return a trace of transparent points, one per tuning value, for tooltips and click events."""
    errors = path.errors
    rmse = _to_rmse(errors.get("cv_mse", errors["mse"]))
    tooltip_fields = [
        (_("Penalty λ") if path.parameter == "penalty" else _("Components"), path.tuned.values, ",.4~g"),
        (_("Held-out RMSE") if "cv_mse" in errors else _("Training RMSE"), rmse, ",.4~r"),
    ]
    if path.estimator.capabilities.sparse:
        tooltip_fields.append((_("Terms kept"), errors["kept"], ",d"))
    tooltip_lines = [
        f"{escape_text(field[0])} <b>%{{customdata[{field_index}]:{field[2]}}}</b>"
        for field_index, field in enumerate(tooltip_fields)
    ]
    return {
        "x": to_axis_values(path, path.tuned.values),
        "y": rmse if axis == "y" else np.zeros(len(rmse)),
        "yaxis": axis,
        "mode": "markers",
        "marker": {"color": "rgba(0,0,0,0)"},
        "customdata": np.column_stack([field[1] for field in tooltip_fields]),
        "hovertemplate": "<br>".join(tooltip_lines) + "<extra></extra>",
        "showlegend": False,
    }
