"""The batched Levenberg-Marquardt solver, against SciPy."""

import numpy as np
import pytest
from scipy.optimize import least_squares

from regkit.solvers.nonlinear import minimize_squares

TIMES = np.linspace(0, 4, 40)
RESPONSE = 2 * np.exp(-0.7 * TIMES) + np.random.default_rng(0).normal(0, 0.1, len(TIMES))


def evaluate_decay(points):
    heights, rates = points.T[:, :, None]
    curves = np.exp(-rates * TIMES)
    return heights * curves - RESPONSE, np.stack([curves, -heights * TIMES * curves], axis=2)


@pytest.mark.parametrize("upper_bounds", [(5, 3), (5, 0.4), (1, 0.3)])
def test_every_start_reaches_scipys_minimum(upper_bounds):
    bounds = np.array([(0.1, 0.05), upper_bounds])
    starts = np.random.default_rng(1).uniform(*bounds, (6, 2))
    expected = least_squares(
        lambda point: evaluate_decay(point[None])[0][0], starts[0], bounds=bounds, ftol=1e-15, gtol=1e-15
    )
    points, objectives = minimize_squares(evaluate_decay, starts, bounds, 1e-13, 200)
    np.testing.assert_allclose(points, np.tile(expected.x, (6, 1)), rtol=1e-6)
    np.testing.assert_allclose(objectives, 2 * expected.cost, rtol=1e-10)


def test_undefined_start_does_not_disturb_the_others():
    def evaluate_logarithm(points):
        return np.log(points) - 1, 1 / points[:, :, None]

    starts, bounds = np.array([[-1.0], [9.0]]), np.array([[-5.0], [10.0]])
    points, objectives = minimize_squares(evaluate_logarithm, starts, bounds, 1e-12, 200)
    assert objectives[0] == np.inf
    assert points[1, 0] == pytest.approx(np.e)
