"""Held-out errors and adjusted means where levels are rare, renamed or in calendar order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(3)
    a, b = rng.choice(4, 60, p=[0.45, 0.4, 0.1, 0.05]), rng.choice(3, 60, p=[0.5, 0.4, 0.1])
    c, city, x = rng.integers(2, size=60), rng.integers(24, size=60), rng.normal(size=60) + 10
    y = 5 * a + 10 * b + a * b + x + rng.normal(size=60)
    levels = {"a": a, "b": b, "c": c, "city": city, "region": city % 3}
    return pd.DataFrame({name: [f"L{code:02}" for code in codes] for name, codes in levels.items()}).assign(
        x=x, y=y
    )


def compute_rmse(formula, frame, folds=3):
    models = {"model": regkit.ols(formula, frame), "line": regkit.ols("y ~ x", frame)}
    return regkit.compare(models, folds=folds).statistics["rmse"]["model"]


@pytest.mark.parametrize(
    "terms", ["a * b", "a:b", "0 + a * b", "a * b * c", "a * b + b * x", "a + a:b", "region + city + x"]
)
def test_renaming_levels_leaves_the_error_of_least_squares_unchanged(frame, terms):
    reversed_names = {f"L{code:02}": f"L{99 - code}" for code in range(24)}
    formula = f"y ~ {terms}"
    assert compute_rmse(formula, frame.replace(reversed_names)) == pytest.approx(compute_rmse(formula, frame))


@pytest.mark.parametrize("terms", ["a * b", "a:b"])
def test_an_empty_cell_is_predicted_without_interaction(terms):
    """The response is additive, and each fold holds the only row of a corner cell."""
    a, b = np.array([0, 1] + [0, 1] * 4), np.array([0, 2] + [1, 1, 2, 0] * 2)
    frame = pd.DataFrame({"a": a.astype(str), "b": b.astype(str), "x": np.arange(10.0), "y": 3.0 * a + b**2})
    assert compute_rmse(f"y ~ {terms}", frame, folds=[0, 1] + [0] * 4 + [1] * 4) == pytest.approx(0, abs=1e-9)


def test_a_fold_and_a_refit_predict_the_same_average_level(frame):
    """Folds adjust the slopes, and `predict` encodes the shares. The penalty is negligible."""
    labels = np.where(frame.a == "L03", 0, np.arange(60) % 3)
    errors = [
        frame.y[labels == fold]
        - regkit.ridge("y ~ a + x", frame[labels != fold], penalties=[1e-9], folds=None)
        .at(1e-9)
        .predict(frame[labels == fold])["prediction"]
        for fold in range(3)
    ]
    assert_allclose(compute_rmse("y ~ a + x", frame, labels), np.sqrt(np.mean(pd.concat(errors) ** 2)), 1e-6)


def test_means_are_in_natural_order_whatever_the_reference():
    months = ["janvier", "mars", "août", "décembre"]
    frame = pd.DataFrame({"month": [*months, None] * 2, "y": np.arange(10.0)})
    means = regkit.ols("y ~ month", frame, missing="impute_mean").estimate_means("month")["estimate"]
    assert means.index.tolist() == [*months, "(missing)"]
    assert_allclose(means, np.arange(5) + 2.5)
