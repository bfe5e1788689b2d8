"""Save a model spec under a name, for use on the Compare and Predict pages."""

from contextlib import suppress
from functools import partial
from itertools import count

import streamlit as st

from regkit.analysis import Analysis, ModelSpec
from regkit.messages import Message, RegkitError, _
from regkit.models.printing import truncate_text
from regkit.ui import show
from regkit.ui.navigation import get_page_file
from regkit.ui.runtime import results, session
from regkit.ui.runtime.actions import queue_action
from regkit.ui.runtime.control_errors import capture_errors, reserve_error_container
from regkit.ui.runtime.page_defaults import PAGE_DEFAULTS
from regkit.ui.runtime.user_session import get_user_session
from regkit.ui.text import to_markdown

MAX_NAMED_MODELS = 12
MAX_NAME_LENGTH = 40


def describe_spec(spec: ModelSpec, analysis: Analysis | None = None) -> Message:
    """Describe the method, its tuning value if it has one and can be fitted, and the formula."""
    label = spec.estimator.label
    with suppress(RegkitError):
        if tuning := results.get_model(spec, analysis).describe_tuning():
            label = _("{method} ({tuning})", method=label, tuning=tuning)
    return _("{method}: {formula}", method=label, formula=truncate_text(spec.formula, 90))


def generate_unique_name(stem: Message) -> str:
    """Return `stem`, with a numeric suffix if a saved model already has that name."""
    existing_names = {named_model.name for named_model in session.get_analysis().kept}
    return next(
        name for suffix in count(1) if (name := f"{stem} {suffix}".removesuffix(" 1")) not in existing_names
    )


def find_saved_name(spec: ModelSpec) -> str | None:
    """Return the name under which `spec` is saved with the displayed steps and rows, or None."""
    analysis = session.get_displayed_analysis()
    return next(
        (entry.name for entry in analysis.kept if entry == analysis.to_named_model(entry.name, spec)), None
    )


def save_named_model(spec: ModelSpec, name: str) -> None:
    """Save `spec` as `name`.

    Raise RegkitError if `spec` cannot be fitted, `name` is in use, or `MAX_NAMED_MODELS` are already saved.
    """
    results.get_model(spec)
    named_models = session.get_analysis().kept
    if name in {named_model.name for named_model in named_models}:
        raise RegkitError(_("A kept model is already named {name}. Choose another name.", name=name))
    if len(named_models) >= MAX_NAMED_MODELS:
        raise RegkitError(
            _("Up to {limit} models can be kept. Remove one on the Compare page.", limit=MAX_NAMED_MODELS)
        )
    session.save_named_model(name, spec)


def render_save_control() -> None:
    """Render the form that saves the current model, or a link to Compare if it is already saved."""
    spec = session.get_displayed_analysis().model
    if spec is None or get_user_session().page not in (*PAGE_DEFAULTS, "predict"):
        return
    if (name := find_saved_name(spec)) is not None:
        show.render_caption(_("This model is kept as {name}.", name=name))
        st.page_link(
            get_page_file("compare"),
            label=to_markdown(_("Compare the kept models")),
            icon=":material/balance:",
        )
        return
    default_name = generate_unique_name(spec.estimator.label)

    def on_submit() -> None:
        name = st.session_state["keep-name"].strip() or default_name
        queue_action(
            capture_errors(partial(save_named_model, spec, name), "keep-form"), identity=("keep", spec)
        )

    with (
        st.popover(to_markdown(_("Keep this model")), icon=":material/bookmark_add:"),
        st.form("keep", clear_on_submit=True, border=False),
    ):
        st.text_input(
            to_markdown(_("Name")), key="keep-name", placeholder=default_name, max_chars=MAX_NAME_LENGTH
        )
        st.form_submit_button(to_markdown(_("Keep")), on_click=on_submit, type="primary", key="keep-submit")
        reserve_error_container("keep-form")
