"""Controls for the true model's parameters, and simulations that all user sessions share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from regkit.lab.line import TrueModel
from regkit.messages import _
from regkit.ui import controls
from regkit.ui.runtime.jobs import compute_in_worker, track_job
from regkit.ui.runtime.results import store
from regkit.ui.runtime.store import SHARED_OWNER

SAMPLE_SIZES = (10, 20, 30, 50, 100, 200, 500, 1000)


def run_cached_simulation[T](function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(*arguments)`, cached across user sessions."""
    with track_job() as current_job:
        return store.get_or_compute(
            SHARED_OWNER,
            (function, arguments),
            lambda: compute_in_worker(partial(function, *arguments)),
            current_job.on_wait,
        )


def render_seed_control() -> int:
    """Render the seed input and return its value."""
    seed = controls.bind_setting("seed", TrueModel.seed)
    controls.render_number_input(_("Seed"), seed, min_value=0, max_value=10**9, step=1, width=130)
    return seed.value


def render_true_model_controls() -> TrueModel:
    """Render the intercept, slope, noise, sample size and seed controls, and return the true model."""
    with st.container(horizontal=True, gap="medium"):
        intercept = controls.render_slider(
            _("True intercept"),
            -10.0,
            10.0,
            controls.bind_setting("intercept", TrueModel.intercept),
            step=0.5,
            width=160,
        )
        slope = controls.render_slider(
            _("True slope"),
            -2.0,
            2.0,
            controls.bind_setting("slope", TrueModel.slope),
            step=0.1,
            width=160,
        )
        noise_help = _("The standard deviation of the points about the true line.")
        noise = controls.render_slider(
            _("Noise"),
            0.1,
            10.0,
            controls.bind_setting("noise", TrueModel.noise),
            step=0.1,
            width=160,
            help=noise_help,
        )
        n = controls.render_select_slider(
            _("Rows (n)"),
            {n: _("{n}", n=n) for n in SAMPLE_SIZES},
            controls.bind_setting("n", TrueModel.n),
            width=160,
        )
        return TrueModel(intercept, slope, noise, n, render_seed_control())
