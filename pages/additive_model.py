from regkit.messages import _
from regkit.ui import additive, estimator_options, fitting, shell, show, terms
from regkit.ui.checks.charts import render_residual_charts
from regkit.ui.effects import render_effects
from regkit.ui.predict.explanation import render_row_explanation


def render() -> None:
    terms.render_model_controls(estimator_options.render_options_popover, intercept=False)
    spec, model = fitting.fit_page_model()
    additive.render_headline(spec, model)
    additive.render_curves(spec, model)
    additive.render_statistics(spec, model)
    show.render_tabs(
        "details",
        {
            _("Interactions"): lambda: additive.render_interactions(spec, model),
            _("Why this prediction?"): lambda: render_row_explanation(spec, model),
            _("Importance"): lambda: additive.render_importance(model),
            _("Effects"): lambda: render_effects(spec, model),
            _("Residuals"): lambda: render_residual_charts(model),
        },
    )


shell.run_page(render)
