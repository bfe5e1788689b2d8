"""Predictions and their derivatives, averaged over the fitted rows, with gradients for the delta method.

A gradient is the average of design rows, so the cost is that of a few predictions.
"""

from functools import cached_property
from typing import Any, NamedTuple, cast, get_args

import numpy as np
from scipy.sparse import csr_array, issparse

from regkit.expressions import to_numbers
from regkit.messages import RegkitError, _
from regkit.models.inference.marginal.contract import EffectModel
from regkit.models.inference.marginal.counterfactuals import FittedRows
from regkit.models.inference.phrases import Units, match_logarithm
from regkit.models.prediction.equation import LinearPredictor
from regkit.models.prediction.response_scale import ResponseScale
from regkit.solvers import Array

# The step of a numerical derivative, as a fraction of the standard deviation.
RELATIVE_STEP = 1e-5
# A one-sided difference this many times the other has crossed a jump.
JUMP_RATIO = 1e3
ESTIMABILITY_RTOL = 1e-6
# The error of averaging over a sample of the rows is estimated from this many batches of them.
BATCH_COUNT = 200


class Averages(NamedTuple):
    """One estimate and gradient for each group of rows, and the quantity in each row before averaging.

    The columns of `noise` are independent errors other than the coefficients', so their squares add to the
    variance. Like gradients, they subtract in a contrast.
    """

    estimates: Array
    gradients: Array
    noise: Array
    row_values: Array

    def subtract(self, other: Averages) -> Averages:
        return Averages(*(first - second for first, second in zip(self, other, strict=True)))


class EffectCalculator:
    """Averages the predictions of `model` in `units`. Percentages are left on the logarithmic scale.

    The *features* of a column are the quantities in which the prediction is linear as that column changes:
    its design columns for a linear equation, and otherwise the prediction itself.
    """

    def __init__(self, model: EffectModel, units: Units) -> None:
        response = model.sample.design.formula.response
        if units not in (choices := get_args(Units.__value__)):
            raise RegkitError(
                _(
                    "{name} must be {choices:or}, not {value}.",
                    name="units",
                    choices=choices,
                    value=str(units),
                )
            )
        self.log_base = log_match[1] if (log_match := match_logarithm(response)) else 0.0
        if units == "percent" and not self.log_base:
            raise RegkitError(
                _(
                    "Percentages need the logarithm of the response, and this model explains {response}.",
                    response=model.sample.design.response,
                )
            )
        model = model.linearized
        self.model, self.units, self.rows = model, units, FittedRows(model.sample)
        self.inference = model.build_effect_inference()
        self.linear = model.equation if isinstance(model.equation, LinearPredictor) else None
        scale = ResponseScale.from_model_frame(model.sample) if units == "response" else None
        self.scale = scale if scale and scale.inverse_steps else None

    @cached_property
    def fitted(self) -> Array:
        return self.model.compute_fitted_values()[self.model.sample.typical]

    def to_features(self, column: str, design_columns: Array) -> Array:
        """Return the features of `column` when its design columns take the given values."""
        if self.linear:
            return design_columns
        x = np.array(self.rows.x)
        x[:, self.rows.design_indices[column]] = design_columns
        return self.model.equation(x)[:, None]

    def _read_features(self, column: str) -> Array:
        return self.to_features(column, self.rows.x[:, self.rows.design_indices[column]])

    def get_loadings(self, column: str) -> Array:
        """Return the change in the prediction for one unit of each feature of `column`."""
        return self.linear.slopes[self.rows.design_indices[column]] if self.linear else np.ones(1)

    def differentiate_features(self, column: str, is_relative: bool = False) -> Array:
        """Return the derivatives of the features of `column`; with `is_relative`, along its logarithm."""
        if self.linear and self.rows.is_plain(column) and not is_relative:
            return np.ones((1, 1))
        numbers = to_numbers(self.rows.frame[column])
        step = RELATIVE_STEP if is_relative else _choose_step(numbers[self.rows.row_indices])
        features = self._read_features(column)
        forward, backward = (
            self.to_features(
                column,
                self.rows.encode_numbers(column, numbers * np.exp(shift) if is_relative else numbers + shift),
            )
            - features
            for shift in (step, -step)
        )
        derivatives = (forward - backward) / (2 * step)
        # At a threshold, as in I(x > 5), the slope is that of the side without the jump.
        forward_sizes, backward_sizes = np.abs(forward), np.abs(backward)
        np.divide(forward, step, derivatives, where=backward_sizes > JUMP_RATIO * forward_sizes)
        np.divide(backward, -step, derivatives, where=forward_sizes > JUMP_RATIO * backward_sizes)
        return derivatives

    def average_slopes(self, column: str, derivatives: Array, averaging: Any) -> Averages:
        """Average the slope of `column`, given the `derivatives` of its features."""
        slopes = derivatives @ self.get_loadings(column)
        if self.scale is None:
            gradients = self.embed_features(column, _average(averaging, derivatives))
            estimates = _average(averaging, slopes)
            return Averages(estimates, gradients, self._compute_noise(averaging, slopes), slopes)
        _means, first, second = self._fitted_means
        gradients = self._sum_design_rows(averaging * (second * slopes)) + self.embed_features(
            column, _sum_rows(averaging * first, derivatives)
        )
        slopes = first * slopes
        return Averages(averaging @ slopes, gradients, self._compute_noise(averaging, slopes), slopes)

    def average_predictions(self, column: str, features: Array, averaging: Any) -> Averages:
        """Average the predictions of the rows once `column` has the given `features`."""
        loadings, original_features = self.get_loadings(column), self._read_features(column)
        predictions = self.fitted - original_features @ loadings + features @ loadings
        weights = averaging
        if self.scale is not None:
            predictions, first, _second = self._compute_means(predictions)
            weights = averaging * first
        changes = _sum_rows(weights, features) - weights @ original_features
        gradients = self._sum_design_rows(weights) + self.embed_features(column, changes)
        estimates, sampled_values = averaging @ predictions, predictions
        if self.linear and self.scale is None and averaging is self.rows.all_rows.averaging:
            # The other columns need no sample: their means over all rows are known.
            gradients[:, 1:] += (correction := self._compute_sampling_correction(column))
            estimates += correction @ self.linear.slopes
            sampled_values = features @ loadings
        return Averages(estimates, gradients, self._compute_noise(averaging, sampled_values), predictions)

    def _compute_noise(self, averaging: Any, row_values: Array) -> Array:
        """Return the `noise` of the averages of `row_values`: from smearing, and from sampling the rows."""
        estimates, row_count = _average(averaging, row_values), len(self.rows.x)
        noise = estimates[:, None] * self._smearing_noise
        if self.model.sample.holds_all_rows:
            return noise
        batches = csr_array((np.ones(row_count), (np.arange(row_count), np.arange(row_count) % BATCH_COUNT)))
        deviations = (averaging * row_values - averaging * estimates[:, None]) @ batches
        deviations = deviations.toarray() if issparse(deviations) else deviations
        return np.hstack([noise, deviations * np.sqrt(1 - row_count / self.model.sample.n)])

    @cached_property
    def _smearing_noise(self) -> float:
        """The relative error of the smearing factor of a logarithm, beyond that of the mean residual."""
        if not (self.scale and self.inference and self.log_base and len(self.scale.inverse_steps) == 1):
            return 0.0
        if self.model.estimator.estimand != "mean":
            return 0.0
        residuals = self.log_base * (self.model.sample.rows.y[self.model.sample.typical] - self.fitted)
        factors = np.exp(residuals - residuals.max())
        return float(
            np.sqrt(max((factors / factors.mean()).var() - residuals.var(), 0) / self.model.sample.n)
        )

    def _compute_sampling_correction(self, column: str) -> Array:
        correction = self._sampling_error.copy()
        correction[self.rows.design_indices[column]] = 0
        return correction

    @cached_property
    def _sampling_error(self) -> Array:
        """The mean of each design column over all rows, less its mean over `rows`."""
        if self.model.sample.holds_all_rows:
            return np.zeros(self.rows.x.shape[1])
        return np.asarray(
            self.model.sample.compute_moments().mean[:-1] - self.rows.all_rows.averaging[0] @ self.rows.x
        )

    def embed_features(self, column: str, values: Array) -> Array:
        """Return gradients that hold `values` at the design columns of `column`; empty if not linear."""
        gradients = np.zeros((len(values), 1 + self.rows.x.shape[1] if self.linear else 0))
        if self.linear:
            gradients[:, 1:][:, self.rows.design_indices[column]] = values
        return gradients

    def _sum_design_rows(self, weights: Any) -> Array:
        """Return the gradients of the sums of the fitted values with `weights`, of shape (groups, rows)."""
        totals = weights.sum(axis=1)[:, None]
        if self.linear is None:
            return np.zeros((len(totals), 0))
        return np.hstack([totals, weights @ self.rows.x - totals * self.linear.centre])

    @cached_property
    def _smearing(self) -> Array:
        assert self.scale is not None
        is_weighted = self.model.sample.weights is not None
        return self.scale.compute_smearing_errors(self.model.compute_smearing_residuals(), is_weighted)

    @cached_property
    def _fitted_means(self) -> tuple[Array, Array, Array]:
        return self._compute_means(self.fitted)

    def _compute_means(self, predictions: Array) -> tuple[Array, Array, Array]:
        """Return the smearing estimates at `predictions`, and their first and second derivatives."""
        assert self.scale is not None
        step = 1e-3 * (self.model.sample.rows.y.std() or 1.0)
        error_scale = self.rows.weights**-0.5 if self.model.estimator.has_precision_weights else 1.0
        low, middle, high = (
            self.scale.estimate_mean(predictions + shift, self._smearing, error_scale)
            for shift in (-step, 0.0, step)
        )
        return middle, (high - low) / (2 * step), (high - 2 * middle + low) / step**2

    def flag_non_estimable(self, gradients: Array) -> np.ndarray:
        """Return the mask of the `gradients` whose value depends on which aliased column was left out."""
        aliases = self.model.build_aliases()
        if not aliases or not aliases.columns or not gradients.size:
            return np.zeros(len(gradients), dtype=bool)
        spreads = np.where((spreads := self.rows.x.std(axis=0)) > 0, spreads, 1.0)
        magnitudes = np.abs(gradients / np.append(1, spreads)).max(axis=1, keepdims=True)
        tolerances = ESTIMABILITY_RTOL * magnitudes * spreads[list(aliases.columns)]
        return np.asarray((np.abs(aliases.compute_deviations(gradients[:, 1:])) > tolerances).any(axis=1))


def _choose_step(numbers: Array) -> float:
    """Return a power of two that is small beside the spread of `numbers`, and beside a positive minimum."""
    step, minimum = RELATIVE_STEP * (np.nanstd(numbers) or 1.0), np.nanmin(numbers)
    if minimum > 0:
        step = min(step, 1e-3 * minimum)
    return float(np.exp2(np.floor(np.log2(max(step, 8 * np.spacing(np.nanmax(np.abs(numbers))))))))


def _sum_rows(weights: Any, values: Array) -> Array:
    """Return `weights @ values`, where a single row of `values` stands for all rows."""
    return cast(
        "Array", np.multiply.outer(weights.sum(axis=1), values[0]) if len(values) == 1 else weights @ values
    )


def _average(averaging: Any, values: Array) -> Array:
    """Like `_sum_rows`, for weights that sum to 1."""
    return np.repeat(values, averaging.shape[0], axis=0) if len(values) == 1 else averaging @ values
