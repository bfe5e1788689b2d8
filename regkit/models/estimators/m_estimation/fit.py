"""The inference that quantile and robust regression share."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import compress, islice
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd

from regkit.design import Block, ModelFrame
from regkit.messages import Message, Note, RegkitError, _
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.least_squares.covariance import Covariance
from regkit.models.estimators.least_squares.covariance_notes import generate_covariance_notes
from regkit.models.estimators.least_squares.estimator import LeastSquares
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.least_squares.fit_notes import generate_fit_notes
from regkit.models.estimators.least_squares.ols import solve_model_frame
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.models.estimators.m_estimation.problem import ScaledProblem
from regkit.models.inference.findings import MAX_SENTENCES, describe_term_significance
from regkit.models.inference.inference_model import InferenceModel
from regkit.models.inference.sentences import CoefficientInterpreter
from regkit.models.inference.term_tests import compute_term_table
from regkit.models.inference.uncertainty import CoefficientUncertainty
from regkit.models.prediction.intervals import EmpiricalIntervals, StudentIntervals
from regkit.solvers import Array
from regkit.solvers.least_squares import EPSILON
from regkit.solvers.threads import limit_blas_threads
lazy from regkit.models.validation.cross_validation import CrossValidation
lazy from regkit.models.validation.folds import plan_folds
lazy from regkit.models.validation.held_out import compute_training_errors

# With this many independent units for each coefficient, residuals understate new errors by about 1%.
MIN_UNITS_PER_COEFFICIENT = 100
MAX_CROSS_VALIDATED_ROWS = 50_000
CALIBRATION_FOLD_COUNT = 10


class MFit(InferenceModel):
    """A fit that solves Σ x ψ(residual) = 0. Its covariance is a sandwich, with the bread (Σ ψ′ x x')⁻¹.

    For dependent rows, the meat is that of `working_fit`, so clusters and time are treated as `ols` does.
    """

    # Each row is multiplied by this power of its weight.
    weight_power: ClassVar[float]
    independent_errors_label: ClassVar[Message]

    @limit_blas_threads()
    def __init__(self, estimator: Estimator, model_frame: ModelFrame, level: float) -> None:
        model_frame, moments, factorization = solve_model_frame(model_frame, Covariance())
        self.problem = ScaledProblem.from_rows(model_frame.rows, factorization, self.weight_power)
        self.scaled_coefficients = self._solve_problem()
        solution = self.problem.build_solution(self.scaled_coefficients)
        super().__init__(estimator, model_frame, moments, solution, level)

    @abstractmethod
    def _solve_problem(self) -> Array:
        """Return the coefficients of `problem`."""

    @abstractmethod
    def _compute_scores(self) -> Array:
        """Return ψ of each of `scaled_residuals`."""

    @abstractmethod
    def _compute_score_slopes(self) -> Array:
        """Return the estimate of the expected ψ′ in each row."""

    @abstractmethod
    def _compute_independent_meat(self, score_slopes: Array) -> Array:
        """Return the covariance of Σ x ψ for independent rows."""

    @abstractmethod
    def _compute_own_statistics(self) -> dict[str, float]:
        """Return the measures of fit under the estimator's own loss."""

    @abstractmethod
    def _generate_own_notes(self) -> Iterator[Note]: ...

    @abstractmethod
    def describe_quality(self) -> Message:
        """State what the model estimates, and how well it fits."""

    @cached_property
    def scaled_residuals(self) -> Array:
        return self.problem.y - self.problem.x @ self.scaled_coefficients

    @cached_property
    def zero_residual_mask(self) -> np.ndarray:
        """True for each row whose residual is rounding error."""
        sizes = np.abs(self.problem.y)
        rounding_errors = 8 * EPSILON * abs(self.problem.origin) * self.problem.multipliers
        typical_size = np.median(sizes[:: len(sizes) // 1000 + 1]) or sizes.mean()
        return np.asarray(np.abs(self.scaled_residuals) <= 1e-11 * (sizes + typical_size) + rounding_errors)

    @cached_property
    def is_exact(self) -> bool:
        return bool(self.zero_residual_mask.all())

    @cached_property
    def working_fit(self) -> Fit | None:
        """The least-squares fit of the scores on the design; None if the rows are independent."""
        frame = self.sample
        if not (frame.cluster or frame.time):
            return None
        weights = 1.0 if frame.rows.weights is None else frame.rows.weights
        scores = self._compute_scores() * self.problem.multipliers / weights
        clusters = tuple(filter(None, (frame.cluster, frame.second_cluster))) or None
        estimator = LeastSquares(
            weights=frame.weights, groups=frame.groups, time=frame.time, cluster=clusters
        )
        return estimator.fit(replace(frame, rows=replace(frame.rows, y=scores)))

    @cached_property
    @limit_blas_threads()
    def uncertainty(self) -> CoefficientUncertainty:
        basis, score_slopes = self.problem.basis, self._compute_score_slopes()
        eigenvalues, eigenvectors = np.linalg.eigh(self.problem.compute_gram(score_slopes))
        is_positive = eigenvalues > 1e-11 * np.abs(eigenvalues).max()
        bread = (
            basis @ (eigenvectors[:, is_positive] / eigenvalues[is_positive]) @ eigenvectors.T[is_positive]
        )
        undefined_directions = np.linalg.qr(basis @ eigenvectors[:, ~is_positive]).Q.T
        if self.working_fit is None:
            meat = self._compute_independent_meat(score_slopes)
            template = CoefficientUncertainty(meat, self.df_residual, self._find_single_row_directions())
        else:
            template = self.working_fit.uncertainty
            meat = basis.T @ template.covariance @ basis
        covariance = bread @ meat @ bread.T
        return replace(
            template,
            covariance=(covariance + covariance.T) / 2,
            undefined_directions=np.vstack([undefined_directions, template.undefined_directions]),
            is_exact=self.is_exact,
            min_variance=0.0,
        )

    def _find_single_row_directions(self) -> Array:
        """Return the coordinates of the rows that alone set a coefficient, and so show no error."""
        rows, indices = self.sample.rows, np.flatnonzero(self.zero_residual_mask)
        weights = None if rows.weights is None else rows.weights[indices]
        block = Block(rows.x[indices], rows.y[indices], weights, None)
        return BlockResiduals.from_solution(self.solution, block).unit_leverage_rows

    @cached_property
    def least_squares_estimates(self) -> pd.Series:
        """The coefficients of the mean, on the same rows."""
        solution = self.problem.factorization
        intercept = solution.value_at_center - solution.centre @ solution.slopes
        return pd.Series(self._to_reported_basis(intercept, solution.slopes), self.coefficients.index)

    def list_slope_names(self) -> list[str]:
        """Return the names of the coefficients other than the intercept and those of aliased columns."""
        return list(compress(self.design.names, self.solution.independent_mask))

    def format_errors_label(self) -> Message:
        """Return the display label of the standard errors."""
        if self.working_fit is None:
            return self.independent_errors_label
        return self.working_fit.covariance.format_label(self.sample)

    @cached_property
    def terms(self) -> pd.DataFrame:
        """Type II Wald tests and generalised variance inflation factors, by formula term."""
        return compute_term_table(self).drop(columns="sum_sq")

    def build_tables(self) -> Mapping[str, tuple[Message, pd.DataFrame]]:
        return {"terms": (_("Tests by term"), self.terms.drop(columns="vif"))}

    @cached_property
    def statistics(self) -> Mapping[str, Any]:
        """The measures of fit, and the Wald test that all slopes are zero. `r2` is that of squared errors."""
        solution, slopes = self.solution, slice(self.solution.intercept, None)
        test = self.uncertainty.test_directions(np.eye(solution.rank)[slopes], self.effects[slopes])
        return {
            "n": self.sample.n,
            **self._compute_own_statistics(),
            "r2": float(compute_training_errors(self.sample, self.equation, weighted=True, scale=None).r2[0]),
            "df_model": solution.rank - solution.intercept,
            "df_residual": self.df_residual,
            "f": test.f,
            "f_p_value": test.p_value,
        }

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        notes = [note for note in generate_fit_notes(self) if note.code != "uncentred"]
        if not self.is_exact:
            notes += self._generate_own_notes()
        explained_names: set[str] = set()
        if working_fit := self.working_fit:
            covariance, table = working_fit.covariance, working_fit.coefficients
            notes += generate_covariance_notes(working_fit, covariance, self.sample, working_fit.solution)
            explained_names = set(table.index[table["std_error"].isna()])
        table = self.coefficients
        undefined_names = table.index[table["std_error"].isna() & table["estimate"].notna()]
        if not self.is_exact and (names := [name for name in undefined_names if name not in explained_names]):
            message = _(
                "No standard error can be given for {names}: too few distinct rows lie near the fit.",
                names=names,
            )
            notes.append(Note(message, "no_variance", warning=True))
        return (*self.sample.notes, *notes)

    def summarize_findings(self) -> list[Message]:
        """Return what the model estimates, its goodness of fit and its significant terms."""
        has_tests = self.coefficients["p_value"].notna().any()
        return [self.describe_quality(), *(describe_term_significance(self) if has_tests else [])]

    def findings(self) -> list[Message]:
        """Summarise the fit in plain language.

        Returns
        -------
        list of Message
            The goodness of fit, the significant terms, then the interpretation of each slope.
        """
        sentences = islice(CoefficientInterpreter(self).generate_effect_sentences(), MAX_SENTENCES)
        return [*self.summarize_findings(), *sentences]

    def describe_fit(self) -> list[Message]:
        errors = self.format_errors_label()
        return [
            self.describe_quality(),
            _("Standard errors: {errors}. Intervals: {level:%}.", errors=errors, level=self.level),
        ]

    @cached_property
    def calibration_residuals(self) -> Array:
        """Out-of-fold residuals where the fit's own would be too small; NaN for a row never held out."""
        frame, residuals = self.sample, self.observations["residual"].to_numpy()
        unit_count = frame.group_count or frame.n
        if unit_count >= MIN_UNITS_PER_COEFFICIENT * self.solution.rank or frame.n > MAX_CROSS_VALIDATED_ROWS:
            return cast("Array", residuals)
        held_out_residuals = np.full(frame.n, np.nan)
        try:
            cross_validation = CrossValidation(
                frame, plan_folds(frame, min(CALIBRATION_FOLD_COUNT, unit_count))
            )
            fold_codes = cross_validation.folds.assign_rows(frame.rows)
            for fold in cross_validation.get_test_folds():
                training_set, mask = cross_validation.build_training_set(fold), fold_codes == fold
                equation = self.estimator.fit_fold(training_set)
                held_out_residuals[mask] = frame.rows.y[mask] - equation(
                    training_set.model_frame.rows.x[mask]
                )
        except RegkitError:
            # A fold has too few rows to fit. The residuals get their least-squares correction instead.
            return cast("Array", residuals * ((frame.n + self.solution.rank) / self.df_residual) ** 0.5)
        return held_out_residuals

    def build_intervals(self) -> EmpiricalIntervals:
        coordinates, uncertainty, rows = self.equation_combinations, self.uncertainty, self.sample.rows
        eigenvalues, eigenvectors = np.linalg.eigh(uncertainty.covariance)
        confidence = StudentIntervals(
            coordinates @ (eigenvectors * np.sqrt(eigenvalues.clip(0))),
            coordinates @ uncertainty.undefined_directions.T,
            0.0,
            int(uncertainty.df),
        )
        mask = np.isfinite(residuals := self.calibration_residuals)
        return EmpiricalIntervals.from_residuals(
            self.estimator.estimand,
            confidence,
            self.observations["fitted"].to_numpy()[mask],
            rows.apply_weights(residuals)[mask],
        )
