"""Test degenerate designs and invalid options that the files in tests/data/awkward do not cover."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import regkit


@pytest.fixture
def frame():
    rng = np.random.default_rng(1)
    x, z, noise = rng.normal(size=(3, 40))
    return pd.DataFrame({"y": 1 + x + noise, "x": x, "z": z, "g": np.tile(["b", "a", "c", "a"], 10)})


def format_notes(fit):
    return " ".join(map(str, fit.notes))


def test_dropped_rows_are_counted_by_cause_and_the_index_is_preserved(frame):
    frame.index = [f"r{row}" for row in range(40)]
    frame.loc[["r0", "r1"], "x"] = np.nan
    frame.loc["r2", "z"] = np.inf
    frame.loc[["r1", "r3"], "g"] = None
    fit = regkit.ols("y ~ .", frame)
    assert format_notes(fit) == (
        "4 rows of 40 were left out: x is missing in 2 rows, "
        "g is missing in 2 rows and z is infinite in 1 row. "
        'Missing values in x and g cost 7% of the rows. Imputation keeps them: missing="impute_mean".'
    )
    assert fit.observations.index.equals(frame.index[4:])


def test_an_identifier_column_is_not_encoded_implicitly(frame):
    frame["name"] = [f"client {row}" for row in range(40)]
    fit = regkit.ols("y ~ .", frame)
    assert list(fit.terms.index) == ["x", "z", "g"]
    assert "name was skipped" in format_notes(fit)
    with pytest.raises(regkit.RegkitError, match=r"C\(name\)"):
        regkit.ols("y ~ x + name", frame)


def test_an_empty_column_is_skipped_unless_named(frame):
    fit = regkit.ols("y ~ .", frame.assign(bonus=np.nan))
    assert (fit.statistics["n"], format_notes(fit)) == (40, "bonus was skipped: it is empty.")


def test_a_duration_is_aliased_with_its_timestamps(frame):
    frame["start"] = 1.7e9 + 1e4 * frame["x"]
    frame["duration"] = 1 + frame["z"] / 10
    frame["end"] = frame["start"] + frame["duration"]
    fit = regkit.ols("y ~ start + end + duration", frame)
    assert fit.coefficients["estimate"].isna().tolist() == [False, False, False, True]
    assert "duration = −start + end" in format_notes(fit)


@pytest.mark.parametrize("dtype", ["Float64", "float32", "double[pyarrow]", "Int64", "uint8", object])
def test_numeric_dtypes_give_the_same_fit(frame, dtype):
    float_frame = frame.assign(x=(frame["x"] * 10).round() + 100, z=frame["z"].where(frame.index > 0))
    converted_frame = float_frame.astype({"x": dtype, "z": "Float64"})
    formula = "y ~ x + z + I(x^2)"
    assert_allclose(
        regkit.ols(formula, converted_frame).coefficients, regkit.ols(formula, float_frame).coefficients
    )


@pytest.mark.parametrize(
    ("column", "terms"),
    [
        (pd.Categorical(["b", "a"] * 20, ["z", "b", "a"]), ["g[a]"]),
        (["b", "a"] * 20, ["g[b]"]),
        (pd.Categorical(["b", "a"] * 20, ["z", "b", "a"], ordered=True), ["g[a]"]),
        ([10, 9.0] * 20, ["g[10]"]),
        ([True, False] * 20, ["g[True]"]),
    ],
)
def test_reference_level(frame, column, terms):
    assert list(regkit.ols("y ~ C(g)", frame.assign(g=column)).coefficients.index[1:]) == terms


def test_nanosecond_timestamps_count_days(frame):
    frame["when"] = pd.Timestamp("2026-03-01", tz="Europe/Paris") + pd.to_timedelta(frame["x"], unit="D")
    slope = regkit.ols("y ~ when", frame).coefficients.loc["when", "estimate"]
    assert slope == pytest.approx(np.polyfit(frame["x"], frame["y"], 1)[0])


def test_intercept_only_model(frame):
    fit = regkit.ols("y ~ 1", frame)
    assert fit.coefficients.iloc[0, :2].tolist() == pytest.approx([frame["y"].mean(), frame["y"].sem()])
    assert fit.terms.empty
    assert "Intercept" in repr(fit)


def test_hc3_is_undefined_only_for_a_singleton_level(frame):
    frame.loc[0, "g"] = "lone"
    std_errors = regkit.ols("y ~ x + g", frame, covariance="hc3").coefficients["std_error"]
    assert np.isnan(std_errors["g[lone]"])
    expected_errors = smf.ols("y ~ x + g", frame[1:]).fit(cov_type="HC3").bse
    assert std_errors["x"] == pytest.approx(expected_errors["x"])


def test_mutating_the_frame_does_not_change_the_fit(frame):
    numeric_frame = frame[["x", "z", "y"]].copy()
    fit = regkit.ols("y ~ .", numeric_frame)
    numeric_frame.iloc[:, 0] = 0.0
    numeric_frame.iloc[3, 1] = 99.0
    assert_allclose(fit.observations["fitted"], smf.ols("y ~ x + z", frame).fit().fittedvalues)


def test_a_column_named_like_the_intercept(frame):
    fit = regkit.ols("y ~ Intercept", frame.rename(columns={"x": "Intercept"}))
    assert list(fit.coefficients.index) == ["Intercept", "Intercept (2)"]


def test_html_repr_escapes_column_names(frame):
    assert "<img" not in regkit.ols("y ~ .", frame.rename(columns={"x": "<img src=x>"}))._repr_html_()


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x", {"covariance": "hc4"}, "no covariance named hc4"),
        ("y ~ x", {"covariance": "cluster"}, "cluster column"),
        ("y ~ x", {"cluster": "g", "covariance": "hc1"}, "cluster column"),
        ("y ~ x", {"lags": 2}, "Newey-West"),
        ("y ~ x", {"covariance": "hac", "lags": -1}, "lags"),
        ("y ~ x", {"level": 95}, "between 0 and 1"),
        ("y ~ x", {"weights": "g"}, "g holds text"),
        ("y ~ x", {"weights": np.ones(40)}, "the name of one column"),
        ("y ~ sqrt(x)", {}, r"sqrt\(x\) cannot be computed"),
        ("y ~ I(x * 1e200)", {}, "too large"),
        ("y ~ poly(x * 1e100, 5)", {}, "too large"),
        ('y ~ C(g, reference="d")', {}, "g equal to d"),
        ("y ~ C(x)", {}, "more rows than coefficients"),
    ],
)
def test_errors_report_their_cause(frame, formula, options, cause):
    with pytest.raises(regkit.RegkitError, match=cause):
        regkit.ols(formula, frame, **options)


@pytest.mark.parametrize(
    ("formula", "reference_formula"),
    [
        ("y ~ x + poly(x, 2)", "y ~ x + I(x**2)"),
        ("y ~ poly(x, 2) + poly(x, 3)", "y ~ x + I(x**2) + I(x**3)"),
        ("y ~ twin + flag * poly(x, 1)", "y ~ twin + x + flag:x"),
    ],
)
def test_polynomial_with_an_aliased_lower_term(frame, formula, reference_formula):
    frame = frame.assign(x=frame["x"] + 5, flag=np.arange(40) % 2, twin=np.arange(40) % 2 * 2 + 1)
    fit, expected = regkit.ols(formula, frame), smf.ols(reference_formula, frame).fit()
    table = fit.coefficients.dropna()
    assert_allclose(table["estimate"], expected.params)
    assert_allclose(table["std_error"], expected.bse)


def test_vif_of_a_polynomial_interaction_matches_raw_powers(frame):
    frame["x"] += 5
    x, z = frame["x"], frame["z"]
    correlations = np.corrcoef([x, x**2, z, x * z, x**2 * z])
    inverse, blocks = np.linalg.inv(correlations), [slice(0, 2), slice(2, 3), slice(3, 5)]
    expected = [np.linalg.det(correlations[b, b]) * np.linalg.det(inverse[b, b]) for b in blocks]
    assert_allclose(regkit.ols("y ~ poly(x, 2) * z", frame).terms["vif"], expected)


@pytest.mark.parametrize("unit", [1e100, 1e-100])
def test_std_errors_whose_squares_overflow_or_underflow(frame, unit):
    fit = regkit.ols("y ~ x", frame.assign(y=frame["y"] * unit, x=frame["x"] / unit))
    expected = smf.ols("y ~ x", frame).fit().conf_int().loc["x"] * unit**2
    assert_allclose(fit.coefficients.loc["x", ["ci_low", "ci_high"]], expected)


def test_clusters_that_the_model_fits_exactly_give_no_test(frame):
    fit = regkit.ols("y ~ g", frame, covariance="cluster", cluster="g")
    assert fit.coefficients[["std_error", "p_value"]].isna().all(axis=None)
    assert np.isnan(fit.statistics["f"]) and fit.terms["p_value"].isna().all()
    assert "No standard error can be given for Intercept, g[b] and g[c]" in format_notes(fit)


def test_error_finding_is_invariant_to_weight_scale(frame):
    weighted = regkit.ols("y ~ x", frame.assign(w=1e6), weights="w")
    finding = str(weighted.findings()[0])
    assert finding.startswith(str(regkit.ols("y ~ x", frame).findings()[0])) and "weighted by w" in finding


def test_weights_passed_as_a_series_raise(frame):
    with pytest.raises(regkit.RegkitError, match="the name of one column"):
        regkit.ols("y ~ x", frame, weights=frame["z"] ** 2)
