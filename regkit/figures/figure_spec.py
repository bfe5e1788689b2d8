"""Figures as plain dictionaries. Plotly's objects validate each value and take ten times as long to build.

Properties must use plotly.js's nested form: `{"marker": {"color": …}}`, never `marker_color`.
"""

from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from inspect import signature
from typing import Any, Literal, Self

import plotly.graph_objects as go

Trace = dict[str, Any]


@dataclass
class FigureSpec:
    """The unvalidated layout and traces of a figure. Mutating methods return `self` for chaining."""

    layout: dict[str, Any]
    data: list[Trace] = field(default_factory=list)

    def add_traces(self, *traces: Trace) -> Self:
        """Append `traces`, whose type defaults to "scatter"."""
        self.data += [{"type": "scatter", **trace} for trace in traces]
        return self

    def add_trace(self, **trace: Any) -> Self:
        """Append one trace with the given properties."""
        return self.add_traces(trace)

    def update_layout(self, **layout: Any) -> Self:
        """Merge `layout` recursively into the current layout."""
        self.layout = merge_nested_dicts(self.layout, layout)
        return self

    def add_reference_line(self, axis: Literal["x", "y"], value: float, line_style: dict[str, Any]) -> Self:
        """Add a line that spans the plot area at `value` on `axis`."""
        other_axis = "y" if axis == "x" else "x"
        endpoints = {
            f"{axis}0": value,
            f"{axis}1": value,
            f"{other_axis}0": 0,
            f"{other_axis}1": 1,
            f"{other_axis}ref": "paper",
        }
        return self.update_layout(
            shapes=[*self.layout.get("shapes", ()), {"type": "line", **endpoints, "line": line_style}]
        )

    def to_plotly(self) -> go.Figure:
        """Return the equivalent validated Plotly figure."""
        return go.Figure(self.data, self.layout)


def wrap_figure_builder[**P](build_spec: Callable[P, FigureSpec]) -> Callable[P, go.Figure]:
    """Return a function with the parameters and docstring of `build_spec` that returns a Plotly figure."""

    @wraps(build_spec, assigned=("__name__", "__qualname__", "__doc__"))
    def build_figure(*arguments: P.args, **options: P.kwargs) -> go.Figure:
        return build_spec(*arguments, **options).to_plotly()

    public_signature = signature(build_spec, annotation_format=Format.STRING).replace(
        return_annotation="plotly.graph_objects.Figure"
    )
    vars(build_figure)["__signature__"] = public_signature
    build_figure.__module__ = "regkit.figures"
    return build_figure


def merge_nested_dicts(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Return `base` updated recursively with `overrides`, without modifying either."""
    nested_keys = [
        key for key, value in overrides.items() if isinstance(value, dict) and isinstance(base.get(key), dict)
    ]
    return base | overrides | {key: merge_nested_dicts(base[key], overrides[key]) for key in nested_keys}
