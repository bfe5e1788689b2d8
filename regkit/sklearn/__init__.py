"""regkit's estimators as scikit-learn regressors. Requires the extra `regkit[sklearn]`."""

from regkit.sklearn.regressors import (
    AdditiveRegressor,
    ElasticNetRegressor,
    LassoRegressor,
    OLSRegressor,
    PLSRegressor,
    RidgeRegressor,
)

__all__ = [
    "AdditiveRegressor",
    "ElasticNetRegressor",
    "LassoRegressor",
    "OLSRegressor",
    "PLSRegressor",
    "RidgeRegressor",
]
