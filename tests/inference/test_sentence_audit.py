"""Sentences are true of simulated data. benchmarks/sentences.py measures their error rates precisely."""

import numpy as np
import pandas as pd
import pytest

import regkit
from benchmarks.sentences import SCENARIOS, measure_error_rates, simulate_experiment


def join_findings(fit):
    return " ".join(map(str, fit.findings()))


@pytest.mark.parametrize("name", SCENARIOS)
def test_few_sentences_are_untrue(name):
    rates = measure_error_rates(SCENARIOS[name], 12)
    assert rates.mean() < 0.2 and rates.max() < 0.45


def test_an_interaction_is_described_inside_the_data():
    years = np.tile(np.arange(8.0, 19), 2)
    frame = pd.DataFrame({"years": years, "group": np.repeat(["a", "b"], 11)})
    frame["y"] = (frame.group == "b") * (20 - years) + np.tile((years[:11] - 13) ** 2 / 100, 2)
    fit = regkit.ols("y ~ group * years", frame)
    text = join_findings(fit)
    assert "group = b rather than a goes with 7" in text and "years = 0" not in text
    assert "It varies with years, from 2" in text and " more y to 12" in text
    assert "outside the data" in str(fit.sentences()["Intercept"])


def test_the_intercept_names_a_logged_predictor_at_1():
    fit = regkit.ols(
        "Balance ~ log(Income) + Age + Cards + Education + Student", regkit.load_example("credit")
    )
    assert "Income = 1 and every other predictor is at 0" in str(fit.sentences()["Intercept"])


def test_a_slope_names_the_jump_that_it_leaves_out():
    fit = regkit.ols("Balance ~ Age + I(Age > 60)", regkit.load_example("credit"))
    assert "leaves out the jumps from I(Age > 60)" in join_findings(fit)


def test_orthogonal_terms_are_not_said_to_overlap():
    runs = simulate_experiment(np.random.default_rng(0))[0].assign(z=lambda rows: rows.z - 5)
    # Each slope has t = 0.35 · √28 = 1.85, and F = 3.43 on 3 and 28 degrees of freedom.
    runs["y"] = 0.35 * (runs.x + runs.z + runs.noise) + runs.x * runs.z
    assert "count together, but no one of them stands out" in join_findings(
        regkit.ols("y ~ x + z + noise", runs)
    )


def test_r2_from_many_noise_terms_is_qualified():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 13))).add_prefix("x")
    assert "part of that is luck" in join_findings(regkit.ols("x0 ~ .", frame))
    assert "luck" not in join_findings(regkit.ols("Sales ~ .", regkit.load_example()))
