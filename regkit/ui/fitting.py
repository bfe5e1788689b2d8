"""Fit the current page's model, with a fallback to the last valid model."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from regkit.analysis import ModelSpec
from regkit.messages import Message, RegkitError, _
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.paths.component_estimators import PCR, PLS
from regkit.models.estimators.paths.penalized_estimators import Ridge
from regkit.models.factorial import SaturatedDesignError
from regkit.models.printing import truncate_text
from regkit.ui import controls, missing_values, show
from regkit.ui.runtime import results, session
from regkit.ui.runtime.user_session import get_user_session


def fit_page_model() -> tuple[ModelSpec, Any]:
    """Return the page's `ModelSpec` and its `Fit` or `Path`.

    If fitting fails, display the error and return the last valid model. Re-raise if there is none.
    """
    user_session, spec = get_user_session(), session.get_model_spec()
    try:
        fit_result = results.get_fit(spec)
    except SaturatedDesignError:
        # The page displays the design's effects, not an earlier model.
        raise
    except RegkitError as error:
        last_valid_spec = user_session.last_valid_specs.get(user_session.page, spec)
        try:
            fit_result = results.get_fit(last_valid_spec) if last_valid_spec != spec else None
        except RegkitError:
            fit_result = None
        if error.code == "too_many_terms":
            render_alternative_methods(spec)
        if error.code in ("imputable", "too_few_complete_rows"):
            missing_values.render_imputation_buttons(spec)
        if fit_result is None:
            raise
        show.render_error(error)
        with st.container(horizontal=True, vertical_alignment="center"):
            show.render_text(
                _(
                    "Below is the last model that worked: {formula}.",
                    formula=truncate_text(last_valid_spec.formula),
                )
            )
            controls.render_button(
                _("Go back to it"),
                "back",
                lambda: session.edit_model(
                    formula=last_valid_spec.formula, method=last_valid_spec.method, **last_valid_spec.options
                ),
            )
        session.set_displayed_analysis(replace(session.get_analysis(), model=last_valid_spec))
        return last_valid_spec, fit_result
    user_session.last_valid_specs[user_session.page] = spec
    return spec, fit_result


def render_alternative_methods(spec: ModelSpec) -> None:
    """Render ridge, PLS and PCR buttons, for designs that least squares cannot estimate."""
    method_labels: dict[type[Estimator], Message] = {
        Ridge: _("Fit by ridge"),
        PLS: _("Fit by PLS"),
        PCR: _("Fit by PCR"),
    }
    with st.container(horizontal=True):
        for estimator_type, label in method_labels.items():
            method = estimator_type.name
            controls.render_button(
                label, f"to-{method}", partial(session.open_model, spec.with_changes(method=method))
            )
