"""Describe the change between two analysis states, and revert one change without reverting later ones."""

from dataclasses import replace

from regkit.analysis import ModelSpec, Source
from regkit.io import EXAMPLES
from regkit.messages import Message, _, ngettext
from regkit.ui.runtime.user_session import AnalysisState
lazy from regkit.models.printing import truncate_text

MAX_FORMULA_LENGTH = 60


def get_source_title(source: Source) -> str:
    return EXAMPLES[source.name].title if source.kind == "example" else source.name


def _find_changed_models(before: AnalysisState, after: AnalysisState) -> dict[str, ModelSpec]:
    """Return the models of `after` that differ from those of `before`, by page."""
    return {page: spec for page, spec in after.models.items() if before.models.get(page) != spec}


def describe_change(before: AnalysisState, after: AnalysisState) -> Message:
    """Return a noun phrase for the change that leads from `before` to `after`."""
    old, new = before.analysis, after.analysis
    if new.source != old.source:
        return _("opening {name}", name=get_source_title(new.source))
    if new.reading != old.reading:
        if new.reading.sheet != old.reading.sheet:
            return _("the change of sheet")
        return _("the change in how the file is read")
    if added_steps := [step for step in new.steps if new.steps.count(step) > old.steps.count(step)]:
        return _("adding the step “{step}”", step=added_steps[0].describe())
    if removed_steps := [step for step in old.steps if old.steps.count(step) > new.steps.count(step)]:
        return _("removing the step “{step}”", step=removed_steps[0].describe())
    if row_count := len(set(new.excluded) - set(old.excluded)):
        return ngettext("leaving out {n} row", "leaving out {n} rows", row_count)
    if row_count := len(set(old.excluded) - set(new.excluded)):
        return ngettext("putting back {n} row", "putting back {n} rows", row_count)
    if new.structure != old.structure:
        return _("the change of structure")
    if names := [entry.name for entry in new.kept if entry not in old.kept]:
        return _("keeping the model {name}", name=names[0])
    if names := [entry.name for entry in old.kept if entry not in new.kept]:
        return _("removing the model {name}", name=names[0])
    for page, spec in _find_changed_models(before, after).items():
        formula = truncate_text(spec.formula, MAX_FORMULA_LENGTH)
        if page in before.models and before.models[page].formula == spec.formula:
            return _("the change of options for {formula}", formula=formula)
        return _("the change of model to {formula}", formula=formula)
    return _("the last change")


def is_change_in_effect(before: AnalysisState, after: AnalysisState, current: AnalysisState) -> bool:
    """Return whether `current` has the models and the exclusions that `after` introduced."""
    return (
        before != after
        and (current.analysis.source, current.analysis.reading)
        == (after.analysis.source, after.analysis.reading)
        and _find_changed_models(before, after).items() <= current.models.items()
        and set(after.analysis.excluded) - set(before.analysis.excluded) <= set(current.analysis.excluded)
    )


def revert_change(before: AnalysisState, after: AnalysisState, current: AnalysisState) -> AnalysisState:
    """Return `current` without the model edits, steps and exclusions that lead from `before` to `after`."""
    added_rows = set(after.analysis.excluded) - set(before.analysis.excluded)
    excluded = tuple(row for row in current.analysis.excluded if row not in added_rows)
    added_steps = [step for step in after.analysis.steps if step not in before.analysis.steps]
    steps = tuple(step for step in current.analysis.steps if step not in added_steps)
    old_models = {
        page: before.models[page] for page in _find_changed_models(before, after) if page in before.models
    }
    model = (
        before.analysis.model if current.analysis.model == after.analysis.model else current.analysis.model
    )
    state = AnalysisState(
        replace(current.analysis, steps=steps, excluded=excluded, model=model), current.models | old_models
    )
    is_structure_changed = before.analysis.structure != after.analysis.structure
    return state.with_structure((before if is_structure_changed else current).analysis.structure)
