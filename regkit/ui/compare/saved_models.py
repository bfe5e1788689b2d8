"""The panel that compares the saved models side by side."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import streamlit as st

from regkit.analysis import NamedModelSpec
from regkit.expressions import format_expression
from regkit.messages import Message, Note, RegkitError, _, format_number, ngettext
from regkit.models.model import Model
from regkit.models.prediction.response_scale import ResponseScale
from regkit.models.printing import MAX_PRINTED_ROWS
from regkit.ui import controls, show
from regkit.ui.compare import common, model_table
from regkit.ui.compare.save_model import (
    describe_spec,
    find_saved_name,
    generate_unique_name,
    save_named_model,
)
from regkit.ui.runtime import results, session
from regkit.ui.text import to_markdown
lazy from regkit.models.comparison.compare import compare

if TYPE_CHECKING:
    from regkit.models.comparison.compare import Comparison

MAX_DISPLAYED_TERMS = 2000


def render_saved_models() -> None:
    """Compare the saved models with the current model, and list them."""
    current_spec, analysis = session.get_model_spec(), session.get_analysis()
    entries = list(analysis.kept)
    is_saved = find_saved_name(current_spec) is not None
    if not is_saved:
        entries.append(analysis.to_named_model(generate_unique_name(_("Current model")), current_spec))
    with show.display_errors():
        _render_comparison(entries)
    _render_model_list(find_saved_name(current_spec))
    if not is_saved:
        with st.container(horizontal=True, vertical_alignment="center"):
            show.render_text(
                _("{name} · {model}", name=_("Current model"), model=describe_spec(current_spec))
            )
            controls.render_button(
                _("Keep"),
                "keep-current",
                partial(save_named_model, current_spec, generate_unique_name(current_spec.estimator.label)),
                type="tertiary",
            )


def _get_model(entry: NamedModelSpec) -> Model:
    return results.get_model(entry.model, session.get_analysis().select_named_model(entry))


def _have_different_rows(entries: list[NamedModelSpec]) -> bool:
    """Return whether the steps or exclusions of `entries` differ, and their fitted rows too."""
    if len({(entry.steps, entry.excluded) for entry in entries}) == 1:
        return False
    model_frames = [_get_model(entry).sample for entry in entries]
    row_indexes = [frame.table.frame.index[frame.used_mask] for frame in model_frames]
    return len({frame.n for frame in model_frames}) > 1 or not all(map(row_indexes[0].equals, row_indexes))


def _render_own_fits(models: dict[str, Model]) -> None:
    """Render each of `models` as fitted on its own rows, which `compare` would replace by common ones."""
    show.render_text(_("These models were fitted on different rows. Each is shown on its own rows."))
    statistics = {
        _("Rows"): [format_number(model.sample.n) for model in models.values()],
        _("R²"): [format_number(model.statistics["r2"], 4) for model in models.values()],
    }
    estimates, std_errors = (
        pd.concat({name: model.coefficients[column] for name, model in models.items()}, axis=1, sort=False)
        for column in ("estimate", "std_error")
    )
    show.render_table(pd.DataFrame(statistics, [_("{name}", name=name) for name in models]).T)
    _render_estimates(estimates, std_errors)


def _render_comparison(entries: list[NamedModelSpec]) -> None:
    """Compare the `entries` that share the selected response; warn about those that cannot be fitted."""
    entries_by_response: dict[str, dict[str, NamedModelSpec]] = {}
    notes = []
    for entry in entries:
        name = entry.name
        try:
            response = _get_model(entry).design.formula.response
        except RegkitError as error:
            message = _("{name} is left out. {problem}", name=name, problem=error.message)
            notes.append(Note(message, warning=True))
        else:
            entries_by_response.setdefault(
                format_expression(ResponseScale.from_expression(response).base_expression, str), {}
            )[name] = entry
    show.render_notes(notes)
    if not entries_by_response:
        return
    response_name = max(entries_by_response, key=lambda name: len(entries_by_response[name]))
    if len(entries_by_response) > 1:
        help = _("Only models of the same response can be compared.")
        response_name = controls.render_select(
            _("Response"),
            list(entries_by_response),
            controls.bind_dataset_setting("response", response_name),
            help=help,
        )
    selected_entries = entries_by_response[response_name]
    fitted_names = {name for group in entries_by_response.values() for name in group}
    all_models = {entry.name: _get_model(entry) for entry in entries if entry.name in fitted_names}
    models = {name: _get_model(entry) for name, entry in selected_entries.items()}
    if _have_different_rows(list(selected_entries.values())):
        _render_own_fits(models)
        # On common rows, equal specs are one model.
        if len({entry.model for entry in selected_entries.values()}) == 1:
            _render_table_alone(all_models)
            return
        show.render_heading(_("On the rows that they share"))
    try:
        comparison = results.get_or_compute(
            ("compare", *selected_entries.items()),
            lambda: results.offload(partial(compare, models)),
            private=True,
        )
    except RegkitError as error:
        # Models that share no rows, such as those of two subgroups, can still be tabulated.
        show.render_error(error)
        _render_table_alone(all_models)
        return
    if len(selected_entries) > 1:
        common.render_ranking(comparison, comparison.response)
    else:
        show.render_answer(
            _("Keep a model with the button in the sidebar of any model page, then change it to compare.")
        )
        show.render_caption(comparison.describe_validation())
    show.render_notes(note for note in comparison.notes if not (note.warning and len(selected_entries) > 1))
    show.render_tabs(
        "kept",
        {
            _("Statistics"): partial(_render_statistics, comparison),
            _("Coefficients"): partial(_render_coefficients, comparison),
            _("F tests"): lambda: _render_f_tests(
                results.get_or_compute(
                    ("f_tests", *selected_entries.items()), lambda: comparison.tests, private=True
                )
            ),
            model_table.TITLE: partial(model_table.render_model_table, all_models),
        },
    )


def _render_table_alone(models: dict[str, Model]) -> None:
    show.render_heading(model_table.TITLE)
    model_table.render_model_table(models)


def _render_statistics(comparison: Comparison) -> None:
    show.render_table(table := comparison.to_display_table())
    if "aic" in table:
        show.render_caption(
            _("R², AIC and BIC describe the rows fitted. AIC and BIC are better when smaller.")
        )


def _render_coefficients(comparison: Comparison) -> None:
    _render_estimates(comparison.coefficients, comparison.side_by_side("std_error"))


def _render_estimates(table: pd.DataFrame, std_errors: pd.DataFrame) -> None:
    """Render the estimates in `table` by model, with their `std_errors` if it is short enough."""
    table = table[table.fillna(0).any(axis=1)] if len(table) > MAX_PRINTED_ROWS else table
    if len(table) <= MAX_PRINTED_ROWS:
        std_errors = std_errors.loc[table.index]
        table = pd.DataFrame(
            np.vectorize(_format_estimate, [object])(table, std_errors), table.index, table.columns
        )
        show.render_caption(_("Estimates, with standard errors in brackets where the method has them."))
    elif len(table) > MAX_DISPLAYED_TERMS:
        show.render_caption(_("The first {count} terms are shown.", count=MAX_DISPLAYED_TERMS))
    labels: list[Message] = [_("{name}", name=name) for name in table.columns]
    show.render_table(table.head(MAX_DISPLAYED_TERMS).set_axis(labels, axis=1))


def _format_estimate(estimate: float, std_error: float) -> str:
    return (
        ""
        if np.isnan(estimate)
        else format_number(estimate, 4) + f" ({format_number(std_error)})" * bool(np.isfinite(std_error))
    )


def _render_f_tests(tests: pd.DataFrame) -> None:
    if tests.empty:
        show.render_text(
            _("The F test needs two least-squares models of which one has all the other's terms, and more.")
        )
        return
    show.render_table(tests, index=False)
    show.render_caption(
        _("A small p-value says that the larger model's extra terms explain more than chance would.")
    )


def _describe_preparation(entry: NamedModelSpec) -> list[Message]:
    messages = [step.describe() for step in entry.steps]
    if row_count := len(entry.excluded):
        messages.append(ngettext("{n} row excluded by hand", "{n} rows excluded by hand", row_count))
    return messages or [_("All rows, no steps")]


def _render_model_list(current_name: str | None) -> None:
    """Render each saved model with its buttons, and its steps if they are not the current ones."""
    analysis = session.get_analysis()
    for named_model in analysis.kept:
        with st.container(horizontal=True, vertical_alignment="center"):
            description = describe_spec(named_model.model, analysis.select_named_model(named_model))
            # The description starts with the method's label, which is also the default name.
            if named_model.name != str(named_model.model.estimator.label):
                description = _("{name} · {model}", name=named_model.name, model=description)
            show.render_text(description)
            if (named_model.steps, named_model.excluded) != (analysis.steps, analysis.excluded):
                st.caption(" · ".join(map(to_markdown, _describe_preparation(named_model))), width="content")
            if named_model.name == current_name:
                st.badge(to_markdown(_("Current model")))
            controls.render_button(
                _("Use this model"),
                "use-model",
                partial(session.use_named_model, named_model.name),
                named_model.name,
                type="tertiary",
            )
            controls.render_button(
                _("Remove"),
                "remove-model",
                partial(session.remove_named_model, named_model.name),
                named_model.name,
                type="tertiary",
            )
