"""Ask for data that are no longer on the server, and let a stranger remove theirs."""

from functools import partial

import streamlit as st

from regkit.analysis import compute_digest
from regkit.messages import RegkitError, _
from regkit.tables.steps.files import FileStep, TableFile
from regkit.ui import controls, navigation, show
from regkit.ui.runtime import carry_over, hosting, persistence, results, screen, session, uploads, workspace
from regkit.ui.runtime.published import get_published_datasets
from regkit.ui.runtime.step_removal import remove_step
from regkit.ui.runtime.user_session import get_user_session
from regkit.ui.text import to_markdown
lazy from regkit.ui.data.source_picker import render_source_picker


def render_missing_data_prompt() -> None:
    """Explain that the analysis's data are not on the server, and render the controls that supply them."""
    analysis = session.get_analysis()
    if uploads.load_source(analysis.source):
        _render_missing_file_prompt()
        return
    if analysis.source.kind == "file":
        message = _(
            "{name} is no longer on the server. Upload it again: your steps and models are kept.",
            name=analysis.source.name,
        )
    else:
        message = _(
            "The version of {name} that you worked on is no longer published. "
            "Your steps and models are kept.",
            name=analysis.source.name,
        )
    st.warning(to_markdown(message), icon=":material/upload:")
    if source := get_published_datasets().sources.get(analysis.source.name):
        transfer = partial(carry_over.transfer_state, get_user_session().state, source, analysis.reading)
        controls.render_button(
            _("Use the file that is published as {name}", name=source.name),
            "use-published",
            lambda: session.open_carried_state(transfer()),
        )
    render_source_picker()


def _store_step_file(file: TableFile, _name: str, content: bytes) -> None:
    if compute_digest(content) != file.digest:
        raise RegkitError(_("This file does not have the content of {name}.", name=file.name))
    uploads.release_older_uploads(results.store_upload(content))


def _render_missing_file_prompt() -> None:
    """Ask for a second file that is not on the server, or offer to do without it."""
    steps = [step for step in session.get_analysis().steps if isinstance(step, FileStep)]
    for step in [step for step in steps if not uploads.has_file(step.file)][:1]:
        st.warning(to_markdown(step.file.build_missing_error().message), icon=":material/upload:")
        label = _("Give {name}", name=step.file.name)
        controls.render_uploader(label, "step-file", partial(_store_step_file, step.file))
        label = _("Remove the step “{step}”", step=step.describe())
        controls.render_button(label, "remove-file-step", partial(remove_step, step), step, type="tertiary")


def _forget_data() -> None:
    user_session = get_user_session()
    persistence.save_tab()
    workspace.release_workspace(user_session.id)
    # Releasing the workspace has cleared this session's state too.
    st.session_state["visitor"] = user_session
    screen.get_settings().clear()
    user_session.applied_remedies.clear()
    session.reset_analysis(get_published_datasets().default_analysis)
    persistence.save_tab()
    st.session_state["is forgotten"] = True
    navigation.switch_page("home")


def render_forget_button() -> None:
    """Render the button that frees a stranger's uploads, if the server holds any."""
    if st.session_state.pop("is forgotten", False):
        show.render_caption(_("Your data have been removed from the server."))
    if not hosting.launch_config.trusted and results.store.count_pinned_bytes(get_user_session().id):
        minute_count = max(1, round(hosting.get_retention_policy().idle_seconds / 60))
        controls.render_button(
            _("Forget my data"), "forget", _forget_data, type="tertiary", icon=":material/delete:"
        )
        show.render_caption(
            _("Otherwise the server forgets them after {minutes} min without use.", minutes=minute_count)
        )
