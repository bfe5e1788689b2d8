"""Frequency and sampling weights, and weights given as an expression."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import regkit
from regkit.models.model import to_model

PANEL = pd.read_csv(Path(__file__).with_name("panel.csv")).assign(copies=lambda rows: rows.index % 5 + 1)
EXPANDED = PANEL.loc[PANEL.index.repeat(PANEL["copies"])].reset_index(drop=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"covariance": "hc1"},
        {"covariance": "hc3"},
        {"covariance": "cluster", "cluster": "firm"},
        {"covariance": "cr2", "cluster": "firm"},
        {"cluster": ["firm", "year"]},
        {"time": "year"},
    ],
    ids=str,
)
def test_frequency_weights_equal_repeated_rows(options):
    fit = regkit.ols("y ~ x + grade", PANEL, weights="copies", weight_type="frequency", **options)
    expected = regkit.ols("y ~ x + grade", EXPANDED, **options)
    assert_allclose(fit.coefficients, expected.coefficients, rtol=1e-7, atol=1e-12)
    assert fit.statistics == pytest.approx(expected.statistics, nan_ok=True)


def test_frequency_weights_predict_as_repeated_rows():
    fit = regkit.ols("log(y + 20) ~ x", PANEL, weights="copies", weight_type="frequency")
    expected = regkit.ols("log(y + 20) ~ x", EXPANDED)
    pd.testing.assert_frame_equal(fit.predict(PANEL), expected.predict(PANEL), atol=1e-4)
    slopes = [model.estimate_slopes(units="response")["estimate"] for model in (fit, expected)]
    assert_allclose(*slopes, rtol=1e-4)
    assert regkit.diagnose(fit)["equal_variance"].verdict == "not_applicable"


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"weights": "w"}, "w holds 2.8.*sampling"),
        ("y ~ x | firm", {"weights": "copies"}, "frequency.*does not apply"),
        ("y ~ x", {"weights": "copies", "covariance": "hac"}, "needs time"),
    ],
)
def test_unsuitable_frequency_weights_are_refused(formula, options, message):
    with pytest.raises(regkit.RegkitError, match=message):
        regkit.ols(formula, PANEL, weight_type="frequency", **options)


def test_sampling_weights_give_hc1_and_intervals_free_of_their_scale():
    fit, rescaled = (regkit.ols("y ~ x", PANEL, weights=w, weight_type="sampling") for w in ("w", "1000*w"))
    assert_allclose(
        fit.coefficients["std_error"], smf.wls("y ~ x", PANEL, weights=PANEL["w"]).fit(cov_type="HC1").bse
    )
    pd.testing.assert_frame_equal(fit.predict(PANEL), rescaled.predict(PANEL.drop(columns="w")))


@pytest.mark.parametrize("fit_model", [regkit.ols, regkit.ridge, regkit.fit_robust])
def test_expression_equals_a_column_of_weights(fit_model, tmp_path):
    frame = PANEL[["y", "z"]].assign(conc=np.exp(PANEL["x"] / 3))
    with_column = frame.assign(w=frame["conc"] ** -2)
    fit, expected = (
        fit_model("y ~ .", frame, weights="1/conc^2"),
        fit_model("y ~ .", with_column, weights="w"),
    )
    regkit.save(fit, tmp_path / "model.json")
    predictions = regkit.load(tmp_path / "model.json").predict(frame.drop(columns="y"))
    pd.testing.assert_frame_equal(predictions, to_model(expected).predict(with_column))
    assert len(regkit.compare([fit, regkit.ols("y ~ conc", frame)]).statistics) == 2


@pytest.mark.parametrize("weights", ["1/cnoc^2", "cnoc"])
def test_unknown_column_in_weights_is_named(weights):
    with pytest.raises(regkit.RegkitError, match="no column named cnoc"):
        regkit.ols("y ~ x", PANEL, weights=weights)
