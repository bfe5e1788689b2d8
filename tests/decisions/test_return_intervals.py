"""Profile intervals of returns, against simulated errors and a direct profile of the sum of squares."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import t

import regkit
from regkit.models.decisions.return_intervals import ErrorModel


def test_the_error_correlation_is_corrected_for_the_fitted_columns():
    generator = np.random.default_rng(0)
    basis = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, 150), 14))[0]
    errors = lfilter([1], [1, -0.5], generator.normal(size=(200, 60)), axis=0)[50:]
    residuals = errors - basis @ (basis.T @ errors)
    estimates = [ErrorModel.from_residuals(column, basis, True, 0.95).correlation for column in residuals.T]
    assert np.mean(estimates) == pytest.approx(0.5, abs=0.04)


def test_the_upper_bound_of_an_always_on_channel_is_that_of_the_profile():
    generator = np.random.default_rng(3)
    spend = generator.uniform(20, 100, 60)
    sales = 300 * spend / (spend + 50) + generator.normal(0, 6, 60)
    model = regkit.ols("sales ~ saturate(tv)", pd.DataFrame({"tv": spend, "sales": sales}))
    features = spend[:, None] / (spend[:, None] + np.geomspace(1, 1e4, 600))
    centred, y = features - features.mean(axis=0), sales - sales.mean()
    returns = np.linspace(1, 15, 1400)[:, None]
    slopes = returns * spend.sum() / features.sum(axis=0)
    profile = (y @ y - 2 * slopes * (y @ centred) + slopes**2 * (centred**2).sum(axis=0)).min(axis=1)
    expected = returns[profile <= profile.min() * (1 + t.ppf(0.975, 57) ** 2 / 57)].max()
    upper_bound = regkit.analyze_marketing_mix(model).returns.loc["tv", "roi_ci_high"]
    assert model.estimate_returns(["tv"]).loc["tv", "roi_ci_high"] <= upper_bound
    assert upper_bound == pytest.approx(expected, rel=0.1)
