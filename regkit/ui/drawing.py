"""Convert a figure spec to a form that the browser renders only once.

Streamlit passes every chart to Plotly twice. Plotly skips the second render only if it detects no change,
which it cannot do with a template (including Streamlit's theme) or with base64-encoded arrays.
"""

import re
from typing import Any

import numpy as np
import plotly.graph_objects as go

from regkit.figures.figure_spec import FigureSpec, Trace, merge_nested_dicts

_AXIS_KEY_PATTERN = re.compile(r"([xy]axis)\d*")
_TRANSPARENT = "rgba(0,0,0,0)"
# Dark on white, for a downloaded image. On the page, style.css maps both to the theme's colours.
_BASE_LAYOUT = {
    # An exported image cannot use the page's font, and would truncate a legend measured in that font. The
    # colour differs from Plotly's default grey, which Plotly also uses on pale cells, where it must stay
    # dark.
    "font": {"family": "Arial, sans-serif", "size": 11, "color": "rgb(59, 64, 72)"},
    "paper_bgcolor": "white",
    "plot_bgcolor": "white",
    "legend": {"bgcolor": _TRANSPARENT},
    "modebar": {"bgcolor": _TRANSPARENT, "color": "rgba(128,128,128,0.7)", "activecolor": "#3D8FD6"},
    "newselection": {"line": {"color": "gray"}},
    "margin": {"pad": 7},
    "xaxis": {"showgrid": False, "title": {"font": {"size": 12}}},
    "yaxis": {"title": {"font": {"size": 12}}},
    "datarevision": 1,
}
# Streamlit would otherwise add these keys before the second render.
_SELECTION_LAYOUT = {"clickmode": "event+select", "dragmode": "pan"}


def _normalize_trace_arrays(trace: Trace) -> Trace:
    """Convert the arrays in `trace` to lists or contiguous arrays, as Plotly's fast serializer requires.

    One value of any other type slows serialization of the whole figure.
    """
    arrays = {key: np.ascontiguousarray(value) for key, value in trace.items() if getattr(value, "ndim", 0)}
    return trace | {
        key: array.tolist() if array.dtype.kind in "OU" else array for key, array in arrays.items()
    }


class PreparedFigure(go.Figure):  # type: ignore[misc]
    """A `go.Figure` wrapper for a figure spec.

    Streamlit uses a Figure's `to_dict` result as is, whereas it validates and encodes a plain dictionary.
    """

    def __init__(self, figure: FigureSpec, selectable: bool) -> None:
        layout = dict(figure.layout)
        default_layout = merge_nested_dicts(
            layout.pop("template")["layout"], _BASE_LAYOUT | (_SELECTION_LAYOUT if selectable else {})
        )
        default_layout |= {
            key: default_layout[axis_match[1]]
            for key in layout
            if (axis_match := _AXIS_KEY_PATTERN.fullmatch(key))
        }
        self._spec = {
            "data": list(map(_normalize_trace_arrays, figure.data)),
            "layout": merge_nested_dicts(default_layout, layout),
        }

    def to_dict(self) -> dict[str, Any]:
        return self._spec
