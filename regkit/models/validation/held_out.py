"""Held-out errors of prediction functions that are refitted in each fold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from regkit.design import Block, ModelFrame
from regkit.models.prediction.equation import Equation, evaluate_equations
from regkit.models.prediction.response_scale import ResponseScale
from regkit.models.validation.cross_validation import CrossValidation, TrainingSet
from regkit.models.validation.folds import Folds
from regkit.solvers import Array, Moments

type FoldFitter = Callable[[TrainingSet], Equation]


@dataclass(frozen=True, eq=False)
class FoldErrors:
    """Weighted error sums. `squared` and `absolute` have shape (folds, models), and `weights` (folds,)."""

    weights: Array
    squared: Array
    absolute: Array
    # The moments of the held-out responses; None if no row was held out.
    response_moments: Moments | None

    def __add__(self, other: FoldErrors) -> FoldErrors:
        merged_moments = (
            self.response_moments + other.response_moments
            if self.response_moments and other.response_moments
            else None
        )
        return FoldErrors(
            self.weights + other.weights,
            self.squared + other.squared,
            self.absolute + other.absolute,
            merged_moments or self.response_moments or other.response_moments,
        )

    @property
    def r2(self) -> Array:
        """1 − SSE/SST."""
        assert self.response_moments is not None
        return 1 - self.squared.sum(axis=0) / (self.response_moments.cross_products[-1, -1] or np.nan)


@dataclass(frozen=True, eq=False)
class _FoldScorer:
    """Scores the equations of each test fold on that fold's rows.

    With `scale`, one model is scored on its back-transformed mean, or its median where the mean is undefined.
    """

    folds: Folds
    equations: Mapping[int, Sequence[Equation]]
    weighted: bool
    scale: ResponseScale | None
    # By fold, the errors for the smearing estimate; None without `scale`.
    smearing: Mapping[int, Array | None]

    def compute_errors(self, model_frame: ModelFrame) -> FoldErrors:
        return model_frame.reduce(self._compute_block_errors, FoldErrors.__add__)

    def _compute_block_errors(self, block: Block) -> FoldErrors:
        fold_codes, shape = (
            self.folds.assign_rows(block),
            (self.folds.count, len(next(iter(self.equations.values())))),
        )
        weight_sums, squared_sums, absolute_sums = np.zeros(shape[0]), np.zeros(shape), np.zeros(shape)
        weights = block.weights if self.weighted and block.weights is not None else np.ones(len(fold_codes))
        y = self.scale.invert_values(block.y) if self.scale else block.y
        for fold in self.equations.keys() & set(np.flatnonzero(np.bincount(fold_codes)).tolist()):
            row_indices = np.flatnonzero(fold_codes == fold)
            predictions = evaluate_equations(self.equations[fold], block.x[row_indices])
            if block.absorbed is not None:
                predictions += [e.compute_offsets(block.absorbed[row_indices]) for e in self.equations[fold]]
            if self.scale and (smearing := self.smearing[fold]) is not None:
                residual_scale = 1.0 if block.weights is None else block.weights[row_indices] ** -0.5
                means = self.scale.estimate_mean(predictions, smearing, residual_scale)
                predictions = np.where(np.isnan(means), self.scale.invert_values(predictions), means)
            with np.errstate(over="ignore"):
                absolute_errors, w = np.abs(y[row_indices] - predictions), weights[row_indices]
                weight_sums[fold], squared_sums[fold], absolute_sums[fold] = (
                    w.sum(),
                    absolute_errors**2 @ w,
                    absolute_errors @ w,
                )
        held_out_mask = weight_sums[fold_codes] > 0
        response_moments = (
            Moments.from_arrays(np.empty((held_out_mask.sum(), 0)), y[held_out_mask], weights[held_out_mask])
            if held_out_mask.any()
            else None
        )
        return FoldErrors(weight_sums, squared_sums, absolute_sums, response_moments)


def cross_validate(
    cross_validation: CrossValidation,
    fitters: Sequence[FoldFitter],
    test_folds: range,
    *,
    weighted: bool = True,
    scale: ResponseScale | None = None,
    parallel: bool = False,
) -> tuple[FoldErrors, list[Sequence[Equation]]]:
    """Fit each of `fitters` on the training rows of each test fold, and score it on the test rows.

    Parameters
    ----------
    cross_validation : CrossValidation
        The rows and their folds.
    fitters : sequence of callable
        One for each model, usually an estimator's `fit_fold`.
    test_folds : range
        The folds to hold out in turn.
    weighted : bool
        Whether the errors use the row weights.
    scale : ResponseScale, optional
        The transform to invert, so that errors are in the response's original units. Requires one fitter.
    parallel : bool
        Whether the folds run on the thread pool.

    Returns
    -------
    FoldErrors
        The error sums by fold and model.
    list of sequence of Equation
        For each test fold, the equation of each model.
    """
    folds, scale = cross_validation.folds, scale if scale and scale.inverse_steps else None
    fitted_equations: dict[int, Sequence[Equation]] = {}

    def fit_fold(training_set: TrainingSet) -> tuple[Sequence[Equation], Array | None, FoldErrors | None]:
        fold, model_frame = training_set.fold, training_set.model_frame
        fitted_equations[fold] = [fit(training_set) for fit in fitters]
        equations = [training_set.average_unseen_levels(equation) for equation in fitted_equations[fold]]
        compute_residuals = partial(_compute_training_residuals, folds, fold, equations[0])
        smearing = _compute_smearing_errors(model_frame, scale, compute_residuals)
        if cross_validation.shares_design:
            return equations, smearing, None
        # Score at once, so that the fold's matrix is released before the next one is built.
        scorer = _FoldScorer(folds, {fold: equations}, weighted, scale, {fold: smearing})
        return equations, smearing, scorer.compute_errors(model_frame)

    equations, smearing, errors = zip(
        *cross_validation.map_folds(fit_fold, test_folds, parallel).values(), strict=True
    )
    if not cross_validation.shares_design:
        return reduce(FoldErrors.__add__, errors), [fitted_equations[fold] for fold in test_folds]
    scorer = _FoldScorer(
        folds,
        dict(zip(test_folds, equations, strict=True)),
        weighted,
        scale,
        dict(zip(test_folds, smearing, strict=True)),
    )
    return scorer.compute_errors(cross_validation.model_frame), [
        fitted_equations[fold] for fold in test_folds
    ]


def compute_held_out_r2(fitter: FoldFitter, nested: bool, cross_validation: CrossValidation) -> float:
    """Return the held-out R² of `fitter`. `nested` is true if it tunes itself on the training folds."""
    return float(cross_validate(cross_validation, [fitter], cross_validation.get_test_folds(nested))[0].r2[0])


def compute_training_errors(
    model_frame: ModelFrame, equation: Equation, weighted: bool, scale: ResponseScale | None
) -> FoldErrors:
    """Score `equation` on all rows of `model_frame` as one fold, as `cross_validate` scores a test fold."""
    scale = scale if scale and scale.inverse_steps else None
    smearing = _compute_smearing_errors(model_frame, scale, equation.compute_weighted_residuals)
    scorer = _FoldScorer(Folds(1, model_frame.n), {0: [equation]}, weighted, scale, {0: smearing})
    return scorer.compute_errors(model_frame)


def join_errors(errors: Sequence[FoldErrors]) -> FoldErrors:
    """Return the errors of several models, scored on the same rows and folds, side by side."""
    return replace(
        errors[0],
        squared=np.hstack([model_errors.squared for model_errors in errors]),
        absolute=np.hstack([model_errors.absolute for model_errors in errors]),
    )


def _compute_smearing_errors(
    model_frame: ModelFrame, scale: ResponseScale | None, compute_residuals: Callable[[Block], Array]
) -> Array | None:
    if scale is None:
        return None
    residuals = model_frame.compute_distribution(compute_residuals)
    return scale.compute_smearing_errors(residuals, model_frame.weights is not None)


def _compute_training_residuals(folds: Folds, fold: int, equation: Equation, block: Block) -> Array:
    return equation.compute_weighted_residuals(block)[folds.compute_training_mask(fold, block)]
