from regkit.messages import _
from regkit.ui import shell, show
from regkit.ui.lab import collinearity, line, violations


def render() -> None:
    show.render_caption(
        _("Simulated data, so that the truth is known. The same seed always gives the same samples.")
    )
    panels = {
        _("One sample"): line.render_single_sample,
        _("Rising noise"): line.render_noise_levels,
        _("Many samples"): line.render_sampling_distribution,
        _("Break an assumption"): violations.render_experiment,
        _("Correlated predictors"): collinearity.render_experiment,
    }
    show.render_tabs("experiment", panels)


shell.run_page(render)
