"""The subset selection panel: best-subset, forward and backward search."""

from functools import partial
from typing import Any
from zlib import crc32

import streamlit as st

from regkit.analysis import ModelSpec
from regkit.analysis.suggest import try_parse_formula
from regkit.design.editing import without_columns
from regkit.figures.ranking import selection_chart
from regkit.messages import _
from regkit.models.estimators.least_squares.estimator import CRITERIA, SEARCHES, LeastSquares
from regkit.models.printing import truncate_text
from regkit.ui import controls, show
from regkit.ui.compare import common
from regkit.ui.compare.save_model import find_saved_name, generate_unique_name, save_named_model
from regkit.ui.runtime import results, session
lazy from regkit.models.comparison.selection import select


def _build_candidate_spec(spec: ModelSpec) -> ModelSpec:
    """Return `spec` with the terms to search, which never read the column of the groups or of the time."""
    if spec.options.get("search") and spec.options["candidates"]:
        spec = spec.with_changes(spec.options["candidates"])
    fold_options = common.get_fold_options(spec)
    key_columns = {fold_options.get("groups"), fold_options.get("time")}
    formula = try_parse_formula(spec.formula, results.get_table(), *spec.estimator.reserved_columns)
    if formula and (excluded_columns := [name for name in formula.predictors if name in key_columns]):
        return spec.with_changes(str(without_columns(formula, excluded_columns)))
    return spec


def render_subset_selection() -> None:
    """Render the search controls and results, with buttons to open or save the selected subset."""
    search_labels = {"": _("Automatic"), **SEARCHES}
    with st.container(horizontal=True, gap="medium"):
        spec = _build_candidate_spec(common.select_initial_spec())
        # BIC and AIC count every row as independent.
        is_dependent = not {"groups", "time"}.isdisjoint(common.get_fold_options(spec))
        criterion_setting = (
            controls.bind_setting("dependent-criterion", "cv")
            if is_dependent
            else controls.bind_setting("criterion", "bic")
        )
        help = _("BIC keeps fewer terms than AIC. Cross-validation repeats the whole search in each fold.")
        criterion = controls.render_segmented_control(_("Criterion"), CRITERIA, criterion_setting, help=help)
        help = _("Automatic tries every subset of up to 20 terms, and takes forward steps among more.")
        search = controls.render_select(
            _("Search"), search_labels, controls.bind_setting("search", ""), help=help, width=200
        )
    show.render_caption(truncate_text(spec.formula, 200))
    if not common.confirm_run(_("Run the search"), spec, search, criterion):
        return
    options: dict[str, Any] = common.get_fold_options(spec) | {
        "search": search or None,
        "criterion": criterion,
    }
    cache_key = ("select", spec.formula, *options.items())
    selection = results.get_or_compute(
        cache_key, lambda: results.offload(partial(select, spec.formula, results.get_table(), **options))
    )
    show.render_answer(*selection.findings())
    size_setting = controls.bind_dataset_setting(
        f"size-{crc32(repr(cache_key).encode()):08x}", selection.size
    )
    show.render_chart(
        selection_chart(selection, size_setting.value if size_setting.value in selection.subsets else None),
        "selection",
    )
    show.render_caption(
        _(
            "{search}, on {n} rows. A category enters with all its levels, and an interaction or a power "
            "only with its lower terms.",
            search=SEARCHES[selection.search],
            n=selection.sample.n,
        ),
        *filter(None, [selection.validation_summary]),
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        size_options = (
            [selection.size, *selection.subsets]
            if size_setting.value not in selection.subsets
            else selection.subsets
        )
        size = controls.render_select(_("Number of slopes"), list(size_options), size_setting, width=150)
        selected_spec = spec.with_changes(
            selection.format_formula(size), LeastSquares.name, **selection.build_estimator(size).call_options
        )
        controls.render_button(
            _("Open this model"), "open", partial(session.open_model, selected_spec), type="primary"
        )
        name = generate_unique_name(SEARCHES[selection.search])
        controls.render_button(
            _("Keep this model"),
            "keep",
            partial(save_named_model, selected_spec, name),
            disabled=find_saved_name(selected_spec) is not None,
        )
    show.render_notes(selection.notes)
    show.render_table(selection.to_display_table(), digits=5)
