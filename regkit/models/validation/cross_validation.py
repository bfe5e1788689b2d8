"""The one cross-validation routine: the training set of each fold, and the loop that fits on them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from regkit.design import Block, ModelFrame
from regkit.design.values import Mask
from regkit.messages import RegkitError, _
from regkit.models.prediction.equation import Equation, LinearPredictor
from regkit.models.validation.folds import Folds
from regkit.models.validation.imputed_moments import impute_training_means
from regkit.models.validation.unseen_levels import LevelWeights
from regkit.progress import track_stage
from regkit.solvers import Array, Moments, map_parallel
from regkit.solvers.paths.methods import PathMethod, TuningValues
from regkit.solvers.paths.problems import GramProblem, Problem
from regkit.solvers.paths.splits import MomentSplit, Split
from regkit.solvers.paths.tuning import TuningResult, tune
from regkit.solvers.threads import limit_blas_threads

# The cost of nested cross-validation is quadratic in the number of folds.
MAX_NESTED_FOLDS = 50


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """A model frame with its fold plan.

    If the design learns nothing from rows, all folds share one matrix and one pass of cross-products.
    Otherwise each fold encodes the rows again, with the state learned from its training rows.
    """

    model_frame: ModelFrame
    folds: Folds
    # If given, returns the model frame of the terms that a search selects on one training set.
    select_terms: Callable[[TrainingSet], ModelFrame] | None = None

    @cached_property
    def split(self) -> Split:
        """The rows of `model_frame` by fold, in the form that the solvers take."""
        return self.folds.build_split(self.model_frame)

    @cached_property
    def level_weights(self) -> LevelWeights:
        return LevelWeights.from_folds(self.model_frame, self.folds, lambda: self.split)

    @cached_property
    def adjustments(self) -> Mapping[int, Callable[[Array], Array]]:
        """By test fold with a level that its training rows lack, the function that adjusts the slopes."""
        return self.level_weights.build_adjustments() if self.folds.count > 1 else {}

    @cached_property
    def _all_terms(self) -> CrossValidation:
        return replace(self, select_terms=None)

    @property
    def shares_design(self) -> bool:
        """Whether every fold uses `model_frame` as it is."""
        return self.folds.count == 1 or not (self.select_terms or self.model_frame.design.learns_from_rows)

    def get_test_folds(self, nested: bool = False) -> range:
        """Return the indices of the test folds. With `nested`, each requires two training folds."""
        if self.folds.count < 2 + nested:
            raise RegkitError(
                _("A fair comparison needs at least {count} folds, or groups of rows.", count=2 + nested)
            )
        if nested and self.folds.count > MAX_NESTED_FOLDS:
            raise RegkitError(
                _("Tuning inside each fold is limited to {limit} folds.", limit=MAX_NESTED_FOLDS)
            )
        return range(self.folds.forward * (1 + nested), self.folds.count)

    def build_training_set(self, fold: int) -> TrainingSet:
        """Return the training set for the test fold `fold`."""
        if self.shares_design:
            return TrainingSet(self, fold)
        if self.select_terms:
            model_frame = self.select_terms(self._all_terms.build_training_set(fold))
            return CrossValidation(model_frame, self.folds).build_training_set(fold)
        model_frame = self.model_frame.relearn_design(partial(self.folds.compute_training_mask, fold))
        encoded = CrossValidation(model_frame, self.folds)
        # `iter_encodings` needs rows only, and must not trigger the pass that computes `split`.
        if "split" in vars(self) and (split := self._shift_split(fold)):
            vars(encoded)["split"] = split
        return TrainingSet(encoded, fold)

    def _shift_split(self, fold: int) -> MomentSplit | None:
        """Return the split encoded for `fold` if it follows from `split`: only imputation means differ."""
        design = self.model_frame.design
        if self.select_terms or not design.indicator_pairs or not isinstance(self.split, MomentSplit):
            return None
        return impute_training_means(self.split, fold, design)

    def iter_encodings[T](
        self, fits: Mapping[int, T], model_frame: ModelFrame
    ) -> Iterator[tuple[ModelFrame, Mapping[int, T]]]:
        """Yield each distinct encoding of `model_frame`, with the entries of `fits`, by fold, that use it.

        `model_frame` is this one, or a copy that displays other rows.
        """
        if self.shares_design:
            yield model_frame, fits
            return
        for fold, fit in fits.items():
            yield replace(self, model_frame=model_frame).build_training_set(fold).model_frame, {fold: fit}

    def tune_path(self, method: PathMethod, values: TuningValues | None, problem: Problem) -> TuningResult:
        """Solve the path of `method` for `problem`, which has all rows, and score it on each fold."""
        return tune(
            method,
            self.split,
            values,
            full_problem=problem,
            build_fold_split=None if self.shares_design else self._build_fold_split,
            # Fold labels reproduce cv.glmnet's `foldid`, under which an unseen level has a slope of 0.
            adjustments=None if self.folds.scheme == "labels" else self.adjustments,
        )

    def _build_fold_split(self, fold: int) -> Split:
        return self._shift_split(fold) or self.build_training_set(fold).encoded.split

    def map_folds[T](
        self, evaluate: Callable[[TrainingSet], T], test_folds: range, parallel: bool = False
    ) -> dict[int, T]:
        """Return `evaluate(training_set)` for each of `test_folds`, by fold."""

        def evaluate_fold(fold: int) -> T:
            return evaluate(self.build_training_set(fold))

        with limit_blas_threads():
            if parallel:
                return dict(zip(test_folds, map_parallel(evaluate_fold, test_folds), strict=True))
            results = {}
            for stage_index, fold in enumerate(test_folds):
                with track_stage(stage_index, len(test_folds)):
                    results[fold] = evaluate_fold(fold)
            return results


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that train the model for one test fold, as rows, as cross-products or as inner folds."""

    # All rows, test rows included, encoded with the state learned from the training rows.
    encoded: CrossValidation
    fold: int

    @property
    def model_frame(self) -> ModelFrame:
        return self.encoded.model_frame

    @property
    def inner_split(self) -> Split:
        """The training folds, on which an estimator tunes itself."""
        return self.encoded.split.without(self.fold)

    @property
    def inner_adjustments(self) -> Mapping[int, Callable[[Array], Array]]:
        """The `CrossValidation.adjustments` of the folds of `inner_split`."""
        return self.encoded.level_weights.drop_fold(self.fold).build_adjustments()

    def average_unseen_levels(self, equation: Equation) -> Equation:
        """Return `equation` such that a level which these rows lack is predicted as the average level.

        An equation that is not linear must do so itself.
        """
        if isinstance(equation, LinearPredictor) and (adjust := self.encoded.adjustments.get(self.fold)):
            # The adjustment preserves the value at the mean of the training rows, not at any centre.
            slopes = adjust(equation.slopes)
            scaling = self.build_problem(intercept=True).scaling
            offset = (scaling.origin + scaling.offset)[:-1] - equation.centre
            value = equation.value_at_center + float(offset @ (equation.slopes - slopes))
            return LinearPredictor(equation.centre, value, slopes)
        return equation

    def compute_mask(self, block: Block) -> Mask:
        """Return the mask of the training rows of `block`."""
        return self.encoded.folds.compute_training_mask(self.fold, block)

    def build_problem(self, intercept: bool) -> Problem:
        return self.encoded.split.build_problem(self.fold, intercept)

    def reduce[T](self, summarise: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Like `ModelFrame.reduce`, with zero weight on the rows outside the training set."""
        summarise_training = partial(_summarise_training_rows, self.encoded.folds, self.fold, summarise)
        result: T = self.model_frame.reduce(summarise_training, merge)
        return result

    def compute_moments(self) -> Moments:
        """Return the weighted moments of the training rows, with the response in the last column."""
        problem = self.build_problem(self.model_frame.design.formula.intercept)
        if isinstance(problem, GramProblem):
            return problem.moments
        rows = _zero_test_weights(self.encoded.folds, self.fold, self.model_frame.rows)
        return Moments.from_arrays(rows.x, rows.y, rows.weights)

    def to_model_frame(self) -> ModelFrame:
        """Return a model frame with a copy of the training rows, which must be in memory."""
        assert self.model_frame.holds_all_rows
        return self.model_frame.select_rows(self.compute_mask(self.model_frame.rows))


def _zero_test_weights(folds: Folds, fold: int, block: Block) -> Block:
    weights = folds.compute_training_mask(fold, block) * (1.0 if block.weights is None else block.weights)
    return replace(block, weights=weights.astype(float, copy=False))


def _summarise_training_rows(folds: Folds, fold: int, summarise: Callable[[Block], Any], block: Block) -> Any:
    return summarise(_zero_test_weights(folds, fold, block))
