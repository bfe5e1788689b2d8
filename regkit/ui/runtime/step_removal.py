"""Add or remove a preparation step, with the steps, models and structure that then do not apply."""

from dataclasses import replace
from functools import partial

from regkit.analysis.run import label_excluded_rows
from regkit.messages import Message, Note, RegkitError, _
from regkit.tables import Step
from regkit.tables.structure import Structure
from regkit.ui.navigation import PAGES
from regkit.ui.runtime import results, session
from regkit.ui.runtime.carry_over import apply_valid_steps, is_model_applicable
from regkit.ui.runtime.control_errors import ConfirmationRequired
from regkit.ui.runtime.user_session import AnalysisState, get_user_session
lazy from regkit.models.printing import truncate_text


def _build_state_with_steps(steps: tuple[Step, ...]) -> tuple[AnalysisState, list[Message]]:
    """Return the state with `steps`, without what no longer applies, and a description of each such item.

    Named models have their own steps, so they are unaffected.
    """
    state, dependents = get_user_session().state, []
    try:
        old_table, table = results.get_table(), results.get_table(replace(state.analysis, steps=steps))
    except RegkitError:
        old_table = apply_valid_steps(results.get_raw_table(), state.analysis.steps)[0]
        table, valid_steps, errors = apply_valid_steps(results.get_raw_table(), steps)
        steps = tuple(valid_steps)
        dependents += [_("the step “{step}”", step=step.describe()) for step in errors]
    declared_columns = (state.analysis.groups, state.analysis.time)
    structure = Structure(*(name if name in table.frame.columns else None for name in declared_columns))
    if structure != state.analysis.structure:
        dependents.append(_("the structure “{structure}”", structure=state.analysis.structure.describe()))
        state = state.with_structure(structure)
    models, model = dict(state.models), state.analysis.model
    for page, spec in state.models.items():
        if is_model_applicable(spec, old_table) and not is_model_applicable(spec, table):
            del models[page]
            formula = truncate_text(spec.formula, 60)
            dependents.append(_("the model {formula} on {page}", formula=formula, page=PAGES[page][0]))
    if model and not is_model_applicable(model, table):
        model = None
    excluded = state.analysis.excluded
    if any(step.scope == "table" for step in state.analysis.steps):
        excluded = tuple(sorted(label_excluded_rows(results.get_raw_table(), steps, excluded)))
    analysis = replace(state.analysis, steps=steps, model=model, excluded=excluded)
    return AnalysisState(analysis, models), dependents


def add_step(step: Step) -> None:
    """Append `step`. If it removes columns, the models and the structure that use them go too."""
    analysis = session.get_analysis()
    steps = (*analysis.steps, step)
    if step.keeps_columns:
        session.edit_analysis(steps=steps)
        return
    # An invalid step raises here, rather than being left out.
    results.get_table(replace(analysis, steps=steps))
    state, dependents = _build_state_with_steps(steps)
    session.commit_state(state)
    if dependents:
        message = _("This step removes columns, and with them {dependents}.", dependents=dependents)
        get_user_session().notes = (Note(message, "not_carried_over", warning=True),)


def remove_step(step: Step, occurrence: int = 0, is_confirmed: bool = False) -> None:
    """Remove `step` if it is still present. `occurrence` counts the equal steps before it.

    Unless `is_confirmed`, raise `ConfirmationRequired` if that would remove anything else.
    """
    steps = session.get_analysis().steps
    indices = [index for index, candidate in enumerate(steps) if candidate == step]
    if occurrence >= len(indices):
        return
    state, dependents = _build_state_with_steps(
        steps[: indices[occurrence]] + steps[indices[occurrence] + 1 :]
    )
    if dependents and not is_confirmed:
        raise ConfirmationRequired(
            _("“{step}” is needed by {dependents}.", step=step.describe(), dependents=dependents),
            _("Remove them all"),
            partial(remove_step, step, occurrence, is_confirmed=True),
        )
    session.commit_state(state)
