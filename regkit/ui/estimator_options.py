"""Widgets for the method and its options, derived from the registry of estimators."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import streamlit as st

from regkit.analysis import ModelSpec
from regkit.analysis.suggest import try_parse_formula
from regkit.design.formula import format_term_label
from regkit.messages import Message, _
from regkit.models.estimators.options import Boolean, Choice, Column, Number, Option, Terms
from regkit.models.estimators.registry import ESTIMATORS
from regkit.models.estimators.signs import Signs
from regkit.ui import controls, formula_draft, terms
from regkit.ui.controls import Binding, bind_model_field
from regkit.ui.runtime import results, session
from regkit.ui.signs import render_signs_control

# JavaScript's Number.MAX_SAFE_INTEGER: the largest integer that a browser represents exactly.
MAX_SAFE_INTEGER = 2**53 - 1
# The weights are set beside the terms, and the structure on the Data page. `group_order` has no control.
_EXTERNAL_OPTIONS = ("weights", "groups", "time", "group_order")


def render_method_control(help: Message | None = None) -> None:
    """Render the choice among the estimators of the current model's page, if it has several."""
    page = session.get_model_spec().estimator.page
    labels = {name: estimator.short_label for name, estimator in ESTIMATORS.items() if estimator.page == page}
    if len(labels) > 1:
        controls.render_segmented_control(_("Method"), labels, bind_model_field("method"), help=help)


def render_options_popover(excluded_names: Collection[str] = ()) -> None:
    """Render the active options of the current estimator, except `excluded_names` and `_EXTERNAL_OPTIONS`."""
    estimator = session.get_model_spec().estimator
    names = [
        name
        for name, option in estimator.get_options().items()
        if name not in (*excluded_names, *_EXTERNAL_OPTIONS) and estimator.is_active(option)
    ]

    def render_options() -> None:
        with st.container(width=400):
            for name in names:
                render_option(name)

    if names:
        terms.render_popover(_("Options"), "options", render_options, icon=":material/tune:")


def render_option(name: str, **settings: Any) -> None:
    """Render the widget of the current estimator's option `name`. `settings` go to the widget."""
    spec = session.get_model_spec()
    option, binding = spec.estimator.get_options()[name], bind_model_field(name)
    settings["help"] = option.tooltip
    match domain := option.domain:
        case Boolean():
            controls.render_toggle(option.label, binding, **settings)
        case Choice():
            controls.render_select(option.label, domain.labels, binding, **settings)
        case Terms():
            labels = list_term_labels(spec) or binding.value
            controls.render_multiselect(option.label, labels, binding, **settings)
        case Signs():
            render_signs_control(list_term_labels(spec) or (), binding, **settings)
        case Column():
            columns = [*formula_draft.list_columns_of_kind(*domain.kinds), binding.value]
            choices = {None: _("None")} | {column: column for column in columns if column is not None}
            controls.render_select(option.label, choices, binding, **settings)
        case Number():
            _render_number(option, domain, binding, settings)


def _render_number(option: Option, domain: Number, binding: Binding[Any], settings: dict[str, Any]) -> None:
    value, minimum, maximum = binding.value, domain.minimum, min(domain.maximum, MAX_SAFE_INTEGER)
    if domain.keywords:
        numbers = sorted({*domain.suggestions, *([] if isinstance(value, str) else [value])})
        choices: dict[Any, Message | str] = {number: str(number) for number in numbers}
        controls.render_select(option.label, choices | dict(domain.keywords), binding, **settings)
        return
    convert = int if domain.integer else float
    low, high = convert(minimum), convert(maximum)
    binding = replace(binding, value=None if value is None else min(max(convert(value), low), high))
    if not domain.integer and math.isfinite(domain.maximum) and not domain.exclusive and value is not None:
        controls.render_slider(option.label, low, high, binding, step=(high - low) / 20, **settings)
    elif not domain.integer:

        def set_number(number: float | None) -> None:
            binding.on_change(option.default if number is None else number)

        controls.render_decimal_input(
            option.label, Binding(binding.key, value, set_number), placeholder=str(_("Auto")), **settings
        )
    else:
        controls.render_number_input(
            option.label, binding, min_value=low, max_value=high, placeholder=str(_("Auto")), **settings
        )


def list_term_labels(spec: ModelSpec) -> list[str] | None:
    """Return the labels of the terms in `spec.formula`, or None if it does not parse."""
    formula = try_parse_formula(spec.formula, results.get_table(), *spec.estimator.reserved_columns)
    return [format_term_label(term) for term in formula.terms] if formula else None
