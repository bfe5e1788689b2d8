import streamlit as st

from regkit.messages import _
from regkit.models.estimators.narrowing import has_absorbed_effects, is_m_estimate
from regkit.models.factorial import SaturatedDesignError
from regkit.models.inference.findings import describe_fit_quality, describe_term_significance
from regkit.ui import checks, effects, estimator_options, fitting, sections, shell, show, terms
from regkit.ui.regression import factorial, fixed_effects, m_estimation, options, panels, predictors
from regkit.ui.runtime import results, session


def render_estimator_controls() -> None:
    estimator_options.render_method_control()
    estimator = session.get_model_spec().estimator
    if estimator.capabilities.least_squares:
        options.render_inference_options()
    elif estimator.estimand != "mean":
        m_estimation.render_options()
    else:
        estimator_options.render_options_popover()


def render() -> None:
    terms.render_model_controls(render_estimator_controls)
    try:
        spec, fit = fitting.fit_page_model()
    except SaturatedDesignError as error:
        factorial.render_factorial_effects(
            error.effects.with_level(session.get_model_spec().options.get("level"))
        )
        return
    if is_m_estimate(fit):
        m_estimation.render_fit(spec, fit)
        return
    if not spec.estimator.capabilities.least_squares:
        sections.render_model(spec, results.get_model(spec), fit)
        return
    show.render_answer(
        describe_fit_quality(fit),
        *panels.compute_cached(spec, "evidence", lambda: describe_term_significance(fit)),
    )
    panels.render_fit_notes(spec, fit)
    fixed_effects.render_absorption_offer(spec, fit)
    is_absorbed = has_absorbed_effects(fit)
    if not fit.statistics["df_model"]:
        panels.render_coefficients(fit)
        if is_absorbed:
            fixed_effects.render_recovered_effects(fit)
        return
    # A long coefficient table goes second, so that the fit statistics and checks stay in the viewport.
    coefficients_container, summary_container = [st.container(), st.container()][
        :: 1 if len(fit.coefficients) <= 7 else -1
    ]
    with coefficients_container:
        chart_column, table_column = panels.create_table_layout(fit, [1, 2])
    with chart_column:
        predictors.render_slopes(fit)
    with table_column:
        panels.render_coefficients(fit)
    with summary_container:
        panels.render_fit_metrics(
            fit, "r2", "adj_r2", "r2_within" if is_absorbed else "loo_r2", "sigma", "f_p_value", "n"
        )
        checks.render_check_summary(fit)
    effect_views = {
        _("Average effect"): lambda: effects.render_effects(spec, fit),
        _("Curves"): lambda: predictors.render_profiles(fit),
        _("3D plane"): lambda: predictors.render_plane(fit),
    }
    residual_views = {
        _("Residual plots"): lambda: checks.render_residual_charts(fit),
        _("Partial plots"): lambda: predictors.render_partial_plots(fit),
    }
    test_views = {
        _("Terms and hypotheses"): lambda: panels.render_tests(fit),
        _("Full summary"): lambda: panels.render_summary(spec, fit),
    }
    model_tab = {_("Importance"): lambda: predictors.render_importance(spec, fit)}
    if is_absorbed:
        fixed_effects.render_event_studies(spec, fit)
        model_tab = {_("Fixed effects"): lambda: fixed_effects.render_recovered_effects(fit)}
        del effect_views[_("3D plane")], residual_views[_("Partial plots")]
    show.render_tabs(
        "details",
        {
            _("In words"): lambda: panels.render_interpretation(spec, fit),
            _("Effects"): lambda: show.render_views("effects", effect_views),
            _("Checks"): lambda: checks.render_report_card(spec, fit),
            _("Residuals"): lambda: show.render_views("residuals", residual_views),
            **model_tab,
            _("Tests"): lambda: show.render_views("tests", test_views),
        },
    )
    checks.render_selection_panel(spec)


shell.run_page(render)
