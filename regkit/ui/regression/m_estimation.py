"""The Multiple regression page for a quantile or robust fit."""

from functools import partial

import pandas as pd
import streamlit as st

from regkit.analysis import ModelSpec
from regkit.messages import RegkitError, _, ngettext
from regkit.models.estimators.m_estimation.fit import MFit
from regkit.models.estimators.m_estimation.robust_fit import RobustFit
from regkit.models.printing import MAX_PRINTED_ROWS
from regkit.models.printing.elements import Section
from regkit.presentation.charts import generate_quantile_charts
from regkit.ui import checks, controls, effects, estimator_options, missing_values, show, terms
from regkit.ui.checks.selection import set_selected_rows
from regkit.ui.regression import options, panels, predictors
from regkit.ui.runtime import session
from regkit.ui.sections import render_section
lazy from regkit.models.estimators.m_estimation.quantile_fit import QuantileFit


def render_options() -> None:
    """Render the quantile, then the rarer options in a popover. Call inside a horizontal container."""
    spec = session.get_model_spec()
    if "quantile" in spec.options:
        controls.render_decimal_input(
            _("Quantile"),
            controls.Binding("quantile", spec.options["quantile"], _set_quantile),
            unit="%",
            width=100,
            help=_("The share of the rows below the fit: 0.5 is the median, 0.9 describes the high values."),
        )

    def render_rare_options() -> None:
        with st.container(width=340):
            options.render_cluster_selects(spec, session.edit_model, _("Automatic"))
            options.render_level_input(spec)
            for name in ("missing", "seed"):
                if name in spec.options:
                    estimator_options.render_option(name)

    terms.render_popover(_("Options"), "options", render_rare_options, icon=":material/tune:")


def _set_quantile(number: float | None) -> None:
    """Set the quantile from a fraction or, above 1, a percentage. None restores the median."""
    quantile = 0.5 if number is None else round(number if number <= 1 else number / 100, 10)
    if not 0 < quantile < 1:
        raise RegkitError(_("The quantile must be between 0 and 1, such as 0.9, not {value}.", value=number))
    session.edit_model(quantile=quantile)


def render_fit(spec: ModelSpec, fit: MFit) -> None:
    show.render_answer(*panels.compute_cached(spec, "evidence", fit.summarize_findings))
    show.render_notes(sorted(fit.notes, key=lambda note: not note.warning))
    missing_values.render_imputation_offer(spec, fit.notes)
    if not fit.statistics["df_model"]:
        panels.render_coefficients(fit)
        return
    chart_column, table_column = panels.create_table_layout(fit, [1, 2])
    with chart_column:
        predictors.render_slopes(fit)
    with table_column:
        panels.render_coefficients(fit)
    if isinstance(fit, RobustFit):
        own_tab = {_("Rejected rows"): partial(_render_outliers, fit)}
    else:
        assert isinstance(fit, QuantileFit)
        own_tab = {_("Across quantiles"): partial(_render_quantile_charts, spec, fit)}
    show.render_tabs(
        "details",
        {
            _("In words"): partial(panels.render_interpretation, spec, fit),
            **own_tab,
            _("Effects"): partial(effects.render_effects, spec, fit),
            _("Residuals"): partial(checks.render_residual_charts, fit),
            _("Tests"): partial(_render_tests, fit),
        },
    )
    checks.render_selection_panel(spec)


def _render_tests(fit: MFit) -> None:
    panels.render_subheading(_("Does each term add to the others?"))
    show.render_table(fit.build_tables()["terms"][1])
    panels.render_hypothesis_test(fit)


def _render_quantile_charts(spec: ModelSpec, fit: QuantileFit) -> None:
    show.render_text(
        _(
            "A flat curve means that the predictor moves low and high values of {response} alike. A rising "
            "one means that it spreads them apart. The bands are {level:%} intervals.",
            response=fit.design.response,
            level=fit.level,
        )
    )
    estimates = panels.compute_cached(spec, "quantiles", fit.estimate_quantiles)
    names = None
    if len(all_names := fit.list_slope_names()) > 4:
        setting: controls.Binding[tuple[str, ...]] = controls.bind_dataset_setting("quantile-terms", ())
        selection = tuple(name for name in setting.value if name in all_names) or tuple(all_names[:4])
        binding = controls.Binding(setting.key, selection, setting.on_change)
        names = controls.render_multiselect(_("Predictors to draw"), all_names, binding, max_selections=12)
    charts = partial(generate_quantile_charts, fit, lambda: estimates, names)
    render_section(Section("quantiles", _("Across quantiles"), charts))


def _render_outliers(fit: RobustFit) -> None:
    outliers = fit.outliers
    if outliers.empty:
        show.render_text(_("No row is far enough from the others to be rejected."))
    else:
        show.render_text(_("These rows have no weight in the fit. Check their values in your file."))
        label = ngettext("Select this row", "Select these {n} rows", len(outliers))
        controls.render_button(label, "select-outliers", partial(set_selected_rows, outliers.index.tolist()))
        table = outliers[["fitted", "residual"]].head(MAX_PRINTED_ROWS)
        table.insert(0, "value", table.sum(axis=1).map(lambda value: float(f"{value:.12g}")))
        with st.container(height=320 if len(table) > 8 else "content", border=False):
            labels = pd.Index(fit.sample.table.format_row_labels(table.index), name=_("Row"))
            show.render_table(table.set_axis(labels))
        if hidden_count := len(outliers) - len(table):
            show.render_caption(ngettext("… and {n} more row.", "… and {n} more rows.", hidden_count))
    panels.render_subheading(_("Coefficients with and without robustness"))
    estimates = {
        fit.estimator.label: fit.coefficients["estimate"],
        "least_squares": fit.least_squares_estimates,
    }
    show.render_table(pd.DataFrame(estimates))
