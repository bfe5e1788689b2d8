"""Quantile and robust regression: their options and public functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from regkit.messages import RegkitError, _
from regkit.models.estimators.base import DEFAULT_LEVEL, Capabilities, Estimator
from regkit.models.estimators.least_squares.estimator import LeastSquares
from regkit.models.estimators.options import ColumnPair, Number, declare_option
lazy from regkit.design import Data, ModelFrame, build_model_frame
lazy from regkit.models.estimand import Estimand
lazy from regkit.models.estimators.least_squares.covariance import Covariance
lazy from regkit.models.estimators.least_squares.ols import validate_design_size
lazy from regkit.models.estimators.m_estimation.fit import MFit
lazy from regkit.models.estimators.m_estimation.quantile_fit import QuantileFit
lazy from regkit.models.estimators.m_estimation.robust_fit import RobustFit
lazy from regkit.partitioned import as_any_table

_SHARED_OPTIONS = LeastSquares.get_options()


@dataclass(frozen=True, kw_only=True)
class MEstimator[FitT: MFit](Estimator[FitT, FitT]):
    """The options that quantile and robust regression share."""

    cluster: str | Sequence[str] | None = declare_option(
        None, ColumnPair(), _("Clustered by"), help=_SHARED_OPTIONS["cluster"].help
    )
    level: float = declare_option(
        DEFAULT_LEVEL,
        Number(0, 1, exclusive=True),
        _("Confidence level"),
        help=_SHARED_OPTIONS["level"].help,
        refits=False,
    )

    def build_model_frame(self, formula: str, data: Data) -> ModelFrame:
        table = as_any_table(data)
        covariance = Covariance.from_options(None, self.cluster, None, self.groups, self.time)
        model_frame = build_model_frame(
            formula,
            table,
            weights=self.weights,
            groups=self.groups,
            time=self.time,
            cluster=covariance.cluster,
            second_cluster=covariance.second_cluster,
            missing=self.missing,
            centred=True,
            check_size=partial(validate_design_size, table),
        )
        # Such parameters are estimated by least squares, and these standard errors would not count them.
        if model_frame.design.free_parameters:
            message = _(
                "{method} cannot estimate a decay or a half-saturation point: give its value in the formula.",
                method=self.label,
            )
            raise RegkitError(message)
        return model_frame

    def select_model(self, result: FitT) -> FitT:
        return result if result.level == self.level else result.with_level(self.level)


@dataclass(frozen=True, kw_only=True)
class Robust(MEstimator["RobustFit"]):
    """The MM estimator."""

    name = "robust"
    label = _("Robust regression")
    short_label = _("Robust")
    function_name = "fit_robust"
    capabilities = Capabilities(standard_errors=True)

    seed: int = declare_option(0, Number(0, 2**64 - 1, integer=True), _("Seed"))

    @property
    def estimand(self) -> Estimand:
        return "typical"

    def fit(self, model_frame: ModelFrame) -> RobustFit:
        return RobustFit(self, model_frame, self.level, self.seed)


@dataclass(frozen=True, kw_only=True)
class Quantile(MEstimator["QuantileFit"]):
    """Exact quantile regression."""

    name = "quantile"
    label = _("Quantile regression")
    short_label = _("Quantile")
    function_name = "fit_quantile"
    capabilities = Capabilities(standard_errors=True, compiled=True)

    quantile: float = declare_option(
        0.5,
        Number(0, 1, exclusive=True),
        _("Quantile"),
        help=_("the share of the rows below the fit (default: 0.5, the median)"),
    )

    @property
    def estimand(self) -> Estimand:
        return self.quantile

    def fit(self, model_frame: ModelFrame) -> QuantileFit:
        return QuantileFit(self, model_frame, self.level, self.quantile)


def fit_quantile(
    formula: str,
    data: Data,
    *,
    quantile: float = 0.5,
    weights: str | None = None,
    groups: str | None = None,
    time: str | None = None,
    missing: str = "drop",
    cluster: str | Sequence[str] | None = None,
    level: float = 0.95,
) -> QuantileFit:
    """Fit a quantile of the response, as quantreg's `rq` does.

    Parameters
    ----------
    formula : str
        The model formula.
    data : DataFrame or Table
        The training data.
    quantile : float, default 0.5
        The share of the rows below the fit, strictly between 0 and 1.
    weights : str, optional
        A column or an expression that multiplies each row's loss.
    groups : str, optional
        The column of the unit that rows repeat, by which the standard errors are clustered.
    time : str, optional
        The column that orders the rows. Without clusters, it gives Newey-West standard errors.
    missing : {"drop", "impute_mean"}, default "drop"
        Whether to leave out a row that lacks a predictor, or to impute the mean and add an indicator.
    cluster : str or list of two str, optional
        The column of clusters, or two for two-way clustering; by default, `groups`.
    level : float, default 0.95
        The confidence level of the coefficients' intervals.

    Returns
    -------
    QuantileFit
        The fitted model. For independent rows, it has quantreg's `nid` standard errors.
    """
    return Quantile(
        quantile=quantile,
        weights=weights,
        groups=groups,
        time=time,
        missing=missing,
        cluster=cluster,
        level=level,
    ).fit_formula(formula, data)


def fit_robust(
    formula: str,
    data: Data,
    *,
    weights: str | None = None,
    groups: str | None = None,
    time: str | None = None,
    missing: str = "drop",
    cluster: str | Sequence[str] | None = None,
    level: float = 0.95,
    seed: int = 0,
) -> RobustFit:
    """Fit the majority of the rows by the MM estimator, as robustbase's `lmrob` does.

    Parameters
    ----------
    formula : str
        The model formula.
    data : DataFrame or Table
        The training data. Up to half of the rows may be wrong.
    weights : str, optional
        A column or an expression of precision weights.
    groups : str, optional
        As in `fit_quantile`.
    time : str, optional
        As in `fit_quantile`.
    missing : {"drop", "impute_mean"}, default "drop"
        As in `fit_quantile`.
    cluster : str or list of two str, optional
        As in `fit_quantile`.
    level : float, default 0.95
        The confidence level of the coefficients' intervals.
    seed : int, default 0
        The seed of the random subsets from which the search starts.

    Returns
    -------
    RobustFit
        The fitted model.
    """
    return Robust(
        weights=weights, groups=groups, time=time, missing=missing, cluster=cluster, level=level, seed=seed
    ).fit_formula(formula, data)
