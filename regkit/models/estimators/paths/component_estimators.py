"""Principal components regression and partial least squares: their options and public functions."""

from dataclasses import dataclass, replace

lazy import numpy as np

from regkit.messages import Message, RegkitError, _
from regkit.models.estimators.base import Capabilities
from regkit.models.estimators.options import MAX_COUNT, Number, declare_option
from regkit.models.estimators.paths.estimator import PathEstimator
lazy from regkit.design import Data, ModelFrame
lazy from regkit.models.estimators.paths.components import ComponentPath
lazy from regkit.models.validation.cross_validation import CrossValidation
lazy from regkit.models.validation.folds import FoldsOption
lazy from regkit.solvers.paths.methods import ComponentMethod, PathMethod, TuningValues


@dataclass(frozen=True, kw_only=True)
class ComponentEstimator(PathEstimator["ComponentPath"]):
    """Least squares on the first 1, 2, … components of the predictors."""

    page = "pcr_pls"
    capabilities = Capabilities(path=True, wide=True, partitioned=True, compiled=True)

    components: int | None = declare_option(
        None,
        Number(1, MAX_COUNT, integer=True),
        _("Most components to try"),
        help=_("the largest number of components to try"),
    )

    def fit_folded(self, cross_validation: CrossValidation) -> ComponentPath:
        if not cross_validation.model_frame.design.formula.intercept:
            raise RegkitError(
                _("Components are taken from centred predictors, so the formula needs its intercept.")
            )
        path = ComponentPath.from_estimator(self, cross_validation)
        if not len(path.values):
            raise RegkitError(
                _("No predictor is correlated with the response, so there is no component to extract.")
            )
        path.requested_components = self.components
        return path

    def build_grid(self, model_frame: ModelFrame) -> TuningValues | None:
        if self.components is None:
            return None
        return np.arange(1, min(self.components, model_frame.n, sum(model_frame.design.term_widths)) + 1)

    def with_grid(self, values: TuningValues) -> ComponentEstimator:
        return replace(self, components=int(values[-1]))

    def match_method(self, method: PathMethod, values: TuningValues) -> ComponentEstimator:
        return self.with_grid(values)

    def find_exclusion_reason(self, cross_validation: CrossValidation) -> Message | None:
        if cross_validation.model_frame.design.formula.intercept:
            return None
        return _("PCR and PLS are left out, because they need an intercept.")

    def _build_single_value_grid(self) -> TuningValues:
        return np.array([self.tuning], dtype=int)


@dataclass(frozen=True, kw_only=True)
class PCR(ComponentEstimator):
    """Components that maximise the variance of the predictors."""

    name = "pcr"
    label = _("Principal components regression")
    short_label = _("PCR")

    def build_method(self, model_frame: ModelFrame) -> ComponentMethod:
        return ComponentMethod("pcr", self.standardize)

    def describe_method(self) -> Message:
        return _("principal components regression")


@dataclass(frozen=True, kw_only=True)
class PLS(ComponentEstimator):
    """Components that maximise the covariance with the response."""

    name = "pls"
    label = _("Partial least squares")
    short_label = _("PLS")

    def build_method(self, model_frame: ModelFrame) -> ComponentMethod:
        return ComponentMethod("pls", self.standardize)

    def describe_method(self) -> Message:
        return _("partial least squares")


def pcr(
    formula: str,
    data: Data,
    *,
    components: int | None = None,
    folds: FoldsOption = 10,
    groups: str | None = None,
    time: str | None = None,
    missing: str = "drop",
    seed: int = 0,
    group_order: str = "response",
    weights: str | None = None,
    standardize: bool = True,
) -> ComponentPath:
    """Fit least squares on the first 1, 2, … principal components, and cross-validate each model.

    Parameters
    ----------
    formula : str
        The model formula, such as "y ~ a + b". It must have an intercept.
    data : DataFrame or Table
        The training data.
    components : int, optional
        The maximum number of components: by default 100, or the rank if that is lower.
    folds : int, sequence, "loo" or None, default 10
        A fold count, one fold label for each row of `data`, leave-one-out, or no cross-validation.
    groups : str, optional
        A column whose rows of equal value are assigned to the same fold.
    time : str, optional
        A column that orders the rows. Each fold is then predicted from earlier rows only.
        With `groups` too, whole groups are held out, unless they are few or the formula has a term for them.
    missing : {"drop", "impute_mean"}, default "drop"
        Whether to leave out a row that lacks a predictor, or to impute the mean and add an indicator.
    seed : int, default 0
        The seed of the fold assignment.
    group_order : {"response", "label"}, default "response"
        The order in which the groups are listed before they are drawn. With "label", names affect the folds.
    weights : str, optional
        The column of row weights.
    standardize : bool, default True
        Whether the predictors are scaled to unit variance before components are extracted.

    Returns
    -------
    ComponentPath
        One model for each number of components.
    """
    return PCR(
        components=components,
        folds=folds,
        groups=groups,
        time=time,
        missing=missing,
        seed=seed,
        group_order=group_order,
        weights=weights,
        standardize=standardize,
    ).fit_formula(formula, data)


def pls(
    formula: str,
    data: Data,
    *,
    components: int | None = None,
    folds: FoldsOption = 10,
    groups: str | None = None,
    time: str | None = None,
    missing: str = "drop",
    seed: int = 0,
    group_order: str = "response",
    weights: str | None = None,
    standardize: bool = True,
) -> ComponentPath:
    """Fit partial least squares with 1, 2, … components, and cross-validate each model.

    Parameters
    ----------
    formula : str
        The model formula, such as "y ~ a + b". It must have an intercept.
    data : DataFrame or Table
        The training data.
    components : int, optional
        The maximum number of components: by default 100, or the rank if that is lower.
    folds : int, sequence, "loo" or None, default 10
        A fold count, one fold label for each row of `data`, leave-one-out, or no cross-validation.
    groups : str, optional
        A column whose rows of equal value are assigned to the same fold.
    time : str, optional
        A column that orders the rows. Each fold is then predicted from earlier rows only.
        With `groups` too, whole groups are held out, unless they are few or the formula has a term for them.
    missing : {"drop", "impute_mean"}, default "drop"
        Whether to leave out a row that lacks a predictor, or to impute the mean and add an indicator.
    seed : int, default 0
        The seed of the fold assignment.
    group_order : {"response", "label"}, default "response"
        The order in which the groups are listed before they are drawn. With "label", names affect the folds.
    weights : str, optional
        The column of row weights.
    standardize : bool, default True
        Whether the predictors are scaled to unit variance before components are extracted.

    Returns
    -------
    ComponentPath
        One model for each number of components.
    """
    return PLS(
        components=components,
        folds=folds,
        groups=groups,
        time=time,
        missing=missing,
        seed=seed,
        group_order=group_order,
        weights=weights,
        standardize=standardize,
    ).fit_formula(formula, data)
