from regkit.messages import _
from regkit.ui import shell, show
from regkit.ui.predict import explanation, optimization, prediction_scenario, profiler, scoring, target


def render() -> None:
    prediction_case = prediction_scenario.select_scenario()
    profiler.render_profiler(prediction_case)
    show.render_tabs(
        "details",
        {
            _("Score a file"): lambda: scoring.render_scoring(prediction_case),
            _("Reach a target"): lambda: target.render_target(prediction_case),
            _("Best inputs"): lambda: optimization.render_optimization(prediction_case),
            _("Why this prediction?"): lambda: explanation.render_scenario_explanation(prediction_case),
            _("About the intervals"): lambda: profiler.render_interval_explanation(prediction_case),
        },
    )


shell.run_page(render)
