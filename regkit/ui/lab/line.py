"""Simple regression experiments in which every assumption holds."""

import pandas as pd
import streamlit as st

from regkit.figures import lab
from regkit.lab.line import TrueModel, build_noise_presets, simulate_fits
from regkit.messages import _
from regkit.ui import controls, show
from regkit.ui.lab.simulation import render_seed_control, render_true_model_controls, run_cached_simulation

SAMPLE_COUNTS = (100, 200, 500, 1000)


def render_single_sample() -> None:
    """Render one simulated sample with its true and estimated coefficients."""
    true_model = render_true_model_controls()
    fit = true_model.fit()
    show.render_answer(
        _(
            "The true slope is {truth}. This sample estimates it at {estimate}, with a 95% interval from "
            "{ci_low} to {ci_high}, and R² is {r2:2}.",
            truth=true_model.slope,
            r2=fit.statistics["r2"],
            **fit.coefficients.loc["x"],
        )
    )
    show.render_chart(lab.plot_true_and_fitted(true_model, fit), "sample")
    true_coefficients = pd.DataFrame(
        {_("Truth"): [true_model.intercept, true_model.slope]}, fit.coefficients.index
    )
    show.render_table(
        true_coefficients.join(fit.coefficients[["estimate", "std_error", "ci_low", "ci_high"]])
    )


def render_noise_levels() -> None:
    """Render fits that share a true slope at increasing noise levels."""
    samples = [(true_model, true_model.fit()) for true_model in build_noise_presets(render_seed_control())]
    first_r2, last_r2 = (samples[sample_index][1].statistics["r2"] for sample_index in (0, -1))
    show.render_answer(
        _(
            "Four samples of {n} rows share the true slope {slope}. As the noise rises, R² falls from "
            "{first:2} to {last:2}: it measures the scatter about the line, not the size of the slope.",
            **vars(samples[0][0]),
            first=first_r2,
            last=last_r2,
        )
    )
    show.render_chart(lab.plot_noise_levels(samples), "ladder")
    slopes = pd.DataFrame(
        [fit.coefficients.loc["x"] for _true_model, fit in samples],
        pd.Index([true_model.noise for true_model, _fit in samples], name=_("Noise")),
    )
    show.render_caption(_("The estimated slope stays near the truth, and its interval widens."))
    show.render_table(slopes[["estimate", "std_error", "ci_low", "ci_high"]], 3)


def render_sampling_distribution() -> None:
    """Render the distribution of the slope estimate and its interval coverage over repeated samples."""
    true_model = render_true_model_controls()
    sample_count = controls.render_segmented_control(
        _("Samples"), {n: _("{n}", n=n) for n in SAMPLE_COUNTS}, controls.bind_setting("samples", 200)
    )
    base_model = TrueModel(n=true_model.n, seed=true_model.seed)
    simulation = run_cached_simulation(simulate_fits, base_model, sample_count).with_parameters(
        true_model.intercept, true_model.slope, true_model.noise
    )
    show.render_answer(
        _(
            "Over {count} samples the estimated slopes average {mean}, for a truth of {truth}. Their "
            "standard deviation is {spread}, where the formula σ/√Σ(x−x̄)² gives {formula}.",
            count=sample_count,
            truth=true_model.slope,
            formula=true_model.slope_std_error,
            **simulation.statistics,
        ),
        _(
            "{coverage:%} of the 95% intervals cover the truth; chance alone moves that by up to {margin:%}.",
            **simulation.statistics,
        ),
    )
    left, right = st.columns(2)
    with left:
        show.render_chart(lab.plot_slope_histogram(simulation), "estimates")
    with right:
        show.render_chart(lab.plot_slope_intervals(simulation), "intervals")
        if sample_count > lab.MAX_INTERVALS:
            show.render_caption(
                _("The first {shown} of the {count} intervals.", shown=lab.MAX_INTERVALS, count=sample_count)
            )
