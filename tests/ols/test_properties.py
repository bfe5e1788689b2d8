"""Test the invariances and the numerical precision of least-squares fits."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit

FORMULA = "y ~ a + b + g"
OPTIONS = [{}, {"covariance": "hc3"}, {"weights": "w"}, {"covariance": "cluster", "cluster": "site"}]
pytestmark = pytest.mark.parametrize("seed", range(4))


def make_random_frame(seed, n=80):
    """Return a frame whose `y`, `a` and `b` are integer-valued, so that adding a large constant is exact."""
    rng = np.random.default_rng(seed)
    a, b, noise = rng.integers(-500, 500, (3, n)).astype(float)
    groups = {"g": rng.choice(list("uvw"), n), "site": rng.integers(0, 25, n), "w": rng.uniform(0.2, 3, n)}
    return pd.DataFrame({"y": 2 * a - b + noise, "a": a, "b": a + b, **groups})


def assert_same_inference(first, second):
    assert_allclose(first.coefficients["t"][1:], second.coefficients["t"][1:], rtol=1e-8)
    assert_allclose(first.terms[["f", "vif"]], second.terms[["f", "vif"]], rtol=1e-8)
    influence = ["leverage", "studentized", "cooks_distance"]
    assert_allclose(first.observations[influence], second.observations[influence].sort_index(), atol=1e-7)
    assert first.statistics["r2"] == pytest.approx(second.statistics["r2"], rel=1e-9)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_units_change_only_the_coefficients(seed, options):
    frame = make_random_frame(seed)
    units = 10.0 ** np.random.default_rng(seed).integers(-40, 40, 4)
    fit = regkit.ols(FORMULA, frame, **options)
    frame[["y", "a", "b", "w"]] *= units
    scaled = regkit.ols(FORMULA, frame, **options)
    assert_same_inference(fit, scaled)
    assert_allclose(
        scaled.coefficients["estimate"][1:3], fit.coefficients["estimate"][1:3] * units[0] / units[1:3]
    )


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_shift_changes_only_the_intercept(seed, options):
    frame = make_random_frame(seed)
    shifted = frame.assign(a=frame["a"] + 10.0 ** (9 + 2 * seed), y=frame["y"] + 10.0 ** (9 + 2 * seed))
    assert_same_inference(regkit.ols(FORMULA, frame, **options), regkit.ols(FORMULA, shifted, **options))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_fit_is_invariant_to_row_order(seed, options):
    frame = make_random_frame(seed)
    shuffled = frame.sample(frac=1, random_state=seed)
    assert_same_inference(regkit.ols(FORMULA, frame, **options), regkit.ols(FORMULA, shuffled, **options))


@pytest.mark.parametrize("n", [80, 40_000])
def test_an_aliased_column_does_not_affect_other_coefficients(seed, n):
    frame = make_random_frame(seed, n).assign(total=lambda f: 3 + 0.1 * f["a"] - f["b"])
    fit = regkit.ols("y ~ a + b + total + g", frame)
    assert_allclose(fit.coefficients.drop("total"), regkit.ols(FORMULA, frame).coefficients, rtol=1e-6)
    assert fit.coefficients.loc["total"].isna().all()
    assert "total = 3 + 0.1 × a − b" in str(fit.notes[0])


def solve_exact_coefficients(columns, y):
    """Solve the normal equations in rational arithmetic."""
    x = np.array(columns, dtype=object)
    system = np.column_stack([x @ x.T, x @ np.array([Fraction(value) for value in y])])
    for pivot in range(len(x)):
        system[pivot] /= system[pivot, pivot]
        for row in set(range(len(x))) - {pivot}:
            system[row] -= system[row, pivot] * system[pivot]
    return system[:, -1].astype(float)


@pytest.mark.parametrize(("low", "high", "degree"), [(-9, -3, 10), (1990, 2026, 6)])
def test_polynomials_keep_nine_digits(seed, low, high, degree):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.uniform(low, high, 60), "y": rng.normal(size=60)})
    powers = [[Fraction(x) ** power for x in frame["x"]] for power in range(degree + 1)]
    fit = regkit.ols(f"y ~ poly(x, {degree})", frame)
    assert_allclose(fit.coefficients["estimate"], solve_exact_coefficients(powers, frame["y"]), rtol=1e-9)


@pytest.mark.parametrize(
    ("formula", "expanded_formula"),
    [
        ("y ~ poly(a, 2) * g", "y ~ (a + I(a^2)) * g"),
        ("y ~ g + poly(a, 2):g", "y ~ g + (a + I(a^2)):g"),
        ("y ~ poly(a, 2) * poly(b, 2)", "y ~ (a + I(a^2)) * (b + I(b^2))"),
        ("y ~ 0 + poly(a, 2)", "y ~ 0 + a + I(a^2)"),
    ],
)
def test_poly_reports_raw_power_coefficients(seed, formula, expanded_formula):
    frame = make_random_frame(seed).assign(a=lambda f: f["a"] + 700, b=lambda f: f["b"] - 900)
    actual, expected = (
        regkit.ols(text, frame).coefficients.sort_values("t") for text in (formula, expanded_formula)
    )
    assert_allclose(actual, expected, rtol=1e-6)
