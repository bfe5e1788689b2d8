from regkit.messages import _
from regkit.models.inference.curves import CurveSpec
from regkit.ui import checks, fitting, shell, show
from regkit.ui.regression import panels, simple, simple_controls


def render() -> None:
    simple_controls.render_controls()
    spec, fit = fitting.fit_page_model()
    if curve := CurveSpec.from_formula(fit.design.formula, fit.sample.table.frame):
        simple.render_findings(spec, fit, curve)
        panels.render_fit_notes(spec, fit)
        simple.render_line_chart(spec, fit, curve)
        checks.render_check_summary(fit)
        simple.render_statistics(spec, fit, curve)
    else:
        simple.render_unsupported_model(spec, fit)
        panels.render_fit_notes(spec, fit)
    show.render_tabs(
        "details",
        {
            _("Checks"): lambda: checks.render_report_card(spec, fit),
            _("Residuals"): lambda: checks.render_residual_charts(fit),
            _("In words"): lambda: panels.render_interpretation(spec, fit),
            _("Tests"): lambda: panels.render_tests(fit),
            _("Full summary"): lambda: panels.render_summary(spec, fit),
        },
    )
    checks.render_selection_panel(spec)


shell.run_page(render)
