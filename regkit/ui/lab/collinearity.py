"""Experiment: least squares and ridge as the correlation between two predictors increases."""

import streamlit as st

from regkit.figures import lab
from regkit.lab.collinearity import ROW_COUNT, TRUE_EFFECT, simulate_collinearity
from regkit.messages import _, format_percentage
from regkit.models.estimators.registry import ESTIMATORS
from regkit.ui import controls, show
from regkit.ui.lab.simulation import render_seed_control, run_cached_simulation

SAMPLE_COUNT = 100
CORRELATIONS = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


def render_experiment() -> None:
    """Render the sampling distribution of both estimators at the selected correlation and penalty."""
    with st.container(horizontal=True, gap="medium"):
        correlation, penalty = (
            controls.render_select_slider(
                label, {v: _("{n}", n=v) for v in values}, controls.bind_setting(key, default), width=260
            )
            for label, values, key, default in (
                (_("Correlation between x1 and x2"), CORRELATIONS, "correlation", 0.95),
                (_("Ridge penalty λ"), PENALTIES, "penalty", 1.0),
            )
        )
        simulation = run_cached_simulation(
            simulate_collinearity, correlation, penalty, SAMPLE_COUNT, render_seed_control()
        )
    summary = simulation.summary
    show.render_answer(
        _(
            "Both true slopes are {truth}. From one sample to the next, the least-squares slope of x1 has a "
            "standard deviation of {swing:2}, and ridge's of {steady:2}. Ridge pays for that with a bias: it "
            "averages {mean:2}.",
            truth=TRUE_EFFECT,
            swing=summary.loc["ols", "spread"],
            steady=summary.loc["ridge", "spread"],
            mean=summary.loc["ridge", "mean"],
        )
    )
    show.render_chart(lab.plot_collinear_slopes(simulation), "twins")
    show.render_caption(
        _("Each point is one of {count} samples of {rows} rows.", count=SAMPLE_COUNT, rows=ROW_COUNT)
    )
    headings = [_("Mean slope"), _("Its real spread"), _("Typical error (RMSE)"), _("Wrong sign")]
    display_table = summary.assign(wrong_sign=summary["wrong_sign"].map(format_percentage)).rename(
        index=lambda method: ESTIMATORS[method].label
    )
    show.render_table(display_table.set_axis(headings, axis=1), 3)
