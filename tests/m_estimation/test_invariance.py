"""Neither the order of the rows nor the names of the levels changes a robust or quantile fit."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit

FITS = {
    "robust": regkit.fit_robust,
    "median": regkit.fit_quantile,
    "quartile": partial(regkit.fit_quantile, quantile=0.25),
}


def simulate_balanced_rows(row_count):
    """Return two crossed factors, whose even cell counts leave many quantile fits equally good."""
    rng, rows = np.random.default_rng(0), np.arange(row_count)
    x = rng.normal(size=row_count)
    y = rows % 3 + x + rng.standard_t(3, row_count) + 15 * (rng.random(row_count) < 0.2)
    return pd.DataFrame(
        {
            "y": y,
            "rating": y.round(),
            "x": x,
            "w": 1.0 + rows // 12 % 2,
            "shop": np.array(list("abc"))[rows % 3],
            "day": np.array(list("pqrs"))[rows % 4],
        }
    )


@pytest.mark.parametrize("method", FITS)
@pytest.mark.parametrize("row_count", [48, 4800])
@pytest.mark.parametrize(
    ("formula", "weights"), [("y ~ shop + day", None), ("rating ~ shop + day", "w"), ("y ~ x + shop", "w")]
)
def test_fit_ignores_row_order_and_level_names(method, row_count, formula, weights):
    frame, fit_model = simulate_balanced_rows(row_count), partial(FITS[method], formula, weights=weights)
    shuffled = frame.sample(frac=1, random_state=1)
    renamed = frame.replace({"shop": {"a": "z"}, "day": {"p": "t", "s": "k"}})
    expected, shuffled_fit, renamed_fit = map(fit_model, (frame, shuffled, renamed))
    for fit in (shuffled_fit, renamed_fit):
        assert_allclose(fit.observations["fitted"].sort_index(), expected.observations["fitted"], atol=1e-9)
        assert_allclose(fit.terms["p_value"], expected.terms["p_value"], atol=1e-8)
    assert_allclose(shuffled_fit.coefficients["std_error"], expected.coefficients["std_error"], rtol=1e-8)
    if row_count < 100:
        assert_allclose(renamed_fit.calibration_residuals, expected.calibration_residuals, atol=1e-8)
