"""Covariances that follow groups and time, and terms that others absorb, against structure.R."""

import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import regkit
from regkit.design import Design, model_frame
from regkit.models.estimators.least_squares import clusters

PANEL = pd.read_csv(Path(__file__).with_name("panel.csv"))
R = json.loads(Path(__file__).with_name("structure.json").read_text())


def get_notes(fit, code):
    return [str(note) for note in fit.notes if note.code == code]


@pytest.fixture(params=[250_000, 80], ids=["one block", "many blocks"])
def block_cells(request, monkeypatch):
    monkeypatch.setattr(model_frame, "BLOCK_CELLS", request.param)
    monkeypatch.setattr(clusters, "MAX_UNCOMPRESSED_CELLS", request.param)


@pytest.fixture
def series():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 150)).cumsum(axis=1)
    return pd.DataFrame({"day": pd.date_range("2020", periods=150), "x": x, "y": x + noise})


@pytest.mark.parametrize("case", R["cr2"], ids=["pooled", "weighted", "unit effects"])
def test_cr2_matches_clubsandwich(case, block_cells):
    fit = regkit.ols(case["formula"], PANEL, weights=case["weights"], covariance="cr2", cluster="firm")
    table = fit.coefficients.loc[["x", "treated", "grade[b]"]]
    assert_allclose(table["std_error"], case["std_error"], rtol=1e-9)
    assert_allclose(table["p_value"], case["p_value"], rtol=1e-8)
    test = fit.test("grade[b] = 0, grade[c] = 0")
    assert_allclose([test.f, test.df_residual, test.p_value], case["joint"], rtol=1e-8)
    assert_allclose(fit.terms.loc[["treated", "grade"], "p_value"], [case["p_value"][1], case["joint"][2]])
    assert f"{case['p_value'][1]:.3f}" in fit.summary()


@pytest.mark.parametrize(("groups", "key"), [(None, "driscoll_kraay"), ("firm", "panel_newey_west")])
def test_panel_newey_west_matches_sandwich(groups, key, block_cells):
    fit = regkit.ols("y ~ x + z", PANEL, groups=groups, time="year", covariance="hac", lags=3)
    assert_allclose(fit.coefficients["std_error"], R[key], rtol=1e-9)


@pytest.mark.parametrize("lags", [0, 4, 149])
def test_the_only_date_column_orders_newey_west_errors(series, lags, block_cells):
    options = {"maxlags": lags, "use_correction": True}
    expected = smf.ols("y ~ x", series).fit(cov_type="HAC", cov_kwds=options).bse
    shuffled = regkit.ols("y ~ x", series.sample(frac=1, random_state=0), covariance="hac", lags=lags)
    assert_allclose(shuffled.coefficients["std_error"], expected)
    assert "not in the order of day" in get_notes(shuffled, "time_order")[0]
    in_row_order = regkit.ols("y ~ x", series, covariance="hac_rows", lags=lags)
    assert_allclose(in_row_order.coefficients["std_error"], expected)
    assert not in_row_order.notes


def test_groups_without_times_keep_their_own_row_order(series):
    frame = series.drop(columns="day").assign(unit=np.arange(150) % 3, period=np.arange(150) // 3)
    implicit = regkit.ols("y ~ x", frame, groups="unit", covariance="hac")
    explicit = regkit.ols("y ~ x", frame, groups="unit", time="period", covariance="hac")
    assert_allclose(implicit.coefficients, explicit.coefficients)


def test_several_unsorted_date_columns_give_a_warning(series):
    frame = series.assign(paid=series["day"]).sample(frac=1, random_state=0)
    assert (
        "not that of day or paid" in get_notes(regkit.ols("y ~ x", frame, covariance="hac"), "row_order")[0]
    )


@pytest.mark.parametrize(
    ("options", "kind", "cluster"),
    [
        ({}, "classical", None),
        ({"time": "year"}, "hac", None),
        ({"cluster": "firm"}, "cr2", "firm"),
        ({"groups": "firm", "time": "year"}, "cr2", "firm"),
        ({"groups": "firm", "time": "year", "lags": 1}, "hac", None),
        ({"groups": "firm", "cluster": "size"}, "cr2", "size"),
        ({"groups": "firm", "covariance": "cluster"}, "cluster", "firm"),
        ({"groups": "firm", "covariance": "classical"}, "classical", None),
    ],
)
def test_the_default_covariance_follows_the_structure(options, kind, cluster):
    covariance = regkit.ols("y ~ x", PANEL, **options).covariance
    assert (covariance.kind, covariance.cluster) == (kind, cluster)


def test_cr2_is_the_default_only_where_few_clusters_carry_a_slope():
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(80), 5)
    frame = pd.DataFrame({"y": rng.normal(size=400), "x": rng.normal(size=400), "unit": unit})
    frame["treated"] = 1.0 * (unit < 3)
    assert regkit.ols("y ~ x + C(unit)", frame, groups="unit").covariance.kind == "cluster"
    assert regkit.ols("y ~ x + treated", frame, groups="unit").covariance.kind == "cr2"
    explicit = regkit.ols("y ~ x + treated", frame, groups="unit", covariance="cluster")
    assert get_notes(explicit, "few_clusters")[0].startswith("Few clusters bear on treated,")


@pytest.mark.parametrize("covariance", ["cluster", "cr2"])
@pytest.mark.parametrize("controls", ["", " + firm + C(year)"])
def test_a_coefficient_that_rests_on_one_cluster_has_no_test(covariance, controls, block_cells):
    frame = PANEL.assign(treated=PANEL["treated"] * (PANEL["firm"] == "f02"))
    fit = regkit.ols("y ~ treated + x" + controls, frame, covariance=covariance, cluster="firm")
    assert fit.coefficients.loc[["treated", "x"], "p_value"].isna().tolist() == [True, False]
    assert "treated" in (note := get_notes(fit, "no_variance")[0]) and "a single value of firm" in note
    assert any("treated" in text and "cannot be tested" in text for text in map(str, fit.findings()))


@pytest.mark.parametrize("covariance", ["hc0", "hc1", "hc2", "hc3", "hac"])
def test_a_level_with_one_row_has_no_robust_test(covariance):
    frame = PANEL.assign(grade=["z", *PANEL["grade"][1:]])
    fit = regkit.ols("y ~ x + grade", frame, covariance=covariance)
    assert list(fit.coefficients.index[fit.coefficients["p_value"].isna()]) == ["grade[z]"]
    assert "a single row" in get_notes(fit, "no_variance")[0]


@pytest.mark.parametrize("order", list(permutations(["size", "x", "firm"])))
def test_an_absorbed_term_has_no_degrees_of_freedom_in_any_order(order):
    fit = regkit.ols("y ~ grade + " + " + ".join(order), PANEL)
    terms = fit.terms.loc[["size", "x", "firm", "grade"]]
    assert terms["df"].tolist() == R["absorbed"]["df"]
    assert_allclose(terms["p_value"], np.array(R["absorbed"]["p_value"], float), rtol=1e-7)
    assert [note.split(",")[0] for note in get_notes(fit, "absorbed")] == ["size is determined by firm"]


def test_an_absorbed_term_names_the_unit_and_not_its_other_attributes():
    fit = regkit.ols("y ~ size + I(size^2) + firm", PANEL)
    assert [note.split(",")[0].split(" by ")[1] for note in get_notes(fit, "absorbed")] == ["firm", "firm"]


@pytest.mark.parametrize(("level_count", "cause"), [(10_002, "has 10,002"), (9_000, "9,000 terms would")])
def test_a_wide_model_is_refused_before_its_matrix_is_built(level_count, cause, monkeypatch):
    monkeypatch.delattr(Design, "build_matrix")
    frame = pd.DataFrame({"y": np.arange(30_000.0), "unit": np.arange(30_000) % level_count})
    with pytest.raises(regkit.RegkitError, match=cause):
        regkit.ols("y ~ C(unit)", frame)


def test_too_few_rows_names_the_missing_values_that_removed_the_others():
    frame = PANEL.assign(z=PANEL["z"].where(PANEL.index < 3))
    with pytest.raises(regkit.RegkitError, match=r"Only 3 rows remain for 4 coefficients.*z is missing"):
        regkit.ols("y ~ x + z + w", frame)


def test_a_weak_joint_test_does_not_dismiss_a_clear_slope():
    frame = PANEL.assign(
        **{f"d{index}": 1.0 * PANEL["firm"].isin([f"f0{index}", f"f0{index + 3}"]) for index in (1, 2)}
    )
    fit = regkit.ols("y ~ x + treated + grade + z + d1 + d2", frame, groups="firm")
    assert fit.statistics["f_p_value"] > 0.05 and fit.coefficients.loc["x", "p_value"] < 0.001
    assert str(fit.findings()[1]).startswith("x ")
