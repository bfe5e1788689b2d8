"""Read, edit and undo the current user session's analysis."""

from dataclasses import replace
from typing import Any

import streamlit as st

from regkit.analysis import Analysis, ModelSpec, Source, View
from regkit.analysis.suggest import try_parse_formula
from regkit.expressions import find_columns
from regkit.io import EXAMPLES
from regkit.messages import Note, _
from regkit.tables import ReadOptions
from regkit.tables.structure import Structure
from regkit.ui.navigation import PAGES, get_page_file
from regkit.ui.runtime import carry_over, results, uploads, views
from regkit.ui.runtime.page_defaults import PAGE_DEFAULTS
from regkit.ui.runtime.published import get_published_datasets
from regkit.ui.runtime.screen import build_dataset_key, get_settings
from regkit.ui.runtime.user_session import AnalysisState, HistoryEntry, get_user_session

MAX_UNDO_STEPS = 50


def get_analysis() -> Analysis:
    return get_user_session().state.analysis


def get_displayed_analysis() -> Analysis:
    """Return the analysis of the model on screen, which the sidebar describes and the Export menu writes."""
    return get_user_session().displayed_analysis or get_analysis()


def set_displayed_analysis(analysis: Analysis | None) -> None:
    """Declare that the page displays `analysis` in this run, in place of the one being edited."""
    get_user_session().displayed_analysis = analysis


def _set_state(state: AnalysisState) -> None:
    user_session = get_user_session()
    user_session.state, user_session.notes = state, ()
    user_session.revision += 1


def commit_state(state: AnalysisState) -> None:
    """Make `state` current, as one undo step.

    The table is built first, so that an error leaves the session unchanged.
    """
    if uploads.load_data(state.analysis):
        results.get_table(state.analysis)
    user_session = get_user_session()
    if state != user_session.state:
        entry = HistoryEntry(user_session.state, user_session.page)
        user_session.history = [*user_session.history[1 - MAX_UNDO_STEPS :], entry]
        user_session.redo_history = []
        _set_state(state)


def _restore_entry(source_stack: list[HistoryEntry], target_stack: list[HistoryEntry]) -> None:
    """Restore the last entry of `source_stack` on its page, and push the current state on `target_stack`."""
    if source_stack:
        user_session, entry = get_user_session(), source_stack.pop()
        target_stack.append(HistoryEntry(user_session.state, entry.page))
        _set_state(entry.state)
        # Home displays nothing of the analysis.
        if entry.page not in (user_session.page, "home"):
            st.switch_page(get_page_file(entry.page))


def undo_last_change() -> None:
    _restore_entry(get_user_session().history, get_user_session().redo_history)


def redo_last_change() -> None:
    _restore_entry(get_user_session().redo_history, get_user_session().history)


def edit_analysis(**fields: Any) -> None:
    """Replace `fields` of the analysis: read options, steps, excluded rows or named models."""
    new_analysis = replace(get_analysis(), **fields)
    is_renumbered = (
        new_analysis.all_excluded
        and new_analysis.reading != get_analysis().reading
        and not _has_same_rows(get_analysis(), new_analysis)
    )
    if is_renumbered:
        new_analysis = new_analysis.renumber_excluded({})
    commit_state(replace(get_user_session().state, analysis=new_analysis))
    if is_renumbered:
        message = _("The rows are numbered differently, so those excluded by hand were put back.")
        get_user_session().notes = (Note(message, "exclusions_dropped", warning=True),)


def declare_structure(structure: Structure) -> None:
    """Declare `structure` for the models of all pages and the named models, as one undo step."""
    commit_state(get_user_session().state.with_structure(structure))


def _has_same_rows(*analyses: Analysis) -> bool:
    """Return whether two analyses number their rows alike; another header line or sheet renumbers them."""
    first_lines, second_lines = (results.get_raw_table(candidate).lines for candidate in analyses)
    sheets = {getattr(candidate.reading, "sheet", None) for candidate in analyses}
    return len(sheets) == 1 and first_lines is not None and first_lines.equals(second_lines)


def _is_supported_by_page(spec: ModelSpec, page: str | None) -> bool:
    return page in PAGE_DEFAULTS and (
        page == get_model_page(spec) or PAGE_DEFAULTS[page].estimator_type is type(spec.estimator)
    )


def open_analysis(new_analysis: Analysis, page: str | None = None, view: View | None = None) -> None:
    """Replace the session's state with `new_analysis` and its `view`, as one undo step.

    Unless `view` has its model, that is assigned to `page` if that page supports the model's method.
    """
    models = {}
    if view := view or get_published_datasets().views.get(new_analysis):
        new_analysis = views.select_working_model(new_analysis, view)
        models = {name: spec for name, spec in view.models.items() if _is_supported_by_page(spec, name)}
    if (spec := new_analysis.model) and spec not in models.values():
        models.setdefault(page if page and _is_supported_by_page(spec, page) else get_model_page(spec), spec)
    open_state(AnalysisState(new_analysis, models))
    if view:
        views.apply_view_settings(view, new_analysis.source)


def open_state(state: AnalysisState) -> None:
    """Make `state`, which may be on other data, current as one undo step."""
    commit_state(state)
    get_user_session().last_valid_specs.clear()
    uploads.release_older_uploads()


def open_carried_state(carried: carry_over.CarriedState) -> None:
    open_state(carried.state)
    get_user_session().notes = carried.notes


def reset_analysis(new_analysis: Analysis) -> None:
    """Open `new_analysis`, and clear the undo history."""
    open_analysis(new_analysis, get_user_session().page)
    get_user_session().history, get_user_session().redo_history = [], []


def open_upload(name: str, content: bytes, read_options: ReadOptions | None = None) -> None:
    """Open an upload, with the steps and models of its earlier version if the tab has worked on one."""
    source = Source("file", name, results.store_upload(content))
    try:
        open_carried_state(carry_over.build_upload_state(source, read_options or ReadOptions()))
    finally:
        uploads.release_older_uploads()


def open_sheet(read_options: ReadOptions) -> None:
    """Open the sheet `read_options.sheet` of the current workbook, with the steps and models that apply."""
    open_carried_state(carry_over.build_sheet_state(read_options))


def get_model_page(spec: ModelSpec) -> str:
    return spec.estimator.page


def get_initial_page(new_analysis: Analysis, view: View | None = None) -> str:
    """Return the name of the page on which to open `new_analysis`."""
    view = view or get_published_datasets().views.get(new_analysis)
    if view and view.page in PAGES and view.page != "home":
        return view.page
    if new_analysis.model:
        return get_model_page(new_analysis.model)
    return EXAMPLES[new_analysis.source.name].page if new_analysis.source.kind == "example" else "data"


def get_model_spec(page: str | None = None) -> ModelSpec:
    """Return the `ModelSpec` of `page` (default: the current page), and make it the analysis's model.

    For a page that has no model, return the most recently viewed one.
    """
    user_session = get_user_session()
    page = page or user_session.page
    current_spec = user_session.state.analysis.model
    if page not in PAGE_DEFAULTS:
        return current_spec or get_model_spec("multiple_regression")
    spec = user_session.state.models.get(page) or _build_initial_spec(page, current_spec)
    user_session.state = _build_state_with_model(page, spec)
    return spec


def _build_initial_spec(page: str, current_spec: ModelSpec | None) -> ModelSpec:
    """Build the initial `ModelSpec` for `page`, reusing the response of `current_spec`."""
    formula = try_parse_formula(current_spec.formula, results.get_table()) if current_spec else None
    response, default = find_columns(formula.response)[0] if formula else None, PAGE_DEFAULTS[page]
    return default.build_spec(default.estimator_type, get_analysis(), response)


def _is_unrelated(old_text: str, new_text: str) -> bool:
    """Return whether `new_text` is independent of any variable selection that produced `old_text`."""
    if old_text.split("~")[0].strip() != new_text.split("~")[0].strip():
        return True
    old_formula, new_formula = (try_parse_formula(text, results.get_table()) for text in (old_text, new_text))
    return bool(
        old_formula and new_formula and set(old_formula.predictors).isdisjoint(new_formula.predictors)
    )


def _build_state_with_model(page: str, spec: ModelSpec) -> AnalysisState:
    """Return the state with `spec` on `page`. The structure of `spec` becomes that of every model."""
    state = get_user_session().state.with_structure(spec.structure)
    return AnalysisState(replace(state.analysis, model=spec), {**state.models, page: spec})


def edit_model(**fields: Any) -> None:
    """Replace `fields` of the current page's model. An invalid model is stored, so that the user can correct
    it.
    """
    spec = get_model_spec()
    options, tuning = spec.estimator.get_options(), spec.options.get("tuning")
    # A numeric tuning value was chosen for the previous fit.
    needs_refit = any(name not in options or options[name].refits for name in fields)
    if needs_refit and tuning not in (None, "best", "one_se"):
        fields = {"tuning": "best", **fields}
    if (
        spec.options.get("selected")
        and "formula" in fields
        and _is_unrelated(spec.formula, fields["formula"])
    ):
        fields = {"selected": False, **fields}
    user_session = get_user_session()
    page = user_session.page if user_session.page in PAGE_DEFAULTS else get_model_page(spec)
    # Consecutive changes of `tuning` are merged into one undo step.
    previous_spec = user_session.history[-1].state.models.get(page) if user_session.history else None
    is_repeated_tuning = (
        fields.keys() == {"tuning"}
        and previous_spec
        and previous_spec.method == spec.method
        and previous_spec != spec == previous_spec.with_changes(tuning=tuning)
    )
    new_state = _build_state_with_model(page, spec.with_changes(**fields))
    if is_repeated_tuning:
        user_session.redo_history = []
        _set_state(new_state)
    else:
        commit_state(new_state)


def repair_model(**fields: Any) -> None:
    """Replace model `fields` that are invalid for the current data, without adding an undo step.

    An undo step would be re-created after each undo, making earlier states unreachable.
    """
    get_user_session().state = _build_state_with_model(
        get_user_session().page, get_model_spec().with_changes(**fields)
    )


def open_model(spec: ModelSpec) -> None:
    """Assign `spec` to the page for its method, with the declared structure, and switch to that page."""
    spec = spec.with_structure(spec.structure.fill_from(get_analysis().structure))
    commit_state(_build_state_with_model(get_model_page(spec), spec))
    st.switch_page(get_page_file(get_model_page(spec)))


def use_named_model(name: str) -> None:
    """Make the named model current with its steps and excluded rows, as one undo step, and open its page."""
    analysis = get_analysis()
    if (entry := next((entry for entry in analysis.kept if entry.name == name), None)) is None:
        return
    spec = entry.model.with_structure(entry.model.structure.fill_from(analysis.structure))
    state = _build_state_with_model(get_model_page(spec), spec)
    commit_state(replace(state, analysis=replace(state.analysis, steps=entry.steps, excluded=entry.excluded)))
    get_settings().pop(("predict", build_dataset_key("model", analysis.source)), None)
    if (entry.steps, entry.excluded) != (analysis.steps, analysis.excluded):
        message = _("Every page uses the steps and rows of {name}. Undo brings back the others.", name=name)
        get_user_session().notes = (Note(message, "named_model_rows", warning=True),)
    st.switch_page(get_page_file(get_model_page(spec)))


def remove_named_model(name: str) -> None:
    edit_analysis(kept=tuple(named_model for named_model in get_analysis().kept if named_model.name != name))


def save_named_model(name: str, spec: ModelSpec) -> None:
    """Save `spec` with the current steps and rows under `name`, replacing any model of that name."""
    edit_analysis(
        kept=(
            *(named_model for named_model in get_analysis().kept if named_model.name != name),
            get_analysis().to_named_model(name, spec),
        )
    )
