"""The fitted path, the model selected on it, and the controls that change the selection."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import streamlit as st

from regkit.analysis import ModelSpec
from regkit.figures.figure_spec import FigureSpec
from regkit.messages import Message, Note, RegkitError, _
from regkit.models.estimators.paths.term_options import match_label
from regkit.ui import controls, fitting, show
from regkit.ui.controls import Binding
from regkit.ui.estimator_options import list_term_labels
from regkit.ui.runtime import results, session

if TYPE_CHECKING:
    from regkit.models.estimators.paths.path_model import PathModel


@dataclass(frozen=True)
class PathSelection:
    """A fitted path and the model at the selected tuning value."""

    spec: ModelSpec
    # The fitted `PenalizedPath` or `ComponentPath`, never its relaxed version.
    path: Any
    model: PathModel
    notes: tuple[Note, ...]

    @property
    def active_path(self) -> Any:
        """The relaxed path if the selected model is relaxed, otherwise `path`."""
        return self.path.relaxed if self.model.relaxed else self.path

    def get_or_compute[T](self, key: object, compute: Callable[[], T]) -> T:
        """Return `compute()`, cached under `key` for this path regardless of the selected tuning value."""
        return results.get_or_compute(
            (key, self.spec.formula, self.spec.estimator.reset_selection()), compute
        )

    def select_nearest_value(self, value: float) -> None:
        """Select the solved tuning value nearest to `value`.

        The "best" and "one_se" values are stored by name, so that they are recomputed when the data change.
        """
        values = self.active_path.tuned.values
        value = values[np.abs(values - value).argmin()].item()
        session.edit_model(
            tuning={self.active_path.one_se: "one_se", self.active_path.best: "best"}.get(value, value)
        )

    def select_typed_value(self, value: float | None) -> None:
        """Select exactly `value`, which need not be on the grid, or the best value if it is None."""
        tuning = "best" if value is None else self.path.resolve_value(value)
        results.get_model(self.spec.with_changes(tuning=tuning))
        session.edit_model(tuning=tuning)


def _remove_absent_terms(spec: ModelSpec) -> None:
    """Remove from the `unpenalized` and `signs` options the terms that `spec.formula` lacks."""
    unpenalized, signs = spec.options.get("unpenalized"), spec.options.get("signs")
    if not (unpenalized or signs) or (labels := list_term_labels(spec)) is None:
        return
    if unpenalized:
        session.repair_model(unpenalized=tuple(label for label in unpenalized if match_label(label, labels)))
    if signs:
        # A key may name one coefficient of a term, as Division[W] does.
        present_signs = {
            label: sign
            for label, sign in signs.items()
            if match_label(label, labels) or match_label(re.sub(r"\[.*?\]", "", label), labels)
        }
        session.repair_model(signs=frozendict(present_signs) or None)


def resolve_path_selection() -> PathSelection:
    """Fit the current path and return the selected model.

    Options that are invalid for the current data or formula are reset to their defaults.
    """
    requested_spec, notes = session.get_model_spec(), []
    requested_options = requested_spec.options
    _remove_absent_terms(requested_spec)
    spec, path = fitting.fit_page_model()
    is_current = spec == session.get_model_spec()
    tuning = requested_options["tuning"]
    try:
        path.resolve_value(tuning)
    except RegkitError:
        message = _(
            "The chosen value, {value}, does not exist for these data: the best is shown.", value=tuning
        )
        tuning, notes = "best", [Note(message, "tuning", warning=True)]
    selection_options = {"tuning": tuning, "relaxed": requested_options.get("relaxed", False)}
    spec = spec.with_changes(**spec.estimator.filter_options(selection_options))
    if is_current:
        session.repair_model(tuning=tuning)
    model: Any = results.get_model(spec)
    # The findings already report the "no_signal" case.
    return PathSelection(
        spec, path, model, (*notes, *(note for note in model.notes if note.code != "no_signal"))
    )


def render_tuning_controls(
    selection: PathSelection, label: Message, render_extra: Callable[[], object] | None = None
) -> None:
    """Render the tuning slider, the penalty input, the "1 SE" and "Best" buttons, then `render_extra`."""
    values, value = selection.active_path.tuned.values, selection.model.value
    if len(values) == 1:
        return
    selected_index = int(np.abs(values - value).argmin())
    # A value from a link or from earlier data may lie between two grid values; it labels the nearer one.
    labels = {
        value_index: selection.path.format_value(tuning_value)
        for value_index, tuning_value in enumerate(values.tolist())
    }
    labels[selected_index] = selection.path.format_value(value)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        controls.render_select_slider(
            label,
            labels,
            Binding(
                "step",
                selected_index,
                lambda value_index: selection.select_nearest_value(values[value_index]),
            ),
            label_visibility="collapsed",
        )
        with st.container(horizontal=True, vertical_alignment="center", width="content"):
            if isinstance(value, float):
                binding = Binding("typed-value", value, selection.select_typed_value)
                controls.render_decimal_input(
                    _("Value of λ"), binding, 4, width=100, label_visibility="collapsed"
                )
            _render_rule_button(
                selection, "one_se", _("1 SE"), _("The simplest model within one standard error of the best.")
            )
            _render_rule_button(
                selection, "best", _("Best"), _("The model with the least error on held-out rows.")
            )
            if render_extra:
                render_extra()


def _render_rule_button(selection: PathSelection, rule: str, label: Message, help: Message) -> None:
    button_type = "primary" if selection.spec.options["tuning"] == rule else "secondary"
    controls.render_button(label, rule, lambda: session.edit_model(tuning=rule), help=help, type=button_type)


def render_tuning_chart(selection: PathSelection, figure: FigureSpec) -> None:
    """Render `figure`; a click selects the tuning value nearest to its x coordinate."""

    def on_select(points: list[dict[str, Any]]) -> None:
        if points:
            selection.select_nearest_value(points[0]["x"])

    show.render_chart(figure, "path", on_select)
