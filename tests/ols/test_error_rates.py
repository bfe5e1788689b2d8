"""The default test of a treatment holds its level where few clusters are treated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regkit

UNIT_COUNT, PERIOD_COUNT, SAMPLE_COUNT = 30, 6, 4000


def compute_rejection_rate(treated_count, formula):
    """Return the share of samples in which the default 5% test rejects a true null.

    All samples share one design. The estimate is linear in y and its variance is quadratic, so dense CR2
    algebra tests them all at once; `ols` must give the same p-value on the first.
    """
    rng = np.random.default_rng(treated_count)
    unit, period = np.divmod(np.arange(UNIT_COUNT * PERIOD_COUNT), PERIOD_COUNT)
    frame = pd.DataFrame({"unit": unit, "period": period, "x": rng.normal(size=len(unit))})
    frame["treated"] = 1.0 * (unit < treated_count) * ((period >= 3) | ("unit" not in formula))
    random_walks = rng.normal(size=(SAMPLE_COUNT, UNIT_COUNT, PERIOD_COUNT)).cumsum(axis=2)
    y = random_walks.reshape(SAMPLE_COUNT, -1).T
    fit = regkit.ols(formula, frame.assign(y=y[:, 0]), groups="unit")
    x = np.column_stack([np.ones(len(unit)), fit.sample.rows.x])
    inverse = np.linalg.pinv(x)
    annihilator, loadings = np.eye(len(unit)) - x @ inverse, []
    for rows in np.split(np.arange(len(unit)), UNIT_COUNT):
        eigenvalues, vectors = np.linalg.eigh(annihilator[np.ix_(rows, rows)])
        inverse_root = vectors * np.where(eigenvalues > 1e-8, eigenvalues, np.inf) ** -0.5 @ vectors.T
        loadings.append(inverse[1, rows] @ inverse_root @ annihilator[rows])
    gram = np.inner(loadings, loadings)
    t = inverse[1] @ y / np.linalg.norm(loadings @ y, axis=0)
    p_values = 2 * stats.t.sf(np.abs(t), gram.trace() ** 2 / np.sum(gram**2))
    assert fit.coefficients.loc["treated", "p_value"] == pytest.approx(p_values[0])
    return np.mean(p_values < 0.05)


@pytest.mark.parametrize("treated_count", [2, 3, 5])
@pytest.mark.parametrize("formula", ["y ~ treated + x", "y ~ treated + x + C(unit) + C(period)"])
def test_a_true_null_is_rejected_in_at_most_8_percent_of_samples(treated_count, formula):
    assert 0 < compute_rejection_rate(treated_count, formula) <= 0.08
