"""Quantile and robust regression against quantreg and robustbase."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())
PANEL = pd.read_csv(Path(__file__).parents[1] / "ols" / "panel.csv")
PANEL["y"] += 25 * (np.arange(1, len(PANEL) + 1) % 11 == 0)
COLUMNS = ["estimate", "std_error", "p_value"]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("quantile", [0.25, 0.5, 0.8])
def test_quantile_fit_matches_rq(quantile, weights):
    fit = regkit.fit_quantile("y ~ x + z", PANEL, quantile=quantile, weights=weights)
    expected = REFERENCE[f"{quantile} {weights or 'none'}"]
    assert_allclose(fit.coefficients[COLUMNS], expected["table"], rtol=1e-4, atol=1e-9)
    assert fit.statistics["pseudo_r2"] == pytest.approx(expected["r2"])


@pytest.mark.parametrize("weights", [None, "w"])
def test_robust_fit_matches_lmrob(weights):
    fit = regkit.fit_robust("y ~ x + z", PANEL, weights=weights)
    expected = REFERENCE[f"robust {weights or 'none'}"]
    assert_allclose(fit.coefficients[COLUMNS], expected["table"], rtol=1e-3, atol=1e-6)
    assert fit.statistics["robust_scale"] == pytest.approx(expected["scale"], rel=1e-4)
    if weights is None:
        assert fit.statistics["robust_r2"] == pytest.approx(expected["r2"], rel=1e-4)
