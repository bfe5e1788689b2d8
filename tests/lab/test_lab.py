"""Compare the lab's simulations with theoretical results."""

import pytest
from scipy.stats import linregress, t

from regkit.lab.collinearity import NOISE_STD, ROW_COUNT, simulate_collinearity
from regkit.lab.line import TrueModel, build_noise_presets, simulate_fits


def test_noise_presets_have_the_target_r2():
    presets = build_noise_presets(TrueModel.seed)
    assert [(true_model.n, true_model.slope) for true_model in presets] == [(100, 0.8)] * 4
    r2 = [true_model.fit().statistics["r2"] for true_model in presets]
    assert r2 == pytest.approx([0.98, 0.8, 0.5, 0.2], abs=0.08)
    assert r2[0] == pytest.approx(0.98, abs=0.01)


def test_slope_mean_standard_error_and_coverage_match_theory():
    true_model = TrueModel(slope=-1.3, noise=4, n=20)
    statistics = simulate_fits(true_model, 1000).statistics
    expected_std_error = 4 / sum((10 * row / 19 - 5) ** 2 for row in range(20)) ** 0.5
    assert true_model.slope_std_error == pytest.approx(expected_std_error)
    assert statistics["mean"] == pytest.approx(-1.3, abs=3 * expected_std_error / 1000**0.5)
    assert [statistics["spread"], statistics["reported"]] == pytest.approx([expected_std_error] * 2, rel=0.07)
    assert statistics["coverage"] == pytest.approx(0.95, abs=0.02)


def test_rescaled_estimates_equal_refitted_estimates():
    true_model = TrueModel(intercept=-7, slope=1.9, noise=6.5, n=20, flaw="unequal_variance")
    rescaled = simulate_fits(TrueModel(n=20, flaw="unequal_variance"), 30).with_parameters(-7, 1.9, 6.5)
    assert rescaled.true_model == true_model
    for sample_index in range(30):
        reference = linregress(
            true_model.draw_sample(sample_index)["x"], true_model.draw_sample(sample_index)["y"]
        )
        half_width = t.ppf(0.975, 18) * reference.stderr
        assert rescaled.slopes.loc[sample_index].to_dict() == pytest.approx(
            {
                "estimate": reference.slope,
                "std_error": reference.stderr,
                "ci_low": reference.slope - half_width,
                "ci_high": reference.slope + half_width,
                "covers": bool(abs(reference.slope - 1.9) <= half_width),
            }
        )
        assert rescaled.intercepts["estimate"][sample_index] == pytest.approx(reference.intercept)


@pytest.mark.parametrize(
    ("flaw", "covariance", "measure", "low", "high"),
    [
        ("curvature", "classical", "intercept_coverage", 0, 0.05),
        ("unequal_variance", "classical", "coverage", 0.75, 0.92),
        ("unequal_variance", "hc3", "coverage", 0.91, 0.99),
        ("heavy_tails", "classical", "coverage", 0.91, 0.99),
        ("influential_point", "classical", "coverage", 0, 0.05),
        # The variance is (1 + ρ)/(1 − ρ) = 9 times the classical one: P(|Z| < 1.96/3) = 0.49.
        ("serial_correlation", "classical", "coverage", 0.38, 0.58),
    ],
)
def test_coverage_under_each_violation(flaw, covariance, measure, low, high):
    assert low <= simulate_fits(TrueModel(flaw=flaw), 300, covariance).statistics[measure] <= high


def test_collinearity_inflates_ols_variance_but_not_ridge_variance():
    uncorrelated_std, correlated_std = (
        simulate_collinearity(correlation, 1.0, 200, 0).summary["spread"] for correlation in (0.0, 0.99)
    )
    assert correlated_std["ols"] == pytest.approx(
        NOISE_STD / ((ROW_COUNT - 4) * (1 - 0.99**2)) ** 0.5, rel=0.15
    )
    assert correlated_std["ridge"] < uncorrelated_std["ridge"] < correlated_std["ols"] / 5
