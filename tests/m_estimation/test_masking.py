"""The influence check finds outliers that mask each other, and offers the robust fit."""

import numpy as np
import pandas as pd
import pytest

import regkit


def simulate_masked_rows(row_count=100, wrong_count=15):
    rng = np.random.default_rng(0)
    x = rng.normal(size=row_count)
    y = 1 + 2 * x + rng.normal(size=row_count)
    x[:wrong_count], y[:wrong_count] = rng.normal([[8], [-10]], 0.5, (2, wrong_count))
    return pd.DataFrame({"x": x, "y": y})


@pytest.mark.parametrize(("row_count", "wrong_count"), [(40, 6), (100, 30), (5000, 500)])
def test_masked_group_is_found_whole(row_count, wrong_count):
    frame = simulate_masked_rows(row_count, wrong_count)
    check = next(iter(regkit.diagnose(regkit.ols("y ~ x", frame)).values()))
    assert (check.name, check.verdict) == ("influence", "problem") and "hide each other" in str(check.finding)
    exclusion, robust_fit = check.remedies[-2:]
    assert sorted(exclusion.excluded) == list(range(wrong_count))
    assert robust_fit.changes == {"method": "robust"}
    clean_slope = np.polyfit(frame["x"][wrong_count:], frame["y"][wrong_count:], 1)[0]
    assert f"to {clean_slope:.3g}" in str(check.consequence)


@pytest.mark.parametrize("shape", ["normal", "heavy_tails", "fan", "exponential", "hinge"])
def test_sound_rows_are_not_called_a_masked_group(shape):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, noise = rng.uniform(0, 10, 200), rng.normal(size=200)
        y = {
            "normal": x + noise,
            "heavy_tails": x + rng.standard_t(2, 200),
            "fan": x + x**2 * noise,
            "exponential": np.exp(x / 2 + noise / 3),
            "hinge": 10 * np.maximum(x - 7, 0) + noise / 2,
        }[shape]
        check = regkit.diagnose(regkit.ols("y ~ x", pd.DataFrame({"x": x, "y": y})))["influence"]
        assert "hide each other" not in str(check.finding)
