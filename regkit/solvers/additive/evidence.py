"""The posterior and the evidence (marginal likelihood) of a linear model with a diagonal Gaussian prior.

The model is y = Φβ + e, with e ~ N(0, σ²/w) and β_k ~ N(0, σ² v_k). σ² is profiled out. The cost is cubic in
the number of coefficients, so only those that the data can determine best are treated jointly (the active
set); each of the others is treated as orthogonal to the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from regkit.solvers import Array
from regkit.solvers.compiled import compile_strict, compile_vectorised

type Indices = NDArray[np.intp]

# A coefficient is active only if its prior variance is this multiple of its sampling variance.
MIN_ACTIVE_RATIO = 0.1
MAX_ITERATIONS = 12
# Scale updates stop once they move less than this share of the effective degrees of freedom.
TOLERANCE = 0.03
OVER_RELAXATION = 1.3
TYPICAL_SCALE = 0.01
# The bound on a scale, and the scale of the intercept. It keeps an exact fit positive definite.
MAX_SCALE = 1e8


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """The weighted products ΦᵀΦ, Φᵀy and yᵀy of the equivalent of `row_count` independent rows."""

    gram: Array
    response_products: Array
    response_square: float
    row_count: float


class Posterior:
    """The posterior under the prior `variances`, with about `max_active` active coefficients at most.

    On the active set, β = `deviations` × `whitened`, and the covariance of `whitened` is σ² LᵀL, with L =
    `inverse_factor`. `mean` is zero outside that set. Coefficients in the mask `required` are always active.
    """

    def __init__(
        self, equations: NormalEquations, variances: Array, max_active: int, required: NDArray[np.bool_]
    ) -> None:
        self.equations, self.variances = equations, variances
        self.ratios = ratios = variances * equations.gram.diagonal()
        threshold = np.partition(ratios, -max_active)[-max_active] if len(ratios) > max_active else 0.0
        is_active = (ratios > max(threshold, MIN_ACTIVE_RATIO)) | required & (variances > 0)
        self.active = is_active.nonzero()[0]
        self.deviations = deviations = np.sqrt(variances[self.active])
        precision = np.empty((len(deviations), len(deviations)))
        _fill_precision(equations.gram, self.active, deviations, precision)
        factor = lapack.dpotrf(precision.T, lower=1, overwrite_a=1)[0]
        self.inverse_factor: Array = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
        projections = self.inverse_factor @ (deviations * equations.response_products[self.active])
        self.whitened: Array = projections @ self.inverse_factor
        self.mean, self.residual_products = np.zeros(len(variances)), equations.response_products.copy()
        self.mean[self.active] = deviations * self.whitened
        _subtract_fitted_products(equations.gram, self.active, self.mean, self.residual_products)
        residual_square = equations.response_square - projections @ projections
        self.error_variance = max(residual_square, 1e-12 * equations.response_square, 1e-300) / max(
            equations.row_count - 1, 1
        )

    @cached_property
    def _inactive_squares(self) -> Array:
        """The squared whitened mean of each inactive coefficient, in units of σ²."""
        return self.variances * (self.residual_products / (1 + self.ratios)) ** 2 / self.error_variance

    @cached_property
    def inactive_gains(self) -> Array:
        """The log evidence that each inactive coefficient adds."""
        gains: Array = (self._inactive_squares * (1 + self.ratios) - np.log1p(self.ratios)) / 2
        gains[self.active] = 0
        return gains

    @property
    def log_evidence(self) -> float:
        log_likelihood = -(self.equations.row_count - 1) * np.log(self.error_variance)
        half_log_determinant = -np.log(self.inverse_factor.diagonal()).sum()
        return float(log_likelihood / 2 - half_log_determinant + self.inactive_gains.sum())

    def compute_update_terms(self) -> tuple[Array, Array]:
        """Return each coefficient's squared whitened mean in units of σ², and its degrees of freedom."""
        squares, degrees = self._inactive_squares.copy(), self.ratios / (1 + self.ratios)
        squares[self.active] = self.whitened**2 / self.error_variance
        degrees[self.active] = 1 - np.vecdot(self.inverse_factor.T, self.inverse_factor.T)
        return squares, degrees

    def apply_covariance(self, vectors: Array) -> Array:
        """Multiply each row of `vectors` by the posterior covariance over σ²."""
        products: Array = vectors * (self.variances / (1 + self.ratios))
        whitened = (vectors[..., self.active] * self.deviations) @ self.inverse_factor.T
        products[..., self.active] = (whitened @ self.inverse_factor) * self.deviations
        return products

    def compute_variances(self, basis: Array, start: int) -> Array:
        """Return the variance over σ² of each row of `basis` times the coefficients from index `start` on."""
        indices = np.arange(start, start + basis.shape[1])
        is_active = np.isin(indices, self.active)
        positions = np.searchsorted(self.active, indices[is_active])
        factor = (basis[:, is_active] * self.deviations[positions]) @ self.inverse_factor[:, positions].T
        inactive_variances = (self.variances / (1 + self.ratios))[indices] * ~is_active
        variances: Array = np.square(factor).sum(axis=1) + basis**2 @ inactive_variances
        return variances


def optimize_scales(
    solve: Callable[[Array], Posterior], spectrum: Array, scales: Array, max_iterations: int = MAX_ITERATIONS
) -> Array:
    """Maximise the evidence over `scales` by MacKay's fixed-point updates, except for the intercept's.

    `solve` maps the variances `spectrum @ scales` to their posterior. A scale of zero stays zero.
    """
    scales = scales.copy()
    for _iteration in range(max_iterations):
        variances = spectrum @ scales
        posterior = solve(variances)
        squares, degrees = posterior.compute_update_terms()
        # With many scales for few rows, their maximum overfits, so a log-logistic prior pulls them together.
        strength = min(len(scales) / posterior.equations.row_count, 1.0)
        distance = _update_scales(spectrum, variances, squares, degrees, strength, scales)
        if distance < TOLERANCE * degrees.sum():
            break
    return scales


def eliminate_blocks(
    posterior: Posterior, blocks: Indices, compute_thresholds: Callable[[list[int]], Array]
) -> list[int]:
    """Remove, weakest first, the blocks whose gain in log evidence is below their threshold; return the rest.

    `blocks` gives each coefficient's block, and `compute_thresholds` the thresholds of the remaining blocks.
    Each removal conditions the posterior on that block being zero, so that one of two copies survives.
    """
    covariance, mean = posterior.inverse_factor.T @ posterior.inverse_factor, posterior.whitened.copy()
    inactive_gains, degrees = np.bincount(blocks, posterior.inactive_gains), posterior.equations.row_count - 1
    members = {
        block: np.flatnonzero(blocks[posterior.active] == block)
        for block in np.unique(blocks[posterior.variances > 0]).tolist()
    }

    def compute_gain(block: int) -> float:
        gain, indices = float(inactive_gains[block]), members[block]
        if not len(indices):
            return gain
        factor, failure = lapack.dpotrf(covariance[indices[:, None], indices], lower=1)
        if failure:
            return np.inf
        standardized = lapack.dtrtrs(factor, mean[indices], lower=1)[0]
        improvement = np.log1p(standardized @ standardized / (posterior.error_variance * degrees))
        return float(gain + degrees / 2 * improvement + np.log(factor.diagonal()).sum())

    while True:
        remaining = list(members)
        gains = np.array([compute_gain(block) for block in remaining])
        margins = gains - compute_thresholds(remaining)
        if not (margins < 0).any():
            return remaining
        for index in np.argsort(margins, kind="stable")[: np.count_nonzero(margins < 0)]:
            # An earlier removal may have made this block more useful.
            if compute_gain(remaining[index]) <= gains[index] + 0.3:
                indices = members.pop(remaining[index])
                regression = np.linalg.solve(covariance[indices[:, None], indices], covariance[indices])
                mean -= mean[indices] @ regression
                covariance -= covariance[:, indices] @ regression


@compile_strict
def _fill_precision(gram: Array, active: Indices, deviations: Array, precision: Array) -> None:
    """Set the upper triangle of `precision` to I + D G D, with G the `active` part of `gram`."""
    for i in range(len(active)):
        row = gram[active[i]]
        for j in range(i, len(active)):
            precision[i, j] = row[np.uint32(active[j])] * deviations[j] * deviations[i]
        # The relative ridge exceeds the rounding error of collinear columns with large variances.
        precision[i, i] = 1 + precision[i, i] * (1 + 1e-12)


@compile_vectorised
def _subtract_fitted_products(gram: Array, active: Indices, mean: Array, products: Array) -> None:
    """Subtract `mean @ gram` from `products`. `mean` is zero outside `active`."""
    for i in active:
        coefficient = mean[i]
        for j in range(len(products)):
            products[j] -= coefficient * gram[i, j]


@compile_vectorised
def _update_scales(
    spectrum: Array, variances: Array, squares: Array, degrees: Array, strength: float, scales: Array
) -> float:
    """Apply one update to `scales`, and return the distance from a fixed point, in degrees of freedom.

    `strength` is the weight of the prior on each scale.
    """
    distance = 0.0
    for k in range(len(scales)):
        scale, observed, expected = scales[k], 0.0, 0.0
        if scale == 0:
            continue
        for j in range(len(variances)):
            if spectrum[j, k] > 0 and variances[j] > 0:
                share = spectrum[j, k] * scale / variances[j]
                observed += share * squares[j]
                expected += share * degrees[j]
        observed += strength * TYPICAL_SCALE / (TYPICAL_SCALE + scale)
        expected += strength * scale / (TYPICAL_SCALE + scale)
        if k == 0:
            observed = expected
        distance += abs(observed - expected)
        scales[k] = 0.0
        if expected > 1e-9:
            scales[k] = min(scale * (observed / expected) ** OVER_RELAXATION, MAX_SCALE)
    return distance
