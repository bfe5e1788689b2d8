"""The solver, the formula, and what a fit with absorbed effects says and refuses."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.design import parse_formula
from tests.absorbed.test_against_r import WORKERS


def simulate_chain(seed, factor_count):
    """Return workers who link neighbouring firms, in two sets that share no row."""
    rng = np.random.default_rng(seed)
    worker = np.repeat(np.arange(240), 4)
    firm = worker // 2 + rng.integers(0, 2, len(worker)) + 5 * (worker >= 100)
    frame = pd.DataFrame(
        {"worker": worker, "firm": firm, "site": (firm + rng.integers(0, 2, len(firm))) // 2}
    )
    frame[["x", "y", "w"]] = np.exp(rng.normal(size=(len(frame), 3))) + np.outer(firm, [1, 100, 0])
    return frame, ["firm", "worker", "site"][:factor_count]


@pytest.mark.parametrize("factor_count", [2, 3])
def test_poorly_connected_factors_match_a_dense_solve(factor_count):
    frame, factors = simulate_chain(factor_count, factor_count)
    frame["level_sum"] = np.sin(frame["firm"]) * 1e6 + frame["worker"]
    fit = regkit.ols(f"y ~ level_sum + x | {' + '.join(factors)}", frame, weights="w")
    rows = frame.loc[fit.observations.index]
    x, root = (
        pd.get_dummies(rows[["x", *factors]], columns=factors).to_numpy(float),
        rows["w"].to_numpy() ** 0.5,
    )
    expected = np.linalg.lstsq(x * root[:, None], rows["y"] * root, rcond=1e-11)[0]
    assert_allclose(fit.coefficients["estimate"], [np.nan, expected[0]], rtol=1e-7)
    assert_allclose(fit.observations["fitted"], x @ expected, atol=1e-6)
    effects = sum(rows[name].map(values) for name, values in fit.fixed_effects.items())
    assert_allclose(effects + rows["x"] * expected[0], x @ expected, atol=1e-5)


def test_rows_without_an_estimable_effect_are_not_predicted():
    frame, _factors = simulate_chain(0, 2)
    new_rows = pd.DataFrame({"x": 50.0, "worker": ["0", "0", "999", None], "firm": [0, 100, 0, 0]})
    predictions = regkit.ols("y ~ x | worker + firm", frame).predict(new_rows)
    assert predictions["prediction"].notna().tolist() == [True, False, False, False]
    for remark, expected in zip(predictions["remark"][1:], ["link", "no effect", "missing"], strict=True):
        assert expected in remark


def test_formula_round_trips_and_the_dot_skips_absorbed_columns():
    formula = parse_formula("y ~ . + I(a > 0 | b > 0) | C(f) + `my g`^b + f", ["y", "a", "b", "f", "my g"])
    assert str(formula) == "y ~ a + I(a > 0 | b > 0) | f + `my g`:b"
    assert parse_formula(str(formula), ["y", "a", "b", "f", "my g"]) == formula


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x | y", {}, "y is the response"),
        ("y ~ x | log(z)", {}, "Only columns"),
        ("y ~ x | worker | year", {}, "was expected"),
        ("y ~ x |", {}, "ends where"),
        ("y ~ x | worker:year", {}, "no other row shares"),
        ("y ~ x", {"cluster": ["worker", "year", "firm"]}, "list of two"),
        ("y ~ x", {"cluster": ["worker", "year"], "covariance": "cr2"}, "CR2 takes one"),
    ],
)
def test_invalid_models_are_explained(formula, options, message):
    with pytest.raises(regkit.RegkitError, match=message):
        regkit.ols(formula, WORKERS, **options)


def test_other_estimators_refuse_absorbed_factors():
    with pytest.raises(regkit.RegkitError, match=r"C\(worker\)"):
        regkit.lasso("y ~ x + z | worker", WORKERS)


def test_absorbed_predictors_are_named():
    fit = regkit.ols("y ~ school + age + x + I(x + school) | worker + year", WORKERS)
    assert fit.coefficients["estimate"].notna().tolist() == [False, False, True, False]
    notes = " ".join(str(note.message) for note in fit.notes)
    assert "absorb school: it is constant within each worker" in notes
    assert "absorb age: worker and year together" in notes
    assert "combination of x, worker and year" in notes.replace(", and", " and")
    assert np.isnan(fit.estimate_slopes("school")["estimate"]).all()


@pytest.mark.parametrize(
    "formula", ["y ~ 1 | worker + year", "y ~ school | worker", "age ~ x | worker + year"]
)
def test_fit_with_nothing_left_to_estimate_is_presented(formula, tmp_path):
    fit = regkit.ols(formula, WORKERS, groups="worker")
    assert fit.coefficients["p_value"].isna().all()
    assert "Fixed effects: worker" in repr(fit) and fit.findings()
    assert fit.predict(WORKERS)["prediction"].notna().sum() == fit.sample.n
    regkit.report(fit, tmp_path / "report.html")


def test_effects_equal_those_of_the_model_with_indicators():
    fit = regkit.ols("y ~ poly(x, 2) + grade | worker", WORKERS)
    expected = regkit.ols("y ~ poly(x, 2) + grade + C(worker)", WORKERS.loc[fit.observations.index])
    for method, column in (
        ("estimate_slopes", "x"),
        ("estimate_means", "grade"),
        ("estimate_contrasts", "grade"),
    ):
        assert_allclose(getattr(fit, method)(column), getattr(expected, method)(column), rtol=1e-5)
    assert "for the same worker" in str(fit.sentences()["grade[b]"])


def test_treatment_needs_one_start_date():
    fit = regkit.ols("y ~ x + staggered | worker + year", WORKERS)
    assert "staggered" in [note.code for note in fit.notes]
    with pytest.raises(regkit.RegkitError, match="different dates"):
        fit.estimate_event_study()
    drifting = WORKERS.assign(y=WORKERS["y"] + (WORKERS["worker"] <= 25) * WORKERS["year"])
    fit = regkit.ols("y ~ x + treated | worker + year", drifting)
    assert "staggered" not in [note.code for note in fit.notes]
    assert "already drifting" in str(fit.estimate_event_study().findings()[0])


@pytest.mark.parametrize("is_serial", [False, True])
def test_independence_check_finds_serial_correlation_and_its_remedy_works(is_serial):
    draws = np.random.default_rng(0).normal(size=(2, 200, 12))
    x, y = (draws.cumsum(axis=2) if is_serial else draws).reshape(2, -1)
    frame = pd.DataFrame({"x": x, "y": y, "unit": np.repeat(np.arange(200), 12)})
    checks = regkit.diagnose(regkit.ols("y ~ x | unit", frame))
    assert checks["independence"].is_flagged == is_serial
    assert checks["influence"].verdict == "not_applicable"
    for remedy in checks["independence"].remedies:
        assert (
            regkit.diagnose(regkit.ols("y ~ x | unit", frame, **remedy.changes))["independence"].verdict
            == "ok"
        )
