"""Colours, layouts and trace builders shared by all charts, for light and dark themes and for exports."""

import html
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np
from babel.dates import get_month_names
from numpy.typing import ArrayLike, NDArray

from regkit.design import ModelFrame
from regkit.design.formula import get_variable_columns
from regkit.figures.figure_spec import FigureSpec, Trace, merge_nested_dicts
from regkit.messages import Message, _, get_language
from regkit.models.printing import truncate_text

# Okabe and Ito's colour-blind-safe palette, with grey in place of black and a darker yellow.
PALETTE = ("#1F77C4", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#B5A318", "#8A8F98")
BLUE, ORANGE, GREEN, PINK, SKY, RED, OLIVE, GREY = PALETTE
POINT_COLOUR, LINE_COLOUR, MARKED_COLOUR = BLUE, RED, PINK
# Charts with more points use WebGL. A browser allows only about eight WebGL charts at once.
MAX_SVG_POINTS = 1500
MAX_POINTS = 4000
# Upper bounds on the widths in pixels of the characters of a tick label, in 11 px Arial.
_CHARACTER_WIDTHS = {
    character: width
    for characters, width in (
        (ascii_uppercase, 8.0),
        (" !'(),-./:;I[]fijlrt|", 3.4),
        ("%@MWmw…", 10.5),
    )
    for character in characters
}
_DEFAULT_CHARACTER_WIDTH = 6.2

DASHED_LINE = {"color": GREY, "dash": "dash", "width": 1.5}
# With more ticks, a narrow chart would rotate its date labels and become shorter than adjacent charts.
SPARSE_DATE_TICKS = {"nticks": 4, "tickangle": 0}
AXIS_NUMBER_FORMAT = {"exponentformat": "power", "minexponent": 8, "separatethousands": True}
_AXIS_STYLE = {
    "gridcolor": "rgba(128,128,128,0.18)",
    "zeroline": False,
    "zerolinecolor": "rgba(128,128,128,0.6)",
    "automargin": True,
    **AXIS_NUMBER_FORMAT,
}
_TOOLTIP_STYLE = {"align": "left", "bgcolor": "#3b4048", "bordercolor": GREY, "font": {"color": "white"}}
_TEMPLATE = {
    "layout": {"colorway": PALETTE, "xaxis": _AXIS_STYLE, "yaxis": _AXIS_STYLE, "hoverlabel": _TOOLTIP_STYLE}
}


def escape_text(label: Message | str) -> str:
    """Escape the HTML, `%{…}` and `$…$` that Plotly interprets in titles, names, ticks and hover text."""
    return html.escape(str(label), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def _truncate_title(label: Message | str, max_length: int) -> str:
    """Truncate `label` to `max_length`, because Plotly clips both ends of an overlong title.

    In a `Message`, only the interpolated names are truncated, each to half of `max_length`.
    """
    if isinstance(label, Message):
        return label.render(lambda name: truncate_text(name, max_length // 2))
    return truncate_text(label, max_length)


def build_axis_title(label: Message | str | None, max_length: int = 60) -> dict[str, Any]:
    """Return an axis title with `label` truncated and escaped."""
    return {"text": label and escape_text(_truncate_title(label, max_length)), "standoff": 12}


def build_scene_title(label: Message | str) -> dict[str, Any]:
    """Return a 3D axis title, with tags disabled by a zero-width space.

    Escaping does not work here: WebGL prints `&amp;` literally, although it interprets a few tags.
    """
    return {"text": _truncate_title(label, 44).replace("<", "<\u200b")}


def create_figure(
    x_title: Message | str | None = None,
    y_title: Message | str | None = None,
    height: int = 380,
    **layout: Any,
) -> FigureSpec:
    """Return an empty figure with axis titles. The page or report supplies the heading."""
    default_layout = {
        "height": height,
        # Sized for typical ticks and a legend. Plotly widens a margin when needed, but renders twice to do
        # so.
        "margin": {"l": 76 if y_title else 10, "r": 26, "t": 42, "b": 54 if x_title else 10},
        "xaxis": {"title": build_axis_title(x_title)},
        # Allowing overflow stops Plotly from measuring each tick label; the margins have enough space.
        "yaxis": {"title": build_axis_title(y_title, height // 8), "ticklabeloverflow": "allow"},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "separators": ",\u202f" if get_language() == "fr" else ".,",
        "hovermode": "closest",
    }
    return FigureSpec({"template": _TEMPLATE, **merge_nested_dicts(default_layout, layout)})


def build_category_axis(names: Sequence[str], max_length: int = 24, stride: int = 1) -> dict[str, Any]:
    """Return an axis with every `stride`-th of `names` as a tick label at positions 0, 1, 2…

    Explicit ticks stop Plotly from parsing names such as 01 or 2024 as numbers.
    """
    tick_labels = [escape_text(truncate_text(str(name), max_length)) for name in names[::stride]]
    return {"tickvals": list(range(0, len(names), stride)), "ticktext": tick_labels, "showgrid": False}


def _estimate_width(label: str) -> float:
    return sum(_CHARACTER_WIDTHS.get(character, _DEFAULT_CHARACTER_WIDTH) for character in label)


def create_category_figure(
    x_title: Message | str,
    names: Sequence[str],
    height: int,
    max_length: int = 24,
    padding: float = 0.5,
    **layout: Any,
) -> FigureSpec:
    """Return an empty figure with `names` at y = 0, 1, 2… from top to bottom.

    `padding` is the space above the first name and below the last, in rows.
    """
    label_width = max((_estimate_width(truncate_text(str(name), max_length)) for name in names), default=0)
    default_layout = {
        "yaxis": {
            **build_category_axis(names, max_length),
            "range": [len(names) - 1 + padding, -padding],
            "fixedrange": True,
        },
        "margin": {"l": 22 + round(label_width)},
    }
    return create_figure(x_title, None, height, **merge_nested_dicts(default_layout, layout))


def build_chart_config() -> dict[str, Any]:
    """Return the Plotly config, with toolbar labels and month names in the current language."""
    language = get_language()
    months, short_months = (
        list(get_month_names(width, locale=language).values()) for width in ("wide", "abbreviated")
    )
    date_formats: dict[str, Any] = {"months": months, "shortMonths": short_months}
    if language != "en":
        date_formats["dayMonth"], date_formats["dayMonthYear"] = "%-d %b", "%-d %b %Y"
    toolbar_labels = {
        "Download plot as a PNG": _("Download as a picture"),
        "Preparing image - this may take a few seconds": _("Preparing the picture…"),
        "Image download succeeded": _("Picture downloaded"),
        "Zoom": _("Zoom in on a box"),
        "Pan": _("Pan"),
        "Box Select": _("Select in a box"),
        "Lasso Select": _("Select with a lasso"),
        "Zoom in": _("Zoom in"),
        "Zoom out": _("Zoom out"),
        "Autoscale": _("Show everything"),
        "Reset axes": _("Reset the axes"),
        "Orbital rotation": _("Rotate freely"),
        "Turntable rotation": _("Rotate about the vertical"),
        "Reset camera to default": _("Reset the view"),
        "Reset camera to last save": _("Back to the first view"),
        "Double-click on legend to isolate one trace": _("Double-click a name to show it alone"),
        "Double-click to zoom back out": _("Double-click to zoom back out"),
    }
    locale_definition = {
        "format": date_formats,
        "dictionary": {key: str(label) for key, label in toolbar_labels.items()},
    }
    return {"displaylogo": False, "locale": language, "locales": {language: locale_definition}}


def to_rgba(colour: str, opacity: float) -> str:
    """Convert the `#RRGGBB` string `colour` to an `rgba()` string with `opacity`."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def get_column_colour(columns: Any, name: str) -> str:
    """Return the colour of `name`, chosen by its index in `columns` so that all charts agree."""
    return PALETTE[columns.get_loc(name) % len(PALETTE)] if name in columns else GREY


def get_coefficient_colour(model_frame: ModelFrame, column_index: int) -> str:
    """Return the colour of the first variable in design matrix column `column_index`."""
    variable_names = get_variable_columns(model_frame.design.columns[column_index][0][0])
    return get_column_colour(model_frame.table.frame.columns, variable_names[0]) if variable_names else GREY


def build_scatter_trace(x: ArrayLike, y: ArrayLike, **trace: Any) -> Trace:
    """Return a marker trace, rendered with WebGL if it has more than `MAX_SVG_POINTS` points."""
    use_webgl = np.size(x) > MAX_SVG_POINTS
    marker = {
        "color": POINT_COLOUR,
        "size": 4 if use_webgl else 7,
        "opacity": 0.5 if use_webgl else 0.7,
        **trace.pop("marker", {}),
    }
    trace_type = "scattergl" if use_webgl else "scatter"
    return {
        "type": trace_type,
        "x": x,
        "y": y,
        "mode": "markers",
        "marker": marker,
        "showlegend": False,
        **trace,
    }


def build_band_trace(
    x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, opacity: float = 0.2, **trace: Any
) -> Trace:
    """Return a trace that fills the area between `low` and `high`."""
    return {
        "x": np.concatenate([x, np.flip(x)]),
        "y": np.concatenate([low, np.flip(high)]),
        "mode": "lines",
        "fill": "toself",
        "fillcolor": to_rgba(colour, opacity),
        "line": {"width": 0},
        "hoverinfo": "skip",
        "showlegend": "name" in trace,
        **trace,
    }


def downsample_indices(n: int, *scores: ArrayLike, max_count: int = MAX_POINTS) -> NDArray[np.intp]:
    """Return at most `max_count` sorted indices: a seeded random sample and each score's extremes."""
    if n <= max_count:
        return np.arange(n)
    tail_count = max(max_count // (10 * len(scores) or 1), 1)
    index_groups = [
        np.random.default_rng(0).choice(n, max_count - 2 * tail_count * len(scores), replace=False)
    ]
    for score in scores:
        values = np.asarray(score, dtype=float)
        # Taking the thresholds from a subsample avoids sorting all rows.
        sorted_subsample = np.sort(np.nan_to_num(values[:: max(1, n // (20 * max_count))]))
        tail_indices = np.flatnonzero(
            ~((values > sorted_subsample[tail_count]) & (values < sorted_subsample[-tail_count - 1]))
        )
        order = (
            tail_indices[
                np.argpartition(values[tail_indices], [tail_count, len(tail_indices) - tail_count - 1])
            ]
            if len(tail_indices) > 2 * tail_count
            else tail_indices
        )
        index_groups += [order[:tail_count], order[-tail_count:]]
    return np.unique(np.concatenate(index_groups))
