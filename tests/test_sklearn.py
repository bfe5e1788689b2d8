"""The scikit-learn regressors."""

import io

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import regkit.sklearn
from regkit.sklearn import LassoRegressor, OLSRegressor, RidgeRegressor

REGRESSOR_TYPES = [getattr(regkit.sklearn, name) for name in regkit.sklearn.__all__]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
Y = X @ [2.0, -1.0, 0.0] + RNG.normal(0, 0.3, 60)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("regressor_type", REGRESSOR_TYPES)
def test_check_estimator(regressor_type):
    results = check_estimator(regressor_type(), on_fail=None, on_skip=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("regressor_type", REGRESSOR_TYPES)
def test_untidy_frame_survives_joblib(regressor_type):
    # The column names collide with those that the adapter adds.
    frame = pd.DataFrame({"y": X[:, 0], "sample_weight": X[:, 1], "a b": list("uvw") * 20}, [7] * 60)
    frame.iloc[0, 1] = frame.iloc[1, 2] = None
    regressor = regressor_type().fit(frame, Y, sample_weight=np.linspace(1, 2, 60))
    joblib.dump(regressor, file := io.BytesIO())
    file.seek(0)
    predictions = joblib.load(file).predict(pl.from_pandas(frame))
    np.testing.assert_allclose(predictions, regressor.result_.predict(frame)["prediction"])
    assert regressor.score(frame, Y) > 0.9


def test_sparse_output_of_an_encoder_gives_the_group_means():
    labels = np.arange(60).reshape(-1, 1) % 4
    pipeline = make_pipeline(OneHotEncoder(drop="first"), OLSRegressor()).fit(labels, Y)
    np.testing.assert_allclose(pipeline.predict(labels[:4]), Y.reshape(-1, 4).mean(axis=0))


def test_weighted_least_squares_equals_linear_regression():
    weights = np.arange(60) % 4 / 3
    actual, expected = OLSRegressor().fit(X, Y, weights), LinearRegression().fit(X, Y, weights)
    np.testing.assert_allclose([actual.intercept_, *actual.coef_], [expected.intercept_, *expected.coef_])


def test_lasso_at_a_fixed_penalty_equals_scikit_learn():
    actual = make_pipeline(StandardScaler(), LassoRegressor(tuning=0.2)).fit(X, Y)
    expected = make_pipeline(StandardScaler(), Lasso(0.2, tol=1e-12)).fit(X, Y)
    np.testing.assert_allclose(actual.predict(X), expected.predict(X), atol=1e-8)


def test_unseen_level_does_not_abort_cross_validation():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "level": ["rare", "u", *["u", "v"] * 29]})
    with pytest.warns(UserWarning, match="level is rare"):
        assert cross_val_score(OLSRegressor(), frame, Y, cv=3, error_score="raise").min() > 0.9


def test_cv_accepts_partitions_only():
    regressor = RidgeRegressor(cv=GroupKFold(4)).fit(X, Y, groups=np.arange(60) // 5)
    assert regressor.result_.path.folds.count == 4
    with pytest.raises(ValueError, match="set the parameter time"):
        RidgeRegressor(cv=TimeSeriesSplit()).fit(X, Y)


def test_wide_least_squares_warns_and_equals_linear_regression():
    wide = np.random.default_rng(1).normal(size=(20, 30))
    with pytest.warns(UserWarning, match="minimum norm"):
        regressor = OLSRegressor().fit(wide[:12], Y[:12])
    np.testing.assert_allclose(
        regressor.predict(wide), LinearRegression().fit(wide[:12], Y[:12]).predict(wide)
    )


@pytest.mark.parametrize("convert", [np.array, np.asfortranarray, pd.DataFrame])
def test_later_writes_to_the_inputs_do_not_change_the_result(convert):
    features, response = convert(X.copy()), Y.copy()
    regressor = OLSRegressor().fit(features, response)
    getattr(features, "iloc", features)[:10], response[:10] = 0.0, 0.0
    expected = Y - LinearRegression().fit(X, Y).predict(X)
    np.testing.assert_allclose(regressor.result_.observations["residual"], expected)


def test_infinite_value_in_an_array_is_refused():
    with pytest.raises(ValueError, match="infinity"):
        LassoRegressor().fit(np.vstack([X[1:], [np.inf, 0, 0]]), Y)


@pytest.mark.parametrize("regressor_type", REGRESSOR_TYPES)
@pytest.mark.parametrize("level", ["u", " u "])
def test_predictions_equal_those_of_the_result(regressor_type, level):
    frame = pd.DataFrame({"a": X[:, 0] + 5, "b": X[:, 1], "level": list("uvw") * 20})
    frame.loc[0, "b"] = np.nan
    regressor = regressor_type(terms="poly(a, 2) + b + level").fit(frame, Y)
    new_rows = frame[:9].assign(level=[level, "v", "w"] * 3)
    np.testing.assert_allclose(
        regressor.predict(new_rows), regressor.result_.predict(frame[:9])["prediction"]
    )
