"""Test `missing="impute_multiple"` against Rubin's formulas and a simulated truth."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import regkit
from regkit.models.estimators.least_squares import pooled_fit


def simulate_rows(seed, row_count=150):
    """Return rows with slopes 1 and -1, whose x is missing more often where y is high."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=row_count)
    z = 0.5 * x + rng.normal(size=row_count)
    y = x - z + rng.normal(size=row_count)
    x[rng.random(row_count) < 1 / (1 + np.exp(1 - y))] = np.nan
    z[rng.random(row_count) < 0.15] = np.nan
    return pd.DataFrame({"x": x, "z": z, "y": y})


@pytest.mark.parametrize(("covariance", "cov_type"), [("classical", "nonrobust"), ("hc3", "HC3")])
def test_pooling_follows_rubin_and_barnard(covariance, cov_type):
    frame = simulate_rows(0)
    fit = regkit.ols("y ~ x * z", frame, missing="impute_multiple", covariance=covariance)
    peers = [
        sm.OLS(frame.y.to_numpy(), sm.add_constant(completed.rows.x)).fit(cov_type=cov_type)
        for completed, _moments in pooled_fit._iter_completed_frames(fit.sample, 50, 0)
    ]
    # The draws start from the rows of `fit`, whose observed cells are those of `frame`.
    estimates = np.array([peer.params for peer in peers])
    between = 1.02 * estimates.var(axis=0, ddof=1)
    total = np.mean([peer.bse**2 for peer in peers], axis=0) + between
    share = between / total
    df = 1 / (share**2 / 49 + 1 / (147 / 149 * 146 * (1 - share)))
    ratio = share / (1 - share)
    expected = np.column_stack([estimates.mean(axis=0), total**0.5, (ratio + 2 / (df + 3)) / (ratio + 1)])
    np.testing.assert_allclose(fit.coefficients[["estimate", "std_error", "missing_information"]], expected)
    at_origin = fit.predict(pd.DataFrame({"x": [0.0], "z": 0.0})).iloc[0]
    assert at_origin["ci_high"] - at_origin["prediction"] == pytest.approx(1.976 * total[0] ** 0.5, rel=1e-3)


def test_values_missing_at_random_leave_no_bias():
    frame = simulate_rows(1, 5000)
    table = regkit.ols("y ~ x + z", frame, missing="impute_multiple").coefficients
    assert (np.abs(table["estimate"] - [0, 1, -1]) < 3 * table["std_error"]).all()
    assert regkit.ols("y ~ x + z", frame).coefficients["ci_high"].iloc[0] < -0.1


def test_the_draws_are_seeded():
    first, second, third = (
        regkit.ols("y ~ .", simulate_rows(2), missing="impute_multiple", seed=seed).coefficients
        for seed in (0, 0, 1)
    )
    assert first.equals(second) and not first.equals(third)


def test_held_out_rows_are_not_imputed_from_their_response():
    frame = simulate_rows(3).assign(
        x=lambda rows: (rows.y + 0.01 * np.sin(rows.index)).mask(rows.index % 2 == 0)
    )
    models = {name: regkit.ols("y ~ x", frame, missing=name) for name in ("impute_mean", "impute_multiple")}
    assert (regkit.compare(models, folds=3).statistics["rmse"] > 0.6 * frame.y.std()).all()


def test_unusable_input_is_named():
    frame = simulate_rows(4)
    with pytest.raises(regkit.RegkitError, match="x has too few observed values"):
        regkit.ols("y ~ .", frame.assign(x=frame.y[:3] ** 2), missing="impute_multiple")
    with pytest.raises(regkit.RegkitError, match="fits in memory"):
        regkit.ols("y ~ .", dd.from_pandas(frame, 2), missing="impute_multiple")
    with pytest.raises(regkit.RegkitError, match="no missing named impute_multiple"):
        regkit.lasso("y ~ .", frame, missing="impute_multiple")


def test_row_order_does_not_change_the_imputations():
    frame = simulate_rows(1)
    original, shuffled = (
        regkit.ols("y ~ x + z", rows, missing="impute_multiple").coefficients
        for rows in (frame, frame.sample(frac=1, random_state=0))
    )
    np.testing.assert_allclose(shuffled, original, rtol=1e-6)
