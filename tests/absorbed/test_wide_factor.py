"""A plain factor with hundreds of levels gives the results of its dense indicator columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import regkit
from regkit.design import indicators
from regkit.solvers.indicators import IndicatorMatrix

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(400, 3)), columns=["x", "y", "w"]).assign(
    firm=RNG.integers(0, 30, 400), grade=RNG.choice(list("abc"), 400)
)
FRAME = FRAME.assign(w=np.exp(FRAME["w"]), size=FRAME["firm"] % 7, stamp=1e12 + RNG.integers(0, 1000, 400))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ stamp + C(firm) + grade * poly(x, 2)", {"weights": "w", "covariance": "hc3"}),
        ("y ~ size + x + C(firm)", {"weights": "w", "groups": "firm"}),
        ("y ~ 0 + C(firm) + size + x", {}),
        ("y ~ C(firm)", {}),
    ],
)
def test_results_equal_those_of_the_dense_matrix(formula, options, monkeypatch):
    expected = regkit.ols(formula, FRAME, **options)
    monkeypatch.setattr(indicators, "MIN_INDICATOR_COLUMNS", 10)
    monkeypatch.setattr(indicators, "MIN_INDICATOR_CELLS", 0)
    monkeypatch.setattr("regkit.solvers.least_squares.MAX_REFINEMENT_CELLS", 0)
    fit = regkit.ols(formula, FRAME, **options)
    for name in ("coefficients", "observations", "terms"):
        assert_allclose(getattr(fit, name), getattr(expected, name), rtol=1e-6, atol=1e-9)
    assert isinstance(fit.sample.rows.x, IndicatorMatrix)
    assert fit.clusters or "dense" not in vars(fit.sample.rows.x)
    for compute in (
        lambda model: model.predict(FRAME)[["prediction", "pi_low"]],
        lambda model: model.estimate_means("firm"),
        lambda model: model.alone,
        lambda model: [check.statistic for check in regkit.diagnose(model).values()],
        lambda model: regkit.compare([model], folds=3).statistics["rmse"],
    ):
        assert_allclose(compute(fit), compute(expected), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    "key",
    [
        2,
        -1,
        np.s_[1:4],
        np.s_[::-1],
        [3, 0],
        np.s_[:, 1],
        np.s_[:, [3, 1, 1]],
        np.s_[:, 1:4],
        np.s_[1:, 2],
        np.s_[[0, 1], [1, 3]],
    ],
    ids=str,
)
def test_indexing_matches_the_dense_matrix(key):
    others, codes = np.arange(10.0).reshape(5, 2), np.array([0, 2, 1, 1, 0])
    expected = np.column_stack([others[:, 0], codes == 0, codes == 1, others[:, 1]])
    assert_array_equal(IndicatorMatrix(others, codes, 1, 2)[key], expected[key], strict=True)
