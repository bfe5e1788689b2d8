import numpy as np
import pytest

from regkit.solvers.quantile import solve_quantile
from regkit.solvers.robust import M_TUNING, S_TUNING, solve_robust


def simulate_contaminated_rows(row_count, noise):
    """Return x, y and the true fit, with 30% of the rows wrong and at high leverage."""
    rng, wrong_count = np.random.default_rng(0), int(0.3 * row_count)
    columns = np.c_[np.ones(row_count), rng.normal(size=(row_count, 3))]
    columns[:wrong_count, 1] += 10
    truth = columns @ [1, 2, -1, 0]
    y = truth + noise * rng.normal(size=row_count) - 40 * (np.arange(row_count) < wrong_count)
    return np.linalg.qr(columns)[0] * row_count**0.5, y, truth


@pytest.mark.parametrize("row_count", [200, 8000])
def test_estimate_solves_its_equations_and_rejects_wrong_rows(row_count):
    x, y, truth = simulate_contaminated_rows(row_count, 1.0)
    solution = solve_robust(x, y, solve_quantile(x, y, 0.5))

    s_scaled = ((y - x @ solution.s_coefficients) / (S_TUNING * solution.scale)).clip(-1, 1)
    assert (1 - (1 - s_scaled**2) ** 3).sum() == pytest.approx((row_count - 4) / 2, rel=1e-4)
    scaled = ((y - x @ solution.coefficients) / (M_TUNING * solution.scale)).clip(-1, 1)
    assert scaled * (1 - scaled**2) ** 2 @ x / row_count == pytest.approx(0, abs=1e-7)
    assert np.array_equal(solution.row_weights == 0, np.abs(y - truth) > 20)


def test_scale_is_zero_when_most_rows_are_exact():
    x, y, truth = simulate_contaminated_rows(200, 0.0)
    solution = solve_robust(x, y, solve_quantile(x, y, 0.5))
    assert solution.scale == 0
    assert x @ solution.coefficients == pytest.approx(truth)
