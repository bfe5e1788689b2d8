"""Prediction intervals cover low and high predictions alike."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from benchmarks.sentences import FITTERS, SCATTERS, measure_quartile_coverage, simulate_scatter
from regkit.tables import Compute


@pytest.mark.parametrize(
    ("method", "scatter"),
    [*(("hc3", scatter) for scatter in SCATTERS), ("ridge", "proportional"), ("pls", "exponential")],
)
def test_each_quartile_of_predictions_is_covered(method, scatter):
    assert_allclose(measure_quartile_coverage(method, scatter, 300, 10), 0.95, atol=0.025)


def test_classical_intervals_are_not_scaled():
    frame = simulate_scatter(np.random.default_rng(0), 300, "proportional")
    assert regkit.ols("y ~ a + b", frame).predictor.intervals.error_scale is None


def test_a_model_without_signal_keeps_its_coverage():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2200, 3)), columns=["y", "a", "b"])
    predictions = regkit.ridge("y ~ a + b", frame[:200], penalties=[1e9], folds=200).at().predict(frame[200:])
    assert frame["y"][200:].between(predictions["pi_low"], predictions["pi_high"]).mean() > 0.92


@pytest.mark.parametrize("method", ["hc3", "ridge"])
def test_the_scale_is_saved_and_ignores_row_order(method, tmp_path):
    frame = simulate_scatter(np.random.default_rng(0), 300, "proportional")
    model = FITTERS[method](frame)
    regkit.save(model, tmp_path / "model.json")
    predictions = model.predict(frame)
    assert np.ptp(np.log(predictions["pi_high"] - predictions["pi_low"])) > 1
    pd.testing.assert_frame_equal(regkit.load(tmp_path / "model.json").predict(frame), predictions)
    if method == "hc3":
        assert_allclose(FITTERS[method](frame[::-1]).predict(frame)["pi_high"], predictions["pi_high"])


@pytest.mark.parametrize("source", ["amount", "signal"])
def test_a_computed_weight_moves_with_the_solution(source):
    amount = np.repeat([1.0, 2, 5, 10, 20, 50, 100], 3)
    signal = amount / 2 * (1 + 0.02 * np.random.default_rng(0).normal(size=len(amount)))
    frame = pd.DataFrame({"amount": amount, "signal": signal})
    fit = regkit.ols("signal ~ amount", regkit.prepare(frame, [Compute("w", f"1/{source}^2")]), weights="w")
    solution = regkit.reach(fit, "amount", 1.5)
    bounds = pd.DataFrame({"amount": solution.solutions.loc[0, ["pi_low", "pi_high"]].to_numpy(float)})
    bounds["signal"] = fit.predict(bounds)["prediction"]
    # With explicit weights, the band at each bound ends at the target.
    band = regkit.ols("signal ~ amount", frame.assign(w=frame[source] ** -2), weights="w").predict(
        bounds.assign(w=bounds[source] ** -2)
    )
    assert_allclose([band["pi_high"][0], band["pi_low"][1]], 1.5, rtol=1e-6)
    assert "unknown sample" in str(solution) and "Held fixed" not in str(solution)


def test_constant_errors_around_a_few_fitted_values_are_rarely_scaled():
    """Within one level, held-out predictions vary only through the groups that were left out."""
    scaled_count = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame({"unit": np.arange(192) // 8, "level": rng.integers(3, size=192)})
        frame["y"] = 2.5 * frame.level + 2 * rng.normal(size=24)[frame.unit] + 2 * rng.normal(size=192)
        predictions = regkit.lasso("y ~ C(level)", frame, groups="unit").at().predict(frame)
        scaled_count += np.ptp(predictions["pi_high"] - predictions["pi_low"]) > 1e-9
    assert scaled_count <= 5
