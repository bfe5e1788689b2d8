"""Experiment: a sample that violates one assumption, next to the same sample without the violation."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from regkit.figures import lab
from regkit.figures.residual_gallery import get_diagnostic_charts
from regkit.lab.line import ROBUST_COVARIANCES, AssumptionViolation, TrueModel, simulate_fits
from regkit.messages import Message, _, format_number, format_percentage
from regkit.models.estimators.least_squares.covariance_kinds import COVARIANCES
from regkit.ui import controls, show
from regkit.ui.lab.simulation import render_seed_control, run_cached_simulation

SAMPLE_COUNT = 200
# The violation that lowers the coverage of the slope most, without biasing it.
DEFAULT_VIOLATION: AssumptionViolation = "serial_correlation"
# For each violation: its label, the key of the diagnostic chart that reveals it, and an explanation.
VIOLATIONS: dict[AssumptionViolation, tuple[Message, str, Message]] = {
    "curvature": (
        _("Curvature"),
        "fitted",
        _(
            "The residuals form an arch. The line is biased at most values of x, and no standard error "
            "mends that."
        ),
    ),
    "unequal_variance": (
        _("Unequal variance"),
        "fitted",
        _(
            "The residuals fan out. The estimates stay right on average, but their classical errors are "
            "wrong."
        ),
    ),
    "heavy_tails": (
        _("Heavy tails"),
        "qq",
        _(
            "The ends of the Q-Q plot leave the band. With this many rows, the coefficients' intervals "
            "hardly suffer."
        ),
    ),
    "influential_point": (
        _("Influential point"),
        "leverage",
        _("One row lies far out in x and off the line, and pulls the whole line towards itself."),
    ),
    "serial_correlation": (
        _("Serial correlation"),
        "order",
        _(
            "Neighbouring residuals move together, so the rows carry less information than their number "
            "suggests."
        ),
    ),
}


def render_experiment() -> None:
    """Render the fits, diagnostic charts and coverage with and without the selected violation."""
    with st.container(horizontal=True, gap="medium"):
        violation_labels = {
            violation: violation_label for violation, (violation_label, *_details) in VIOLATIONS.items()
        }
        violation = controls.render_segmented_control(
            _("What goes wrong"), violation_labels, controls.bind_setting("flaw", DEFAULT_VIOLATION)
        )
        baseline = TrueModel(seed=render_seed_control())
    violation_label, default_chart_key, explanation = VIOLATIONS[violation]
    violated = replace(baseline, flaw=violation)
    simulations = {
        _("Healthy"): run_cached_simulation(simulate_fits, baseline, SAMPLE_COUNT),
        violation_label: run_cached_simulation(simulate_fits, violated, SAMPLE_COUNT),
    }
    show.render_answer(
        explanation,
        _(
            "Over {count} samples, the 95% interval covers the true slope in {coverage:%} of them and the "
            "true intercept in {intercept_coverage:%}.",
            count=SAMPLE_COUNT,
            **simulations[violation_label].statistics,
        ),
    )
    fits = {true_model: true_model.fit() for true_model in (baseline, violated)}
    for column, title, (true_model, fit) in zip(st.columns(2), simulations, fits.items(), strict=True):
        with column:
            show.render_heading(title)
            show.render_chart(
                lab.plot_true_and_fitted(true_model, fit, 280), f"sample-{true_model is violated}"
            )
    charts = get_diagnostic_charts(fits[baseline])
    titles = {key: chart.title for key, chart in charts.items()}
    chart = charts[
        controls.render_select(
            _("Diagnostic chart"),
            titles,
            controls.bind_setting(f"chart-{violation}", default_chart_key),
            width=340,
        )
    ]
    for column, title, (true_model, fit) in zip(st.columns(2), simulations, fits.items(), strict=True):
        with column:
            show.render_heading(title)
            show.render_chart(
                chart.build_figure(fit, ()).update_layout(height=300), f"check-{true_model is violated}"
            )
    show.render_caption(chart.caption)
    if violation in ROBUST_COVARIANCES:
        label = _("With other errors: {errors}", errors=COVARIANCES[ROBUST_COVARIANCES[violation]])
        simulations[label] = run_cached_simulation(
            simulate_fits, violated, SAMPLE_COUNT, ROBUST_COVARIANCES[violation]
        )
    statistics = pd.DataFrame(
        [simulation.statistics for simulation in simulations.values()], list(simulations)
    )
    rows = {
        _("Mean slope"): statistics["mean"].map(format_number),
        _("Its real spread"): statistics["spread"].map(format_number),
        _("Reported std. error"): statistics["reported"].map(format_number),
        _("Slope covered"): statistics["coverage"].map(format_percentage),
        _("Intercept covered"): statistics["intercept_coverage"].map(format_percentage),
    }
    show.render_table(pd.DataFrame(rows).T)
