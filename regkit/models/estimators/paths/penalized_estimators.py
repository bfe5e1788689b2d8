"""Ridge, the LASSO and the elastic net: their options and public functions."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from regkit.messages import Message, _
from regkit.models.estimators.base import Capabilities
from regkit.models.estimators.options import Boolean, Number, Terms, declare_option
from regkit.models.estimators.paths.estimator import PathEstimator
from regkit.models.estimators.signs import TermSigns, declare_signs_option
lazy from regkit.design import Data, ModelFrame
lazy from regkit.models.estimators.paths.path_model import PathModel
lazy from regkit.models.estimators.paths.penalized import PenalizedPath, validate_penalties
lazy from regkit.models.estimators.paths.term_options import resolve_column_signs, resolve_unpenalized_columns
lazy from regkit.models.prediction.equation import LinearPredictor
lazy from regkit.models.validation.cross_validation import CrossValidation, TrainingSet
lazy from regkit.models.validation.folds import FoldsOption
lazy from regkit.solvers.paths.methods import PathMethod, PenalizedMethod, TuningValues

type Penalties = Iterable[float] | float | None
type TermLabels = Iterable[str] | str | None


@dataclass(frozen=True, kw_only=True)
class PenalizedEstimator(PathEstimator["PenalizedPath"]):
    """Least squares with an elastic net penalty, over a grid of penalties."""

    page = "regularization"
    capabilities = Capabilities(path=True, wide=True, partitioned=True, compiled=True)

    unpenalized: tuple[str, ...] = declare_option(
        (),
        Terms(),
        _("Unpenalised terms"),
        help=_("a term to leave unpenalised"),
        tooltip=_("These terms are always kept, and never shrunk."),
    )
    signs: TermSigns = declare_signs_option(
        _(
            "Each of these coefficients has the sign chosen, or is zero. A factor's levels are compared with "
            "its reference."
        )
    )
    penalties: Penalties = None

    @abstractmethod
    def get_l1_ratio(self) -> float:
        """Return the share of the L1 norm in the penalty."""

    def fit_folded(self, cross_validation: CrossValidation) -> PenalizedPath:
        return PenalizedPath.from_estimator(self, cross_validation)

    def build_method(self, model_frame: ModelFrame) -> PenalizedMethod:
        return PenalizedMethod(
            self.get_l1_ratio(),
            self.standardize,
            model_frame.design.formula.intercept,
            resolve_unpenalized_columns(self.unpenalized, model_frame),
            column_signs=resolve_column_signs(self.signs, model_frame.design),
        )

    def build_grid(self, model_frame: ModelFrame) -> TuningValues | None:
        return None if self.penalties is None else validate_penalties(self.penalties, model_frame)

    def with_grid(self, values: TuningValues) -> PenalizedEstimator:
        return replace(self, penalties=values)

    def match_method(self, method: PathMethod, values: TuningValues) -> PenalizedEstimator:
        assert isinstance(method, PenalizedMethod)
        options = {name: getattr(self, name) for name in PenalizedEstimator.get_options()}
        options |= {"l1_ratio": method.l1_ratio, "relaxed": method.relaxed}
        estimator_type = get_penalized_type(method.l1_ratio)
        return estimator_type(**estimator_type.filter_options(options))


@dataclass(frozen=True, kw_only=True)
class Ridge(PenalizedEstimator):
    """The L2 penalty, which shrinks every term and drops none."""

    name = "ridge"
    label = _("Ridge")

    def get_l1_ratio(self) -> float:
        return 0.0

    def describe_method(self) -> Message:
        return _("ridge regression")


@dataclass(frozen=True, kw_only=True)
class SparseEstimator(PenalizedEstimator):
    """A penalty with an L1 part, whose selected terms can be refitted by least squares."""

    capabilities = replace(PenalizedEstimator.capabilities, sparse=True)

    relaxed: bool = declare_option(
        False,
        Boolean(),
        _("Relaxed"),
        help=_("refit the terms kept by least squares"),
        refits=False,
        is_keyword=False,
    )

    def select_model(self, result: Any) -> PathModel:
        model: PathModel = result.at(self.tuning, relaxed=self.relaxed)
        return model

    def fit_fold(self, training_set: TrainingSet) -> LinearPredictor:
        method = replace(self.build_method(training_set.model_frame), relaxed=self.relaxed)
        return self._solve_fold(method, training_set)


@dataclass(frozen=True, kw_only=True)
class Lasso(SparseEstimator):
    """The L1 penalty, which sets some coefficients to zero."""

    name = "lasso"
    label = _("LASSO")

    def get_l1_ratio(self) -> float:
        return 1.0

    def describe_method(self) -> Message:
        return _("the relaxed LASSO") if self.relaxed else _("the LASSO")


@dataclass(frozen=True, kw_only=True)
class ElasticNet(SparseEstimator):
    """A mixture of the L1 and L2 penalties."""

    name = "elastic_net"
    label = _("Elastic net")

    l1_ratio: float = declare_option(
        0.5,
        Number(0, 1),
        _("L1 ratio"),
        help=_("the elastic net's mixture (default: 0.5)"),
        tooltip=_("The LASSO's share of the penalty: 0 is ridge, 1 is the LASSO."),
    )

    def get_l1_ratio(self) -> float:
        return self.l1_ratio

    def describe_method(self) -> Message:
        return _("the relaxed elastic net") if self.relaxed else _("the elastic net")


def get_penalized_type(l1_ratio: float) -> type[PenalizedEstimator]:
    """Return the most specific estimator whose penalty has `l1_ratio`."""
    return Ridge if l1_ratio == 0 else Lasso if l1_ratio == 1 else ElasticNet


def normalize_term_labels(labels: TermLabels) -> tuple[str, ...]:
    if labels is None:
        return ()
    is_collection = isinstance(labels, Iterable) and not isinstance(labels, str)
    return tuple(map(str, labels if is_collection else [labels]))


def ridge(
    formula: str,
    data: Data,
    *,
    penalties: Penalties = None,
    folds: FoldsOption = 10,
    groups: str | None = None,
    time: str | None = None,
    missing: str = "drop",
    seed: int = 0,
    group_order: str = "response",
    weights: str | None = None,
    standardize: bool = True,
    unpenalized: TermLabels = (),
    signs: TermSigns = None,
) -> PenalizedPath:
    """Fit a ridge path and cross-validate it.

    Minimises RSS / 2n + λ / (2 s_y) Σ bⱼ² at each λ, as glmnet does.

    Parameters
    ----------
    formula : str
        The model formula, such as "y ~ a + b".
    data : DataFrame or Table
        The training data.
    penalties : float or iterable of float, optional
        The values of λ. By default, a grid is generated from the data.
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
        Whether the penalty applies to the coefficients of standardised predictors.
    unpenalized : str or iterable of str, optional
        The terms to exclude from the penalty.
    signs : mapping, optional
        "+" or "-" by term, such as {"price": "-"}. Each coefficient then has that sign or is zero.

    Returns
    -------
    PenalizedPath
        One model for each penalty, from the largest penalty to the smallest.
    """
    return Ridge(
        penalties=penalties,
        folds=folds,
        groups=groups,
        time=time,
        missing=missing,
        seed=seed,
        group_order=group_order,
        weights=weights,
        standardize=standardize,
        unpenalized=normalize_term_labels(unpenalized),
        signs=signs,
    ).fit_formula(formula, data)


def lasso(
    formula: str,
    data: Data,
    *,
    penalties: Penalties = None,
    folds: FoldsOption = 10,
    groups: str | None = None,
    time: str | None = None,
    missing: str = "drop",
    seed: int = 0,
    group_order: str = "response",
    weights: str | None = None,
    standardize: bool = True,
    unpenalized: TermLabels = (),
    signs: TermSigns = None,
) -> PenalizedPath:
    """Fit a LASSO path and cross-validate it.

    Minimises RSS / 2n + λ Σ|bⱼ| at each λ, as glmnet does.

    Parameters
    ----------
    formula : str
        The model formula, such as "y ~ a + b".
    data : DataFrame or Table
        The training data.
    penalties : float or iterable of float, optional
        The values of λ. By default, a grid is generated from the data.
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
        Whether the penalty applies to the coefficients of standardised predictors.
    unpenalized : str or iterable of str, optional
        The terms to exclude from the penalty.
    signs : mapping, optional
        "+" or "-" by term, such as {"price": "-"}. Each coefficient then has that sign or is zero.

    Returns
    -------
    PenalizedPath
        One model for each penalty, from the largest penalty to the smallest.
    """
    return Lasso(
        penalties=penalties,
        folds=folds,
        groups=groups,
        time=time,
        missing=missing,
        seed=seed,
        group_order=group_order,
        weights=weights,
        standardize=standardize,
        unpenalized=normalize_term_labels(unpenalized),
        signs=signs,
    ).fit_formula(formula, data)


def elastic_net(
    formula: str,
    data: Data,
    *,
    l1_ratio: float = 0.5,
    penalties: Penalties = None,
    folds: FoldsOption = 10,
    groups: str | None = None,
    time: str | None = None,
    missing: str = "drop",
    seed: int = 0,
    group_order: str = "response",
    weights: str | None = None,
    standardize: bool = True,
    unpenalized: TermLabels = (),
    signs: TermSigns = None,
) -> PenalizedPath:
    """Fit an elastic net path and cross-validate it.

    Minimises RSS / 2n + λ [ρ Σ|bⱼ| + (1 − ρ) / (2 s_y) Σ bⱼ²] at each λ, as glmnet does.

    Parameters
    ----------
    formula : str
        The model formula, such as "y ~ a + b".
    data : DataFrame or Table
        The training data.
    l1_ratio : float, default 0.5
        ρ, from 0 (ridge) to 1 (LASSO).
    penalties : float or iterable of float, optional
        The values of λ. By default, a grid is generated from the data.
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
        Whether the penalty applies to the coefficients of standardised predictors.
    unpenalized : str or iterable of str, optional
        The terms to exclude from the penalty.
    signs : mapping, optional
        "+" or "-" by term, such as {"price": "-"}. Each coefficient then has that sign or is zero.

    Returns
    -------
    PenalizedPath
        One model for each penalty, from the largest penalty to the smallest.
    """
    return ElasticNet(
        l1_ratio=l1_ratio,
        penalties=penalties,
        folds=folds,
        groups=groups,
        time=time,
        missing=missing,
        seed=seed,
        group_order=group_order,
        weights=weights,
        standardize=standardize,
        unpenalized=normalize_term_labels(unpenalized),
        signs=signs,
    ).fit_formula(formula, data)
