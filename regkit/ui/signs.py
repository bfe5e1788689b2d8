"""The widget of a `signs` option."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from regkit.messages import _
from regkit.models.estimators.signs import TermSigns
from regkit.ui import controls
from regkit.ui.controls import Binding


def render_signs_control(term_labels: Sequence[str], binding: Binding[TermSigns], **options: Any) -> None:
    """Render one multiselect of `term_labels` for each sign. `options` go to both widgets.

    Selecting a term under one sign removes it from the other.
    """
    signs = binding.value or {}
    choices = list(dict.fromkeys([*term_labels, *signs]))

    def store_selection(sign: str, selected_labels: tuple[str, ...]) -> None:
        other_signs = {label: other_sign for label, other_sign in signs.items() if other_sign != sign}
        binding.on_change(frozendict(other_signs | dict.fromkeys(selected_labels, sign)) or None)

    for sign, key, widget_label in (
        ("+", "positive", _("Effect must be positive")),
        ("-", "negative", _("Effect must be negative")),
    ):
        selected_labels = tuple(label for label in signs if signs[label] == sign)
        sign_binding = Binding(f"{binding.key}-{key}", selected_labels, partial(store_selection, sign))
        controls.render_multiselect(widget_label, choices, sign_binding, **options)
