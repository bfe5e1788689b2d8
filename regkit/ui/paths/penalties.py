"""The tabs of the Regularization page."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from regkit.figures.by_term import path_coefficients, stability_chart
from regkit.messages import Message, _
from regkit.models.estimators.paths.path_findings import build_l1_ratio_findings, build_stability_findings
from regkit.models.estimators.paths.penalized_estimators import get_penalized_type
from regkit.models.estimators.paths.stability import MIN_SUBSTITUTE_CORRELATION
from regkit.presentation.equivalents import build_equivalents_section
from regkit.ui import controls, show
from regkit.ui.paths import panels
from regkit.ui.paths.selection import PathSelection
from regkit.ui.runtime import results, session
from regkit.ui.sections import render_section

SUBSAMPLE_COUNT = 100
MAX_LISTED_TERMS = 50


def render_relaxed_toggle(selection: PathSelection) -> None:
    if selection.path.l1_ratio:
        help = _("The penalty only picks the terms; least squares then refits them, in every fold too.")
        controls.render_toggle(_("Relaxed"), controls.bind_model_field("relaxed"), help=help)


def render_tabs(selection: PathSelection) -> None:
    renderers: dict[Message, Callable[[PathSelection], None]] = {_("Coefficients"): _render_coefficients}
    if selection.path.l1_ratio:
        renderers |= {
            _("Order of entry"): _render_entry_order,
            _("Which variables can I trust?"): _render_stability,
        }
    renderers[_("Residuals")] = panels.render_residuals
    if selection.path.is_elastic_net:
        renderers |= {
            _("Ridge or LASSO?"): _render_l1_ratio_comparison,
            _("λ in other tools"): _render_equivalent_settings,
        }
    show.render_tabs(
        "details", {label: partial(render_tab, selection) for label, render_tab in renderers.items()}
    )


def _render_coefficients(selection: PathSelection) -> None:
    panels.render_term_findings(selection)
    if not selection.model.kept:
        panels.render_coefficient_table(selection)
        return
    chart_column, table_column = st.columns(2, gap="medium")
    with chart_column:
        show.render_chart(
            results.call_cached(path_coefficients, selection.model, panels.fit_reference_ols(selection)),
            "coefficients",
        )
    with table_column:
        panels.render_coefficient_table(selection)


def _format_flags(flags: np.ndarray | pd.Series) -> list[Message]:
    return [_("yes") if flag else _("no") for flag in flags]


def _render_entry_order(selection: PathSelection) -> None:
    order = selection.get_or_compute("entry order", lambda: selection.path.entry_order)
    if order.empty:
        show.render_text(_("No term enters the model at any penalty."))
        return
    show.render_text(
        _("As the penalty falls, the terms enter in this order: {terms}.", terms=order.index.tolist())
    )
    table = {
        _("Order"): order["order"],
        _("Enters below λ"): order["penalty"],
        _("In the chosen model"): _format_flags(order.index.isin(selection.model.kept)),
    }
    panels.render_scrolling_table(pd.DataFrame(table), digits=3)
    show.render_caption(
        _("A term can enter early and leave later, once terms correlated with it have taken over its part.")
    )


def _render_stability(selection: PathSelection) -> None:
    """Render each term's selection frequency over `SUBSAMPLE_COUNT` half-samples."""
    penalty = selection.model.value
    stability = selection.get_or_compute(
        ("stability", penalty),
        lambda: results.offload(partial(selection.path.stability, penalty, SUBSAMPLE_COUNT)),
    )
    show.render_text(*build_stability_findings(selection.path, selection.model, stability))
    if stability.empty:
        return
    show.render_chart(stability_chart(stability), "stability")
    stability = stability[(np.arange(len(stability)) < MAX_LISTED_TERMS) | stability["kept"]]
    table = {
        _("Kept, % of subsamples"): (100 * stability["frequency"]).round().astype(int),
        _("With its stand-ins, %"): (100 * stability["with_stand_ins"]).round().astype(int),
        _("In the chosen model"): _format_flags(stability["kept"]),
        _("Stand-ins"): stability["stand_ins"].map(", ".join),
    }
    panels.render_scrolling_table(pd.DataFrame(table))
    show.render_caption(
        _(
            "The model is refitted with {where} on {count} random halves of the rows. A stand-in is a term "
            "whose correlation with this one is at least {correlation}, in either direction.",
            where=selection.path.format_value(penalty),
            count=SUBSAMPLE_COUNT,
            correlation=MIN_SUBSTITUTE_CORRELATION,
        )
    )


def _render_l1_ratio_comparison(selection: PathSelection) -> None:
    """Render the held-out error of each L1 ratio, with a button that applies the best one."""
    comparison = selection.get_or_compute(
        "mixtures", lambda: results.offload(partial(selection.path.compare_l1_ratios))
    )
    show.render_text(*build_l1_ratio_findings(comparison))
    ratio_labels = {0: _("0 (ridge)"), 1: _("1 (LASSO)")}
    table = {
        _("Best λ"): comparison["penalty"],
        _("Terms kept"): comparison["kept"],
        _("Held-out RMSE"): comparison["cv_mse"] ** 0.5,
        # Delta method: se(√MSE) = se(MSE) / (2 √MSE).
        _("Std. error"): comparison["cv_mse_se"] / (2 * comparison["cv_mse"] ** 0.5),
        _("Held-out R²"): comparison["cv_r2"],
    }
    show.render_table(pd.DataFrame(table).rename(index=ratio_labels).rename_axis([_("L1 ratio")]))
    show.render_caption(
        _("Each mixture is at its own best penalty, not relaxed, and all are scored on the same folds.")
    )
    best_ratio = float(comparison["cv_mse"].idxmin())
    estimator_type = get_penalized_type(best_ratio)
    spec_changes = estimator_type.filter_options({"l1_ratio": best_ratio, "tuning": "best", "relaxed": False})
    controls.render_button(
        _("Use an L1 ratio of {ratio}", ratio=best_ratio),
        "mixture",
        partial(session.edit_model, method=estimator_type.name, **spec_changes),
        disabled=best_ratio == selection.path.l1_ratio,
    )


def _render_equivalent_settings(selection: PathSelection) -> None:
    render_section(build_equivalents_section(selection.path, selection.model))
