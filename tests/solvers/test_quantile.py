import numpy as np
import pytest
from scipy.optimize import linprog

from regkit.solvers.quantile import solve_quantile


@pytest.mark.parametrize("row_count", [12, 400, 6000])
@pytest.mark.parametrize(("quantile", "has_ties"), [(0.5, True), (0.1, False), (0.97, True), (0.5, False)])
def test_vertex_attains_the_linear_programme_s_optimum(row_count, quantile, has_ties):
    rng = np.random.default_rng(row_count)
    levels = np.r_[0:4, rng.choice(4, row_count - 4, p=[0.6, 0.3, 0.099, 0.001])]
    numbers = rng.integers(0, 5, row_count) if has_ties else rng.standard_t(2, row_count)
    x = np.linalg.qr(np.c_[np.eye(4)[levels], numbers])[0] * row_count**0.5
    y = numbers + levels + (rng.integers(0, 3, row_count) if has_ties else rng.standard_cauchy(row_count))

    residuals = y - x @ solve_quantile(x, y.astype(float), quantile)

    dual = linprog(-y, A_eq=x.T, b_eq=np.zeros(5), bounds=(quantile - 1, quantile))
    assert residuals @ (quantile - (residuals < 0)) == pytest.approx(-dual.fun, rel=1e-9)
    assert np.count_nonzero(np.abs(residuals) < 1e-9) >= 5
