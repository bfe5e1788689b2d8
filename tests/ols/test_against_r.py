"""Codings, covariances and term tests against R's lm, car and sandwich (see reference.R)."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.design import model_frame

CASES = json.loads(Path(__file__).with_name("reference.json").read_text())
CARSEATS = pd.read_csv(Path(__file__).parents[1] / "data" / "textbook" / "carseats.csv")


@pytest.mark.parametrize("block_cells", [model_frame.BLOCK_CELLS, 1], ids=["whole", "in blocks"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['formula']} {case['options']}")
def test_matches_r(case, block_cells, monkeypatch):
    monkeypatch.setattr(model_frame, "BLOCK_CELLS", block_cells)
    fit = regkit.ols(case["formula"], CARSEATS, **(case["options"] or {}))
    for column in ("estimate", "std_error", "p_value"):
        assert_allclose(fit.coefficients[column], case[column], rtol=1e-7)
    for column in ("f", "sum_sq", "vif"):
        assert_allclose(fit.terms[column], case[column], rtol=1e-7)
    for name in ("r2", "adj_r2"):
        assert fit.statistics[name] == pytest.approx(case[name], rel=1e-9)
