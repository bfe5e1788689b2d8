"""Diagnostic checks, as summary badges and as a report card with remedies."""

from dataclasses import replace
from functools import partial

import streamlit as st

from regkit.analysis import ModelSpec
from regkit.diagnostics import Diagnosis, Remedy, diagnose
from regkit.diagnostics.before_after import describe_remedy_effect
from regkit.messages import _, ngettext
from regkit.models.estimators.least_squares.fit import Fit
from regkit.presentation.model_sections import summarize_check
from regkit.ui import controls, show
from regkit.ui.checks.selection import exclude_rows, set_selected_rows
from regkit.ui.runtime import history, results, session
from regkit.ui.runtime.jobs import track_job
from regkit.ui.runtime.user_session import AnalysisState, get_user_session
from regkit.ui.sections import format_badge, render_check
from regkit.ui.text import to_markdown


def _get_diagnosis(fit: Fit) -> Diagnosis:
    # Fits that differ only in confidence level share a solution, and no check depends on the level.
    return results.get_or_compute(("checks", fit.solution, fit.covariance), lambda: diagnose(fit))


def render_check_summary(fit: Fit) -> None:
    checks = _get_diagnosis(fit)
    st.markdown(" ".join(format_badge(check.verdict, check.title) for check in checks.values()))
    is_flagged = any(check.is_flagged for check in checks.values())
    show.render_caption(checks.build_headline(), *[_("The Checks tab says what to do.")] * is_flagged)


def render_report_card(spec: ModelSpec, fit: Fit) -> None:
    """Render each check with its remedies."""
    checks = _get_diagnosis(fit)
    with track_job():
        details = {name: (summarize_check(check), check.remedies) for name, check in checks.items()}
    _render_undo_remedy()
    for name, check in checks.items():
        check_result, remedies = details[name]
        with st.container(border=check.is_flagged, gap="xsmall"):
            render_check(check_result)
            for remedy in remedies:
                _render_remedy(name, spec, remedy)


def _render_remedy(check_name: str, spec: ModelSpec, remedy: Remedy) -> None:
    identity = (check_name, spec, remedy.label, remedy.changes, remedy.excluded)
    with st.container(horizontal=True, vertical_alignment="center"):
        on_apply = partial(_apply_remedy, spec, remedy)
        controls.render_button(remedy.label, "remedy", on_apply, identity, icon=":material/build:")
        if remedy.excluded:
            label = ngettext("Select it first", "Select them first", len(remedy.excluded))
            controls.render_button(label, "mark", partial(set_selected_rows, remedy.excluded), identity)
        if remedy.reason:
            show.render_caption(remedy.reason)


def _apply_remedy(spec: ModelSpec, remedy: Remedy) -> None:
    new_spec = spec.with_changes(**remedy.changes)
    state_before = get_user_session().state
    if remedy.excluded:
        exclude_rows(spec, remedy.excluded)
    elif new_spec.method != spec.method:
        session.open_model(new_spec)
    else:
        analysis = replace(state_before.analysis, steps=(*state_before.analysis.steps, *remedy.steps))
        # Fit first, so that a failure (such as exceeding a host limit) leaves the model unchanged.
        results.get_fit(new_spec, analysis)
        state = replace(state_before, analysis=analysis).with_structure(new_spec.structure)
        models = state.models | {get_user_session().page: new_spec}
        session.commit_state(AnalysisState(replace(state.analysis, model=new_spec), models))
    # Any access to `st.session_state` could interrupt the run here, after the remedy has taken effect.
    user_session = get_user_session()
    user_session.applied_remedies[user_session.page] = (state_before, user_session.state, remedy.label)


def _render_undo_remedy() -> None:
    """Render a button that reverts the page's last remedy, and none of the edits made since."""
    user_session = get_user_session()
    if not (applied_remedy := user_session.applied_remedies.get(user_session.page)):
        return
    before, after, label = applied_remedy
    if history.is_change_in_effect(before, after, user_session.state):
        with st.container(horizontal=True, vertical_alignment="center"):
            controls.render_button(
                _("Undo this remedy"),
                "undo-remedy",
                lambda: session.commit_state(history.revert_change(before, after, user_session.state)),
                icon=":material/undo:",
            )
            show.render_text(_("Applied: {remedy}.", remedy=label))
        with show.display_errors():
            _render_remedy_effect(before, after)


def _render_remedy_effect(*states: AnalysisState) -> None:
    """Compare the current page's model in `states`, those before and after a remedy."""
    page = get_user_session().page
    before, after = (results.get_fit(state.models[page], state.analysis) for state in states)
    if before is not after:
        messages = describe_remedy_effect(before, after, _get_diagnosis(before), _get_diagnosis(after))
        st.info(" ".join(map(to_markdown, messages)), icon=":material/compare_arrows:")
