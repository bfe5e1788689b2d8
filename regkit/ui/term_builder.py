"""The controls of a formula's transforms, interactions, fixed effects and weights."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import pandas as pd
import streamlit as st

from regkit.design import Factor, Formula, Term, Variable, editing
from regkit.design.formula import format_variable_label, get_variable_columns
from regkit.design.transforms import TRANSFORMS, CategoricalTransform, NumericTransform, SeriesTransform
from regkit.expressions import Call, Expression, encode_labels, find_columns
from regkit.messages import Message, RegkitError, _
from regkit.models.estimators.least_squares.covariance_kinds import WEIGHT_TYPES
from regkit.ui import controls
from regkit.ui.formula_draft import FormulaDraft, get_column_kinds, list_columns_of_kind
from regkit.ui.runtime import results, session

MAX_LISTED_VARIABLES = 8
MAX_INTERACTION_ITEMS = 30
MAX_LEVELS = 200
# Half the width of the term builder.
HALF_WIDTH_PIXELS = 210

TRANSFORM_LABELS = {
    "log": _("Logarithm"),
    "log10": _("Logarithm, base 10"),
    "log1p": _("Logarithm of 1 + value"),
    "sqrt": _("Square root"),
}


def render_term_builder(draft: FormulaDraft, intercept: bool) -> None:
    formula = draft.formula
    with st.container(width=440, horizontal=True):
        render_response_scale_select(
            draft, _("Scale of {name}", name=draft.response), width=HALF_WIDTH_PIXELS
        )
        render_weights_select(width=HALF_WIDTH_PIXELS)
        variables = formula.variables
        if len(variables) > MAX_LISTED_VARIABLES:
            labels = {
                variable_index: format_variable_label(variable)
                for variable_index, variable in enumerate(variables)
            }
            variable_index = controls.render_select(
                _("Predictor to change"),
                labels,
                controls.bind_setting("to-change", 0),
                width=HALF_WIDTH_PIXELS,
            )
            variables = [variables[variable_index]]
        for variable_index, variable in enumerate(variables):
            _render_transform_select(draft, variable, f"form-{variable_index}")
    with st.container(width=440):
        _render_interaction_select(draft)
        if formula.absorbed or session.get_model_spec().estimator.capabilities.least_squares:
            _render_absorbed_select(draft)
        if intercept:
            render_intercept_toggle(draft)


def _render_absorbed_select(draft: FormulaDraft) -> None:
    response_columns = find_columns(draft.formula.response)
    factors = [
        *draft.formula.absorbed,
        *((name,) for name in get_column_kinds() if name not in response_columns),
    ]
    controls.render_multiselect(
        _("Fixed effects"),
        {factor: " × ".join(factor) for factor in factors},
        draft.create_binding("absorbed", draft.formula.absorbed, editing.with_absorbed),
        help=_("Each level of these columns gets its own intercept, which the coefficient table leaves out."),
    )


def render_intercept_toggle(draft: FormulaDraft) -> None:
    binding = draft.create_binding(
        "intercept", draft.formula.intercept, lambda formula, enabled: replace(formula, intercept=enabled)
    )
    controls.render_toggle(
        _("Intercept"), binding, disabled=not draft.formula.terms or bool(draft.formula.absorbed)
    )


def render_weights_select(**options: Any) -> None:
    spec, binding = session.get_model_spec(), controls.bind_model_field("weights")
    names = list_columns_of_kind("number")
    expression = binding.value if binding.value not in (None, *names) else ""
    has_types = "weight_type" in spec.options
    controls.render_select(
        _("Weights"),
        {None: _("All equal")} | {name: name for name in [*names, expression] if name},
        binding,
        help=None
        if has_types
        else _("A row of weight 2 is taken to have half the variance of a row of weight 1."),
        **options,
    )
    controls.render_text_input(
        _("Weights as an expression"),
        controls.Binding(
            "weight-expression", expression, lambda text: binding.on_change(text.strip() or None)
        ),
        placeholder="1/x^2",
        **options,
    )
    if has_types and binding.value:
        option = spec.estimator.get_options()["weight_type"]
        type_binding = controls.bind_model_field("weight_type")
        controls.render_select(option.label, WEIGHT_TYPES, type_binding, help=option.tooltip, **options)


def render_response_scale_select(draft: FormulaDraft, label: Message, **options: Any) -> None:
    scales: dict[Expression, Message | str] = {draft.response: _("As it is")}
    scales |= {Call(function, draft.response): text for function, text in TRANSFORM_LABELS.items()}
    scales.setdefault(draft.formula.response, format_variable_label(draft.formula.response))
    binding = draft.create_binding(
        "scale", draft.formula.response, lambda formula, response: replace(formula, response=response)
    )
    controls.render_select(label, scales, binding, **options)


def build_numeric_transforms(name: str) -> dict[Variable, Message | str]:
    """Map each transform available for the numeric column `name` to its label."""
    transforms: dict[Variable, Message | str] = {name: _("Straight line")}
    transforms |= {Call(function, name): text for function, text in TRANSFORM_LABELS.items()}
    return transforms | _list_transform_choices(name, NumericTransform)


def _list_transform_choices(name: str, base_type: type) -> dict[Variable, Message | str]:
    """Return the choices for the column `name` of each registered subclass of `base_type`."""
    is_date, time = get_column_kinds().get(name) == "date", session.get_analysis().time
    return {
        transform: label
        for transform_type in TRANSFORMS.values()
        if issubclass(transform_type, base_type)
        for transform, label in transform_type.list_choices(name).items()
        if (is_date or not transform.needs_dates)
        and (time or not transform.needs_time)
        and not (isinstance(transform, SeriesTransform) and (is_date or name == time))
    }


def _render_transform_select(draft: FormulaDraft, variable: Variable, key: str) -> None:
    """Render the transform and reference-level selectors for a single-column `variable`."""
    if len(names := get_variable_columns(variable)) != 1:
        return
    name = names[0]
    is_categorical = get_column_kinds()[name] == "category"

    def replace_variable(formula: Formula, new_variable: Variable) -> Formula:
        return editing.with_variable(formula, variable, new_variable)

    if not is_categorical:
        transforms = build_numeric_transforms(name) | _list_transform_choices(name, CategoricalTransform)
        if isinstance(variable, Factor):
            # The reference level has its own selector.
            transforms[variable] = transforms.pop(Factor(name))
        transforms.setdefault(variable, format_variable_label(variable))
        controls.render_select(
            name, transforms, draft.create_binding(key, variable, replace_variable), width=HALF_WIDTH_PIXELS
        )
    if isinstance(variable, Factor) or (is_categorical and variable == name):
        levels = results.get_or_compute(
            ("levels", name), partial(_list_levels, results.get_table().frame[name])
        )
        references: dict[Variable, str] = {Factor(name, level): level for level in levels}
        if isinstance(variable, Factor) and variable.reference is not None:
            references.setdefault(variable, variable.reference)
        controls.render_select(
            _("Reference level of {name}", name=name),
            references,
            draft.create_binding(f"{key}-reference", variable, replace_variable),
            width=HALF_WIDTH_PIXELS,
        )


def _list_levels(column: pd.Series) -> list[str]:
    if not (levels := encode_labels(column)[1][:MAX_LEVELS]):
        raise RegkitError(_("{name} is missing in every row.", name=str(column.name)))
    return levels


def _render_interaction_select(draft: FormulaDraft) -> None:
    formula = draft.formula
    current_interactions = [term for term in formula.terms if len(term) > 1]
    if len(current_interactions) > MAX_INTERACTION_ITEMS:
        return
    interaction_sets = set(map(frozenset, current_interactions))
    pairs = [
        pair
        for pair in combinations(formula.variables[:MAX_INTERACTION_ITEMS], 2)
        if frozenset(pair) not in interaction_sets
    ]
    terms: list[Term] = [*current_interactions, *pairs]
    if not terms:
        return

    def set_interactions(formula: Formula, term_indices: tuple[int, ...]) -> Formula:
        main_effects = [term for term in formula.terms if len(term) == 1]
        return editing.with_terms(
            formula, [*main_effects, *(terms[term_index] for term_index in term_indices)]
        )

    # The widget stores indices into a list that each change reorders, so each list needs a separate key.
    controls.render_multiselect(
        _("Interactions"),
        {term_index: " × ".join(map(format_variable_label, term)) for term_index, term in enumerate(terms)},
        draft.create_binding(
            f"interactions-{len(current_interactions)}",
            tuple(range(len(current_interactions))),
            set_interactions,
        ),
        help=_("With an interaction, the slope of each predictor depends on the other."),
    )
