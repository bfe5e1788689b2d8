"""Ordinary and weighted least squares: its options and public function."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from regkit.limits import get_limits
from regkit.messages import Message, RegkitError, _
from regkit.models.estimators.base import (
    DEFAULT_LEVEL,
    MISSING_TREATMENTS,
    Capabilities,
    Estimator,
    declare_missing_option,
)
from regkit.models.estimators.least_squares.covariance_kinds import (
    CLUSTERED_KINDS,
    COVARIANCES,
    NEWEY_WEST_KINDS,
    WEIGHT_TYPES,
)
from regkit.models.estimators.options import (
    MAX_COUNT,
    Boolean,
    Choice,
    ColumnPair,
    FormulaText,
    Number,
    Option,
    declare_option,
)
lazy from regkit.design import Data, ModelFrame, build_model_frame
lazy from regkit.design.learning import build_row_requirements
lazy from regkit.models.estimators.least_squares.absorbed.fit import AbsorbedFit
lazy from regkit.models.estimators.least_squares.absorbed.within import fit_absorbed_equation
lazy from regkit.models.estimators.least_squares.covariance import Covariance, infer_time_column
lazy from regkit.models.estimators.least_squares.fit import Fit
lazy from regkit.models.estimators.least_squares.nonlinear_fit import AbsorbedNonlinearFit, NonlinearFit
lazy from regkit.models.estimators.least_squares.ols import solve_model_frame, validate_design_size
lazy from regkit.models.estimators.least_squares.pooled_fit import pool_imputed_fits
lazy from regkit.models.prediction.equation import LinearPredictor
lazy from regkit.models.validation.cross_validation import CrossValidation, TrainingSet
lazy from regkit.models.validation.empty_cells import minimize_undetermined_effects
lazy from regkit.partitioned import as_any_table
lazy from regkit.solvers.least_squares import solve_least_squares

SEARCHES = {"best": _("Best subsets"), "forward": _("Forward steps"), "backward": _("Backward steps")}
CRITERIA = {"bic": _("BIC"), "aic": _("AIC"), "cv": _("Cross-validation")}


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Estimator["Fit", "Fit"]):
    """Least squares, with classical or sandwich standard errors."""

    name = "ols"
    label = _("Least squares")
    capabilities = Capabilities(standard_errors=True, least_squares=True, partitioned=True)

    missing: str = declare_missing_option(MISSING_TREATMENTS | {"impute_multiple": _("Multiple imputation")})
    seed: int = declare_option(0, Number(0, 2**64 - 1, integer=True), _("Seed"))
    weight_type: str = declare_option(
        "precision",
        Choice(WEIGHT_TYPES),
        _("Type of weights"),
        help=_("precision (the default), frequency or sampling"),
        tooltip=_(
            "Precision: a row of weight 2 has half the variance of a row of weight 1. Frequency: it stands "
            "for 2 identical rows. Sampling: it represents 2 units of a population, as in a survey."
        ),
    )
    covariance: str | None = declare_option(
        None,
        Choice(COVARIANCES),
        _("Standard errors"),
        help=_(
            "classical, hc0 to hc3, cluster, cr2, hac, hac_rows or bootstrap (default: follow the groups or "
            "the time)"
        ),
    )
    cluster: str | Sequence[str] | None = declare_option(
        None,
        ColumnPair(),
        _("Clustered by"),
        help=_("cluster the standard errors by this column; give it twice for two-way clusters"),
        requires=("covariance", (None, *CLUSTERED_KINDS, "bootstrap")),
        validated_by_fit=True,
    )
    lags: int | None = declare_option(
        None,
        Number(0, MAX_COUNT, integer=True),
        _("Lags"),
        help=_("Newey-West standard errors with this many lags"),
        requires=("covariance", (*NEWEY_WEST_KINDS, None, "bootstrap")),
        validated_by_fit=True,
    )
    level: float = declare_option(
        DEFAULT_LEVEL,
        Number(0, 1, exclusive=True),
        _("Confidence level"),
        help=_("the confidence of the intervals (default: 0.95)"),
        refits=False,
    )
    # Whether the terms were selected by a search on the training rows, which makes p-values optimistic.
    selected: bool = declare_option(False, Boolean(), _("Terms picked by a search"))
    # The search that selected the terms, which cross-validation repeats inside each fold.
    search: str | None = declare_option(None, Choice(SEARCHES), _("Search"), describes_terms=True)
    candidates: str | None = declare_option(
        None, FormulaText(), _("Terms"), requires=("search", tuple(SEARCHES)), describes_terms=True
    )
    criterion: str | int = declare_option(
        "bic",
        Number(0, MAX_COUNT, integer=True, keywords=CRITERIA),
        _("Criterion"),
        requires=("search", tuple(SEARCHES)),
        describes_terms=True,
    )

    @property
    def has_precision_weights(self) -> bool:
        return self.weights is None or self.weight_type == "precision"

    def is_active(self, option: Option) -> bool:
        if option is self.get_options()["seed"]:
            return self.missing == "impute_multiple" or self.covariance == "bootstrap"
        if option is self.get_options()["weight_type"]:
            return self.weights is not None
        return super().is_active(option)

    def build_model_frame(self, formula: str, data: Data) -> ModelFrame:
        table, covariance, time = as_any_table(data), self._build_covariance(), self.time
        if self.missing == "impute_multiple" and table.is_large:
            raise RegkitError(
                _("{method} needs a table that fits in memory.", method=_("Multiple imputation"))
            )
        parsed_formula = build_row_requirements(
            formula, table, self.weights, self.groups, time, covariance.cluster, covariance.second_cluster
        ).formula
        # A time column is inferred after parsing, so that `.` expands alike under every covariance.
        if time is None and covariance.kind == "hac":
            time = infer_time_column(table)
        return build_model_frame(
            parsed_formula,
            table,
            weights=self.weights,
            groups=self.groups,
            time=time,
            cluster=covariance.cluster,
            second_cluster=covariance.second_cluster,
            can_absorb=True,
            can_estimate=True,
            compress=True,
            missing=self.missing,
            centred=True,
            check_size=partial(validate_design_size, table),
        )

    def fit(self, model_frame: ModelFrame) -> Fit:
        covariance, selected = self._build_covariance(), self.selected or self.search is not None
        formula = model_frame.design.formula
        if covariance.counts_rows and (formula.absorbed or formula.missing == "impute_multiple"):
            other = str(formula) if formula.absorbed else "impute_multiple"
            raise RegkitError(
                _("{option} does not apply to {other}.", option='weight_type="frequency"', other=other)
            )
        if formula.absorbed and covariance.bootstrap_seed is not None and covariance.kind == "hc2":
            # The leverages of absorbed effects are costly.
            covariance = replace(covariance, kind="hc1")
        options: dict[str, Any] = vars(self) | (
            {"cluster": tuple(self.cluster)} if isinstance(self.cluster, list) else {}
        )
        is_nonlinear = bool(model_frame.design.free_parameters)
        if model_frame.design.formula.absorbed:
            return (AbsorbedNonlinearFit if is_nonlinear else AbsorbedFit)(
                _AbsorbingLeastSquares(**options), model_frame, covariance, self.level, selected
            )
        solved = solve_model_frame(model_frame, covariance)
        fit = (NonlinearFit if is_nonlinear else Fit)(
            LeastSquares(**options), *solved, covariance, self.level, selected
        )
        return pool_imputed_fits(fit, covariance, self.seed) if model_frame.design.needs_draws else fit

    def select_model(self, result: Fit) -> Fit:
        return result if result.level == self.level else result.with_level(self.level)

    def fit_fold(self, training_set: TrainingSet) -> LinearPredictor:
        if training_set.model_frame.design.formula.absorbed:
            return fit_absorbed_equation(training_set.to_model_frame())
        if training_set.model_frame.design.needs_draws:
            model_frame = training_set.to_model_frame()
            # Only the estimates are needed, and they do not depend on the covariance.
            return replace(self, covariance="classical", cluster=None, lags=None).fit(model_frame).equation
        design, moments = training_set.model_frame.design, training_set.compute_moments()
        solution = solve_least_squares(moments, design.formula.intercept, training_set.reduce)
        slopes = minimize_undetermined_effects(design, solution, moments)
        return LinearPredictor(solution.centre, solution.value_at_center, slopes)

    def find_exclusion_reason(self, cross_validation: CrossValidation) -> Message | None:
        split, row_count = cross_validation.split, cross_validation.model_frame.n
        intercept = cross_validation.model_frame.design.formula.intercept
        # Otherwise every training set certainly has more rows than coefficients.
        if split.column_count * cross_validation.folds.count * 2 > row_count:
            test_folds = cross_validation.get_test_folds(nested=True)
            row_count = min(split.build_problem(fold, intercept).n for fold in test_folds)
        if split.column_count + intercept < min(row_count, get_limits().least_squares_terms + 1):
            return None
        return _("Least squares is left out: it has too many terms for these rows.")

    def _build_covariance(self) -> Covariance:
        is_bootstrap, weight_type = (
            self.covariance == "bootstrap",
            None if self.weights is None else self.weight_type,
        )
        kind = None if is_bootstrap else self.covariance
        covariance = Covariance.from_options(kind, self.cluster, self.lags, self.groups, self.time)
        if kind is None and covariance.kind == "classical" and (is_bootstrap or weight_type == "sampling"):
            covariance = Covariance("hc2" if is_bootstrap else "hc1")
        if not is_bootstrap and weight_type != "frequency":
            return covariance
        return replace(
            covariance,
            bootstrap_seed=self.seed if is_bootstrap else None,
            counts_rows=weight_type == "frequency",
        )


@dataclass(frozen=True, kw_only=True)
class _AbsorbingLeastSquares(LeastSquares):
    """The estimator that a fit with absorbed factors reports, since such a fit has no leverage."""

    capabilities = Capabilities(standard_errors=True)


def ols(
    formula: str,
    data: Data,
    *,
    weights: str | None = None,
    weight_type: str = "precision",
    groups: str | None = None,
    time: str | None = None,
    missing: str = "drop",
    seed: int = 0,
    covariance: str | None = None,
    cluster: str | Sequence[str] | None = None,
    lags: int | None = None,
    level: float = 0.95,
    selected: bool = False,
    search: str | None = None,
    candidates: str | None = None,
    criterion: str | int = "bic",
) -> Fit:
    """Fit `formula` by ordinary or weighted least squares.

    Parameters
    ----------
    formula : str
        The model formula, such as `Sales ~ TV + Radio`. Factors after a `|` are absorbed as fixed effects.
    data : DataFrame or Table
        The training data.
    weights : str, optional
        The name of a column of weights, or an expression such as `1/conc^2`.
    weight_type : {"precision", "frequency", "sampling"}, default "precision"
        Whether a weight is the inverse of a row's variance, its number of identical rows, or the number of
        units of a population that it represents.
    groups : str, optional
        The name of the column of the unit that rows repeat, such as a firm or a patient.
    time : str, optional
        The name of the column of dates or numbers that orders the rows.
    missing : {"drop", "impute_mean", "impute_multiple"}, default "drop"
        Whether to leave out a row that lacks a predictor, to impute the mean and add an indicator, or to pool
        the fits of several imputations.
    seed : int, default 0
        The seed of the draws of `impute_multiple` and of the bootstrap.
    covariance : str, optional
        `classical`, `hc0` to `hc3`, `cluster`, `cr2`, `hac` (Newey-West in time order, within groups),
        `hac_rows` (in the table's order) or `bootstrap` (wild). By default: clustered on `cluster` or
        `groups`, as `cr2` where few clusters carry a slope; else `hac` if there is a `time`; else `hc1` for
        sampling weights; else `classical`.
    cluster : str or list of two str, optional
        The column of clusters, or two for two-way clustering; by default, `groups`.
    lags : int, optional
        The number of Newey-West lags; by default ⌊4 (T/100)^(2/9)⌋ for T periods.
    level : float, default 0.95
        The confidence level of the coefficients' intervals.
    selected : bool, default False
        Whether the terms were selected by a search on the same rows. Adds a warning note.
    search : {"best", "forward", "backward"}, optional
        The search that selected the terms, as `select` records it. `compare` and the prediction intervals
        repeat it inside each fold.
    candidates : str, optional
        The formula of all the terms that `search` considered; by default, every column.
    criterion : {"bic", "aic", "cv"} or int, default "bic"
        The criterion by which `search` chose the size, or a fixed number of slopes.

    Returns
    -------
    Fit
        The fitted model.
    """
    return LeastSquares(
        weights=weights,
        weight_type=weight_type,
        groups=groups,
        time=time,
        missing=missing,
        seed=seed,
        covariance=covariance,
        cluster=cluster,
        lags=lags,
        level=level,
        selected=bool(selected),
        search=search,
        candidates=candidates,
        criterion=criterion,
    ).fit_formula(formula, data)
