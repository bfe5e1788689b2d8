"""A least-squares fit and its inference."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import pandas as pd

from regkit.design import Block, ModelFrame
from regkit.messages import Message, Note, _
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.least_squares.bootstrap import resample_uncertainty
from regkit.models.estimators.least_squares.covariance import Covariance
from regkit.models.estimators.least_squares.covariance_notes import generate_covariance_notes
from regkit.models.estimators.least_squares.fit_notes import generate_fit_notes
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.models.inference.inference_model import InferenceModel
from regkit.models.inference.uncertainty import CoefficientUncertainty, FTest
from regkit.progress_bar import show_progress_bar
from regkit.solvers import Array, Moments
from regkit.solvers.least_squares import EPSILON, LeastSquaresSolution
from regkit.tables.label_index import build_label_index
lazy from regkit.models.estimators.least_squares.shares import compute_r2_shares
lazy from regkit.models.estimators.least_squares.summary import format_statsmodels_summary
lazy from regkit.models.estimators.least_squares.unadjusted import compute_unadjusted_slopes
lazy from regkit.models.estimators.least_squares.weight_types import resample_by_weight
lazy from regkit.models.prediction.intervals import StudentIntervals
lazy from regkit.models.prediction.predictor import Predictor
lazy from regkit.models.prediction.scaled_intervals import scale_student_intervals
lazy from regkit.models.subsets.search import TermSearch

SELECTION_NOTE = Note(
    _(
        "The terms were picked by a search on these same rows, so the p-values are optimistic and the "
        "intervals too narrow."
    ),
    "selected",
    warning=True,
)


class Fit(InferenceModel):
    """A least-squares fit, as returned by `ols`.

    All tests and intervals use the same covariance estimator. Result tables are computed lazily and cached.
    """

    def __init__(
        self,
        estimator: Estimator,
        model_frame: ModelFrame,
        moments: Moments,
        solution: LeastSquaresSolution,
        covariance: Covariance,
        level: float,
        selected: bool,
    ) -> None:
        super().__init__(estimator, model_frame, moments, solution, level)
        self._requested_covariance = covariance
        # Whether the terms were selected by a search on the training rows.
        self.selected = selected
        self.observation_count = covariance.count_observations(model_frame, solution)
        self.df_residual = self.observation_count - solution.rank

    @property
    def error_size(self) -> float:
        return float(self.statistics["sigma"] * (self.observation_count / self.solution.total_weight) ** 0.5)

    @cached_property
    def covariance(self) -> Covariance:
        """The covariance estimator in use. By default, it depends on how many clusters carry each slope."""
        requested = self._requested_covariance
        return requested.resolve_kind(self.uncertainty) if requested.is_adaptive else requested

    @cached_property
    def explained_sum_sq(self) -> float:
        """The explained sum of squares."""
        effects = self.effects[self.solution.intercept :]
        return float(effects @ effects)

    @cached_property
    def is_exact(self) -> bool:
        """Whether the residuals are within the floating-point rounding error of the data."""
        rounding_rss = (8 * EPSILON * self.moments.mean[-1]) ** 2 * self.solution.total_weight
        return bool(self.solution.rss <= rounding_rss + 1e-24 * self.explained_sum_sq)

    @cached_property
    def uncertainty(self) -> CoefficientUncertainty:
        requested = self._requested_covariance
        uncertainty = requested.estimate_uncertainty(self.sample, self.solution, self.is_exact)
        return resample_uncertainty(uncertainty, requested.bootstrap_seed)

    @cached_property
    def overall_test(self) -> FTest:
        """The F test that all slopes are zero."""
        slopes = slice(self.solution.intercept, None)
        return self.uncertainty.test_directions(np.eye(self.solution.rank)[slopes], self.effects[slopes])

    @cached_property
    def statistics(self) -> Mapping[str, Any]:
        """Goodness-of-fit statistics, the overall F test, information criteria and sums of squares."""
        return self._compute_statistics()

    def _compute_statistics(self) -> dict[str, Any]:
        n, rss, rank, intercept = (
            self.observation_count,
            self.solution.rss,
            self.solution.rank,
            self.solution.intercept,
        )
        total_sum_sq, df_model = rss + self.explained_sum_sq, rank - intercept
        log_likelihood = np.nan if self.is_exact else -n / 2 * (np.log(2 * np.pi * rss / n) + 1)
        if self.sample.weights is not None and not self._requested_covariance.counts_rows:
            log_likelihood += self.sample.reduce(_sum_log_weights, float.__add__) / 2
        float_statistics = {
            "r2": self.explained_sum_sq / (total_sum_sq or np.nan),
            "adj_r2": 1 - rss / (total_sum_sq or np.nan) * (n - intercept) / self.df_residual,
            "sigma": np.sqrt(rss / self.df_residual),
            "f": self.overall_test.f,
            "f_p_value": self.overall_test.p_value,
            "log_likelihood": log_likelihood,
            "aic": 2 * rank - 2 * log_likelihood,
            "bic": np.log(n) * rank - 2 * log_likelihood,
            "explained_sum_sq": self.explained_sum_sq,
            "residual_sum_sq": rss,
            "total_sum_sq": total_sum_sq,
        }
        integer_statistics = {"n": n, "df_model": df_model, "df_residual": self.df_residual}
        return integer_statistics | {name: float(value) for name, value in float_statistics.items()}

    @cached_property
    def alone(self) -> pd.DataFrame:
        """The unadjusted coefficients: each main effect fitted without the other terms."""
        return compute_unadjusted_slopes(self, self.covariance)

    @cached_property
    @show_progress_bar()
    def r2_shares(self) -> pd.DataFrame:
        """Each term's share of R² (LMG)."""
        return compute_r2_shares(self)

    @cached_property
    def loo_r2(self) -> float:
        """Leave-one-out R², 1 − PRESS / SST; NaN if a row has leverage 1."""
        press = self.sample.reduce(partial(_compute_press, self.solution), float.__add__)
        return cast("float", 1 - press / self.statistics["total_sum_sq"])

    @cached_property
    def observations(self) -> pd.DataFrame:
        """Fitted values, residuals and influence measures, indexed like the data."""
        rss = np.nan if self.is_exact else self.solution.rss
        column_names = ["fitted", "residual", "leverage", "studentized", "cooks_distance", "dffits"]
        table = np.empty((len(self.sample.rows.y), len(column_names)), order="F")

        def fill_block(block: Block) -> None:
            residuals = BlockResiduals.from_solution(self.solution, block)
            columns = {
                "fitted": residuals.fitted,
                "residual": residuals.raw,
                **residuals.compute_influence(rss, self.sample.n - self.solution.rank),
            }
            for column_index, name in enumerate(column_names):
                table[block.start : block.start + len(block.y), column_index] = columns[name]

        self.sample.rows.reduce(fill_block, lambda _first, _second: None)
        return pd.DataFrame(table, self.sample.index, build_label_index(column_names), copy=False)

    def compute_held_out_residuals(self) -> Array:
        """Return the leave-one-out residuals; NaN for rows with leverage 1."""
        leverage = self.observations["leverage"].to_numpy()
        return cast(
            "Array", self.observations["residual"].to_numpy() / np.where(leverage < 1, 1 - leverage, np.nan)
        )

    def build_intervals(self) -> StudentIntervals:
        solution, uncertainty = self.solution, self.uncertainty
        coordinates = self.equation_combinations
        sigma = float(np.sqrt(solution.rss / self.df_residual))
        if self.covariance.kind == "classical" and not self.design.needs_draws:
            factor = coordinates * sigma
        else:
            eigenvalues, eigenvectors = np.linalg.eigh(uncertainty.covariance)
            factor = coordinates @ (
                eigenvectors * np.sqrt(np.where(eigenvalues > uncertainty.min_variance, eigenvalues, 0))
            )
        undefined_directions = coordinates @ uncertainty.undefined_directions.T
        if self.covariance.get_cluster_column(self.sample):
            # Otherwise a model with a term for the clusters would have no prediction interval at all.
            undefined_directions = undefined_directions[:, :0]
        inflation = self._compute_search_inflation(sigma)
        intervals = StudentIntervals(
            factor * inflation, undefined_directions, self.new_row_sigma * inflation, int(uncertainty.df)
        )
        if self.covariance.kind == "classical" or self.is_exact:
            return intervals
        weighted = self.estimator.has_precision_weights
        return scale_student_intervals(intervals, self.sample, self.equation, weighted)

    @property
    def new_row_sigma(self) -> float:
        """The error standard deviation of a new row; under precision weights, of one of weight 1."""
        return float(self.statistics["sigma"]) if self.estimator.has_precision_weights else self.error_size

    def _build_predictor(self) -> Predictor:
        predictor = super()._build_predictor()
        if self.estimator.has_precision_weights:
            return predictor
        return replace(predictor, weights=None, usual_weight=1.0)

    def _compute_search_inflation(self, sigma: float) -> float:
        """Return the ratio, at least 1, of a term search's held-out error to that implied by `sigma`."""
        search = TermSearch.from_estimator(self.estimator) if self.selected else None
        if search is None or self.is_exact:
            return 1.0
        nominal_variance = sigma**2 * (1 + self.solution.rank / self.sample.n)
        return max(
            1.0,
            float(np.sqrt(search.compute_held_out_variance(self.estimator, self.sample) / nominal_variance)),
        )

    def compute_smearing_residuals(self) -> Array:
        rows, typical = self.sample.rows, self.sample.typical
        if self.estimator.has_precision_weights or rows.weights is None:
            return self.sample.compute_distribution(self.equation.compute_weighted_residuals)
        residuals = (rows.y - self.compute_fitted_values())[typical]
        order = np.argsort(residuals)
        return cast("Array", residuals[order[resample_by_weight(rows.weights[typical][order])]])

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        return (
            *self.sample.notes,
            *generate_fit_notes(self),
            *generate_covariance_notes(self, self.covariance, self.sample, self.solution),
            *[SELECTION_NOTE] * self.selected,
        )

    def describe_fit(self) -> list[Message]:
        lines = [
            _(
                "{n} rows, R² {r2}, adjusted R² {adj_r2}, residual standard deviation {sigma}.",
                **{**self.statistics, "sigma": self.error_size},
            )
        ]
        if weights := self.sample.weights:
            lines[0] = _(
                "{sentence} The rows are weighted by {weights}, and errors are those of a row of average "
                "weight.",
                sentence=lines[0],
                weights=weights,
            )
        if np.isfinite(self.statistics["f"]):
            lines.append(
                _(
                    "F = {f:4} on {df_model} and {df} degrees of freedom, {f_p_value:p}.",
                    **self.statistics,
                    df=self.overall_test.df_residual,
                )
            )
        covariance_label = self.covariance.format_label(self.sample)
        return [
            *lines,
            _("Standard errors: {errors}. Intervals: {level:%}.", errors=covariance_label, level=self.level),
        ]

    def summary(self) -> str:
        """Format the fit as statsmodels' summary table.

        Returns
        -------
        str
            The table as plain text.
        """
        return format_statsmodels_summary(self, self.covariance)


def _sum_log_weights(block: Block) -> float:
    assert block.weights is not None
    return float(np.log(block.weights).sum())


def _compute_press(solution: LeastSquaresSolution, block: Block) -> float:
    """Return the weighted sum of squared leave-one-out residuals (PRESS) of `block`."""
    residuals = BlockResiduals.from_solution(solution, block)
    return float(np.sum((residuals.weighted / residuals.leverage_complement) ** 2))
