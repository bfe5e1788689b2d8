"""The controls and the tab of absorbed fixed effects."""

from functools import partial

import streamlit as st

from regkit.analysis import ModelSpec
from regkit.design import editing
from regkit.messages import _
from regkit.models.printing.elements import ResultTable, Section
from regkit.presentation.fixed_effects import build_event_study_sections
from regkit.ui import controls, formula_draft, show
from regkit.ui.runtime import results
from regkit.ui.sections import render_section
lazy from regkit.models.estimators.least_squares.absorbed.fit import AbsorbedFit
lazy from regkit.models.estimators.least_squares.absorbed.recovery import format_levels
lazy from regkit.models.estimators.least_squares.fit import Fit

MAX_LISTED_LEVELS = 1000


def render_absorption_offer(spec: ModelSpec, fit: Fit) -> None:
    """Offer to absorb the declared groups, alone or with the declared time."""
    model_frame, formula = fit.sample, fit.design.formula
    groups, time = model_frame.groups, model_frame.time
    can_absorb = model_frame.holds_all_rows and formula.missing != "impute_multiple"
    if not groups or formula.absorbed or not can_absorb or model_frame.group_count > model_frame.n / 1.5:
        return
    draft = formula_draft.FormulaDraft.from_current_page()
    with st.container(horizontal=True, vertical_alignment="center"):
        for names in [[groups], *([[groups, time]] if time else [])]:
            absorbed_formula = editing.with_absorbed(draft.formula, [(name,) for name in names])
            label = _("Absorb {names}", names=names)
            controls.render_button(
                label, "absorb", partial(draft.save_formula, absorbed_formula), (spec, *names)
            )
        show.render_caption(_("Fixed effects compare each {name} only with itself.", name=groups))


def render_event_studies(spec: ModelSpec, fit: AbsorbedFit) -> None:
    """Render the finding and the chart of each event study."""
    for section in results.get_or_compute(("event studies", spec), lambda: _evaluate_event_studies(fit)):
        render_section(section)


def _evaluate_event_studies(fit: AbsorbedFit) -> list[Section]:
    return [
        Section(s.key, s.title, partial(list, [e for e in s.elements if not isinstance(e, ResultTable)]))
        for s in build_event_study_sections(fit)
    ]


def render_recovered_effects(fit: AbsorbedFit) -> None:
    show.render_table(fit.build_tables()["fixed_effects"][1])
    name = controls.render_select(
        _("Effects of"), list(fit.absorbed_factors), controls.bind_setting("absorbed-factor", ""), width=260
    )
    effects = fit.fixed_effects[name]
    table = effects.head(MAX_LISTED_LEVELS).to_frame("estimate")
    labels = [":".join(parts) for parts in zip(*format_levels(table.index).values(), strict=True)]
    show.render_table(table.set_axis(labels).rename_axis(name))
    messages = [_("The first factor holds the constant. The others are measured from their first level.")]
    if len(table) < len(effects):
        messages.append(
            _("The first {shown} of {count} levels are listed.", shown=len(table), count=len(effects))
        )
    show.render_caption(*messages)
