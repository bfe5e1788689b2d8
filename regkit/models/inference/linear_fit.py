"""The state that inference reads: estimates, a factorised design and a covariance."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from regkit.design import ModelFrame
from regkit.models.estimators.base import Estimator
from regkit.models.inference.uncertainty import CoefficientUncertainty
from regkit.models.model import Model, list_coefficient_names
from regkit.models.prediction.equation import LinearPredictor
from regkit.solvers import Array, Moments
from regkit.solvers.least_squares import LeastSquaresSolution
from regkit.tables.label_index import build_label_index
lazy from regkit.models.inference.marginal.contract import EffectInference


class LinearFit(Model, ABC):
    """A linear model with a covariance. The functions of this package take one, whatever its estimator.

    `solution` holds the factorisation of the design, which defines its orthonormal coordinates and its
    aliased columns. An estimator other than least squares replaces its `slopes` and `value_at_center`.
    Estimators subclass `InferenceModel`, which adds the public methods.
    """

    def __init__(
        self,
        estimator: Estimator,
        model_frame: ModelFrame,
        moments: Moments,
        solution: LeastSquaresSolution,
        level: float,
    ) -> None:
        equation = LinearPredictor(solution.centre, solution.value_at_center, solution.slopes)
        super().__init__(estimator, model_frame, equation)
        self.moments = moments
        self.solution = solution
        self.level = level
        self.df_residual = model_frame.n - solution.rank

    @property
    @abstractmethod
    def uncertainty(self) -> CoefficientUncertainty:
        """The covariance of `effects`."""

    @property
    @abstractmethod
    def is_exact(self) -> bool:
        """Whether the residuals are within the floating-point rounding error of the data."""

    @property
    @abstractmethod
    def terms(self) -> pd.DataFrame:
        """The test of each formula term."""

    @property
    def error_size(self) -> float:
        """The residual standard deviation of a row of average weight. σ is that of a row of weight 1."""
        return float(self.statistics["sigma"] * (self.sample.n / self.solution.total_weight) ** 0.5)

    @cached_property
    def effects(self) -> Array:
        """The coefficients in the design's orthonormal coordinates."""
        solution = self.solution
        effects = solution.r_factor @ solution.slopes[solution.independent_mask]
        return (
            np.concatenate([[solution.value_at_center * solution.total_weight**0.5], effects])
            if solution.intercept
            else effects
        )

    @cached_property
    def uncentering_matrix(self) -> Array | None:
        """The matrix that maps coefficients of centred powers to those of raw powers, intercept first.

        None if no conversion is needed.
        """
        basis_change, solution = (
            self.design.compute_uncentring_matrix() if self.sample.centred else None,
            self.solution,
        )
        if basis_change is None or not solution.dependencies:
            return basis_change
        # Redistribute each aliased column's coefficient to the columns that it depends on.
        aliased_indices = np.array(list(solution.dependencies)) + 1
        dependency_matrix = np.array(list(solution.dependencies.values())).T
        dependency_matrix[aliased_indices - 1, np.arange(len(aliased_indices))] = -1
        null_basis = basis_change @ np.vstack([-solution.centre @ dependency_matrix, dependency_matrix])
        estimable_indices = np.flatnonzero(solution.independent_mask) + 1
        basis_change[:, estimable_indices] -= null_basis @ solve_triangular(
            null_basis[aliased_indices], basis_change[np.ix_(aliased_indices, estimable_indices)]
        )
        return basis_change

    def _to_reported_basis(self, intercept_row: Array | float, slope_rows: Array) -> Array:
        """Map rows from the solver's basis to the rows of `coefficients`, with NaN for aliased columns."""
        rows = np.concatenate([[intercept_row], slope_rows])
        if self.uncentering_matrix is not None:
            rows = self.uncentering_matrix @ rows
        if self.solution.dependencies:
            rows[1:][~self.solution.independent_mask] = np.nan
        return rows[not self.solution.intercept :]

    @cached_property
    def coefficient_combinations(self) -> Array:
        """Each coefficient as a linear combination of the orthonormal coordinates; NaN if aliased."""
        origin = np.zeros((1, len(self.solution.independent_mask)))
        return self._to_reported_basis(self.solution.evaluate_rows(origin)[1][0], self.solution.whitener)

    @cached_property
    def equation_combinations(self) -> Array:
        """The equation's `value_at_center`, then its slopes, as combinations of orthonormal coordinates."""
        solution = self.solution
        return np.vstack([solution.evaluate_rows(solution.centre[None])[1], solution.whitener])

    def build_effect_inference(self) -> EffectInference:
        return EffectInference(self.equation_combinations, self.uncertainty, self.level)

    @cached_property
    def covariance_matrix(self) -> pd.DataFrame:
        """The covariance of the coefficients; NaN for one that has no standard error."""
        combinations, names = self.coefficient_combinations, self.coefficients.index
        defined_mask = self.coefficients["std_error"].notna().to_numpy()
        matrix = combinations @ self.uncertainty.covariance @ combinations.T
        matrix = np.where(np.outer(defined_mask, defined_mask), (matrix + matrix.T) / 2, np.nan)
        return pd.DataFrame(matrix, names, names.rename(None))

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """Estimates, standard errors, t tests and confidence intervals; NaN for an aliased column."""
        estimates = self._to_reported_basis(self.equation.intercept, self.solution.slopes)
        columns = self.uncertainty.test_combinations(self.coefficient_combinations, estimates, self.level)
        term_index = build_label_index(list_coefficient_names(self.design), "term")
        return pd.DataFrame(
            np.array(list(columns.values())).T, term_index, build_label_index(columns), copy=False
        )
