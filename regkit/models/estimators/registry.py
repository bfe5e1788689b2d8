"""The registry of estimators."""

from regkit.messages import _, build_unknown_name_error
from regkit.models.estimators.additive.estimator import Additive
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.least_squares.estimator import LeastSquares
from regkit.models.estimators.m_estimation.estimators import Quantile, Robust
from regkit.models.estimators.paths.component_estimators import PCR, PLS
from regkit.models.estimators.paths.group_lasso_estimator import GroupLasso
from regkit.models.estimators.paths.penalized_estimators import ElasticNet, Lasso, Ridge

# Ordered from the simplest method to the most complex, which breaks ties in a comparison.
ESTIMATORS: dict[str, type[Estimator]] = {}


def register_estimator[T: Estimator](estimator_type: type[T]) -> type[T]:
    """Make `estimator_type` available to the CLI, the dashboard, the contest and saved files."""
    if ESTIMATORS.setdefault(estimator_type.name, estimator_type) is not estimator_type:
        raise ValueError(f"An estimator named {estimator_type.name!r} is already registered.")
    return estimator_type


def get_estimator_type(name: str) -> type[Estimator]:
    """Return the estimator registered as `name`, or raise `RegkitError`."""
    if name not in ESTIMATORS:
        message = _("There is no {option} named {name}.", option="method", name=name[:80])
        raise build_unknown_name_error(message, name, ESTIMATORS)
    return ESTIMATORS[name]


register_estimator(LeastSquares)
register_estimator(Robust)
register_estimator(Quantile)
register_estimator(Ridge)
register_estimator(Lasso)
register_estimator(ElasticNet)
register_estimator(GroupLasso)
register_estimator(PCR)
register_estimator(PLS)
register_estimator(Additive)
