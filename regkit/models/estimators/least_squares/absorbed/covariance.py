"""Covariances of a within regression.

Most need only a count of the absorbed parameters. HC2, HC3 and CR2 need the hat matrix of the whole model,
for which the factors that cannot be left out become columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regkit.design import ModelFrame
from regkit.messages import RegkitError, _
from regkit.models.estimators.least_squares.absorbed.within import (
    WithinRegression,
    count_parameters,
    is_nested,
)
from regkit.models.estimators.least_squares.clusters import compute_cluster_sums
from regkit.models.estimators.least_squares.covariance import MIN_RELIABLE_CLUSTERS, Covariance
from regkit.models.estimators.least_squares.covariance_kinds import COVARIANCES
from regkit.models.estimators.least_squares.residuals import UNIT_LEVERAGE_THRESHOLD, BlockResiduals
from regkit.models.inference.uncertainty import CoefficientUncertainty
from regkit.solvers import Array
from regkit.solvers.absorption.projection import Projector
from regkit.solvers.least_squares import LeastSquaresSolution, solve_least_squares
from regkit.solvers.threads import limit_blas_threads

# The limits on the indicator columns of the factors that become columns.
MAX_INDICATOR_COLUMNS, MAX_INDICATOR_CELLS = 600, 20_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class MappedUncertainty(CoefficientUncertainty):
    """A covariance whose tests take their degrees of freedom from `source`, in other coordinates."""

    source: CoefficientUncertainty
    # Each row is one of these coordinates in those of `source`.
    mapping: Array

    @classmethod
    def from_source(cls, source: CoefficientUncertainty, mapping: Array) -> MappedUncertainty:
        return cls(
            mapping @ source.covariance @ mapping.T,
            source.df,
            source.undefined_directions @ mapping.T,
            source.is_exact,
            source.min_variance,
            source=source,
            mapping=mapping,
        )

    def compute_df(self, combinations: Array) -> Array:
        return self.source.compute_df(combinations @ self.mapping)

    def scale_wald_statistic(self, wald: float, directions: Array) -> tuple[float, float]:
        return self.source.scale_wald_statistic(wald, directions @ self.mapping)


class WithinCovariance(NamedTuple):
    # The estimator in use, which is never adaptive.
    estimator: Covariance
    uncertainty: CoefficientUncertainty


@limit_blas_threads()
def estimate_within_covariance(within: WithinRegression, covariance: Covariance) -> WithinCovariance:
    """Estimate the covariance of `within.solution` in its orthonormal coordinates."""
    model_frame, solution, rows = within.model_frame, within.solution, within.model_frame.rows
    cluster_codes = [codes for codes in (rows.clusters, rows.second_clusters) if codes is not None]
    nested_mask = [any(is_nested(codes, outer) for outer in cluster_codes) for codes in within.codes]
    sizes = [len(weights) for weights in within.level_weights]
    # A factor nested in the clusters costs no degree of freedom, since clusters are the observations.
    free_sizes = [size for size, nested in zip(sizes, nested_mask, strict=True) if not nested]
    estimator = replace(covariance, is_adaptive=False)

    def estimate(estimator: Covariance) -> CoefficientUncertainty:
        return estimator.estimate_uncertainty(
            model_frame, solution, within.is_exact, count_parameters(free_sizes)
        )

    if not solution.rank:
        return WithinCovariance(estimator, estimate(Covariance()))
    if covariance.kind in ("hc2", "hc3"):
        return WithinCovariance(
            estimator, _correct_for_leverage(within, covariance.kind, estimate(Covariance()))
        )
    if covariance.kind == "cr2" or (
        covariance.is_adaptive and _fits_indicators(within, free_sizes) and _has_few_clusters(within)
    ):
        estimator = replace(estimator, kind="cr2")
        # Factors nested in the clusters can stay absorbed (Pustejovsky and Tipton, 2018, theorem 2).
        expanded_frame, expanded = _expand_factors(within, nested_mask, "cr2")
        uncertainty = estimator.estimate_uncertainty(expanded_frame, expanded, within.is_exact)
        slope_indices = np.flatnonzero(solution.independent_mask)
        mapping = solution.r_factor @ expanded.whitener[slope_indices]
        return WithinCovariance(estimator, MappedUncertainty.from_source(uncertainty, mapping))
    return WithinCovariance(estimator, estimate(estimator))


def _has_few_clusters(within: WithinRegression) -> bool:
    slopes = within.solution.whitener[within.solution.independent_mask]
    directions = slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
    sums = compute_cluster_sums(within.model_frame, within.solution, "clusters", directions)
    return bool((sums.effective_counts < MIN_RELIABLE_CLUSTERS - 1e-6).any())


def _fits_indicators(within: WithinRegression, sizes: Sequence[int]) -> bool:
    return sum(sizes) <= min(MAX_INDICATOR_COLUMNS, MAX_INDICATOR_CELLS / within.model_frame.n)


def _expand_factors(
    within: WithinRegression, absorbed_mask: Sequence[bool], kind: str
) -> tuple[ModelFrame, LeastSquaresSolution]:
    """Return the same regression, with indicator columns for the factors outside `absorbed_mask`."""
    rows = within.model_frame.rows
    expanded_codes = [codes for codes, stays in zip(within.codes, absorbed_mask, strict=True) if not stays]
    if not expanded_codes:
        return within.model_frame, within.solution
    if not _fits_indicators(within, sizes := [int(codes.max()) + 1 for codes in expanded_codes]):
        message = _(
            "{errors} standard errors need each row's leverage, which is out of reach with this many "
            "absorbed levels. Use HC1 or plain clustered errors.",
            errors=COVARIANCES[kind],
        )
        raise RegkitError(message)
    indicators = np.vstack(
        [np.arange(size)[:, None] == codes for size, codes in zip(sizes, expanded_codes, strict=True)],
        dtype=float,
    )
    noise = np.zeros(len(indicators))
    if any(absorbed_mask):
        absorbed_codes = [codes for codes, stays in zip(within.codes, absorbed_mask, strict=True) if stays]
        projection = Projector(absorbed_codes, rows.weights).project(list(indicators), noise)
        indicators, noise = projection.residuals.T, projection.noise
    model_frame = replace(within.model_frame, rows=replace(rows, x=np.vstack([rows.x.T, indicators]).T))
    noise = np.insert(within.projection.noise, -1, noise)
    return model_frame, solve_least_squares(
        model_frame.compute_moments(), False, model_frame.reduce, noise=noise
    )


def _correct_for_leverage(
    within: WithinRegression, kind: str, classical: CoefficientUncertainty
) -> CoefficientUncertainty:
    """Return the HC2 or HC3 covariance."""
    largest = int(np.argmax([len(weights) for weights in within.level_weights]))
    model_frame, solution = _expand_factors(
        within, [index == largest for index in range(len(within.codes))], kind
    )
    rows = within.model_frame.rows
    leverage = BlockResiduals.from_solution(solution, model_frame.rows).leverage
    leverage += (1.0 if rows.weights is None else rows.weights) / within.level_weights[largest][
        within.codes[largest]
    ]
    residuals, exact_mask = (
        BlockResiduals.from_solution(within.solution, rows),
        leverage > UNIT_LEVERAGE_THRESHOLD,
    )
    complement = np.where(exact_mask, np.inf, 1 - leverage) ** (0.5 if kind == "hc2" else 1.0)
    scores = residuals.coordinates * (residuals.weighted / complement)[:, None]
    return replace(
        classical, covariance=scores.T @ scores, undefined_directions=residuals.coordinates[exact_mask]
    )
