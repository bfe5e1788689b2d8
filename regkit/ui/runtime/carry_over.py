"""Carry a tab's steps and models over to another sheet, or to the same or a corrected file."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from regkit.analysis import Analysis, ModelSpec, NamedModelSpec, Source
from regkit.analysis.suggest import try_parse_formula
from regkit.design.weights import add_weights_column
from regkit.messages import Message, Note, RegkitError, _
from regkit.storage.envelope import AnalysisDescription
from regkit.storage.replay import build_description, transfer_analysis
from regkit.tables import ReadOptions, Step, Table, prepare
from regkit.tables.structure import Structure
from regkit.ui.runtime import recent, results, uploads
from regkit.ui.runtime.user_session import AnalysisState, get_user_session
lazy from regkit.models.printing import truncate_text


@dataclass(frozen=True)
class CarriedState:
    """A state on the new table, with notes that name what was kept and what no longer applies."""

    state: AnalysisState
    notes: tuple[Note, ...] = ()


def _iterate_earlier_states() -> Iterator[AnalysisState]:
    """Yield the current tab's states, newest first."""
    user_session = get_user_session()
    yield user_session.state
    yield from (entry.state for entry in reversed(user_session.history))
    for entry in recent.list_recent():
        if entry.id == recent.build_recent_id(entry.screen.state.analysis):
            yield entry.screen.state


def is_model_applicable(spec: ModelSpec, table: Table) -> bool:
    columns = spec.estimator.reserved_columns
    try:
        table = add_weights_column(table, spec.estimator.weights)
    except RegkitError:
        return False
    return set(columns) <= set(table.frame.columns) and try_parse_formula(spec.formula, table) is not None


def apply_valid_steps(table: Table, steps: Iterable[Step]) -> tuple[Table, list[Step], dict[Step, Message]]:
    """Return `table` after those of `steps` that apply, those steps, and the error of each other one."""
    valid_steps, errors = [], {}
    for step in steps:
        try:
            table = prepare(table, [step])
        except RegkitError as error:
            errors[step] = error.message
        else:
            valid_steps.append(step)
    return table, valid_steps, errors


def _is_named_model_applicable(entry: NamedModelSpec, analysis: Analysis) -> bool:
    try:
        return is_model_applicable(entry.model, results.get_table(analysis.select_named_model(entry)))
    except RegkitError:
        return False


def transfer_state(state: AnalysisState, source: Source, reading: ReadOptions) -> CarriedState:
    """Return `state` on `source` read with `reading`, without the steps and models that do not apply."""
    table = results.get_raw_table(Analysis(source, reading))
    old_analysis = replace(state.analysis, reading=replace(state.analysis.reading, last_line=None))
    description = AnalysisDescription(old_analysis)
    if old_analysis.all_excluded and uploads.load_source(old_analysis.source):
        description = build_description(old_analysis, results.get_raw_table(state.analysis))
    analysis, exclusion_notes = transfer_analysis(description, source, table, reading)
    table, steps, errors = apply_valid_steps(table, analysis.steps)
    messages = [
        _("The step “{step}” was left out. {problem}", step=step.describe(), problem=problem)
        for step, problem in errors.items()
    ]
    declared_columns = (analysis.groups, analysis.time)
    structure = Structure(*(name if name in table.frame.columns else None for name in declared_columns))
    if structure != analysis.structure:
        messages.append(
            _(
                "The structure “{structure}” does not apply to this table.",
                structure=analysis.structure.describe(),
            )
        )
        state, analysis = state.with_structure(structure), analysis.with_structure(structure)
    models = {page: spec for page, spec in state.models.items() if is_model_applicable(spec, table)}
    named_models = tuple(entry for entry in analysis.kept if _is_named_model_applicable(entry, analysis))
    dropped_names = [entry.name for entry in analysis.kept if entry not in named_models]
    dropped_names += [
        truncate_text(spec.formula) for page, spec in state.models.items() if page not in models
    ]
    messages += [
        _("The model {name} does not apply to this table, and was left out.", name=name)
        for name in dict.fromkeys(dropped_names)
    ]
    model = analysis.model if analysis.model in models.values() else None
    analysis = replace(analysis, steps=tuple(steps), kept=named_models, model=model)
    notes = [Note(message, "not_carried_over", warning=True) for message in messages]
    if steps or named_models:
        notes.append(Note(_("Your steps and models were kept where they apply."), "carried_over"))
    return CarriedState(AnalysisState(analysis, models), (*notes, *exclusion_notes))


def _count_items(state: AnalysisState) -> int:
    analysis = state.analysis
    return len(analysis.steps) + len(analysis.kept) + len(state.models) + bool(analysis.structure)


def _transfer_to_corrected_file(state: AnalysisState, source: Source, reading: ReadOptions) -> CarriedState:
    """Transfer `state` to `source`, with whichever read options keep most of its steps and models.

    A correction may have changed the layout or the number format, so a tie goes to inferring them again.
    """
    old_reading = replace(state.analysis.reading, last_line=None)
    layout_fields = ("encoding", "separator", "header", "first_line", "decimal", "date_order", "formats")
    inferred_reading = replace(old_reading, **{name: getattr(reading, name) for name in layout_fields})
    candidates = []
    for candidate_reading in dict.fromkeys([inferred_reading, old_reading]):
        with suppress(RegkitError):
            candidates.append(transfer_state(state, source, candidate_reading))
    return max(
        candidates or [transfer_state(state, source, reading)],
        key=lambda carried: _count_items(carried.state),
    )


def build_upload_state(source: Source, reading: ReadOptions) -> CarriedState:
    """Return the state in which to open the upload `source`.

    It is the tab's last state on the same content, or else on a file of the same name. For another name, it
    is the current state if that is on an upload and applies to `source`.
    """
    earlier_states = [state for state in _iterate_earlier_states() if state.analysis.source.kind == "file"]
    for state in earlier_states:
        if state.analysis.source.digest == source.digest and reading == ReadOptions():
            return CarriedState(replace(state, analysis=replace(state.analysis, source=source)))
    current_state = get_user_session().state
    if not uploads.load_source(current_state.analysis.source):
        return _transfer_to_corrected_file(current_state, source, reading)
    for state in earlier_states:
        if state.analysis.source.name == source.name and _count_items(state):
            return _transfer_to_corrected_file(state, source, reading)
    if current_state.analysis.source.kind == "file" and _count_items(current_state):
        carried = transfer_state(current_state, source, reading)
        if carried.state.models or _count_items(carried.state) == _count_items(current_state):
            return carried
    return CarriedState(AnalysisState(Analysis(source, reading)))


def _get_sheet(analysis: Analysis) -> str | None:
    """Return the sheet that `analysis` reads, even if the reader chose it."""
    if analysis.reading.sheet is None and (decisions := results.get_raw_table(analysis).decisions):
        return decisions.sheet
    return analysis.reading.sheet


def build_sheet_state(reading: ReadOptions) -> CarriedState:
    """Return the tab's last state on the sheet `reading.sheet`, or else the current state moved to it."""
    current_state = get_user_session().state
    source = current_state.analysis.source
    for state in _iterate_earlier_states():
        if state.analysis.source == source and _get_sheet(state.analysis) == reading.sheet:
            return CarriedState(state)
    return transfer_state(current_state, source, reading)
