"""Charts of one value per term of a path model: bars for few terms, a spectrum for many."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from regkit.figures.figure_spec import FigureSpec, Trace
from regkit.figures.style import (
    BLUE,
    DASHED_LINE,
    GREY,
    create_category_figure,
    create_figure,
    downsample_indices,
    escape_text,
    get_coefficient_colour,
    to_rgba,
)
from regkit.messages import Message, _
from regkit.models.estimators.paths.path_findings import MIN_STABLE_FREQUENCY

if TYPE_CHECKING:
    from regkit.models.estimators.least_squares.fit import Fit
    from regkit.models.estimators.paths.path_model import PathModel

MIN_BARS, MAX_BARS = 6, 20
# With more terms than this, values are plotted as a line in term order, as for spectral wavelengths.
SPECTRUM_TERM_THRESHOLD = 40
_NUMBERED_NAME_PATTERN = re.compile(r"(\D*)(\d{1,15}(?:\.\d+)?)(\D*)")


def create_bar_figure(names: pd.Index, title: Message, total_count: int) -> FigureSpec:
    """Return an empty horizontal bar figure for `names`, the largest of `total_count` terms."""
    if total_count > len(names):
        title = _(
            "{title} (the {count} largest of {total})", title=title, count=len(names), total=total_count
        )
    return create_category_figure(
        title,
        names.tolist(),
        110 + 22 * max(len(names), MIN_BARS),
        padding=0.6 + max(MIN_BARS - len(names), 0) / 2,
        xaxis={"zeroline": True, "showgrid": True},
    )


def build_bar_trace(values: pd.Series, colour: str | list[str] = BLUE, **trace: object) -> Trace:
    """Return a horizontal bar trace of `values` at y = 0, 1, 2…"""
    return {
        "type": "bar",
        "x": values.to_numpy(),
        "y": np.arange(len(values)),
        "orientation": "h",
        "marker": {"color": colour},
        "hovertext": [escape_text(name) for name in values.index.tolist()],
        "hovertemplate": "%{hovertext} <b>%{x:.4~g}</b><extra></extra>",
        **trace,
    }


def build_spectrum_figure(lines: dict[Message, pd.Series], title: Message) -> FigureSpec:
    """Plot each series in `lines` against their common term index.

    If the term names form a monotonic numbered sequence (nm900, nm902…), the x axis uses those numbers.
    """
    names = next(iter(lines.values())).index
    visible_indices = downsample_indices(len(names), *lines.values(), max_count=6000)
    visible_names = names[visible_indices].tolist()
    matches = [_NUMBERED_NAME_PATTERN.fullmatch(name) for name in visible_names]
    x, x_title = visible_indices + 1.0, _("Terms, in the order of the formula")
    if all(matches) and len({(match[1], match[3]) for match in matches if match}) == 1:
        numbers = np.array([float(match[2]) for match in matches if match])
        if (np.diff(numbers) > 0).all() or (np.diff(numbers) < 0).all():
            x, x_title = numbers, _("Terms, from {first} to {last}", first=names[0], last=names[-1])
    figure = create_figure(x_title, title, 340, yaxis={"zeroline": True})
    labels = [escape_text(name) for name in visible_names]
    for name, values in lines.items():
        figure.add_trace(
            x=x,
            y=values.to_numpy()[visible_indices],
            name=escape_text(name),
            mode="lines",
            line={"width": 1.5},
            hovertext=labels,
            hovertemplate="%{hovertext} <b>%{y:.4~g}</b><extra></extra>",
            showlegend=len(lines) > 1,
        )
    return figure


def coefficient_spectrum(model: PathModel) -> FigureSpec:
    """Plot every slope of `model` in original units, in term order."""
    slopes = pd.Series(model.equation.slopes, model.standardized.index)
    return build_spectrum_figure({model.estimator.label: slopes}, _("Coefficient, in original units"))


def coefficient_bars(model: PathModel, least_squares: Fit | None = None) -> FigureSpec:
    """Plot the largest standardised coefficients of `model` as bars.

    If the fit `least_squares` is given, its coefficients are added as markers.
    """
    magnitudes = np.abs(model.standardized.to_numpy())
    column_indices = np.argsort(-magnitudes, kind="stable")[:MAX_BARS]
    if len(magnitudes) > MAX_BARS:
        column_indices = column_indices[magnitudes[column_indices] != 0]
    largest_coefficients = model.standardized.iloc[column_indices]
    figure = create_bar_figure(
        largest_coefficients.index, _("Coefficient per standard deviation"), len(model.kept)
    )
    colours = [get_coefficient_colour(model.sample, column_index) for column_index in column_indices]
    figure.add_traces(build_bar_trace(largest_coefficients, colours, showlegend=False))
    if least_squares is not None:
        slopes = least_squares.coefficients["estimate"].reindex(largest_coefficients.index).to_numpy()
        figure.add_trace(
            x=slopes * model.path.tuned.solution.scaling.std[column_indices],
            y=np.arange(len(column_indices)),
            mode="markers",
            name=escape_text(least_squares.estimator.label),
            marker={"symbol": "diamond-open", "size": 8, "color": GREY, "line": {"width": 2}},
            hovertemplate=escape_text(least_squares.estimator.label) + " <b>%{x:.4~g}</b><extra></extra>",
            showlegend=True,
        )
    return figure


def path_coefficients(model: PathModel, least_squares: Fit | None = None) -> FigureSpec:
    """Plot the coefficients of `model`: a spectrum for a non-sparse method with many terms, else bars."""
    if not model.estimator.capabilities.sparse and len(model.equation.slopes) > SPECTRUM_TERM_THRESHOLD:
        return coefficient_spectrum(model)
    return coefficient_bars(model, least_squares)


def stability_chart(table: pd.DataFrame) -> FigureSpec:
    """Plot the selection frequencies of the top terms in `table`, the result of a path's `stability`."""
    figure = create_bar_figure(table.index[:MAX_BARS], _("Share of the subsamples"), len(table))
    figure.update_layout(barmode="overlay", xaxis={"tickformat": ".0%", "range": [0, 1.02]})
    for column, name, colour in (
        ("with_stand_ins", _("It or a stand-in is kept"), to_rgba(BLUE, 0.3)),
        ("frequency", _("It is kept"), BLUE),
    ):
        hover_template = "%{hovertext} <b>%{x:.0%}</b><extra></extra>"
        figure.add_traces(
            build_bar_trace(
                table[column][:MAX_BARS], colour, name=escape_text(name), hovertemplate=hover_template
            )
        )
    return figure.add_reference_line("x", MIN_STABLE_FREQUENCY, DASHED_LINE)
