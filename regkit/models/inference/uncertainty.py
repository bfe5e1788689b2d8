"""Tests and intervals for linear combinations of a fit's coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc, stdtr, stdtrit

from regkit.solvers import Array

# A variance below this fraction of a reference variance is treated as rounding error.
VARIANCE_RTOL = 1e-13


class FTest(NamedTuple):
    f: float
    df: int
    df_residual: float
    p_value: float


def build_f_test(f: float, df: int, df_residual: float) -> FTest:
    """Return the `FTest` for statistic `f` on `df` and `df_residual` degrees of freedom."""
    # Rounding can make a difference of sums of squares negative.
    return FTest(float(f), df, df_residual, float(fdtrc(df, df_residual, np.maximum(f, 0))))


@dataclass(frozen=True, eq=False)
class CoefficientUncertainty:
    """The covariance of the coefficients in the design's orthonormal coordinates.

    Each row of a `combinations` argument is a linear combination of those coordinates. A subclass whose
    degrees of freedom depend on the combination overrides `compute_df` and `scale_wald_statistic`.
    """

    covariance: Array
    df: int
    # Orthonormal rows that span the directions determined by a single row or cluster. The residuals are zero
    # along them, so a sandwich estimator cannot measure their variance.
    undefined_directions: Array
    # An exact fit has no residual variance, so its test statistics are NaN.
    is_exact: bool = False
    # Smaller variances are rounding error from scores that cancel.
    min_variance: float = 0.0

    @cached_property
    def _common_variance(self) -> float:
        """v if the covariance is v times the identity, as the classical one is; else 0."""
        diagonal = self.covariance.diagonal()
        is_scalar = np.count_nonzero(self.covariance) == len(diagonal) > 0 and (diagonal == diagonal[0]).all()
        return float(diagonal[0]) if is_scalar else 0.0

    def is_undefined(self, combinations: Array) -> NDArray[np.bool]:
        """Return a mask of the `combinations` that are not orthogonal to `undefined_directions`."""
        if not len(self.undefined_directions):
            return np.zeros(len(combinations), dtype=bool)
        max_projections = np.abs(combinations @ self.undefined_directions.T).max(axis=1, initial=0)
        return max_projections > 1e-7 * np.linalg.norm(combinations, axis=1)

    def compute_std_errors(self, combinations: Array) -> Array:
        """Return the standard error of each row of `combinations`; NaN where it is undefined."""
        # Normalise first: at extreme scales the variance can overflow or underflow while its root does not.
        norms = np.sqrt(np.vecdot(combinations, combinations))
        directions = combinations / np.where(norms > 0, norms, 1)[:, None]
        products = (
            directions * self._common_variance if self._common_variance else directions @ self.covariance
        )
        variances = np.maximum(np.vecdot(products, directions), 0)
        undefined_mask = self.is_undefined(directions) | ((variances < self.min_variance) & (norms > 0))
        return np.where(undefined_mask, np.nan, norms * np.sqrt(variances))

    def compute_df(self, combinations: Array) -> Array:
        """Return the degrees of freedom of the t test of each row of `combinations`."""
        return np.full(len(combinations), float(self.df))

    def test_combinations(self, combinations: Array, estimates: Array, level: float) -> dict[str, Array]:
        """Return the coefficient table columns for `combinations`, whose values are `estimates`."""
        return self.compute_t_tests(
            estimates, self.compute_std_errors(combinations), level, self.compute_df(combinations)
        )

    def compute_t_tests(
        self, estimates: Array, std_errors: Array, level: float, df: Array | None = None
    ) -> dict[str, Array]:
        """Return the coefficient table columns: t tests of `estimates` and intervals at `level`."""
        t = estimates / np.where((std_errors > 0) & (not self.is_exact), std_errors, np.nan)
        # One quantile is much cheaper than one for each estimate.
        df_denom = self.df if df is None or (df == self.df).all() else df
        margins = stdtrit(df_denom, (1 + level) / 2) * std_errors
        return {
            "estimate": estimates,
            "std_error": std_errors,
            "t": t,
            "p_value": 2 * stdtr(df_denom, -np.abs(t)),
            "ci_low": estimates - margins,
            "ci_high": estimates + margins,
        }

    def compute_wald_statistic(self, directions: Array, differences: Array) -> float:
        """Return the Wald statistic for orthonormal `directions`; NaN if it is undefined.

        `differences` are the estimates along `directions` minus their hypothesised values.
        """
        if not len(directions):
            return 0.0
        if self.is_exact or self.is_undefined(directions).any():
            return np.nan
        if self._common_variance > self.min_variance:
            return float(differences @ differences / self._common_variance)
        eigenvalues, eigenvectors = np.linalg.eigh(directions @ self.covariance @ directions.T)
        # Fewer clusters than directions make the covariance singular.
        if eigenvalues[0] <= max(VARIANCE_RTOL * eigenvalues[-1], self.min_variance):
            return np.nan
        return float(np.sum((differences @ eigenvectors) ** 2 / eigenvalues))

    def scale_wald_statistic(self, wald: float, directions: Array) -> tuple[float, float]:
        """Return the F statistic and its denominator degrees of freedom, for orthonormal `directions`."""
        return wald / len(directions) if len(directions) else np.nan, self.df

    def test_directions(self, directions: Array, differences: Array) -> FTest:
        """Test orthonormal `directions` jointly, with `differences` as in `compute_wald_statistic`."""
        f, df = self.scale_wald_statistic(self.compute_wald_statistic(directions, differences), directions)
        return build_f_test(f, len(directions), df)

    def compute_f_test(self, combinations: Array, differences: Array) -> FTest:
        """Test linearly independent `combinations` jointly.

        `differences` are their estimates minus the hypothesised values.
        """
        directions, triangular_factor = np.linalg.qr(combinations.T)
        return self.test_directions(directions.T, np.linalg.solve(triangular_factor.T, differences))
