"""One scikit-learn regressor for each estimator. `Regressor` documents what they share."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from regkit.messages import RegkitError
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.paths.component_estimators import PCR
from regkit.models.model import Model
from regkit.sklearn.base import Regressor

# Whole-number weights with a larger mean, such as populations, are not counts of repeated rows.
MAX_MEAN_REPETITIONS = 10


class OLSRegressor(Regressor, method="ols"):
    """Least squares, with the options of `regkit.ols`.

    With more columns than rows, it warns and gives the solution of minimum norm, as `LinearRegression` does.
    `result_` is then a regression on all the principal components, which has no standard errors.
    """

    def _fit_model(self, estimator: Estimator, formula: str, frame: pd.DataFrame) -> Model:
        try:
            model = super()._fit_model(estimator, formula, frame)
            if model.design.column_count < model.sample.n:
                return model
        except RegkitError as error:
            row_count = np.count_nonzero(frame[estimator.weights]) if estimator.weights else len(frame)
            if error.code != "too_many_terms" or row_count > frame.shape[1]:
                raise
        message = "X has too few rows for its columns, so OLSRegressor uses the solution of minimum norm."
        warnings.warn(message, stacklevel=3)
        shared_options = PCR.filter_options(estimator.option_values)
        path = PCR(**shared_options, folds=None, standardize=False, components=len(frame)).fit_formula(
            formula, frame
        )
        return path.at(int(path.values[-1]))


class RidgeRegressor(Regressor, method="ridge"):
    """Ridge regression with a cross-validated penalty, and the options of `regkit.ridge`."""


class LassoRegressor(Regressor, method="lasso"):
    """The LASSO with a cross-validated penalty, and the options of `regkit.lasso`."""


class ElasticNetRegressor(Regressor, method="elastic_net"):
    """The elastic net with a cross-validated penalty, and the options of `regkit.elastic_net`."""


class PLSRegressor(Regressor, method="pls"):
    """Partial least squares with a cross-validated component count, and the options of `regkit.pls`."""


class AdditiveRegressor(Regressor, method="additive"):
    """The additive model, with the options of `regkit.fit_additive`.

    Its smoothness depends on the row count. Whole-number weights that average `MAX_MEAN_REPETITIONS` or
    less repeat their rows, as scikit-learn defines them. Other weights are relative precisions.
    """

    def _fit_model(self, estimator: Estimator, formula: str, frame: pd.DataFrame) -> Model:
        if estimator.weights is not None:
            weights = frame[estimator.weights].to_numpy()
            if not (weights % 1).any() and weights.mean() <= MAX_MEAN_REPETITIONS:
                row_indices = np.repeat(np.arange(len(frame)), weights.astype(np.intp))
                frame = frame.drop(columns=estimator.weights).take(row_indices).reset_index(drop=True)
                estimator = replace(estimator, weights=None)
        return super()._fit_model(estimator, formula, frame)
