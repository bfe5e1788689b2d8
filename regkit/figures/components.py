"""Charts of PCR and PLS components: explained variance, scores, loadings and VIP."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from regkit.figures.by_term import (
    MAX_BARS,
    SPECTRUM_TERM_THRESHOLD,
    build_bar_trace,
    build_spectrum_figure,
    create_bar_figure,
)
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.rows import MarkedRows, add_rows
from regkit.figures.style import BLUE, DASHED_LINE, LINE_COLOUR, ORANGE, PALETTE, create_figure, escape_text
from regkit.figures.validation import build_tuning_axis
from regkit.messages import Message, _

if TYPE_CHECKING:
    from regkit.models.estimators.paths.components import ComponentPath
    from regkit.models.estimators.paths.tuned_path import TuningChoice


def format_component_label(path: ComponentPath, number: int) -> Message:
    share = path.variance_explained["x"][number]
    return _("Component {number} ({share:%} of X)", number=number, share=share)


def variance_chart(path: ComponentPath, value: TuningChoice = None) -> FigureSpec:
    """Plot the cumulative explained variance of the predictors and the response by component count.

    A vertical line marks the model at `value`, by default the best one if `path` is cross-validated.
    """
    shares = path.variance_explained
    model = path.at(value) if value is not None or path.tuned.validation else None
    figure = create_figure(
        _("Number of components"),
        _("Variance explained"),
        340,
        xaxis=build_tuning_axis(path, model),
        yaxis={"tickformat": ".0%", "hoverformat": ".2%", "range": [0, 1.03]},
        hovermode="x unified",
    )
    for column, name, colour in (
        ("x_cumulative", _("Predictors (X)"), BLUE),
        ("y_cumulative", path.design.response, ORANGE),
    ):
        figure.add_trace(
            x=shares.index.to_numpy(),
            y=shares[column].to_numpy(),
            name=escape_text(name),
            mode="lines+markers",
            marker={"size": 5, "color": colour},
        )
    if model:
        figure.add_reference_line("x", model.value, {"color": LINE_COLOUR, "width": 2})
    return figure


def scores_chart(
    path: ComponentPath, x_component: int = 1, y_component: int | None = None, marked: MarkedRows = ()
) -> FigureSpec:
    """Plot the row scores on components `x_component` and `y_component`, coloured by the response.

    If both components are the same, the y axis shows the response. `marked` lists rows to highlight.
    """
    x_component, y_component = (
        path.resolve_value(x_component),
        path.resolve_value(y_component or min(2, len(path.values))),
    )
    scores, response, response_name = (
        path.scores(max(x_component, y_component)),
        path.sample.rows.y,
        path.design.response,
    )
    figure = create_figure(
        format_component_label(path, x_component),
        response_name if y_component == x_component else format_component_label(path, y_component),
        400,
        margin={"r": 100},
    )
    visible_rows = add_rows(
        figure,
        path.at(x_component),
        scores[x_component],
        response if y_component == x_component else scores[y_component],
        marked,
    )
    colour_bar = {
        "title": {"text": escape_text(response_name), "side": "right"},
        "thickness": 12,
        "outlinewidth": 0,
    }
    marker_style = {
        "color": response[visible_rows],
        "colorscale": "Viridis",
        "colorbar": colour_bar,
        "opacity": 0.85,
    }
    figure.data[0]["marker"] |= marker_style
    return figure


def loadings_chart(path: ComponentPath, components: Sequence[int] = (1, 2)) -> FigureSpec:
    """Plot the loading of each term on `components`."""
    component_numbers = [number for number in dict.fromkeys(components) if number in path.values] or [1]
    loadings = path.loadings[component_numbers]
    if len(loadings) > SPECTRUM_TERM_THRESHOLD:
        return build_spectrum_figure(
            {format_component_label(path, k): loadings[k] for k in component_numbers}, _("Loading")
        )
    largest_terms = loadings.abs().max(axis=1).nlargest(MAX_BARS).index
    loadings = loadings[loadings.index.isin(largest_terms)]
    figure = create_bar_figure(loadings.index, _("Loading"), len(path.loadings))
    for colour_index, number in enumerate(component_numbers):
        name, colour = escape_text(format_component_label(path, number)), PALETTE[colour_index % len(PALETTE)]
        figure.add_traces(build_bar_trace(loadings[number], colour, name=name, showlegend=True))
    return figure


def vip_chart(path: ComponentPath, value: TuningChoice = None) -> FigureSpec:
    """Plot variable importance in projection at `value`, with a line at 1, the VIP of an average term."""
    vip = path.vip(value)
    if len(vip) > SPECTRUM_TERM_THRESHOLD:
        return build_spectrum_figure({_("VIP"): vip}, _("VIP")).add_reference_line("y", 1, DASHED_LINE)
    largest_vip = vip.nlargest(MAX_BARS)
    return (
        create_bar_figure(largest_vip.index, _("VIP"), len(vip))
        .add_traces(build_bar_trace(largest_vip))
        .add_reference_line("x", 1, DASHED_LINE)
    )
