"""The group LASSO: its options and public function."""

from dataclasses import dataclass
from typing import ClassVar

from regkit.messages import Message, _
from regkit.models.estimators.paths.penalized_estimators import (
    Penalties,
    SparseEstimator,
    TermLabels,
    normalize_term_labels,
)
lazy from regkit.design import Data, ModelFrame
lazy from regkit.models.estimators.paths.group_path import GroupLassoPath
lazy from regkit.models.estimators.paths.penalized import PenalizedPath
lazy from regkit.models.estimators.paths.term_options import resolve_unpenalized_columns
lazy from regkit.models.validation.cross_validation import CrossValidation
lazy from regkit.models.validation.folds import FoldsOption
lazy from regkit.solvers.paths.group_lasso import GroupLassoMethod
lazy from regkit.solvers.paths.methods import PathMethod, TuningValues


@dataclass(frozen=True, kw_only=True)
class GroupLasso(SparseEstimator):
    """The L1 penalty on the norms of the terms, each of which is kept or dropped whole."""

    name = "group_lasso"
    function_name = "fit_group_lasso"
    label = _("Group LASSO")

    # These are constants rather than options, because each term is orthonormalised.
    standardize: ClassVar[bool] = True  # type: ignore[misc]
    signs: ClassVar[None] = None  # type: ignore[misc]

    def get_l1_ratio(self) -> float:
        return 1.0

    def describe_method(self) -> Message:
        return _("the relaxed group LASSO") if self.relaxed else _("the group LASSO")

    def fit_folded(self, cross_validation: CrossValidation) -> GroupLassoPath:
        return GroupLassoPath.from_estimator(self, cross_validation)

    def build_method(self, model_frame: ModelFrame) -> GroupLassoMethod:
        return GroupLassoMethod(
            intercept=model_frame.design.formula.intercept,
            unpenalized_columns=resolve_unpenalized_columns(self.unpenalized, model_frame),
            group_widths=tuple(model_frame.design.term_widths),
        )

    def match_method(self, method: PathMethod, values: TuningValues) -> GroupLasso:
        assert isinstance(method, GroupLassoMethod)
        return GroupLasso(**self.option_values).with_options(relaxed=method.relaxed)

    def find_exclusion_reason(self, cross_validation: CrossValidation) -> Message | None:
        if max(cross_validation.model_frame.design.term_widths, default=1) == 1:
            return _("The group LASSO is left out: every term has one column, so it equals the LASSO.")
        return None


def fit_group_lasso(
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
    unpenalized: TermLabels = (),
) -> PenalizedPath:
    """Fit a group LASSO path and cross-validate it.

    Minimises RSS / 2n + λ Σ √df_g sd(X_g b_g) at each λ, where each term g is a group of columns X_g of rank
    df_g. A factor or a spline is therefore kept or dropped whole.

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
    unpenalized : str or iterable of str, optional
        The terms to exclude from the penalty.

    Returns
    -------
    PenalizedPath
        One model for each penalty, from the largest penalty to the smallest.
    """
    return GroupLasso(
        penalties=penalties,
        folds=folds,
        groups=groups,
        time=time,
        missing=missing,
        seed=seed,
        group_order=group_order,
        weights=weights,
        unpenalized=normalize_term_labels(unpenalized),
    ).fit_formula(formula, data)
