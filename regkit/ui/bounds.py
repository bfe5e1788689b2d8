"""The inputs of a lower and an upper bound for each column."""

from collections.abc import Mapping

import streamlit as st

from regkit.messages import _
from regkit.models.printing import truncate_text
from regkit.ui import controls
from regkit.ui.typed_numbers import format_typed_number


def render_bounds(defaults: Mapping[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    """Render two inputs for each column, and return its bounds. A blank input gives the default."""
    bounds = {}
    with st.container(horizontal=True, gap="medium"):
        for name, (low, high) in defaults.items():
            label = truncate_text(name, 24)
            with st.container(horizontal=True, width=290, gap="xsmall"):
                bounds[name] = (
                    render_optional_number(_("{name}, at least", name=label), f"low-{name}", low),
                    render_optional_number(_("{name}, at most", name=label), f"high-{name}", high),
                )
    return bounds


def render_optional_number(label: controls.Label, key: str, default: float, width: int = 135) -> float:
    """Render an input whose placeholder is `default`, and return its number, or `default` if it is blank."""
    binding: controls.Binding[float | None] = controls.bind_dataset_setting(key, None)
    placeholder = format_typed_number(float(f"{default:.4g}") if abs(default) < 1e4 else round(default), 12)
    value = controls.render_decimal_input(label, binding, placeholder=placeholder, width=width)
    return default if value is None else float(value)
