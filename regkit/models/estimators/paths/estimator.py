"""The base class of the estimators that fit and cross-validate a path of models."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

lazy import numpy as np

from regkit.messages import Message, _
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.options import MAX_COUNT, Boolean, Choice, Number, declare_option
lazy from regkit.design import ModelFrame
lazy from regkit.models.prediction.equation import LinearPredictor
lazy from regkit.models.validation.cross_validation import CrossValidation, TrainingSet
lazy from regkit.models.validation.folds import FoldScheme, plan_folds
lazy from regkit.solvers.paths.methods import PathMethod, TuningValues
lazy from regkit.solvers.paths.tuning import tune


@dataclass(frozen=True, kw_only=True)
class PathEstimator[PathT = Any](Estimator[PathT, Any]):
    """An estimator of a family of models indexed by one tuning value."""

    # The library also accepts None, and one label for each row.
    folds: int | str | Iterable[Any] | None = declare_option(
        10,
        Number(2, MAX_COUNT, integer=True, keywords={"loo": _("Leave one out")}, suggestions=(3, 5, 10, 20)),
        _("Folds"),
        help=_("the number of folds (default: 10), or loo"),
        tooltip=_("The rows are cut into folds, and each is predicted by a model fitted on the others."),
        validated_by_fit=True,
    )
    seed: int = declare_option(
        0,
        Number(0, 2**64 - 1, integer=True),
        _("Seed"),
        help=_("for random draws, such as the folds (default: 0)"),
        tooltip=_("Another seed draws other folds."),
        validated_by_fit=True,
    )
    group_order: str = declare_option(
        "response",
        Choice({"response": _("Response"), "label": _("Name")}),
        _("Order of the groups before the draw"),
    )
    standardize: bool = declare_option(
        True,
        Boolean(),
        _("Standardise the predictors"),
        help=_("standardise the predictors (the default)"),
        tooltip=_("Leave this on unless the predictors share one unit, as the points of a spectrum do."),
    )
    tuning: float | Literal["best", "one_se"] = declare_option(
        "best",
        Number(keywords={"best": _("Best"), "one_se": _("1 SE")}),
        _("Model chosen"),
        help=_("best (the default), one-se, a penalty or a number of components"),
        refits=False,
        is_keyword=False,
    )

    @abstractmethod
    def build_method(self, model_frame: ModelFrame) -> PathMethod:
        """Return the solver of the path for `model_frame`."""

    @abstractmethod
    def build_grid(self, model_frame: ModelFrame) -> TuningValues | None:
        """Return the tuning values, simplest model first, or None for the solver's default grid."""

    @abstractmethod
    def with_grid(self, values: TuningValues) -> PathEstimator:
        """Return a copy whose grid includes `values`."""

    @abstractmethod
    def match_method(self, method: PathMethod, values: TuningValues) -> PathEstimator:
        """Return the estimator, with stored options only, that describes the path of `method` at `values`."""

    def describe_method(self) -> Message:
        """Return the method's name as it appears inside a sentence."""
        return self.label

    def fit(self, model_frame: ModelFrame) -> PathT:
        # Groups ordered by label are held out whole, whatever the terms.
        keeps_groups = self.group_order == "label" and model_frame.groups and not model_frame.time
        scheme: FoldScheme | None = "groups" if keeps_groups else None
        folds = plan_folds(model_frame, self.folds, self.seed, scheme, self.group_order)
        return self.fit_folded(CrossValidation(model_frame, folds))

    @abstractmethod
    def fit_folded(self, cross_validation: CrossValidation) -> PathT:
        """Fit the path on the rows of `cross_validation`, and score it on those folds."""

    def select_model(self, result: Any) -> Any:
        return result.at(self.tuning)

    @property
    def is_tuned_by_folds(self) -> bool:
        return isinstance(self.tuning, str)

    def fit_fold(self, training_set: TrainingSet) -> LinearPredictor:
        return self._solve_fold(self.build_method(training_set.model_frame), training_set)

    def _solve_fold(self, method: PathMethod, training_set: TrainingSet) -> LinearPredictor:
        """Solve `method` at `tuning`. A rule is applied to the training folds only, to avoid leakage."""
        if isinstance(self.tuning, str):
            tuned = tune(
                method,
                training_set.inner_split,
                self.build_grid(training_set.model_frame),
                adjustments=training_set.inner_adjustments,
            )
            solution, step_index = tuned.solution, getattr(tuned.validation, f"{self.tuning}_index", 0)
        else:
            problem = training_set.build_problem(method.intercept)
            solution, step_index = method.solve_path(problem, self._build_single_value_grid()), 0
        centre = solution.scaling.origin + solution.scaling.offset
        slopes = solution.to_dense(step_index).copy() if len(solution.slopes) else np.zeros(len(centre) - 1)
        return LinearPredictor(centre[:-1], float(centre[-1]), slopes)

    def _build_single_value_grid(self) -> TuningValues:
        return np.array([self.tuning], dtype=float)
