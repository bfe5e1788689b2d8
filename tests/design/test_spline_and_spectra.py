"""Test `ns`, `snv` and `savgol` against R and exact polynomials."""

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.design import build_model_frame, editing, parse_formula, summaries

RNG = np.random.default_rng(0)
WAVELENGTHS = [f"w{index}" for index in range(9)]
SPECTRA = pd.DataFrame(RNG.normal(size=(30, 9)), columns=WAVELENGTHS).assign(water=1.0, y=RNG.normal(size=30))


def test_spline_knots_on_a_boundary_move_inside_as_in_r():
    # attr(splines::ns(c(0, 0, 0, 0, 1, 2, 3, 5, 9), 4), "knots")
    frame = pd.DataFrame({"x": [0, 0, 0, 0, 1, 2, 3, 5, 9], "y": np.arange(9)})
    (state,) = build_model_frame("y ~ ns(x, 4)", frame).design.states.values()
    assert state["knots"] == [0, 0.125, 1, 3, 9]


@pytest.mark.parametrize("x", [[0] * 28 + [1, 2], [3] * 30, [-1, 1] + [0] * 28])
def test_a_spline_of_tied_values_fits_each_value_exactly(x):
    frame = pd.DataFrame({"x": x, "y": SPECTRA.y})
    fitted = regkit.ols("y ~ ns(x, 6)", frame).observations["fitted"]
    np.testing.assert_allclose(fitted, frame.groupby("x").y.transform("mean"))


def test_a_spline_is_linear_beyond_the_data():
    fit = regkit.ols("y ~ ns(w0, 4)", SPECTRA)
    for start in (SPECTRA.w0.max(), SPECTRA.w0.min() - 4):
        predictions = fit.predict(pd.DataFrame({"w0": start + np.arange(5)}))["prediction"]
        np.testing.assert_allclose(np.diff(predictions, 2), 0, atol=1e-10)


def test_merged_quantiles_are_close_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(summaries, "MAX_QUANTILE_VALUES", 4000)
    values, probabilities = RNG.uniform(size=50_000), np.linspace(0, 1, 5)
    first, *others = map(summaries.QuantileSummary, np.split(values, 50))
    merged = sum(others, first)
    assert len(merged.values) <= 4000
    quantiles = merged.compute_quantiles(probabilities)
    np.testing.assert_allclose(quantiles, np.quantile(values, probabilities), atol=0.003)
    assert (quantiles[0], quantiles[-1]) == (values.min(), values.max())


def test_snv_standardises_each_row():
    spectra = SPECTRA[WAVELENGTHS].T
    model_frame = build_model_frame("y ~ snv(. - water)", SPECTRA)
    np.testing.assert_allclose(model_frame.rows.x.T, (spectra - spectra.mean()) / spectra.std())
    assert model_frame.design.names == WAVELENGTHS


def test_savgol_differentiates_a_parabola_up_to_its_ends():
    frame = pd.DataFrame(np.outer([1, 2, 3], np.arange(9) ** 2), columns=WAVELENGTHS).assign(y=[1, 2, 4])
    x = build_model_frame("y ~ savgol(., 5, 2, 1)", frame).rows.x
    np.testing.assert_allclose(x, np.outer([1, 2, 3], 2 * np.arange(9)), atol=1e-10)


def test_a_saved_spectral_model_processes_raw_rows(tmp_path):
    model = regkit.pls("y ~ savgol(snv(. - water), 5, 2, 1)", SPECTRA, components=2).at(2)
    regkit.save(model, tmp_path / "model.json")
    rows = SPECTRA[:3].copy()
    rows.loc[2, "w0"] = np.nan
    predictions = regkit.load(tmp_path / "model.json").predict(rows)
    np.testing.assert_allclose(predictions["prediction"], [*model.observations["fitted"][:2], np.nan])
    assert "w0 is missing" in predictions["remark"][2]


def test_editing_keeps_a_spectrum_abbreviated():
    formula = editing.without_columns(parse_formula("y ~ snv(.)", SPECTRA.columns), ["water"])
    assert editing.format_formula(formula, list(SPECTRA)) == "y ~ snv(. - water)"
    assert parse_formula(str(formula), SPECTRA.columns) == formula


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("savgol(., 4)", "window must be odd"),
        ("savgol(., 11)", r"columns \(10\)"),
        ("savgol(., 5, 1, 2)", "derivative must be"),
        ("snv(w0)", "at least 3 columns"),
        ("snv(poly(w0, 3))", "list of columns"),
        ("snv(" * 500 + "." + ")" * 500, "chains more than"),
    ],
    ids=range(6),
)
def test_invalid_spectral_arguments_are_named(call, message):
    with pytest.raises(regkit.RegkitError, match=message):
        regkit.pls(f"y ~ {call}", SPECTRA)
