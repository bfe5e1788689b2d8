"""A least-squares fit with absorbed fixed effects."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from regkit.design import ModelFrame
from regkit.messages import Message, Note, RegkitError, _, build_unknown_name_error
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.least_squares.absorbed.covariance import (
    MappedUncertainty,
    WithinCovariance,
    estimate_within_covariance,
)
from regkit.models.estimators.least_squares.absorbed.event_study import (
    EventStudy,
    describe_staggered_start,
    estimate_event_study,
)
from regkit.models.estimators.least_squares.absorbed.notes import (
    find_absorbed_columns,
    generate_absorption_notes,
)
from regkit.models.estimators.least_squares.absorbed.treatment import Treatment, find_treatments
from regkit.models.estimators.least_squares.absorbed.within import AbsorbedEquation, WithinRegression
from regkit.models.estimators.least_squares.bootstrap import resample_uncertainty
from regkit.models.estimators.least_squares.covariance import Covariance
from regkit.models.estimators.least_squares.covariance_notes import generate_covariance_notes
from regkit.models.estimators.least_squares.fit import SELECTION_NOTE, Fit
from regkit.models.estimators.least_squares.fit_notes import generate_fit_notes
from regkit.models.estimators.least_squares.ols import compute_valid_moments
from regkit.models.inference.marginal.contract import EffectInference
from regkit.models.inference.uncertainty import CoefficientUncertainty
from regkit.models.prediction.extrapolation import AliasRelations
from regkit.models.prediction.intervals import StudentIntervals
from regkit.models.prediction.predictor import Predictor
from regkit.solvers import Array
lazy from regkit.models.estimators.least_squares.absorbed.recovery import (
    find_linked_sets,
    format_levels,
    normalize_effects,
)
lazy from regkit.models.prediction.absorbed_effects import AbsorbedEffects, FactorEffects, LinkedSets


class AbsorbedFit(Fit):
    """The result of `ols` for a formula with `|`.

    `sample` holds the rows as they are, and `within` their projection. `solution` is that of `within`,
    centred on the means of `sample`, so that `equation` predicts at the average effect of each factor.
    """

    equation: AbsorbedEquation

    def __init__(
        self,
        estimator: Estimator,
        model_frame: ModelFrame,
        covariance: Covariance,
        level: float,
        selected: bool,
    ) -> None:
        moments = compute_valid_moments(model_frame, covariance)
        self.within = within = WithinRegression.from_model_frame(model_frame, moments)
        if within.df_residual < 1:
            message = _(
                "Least squares needs more rows than coefficients, but has {rows} rows for {count}, absorbed "
                "effects included. Absorb fewer factors.",
                rows=model_frame.n,
                count=model_frame.n - within.df_residual,
            )
            raise RegkitError(message)
        equation = within.build_equation()
        solution = replace(within.solution, centre=equation.centre, value_at_center=equation.value_at_center)
        super().__init__(estimator, model_frame, moments, solution, covariance, level, selected)
        self.equation, self.df_residual = equation, within.df_residual
        # These can be refused, which must happen now and not when a table is first read.
        if covariance.kind in ("hc2", "hc3", "cr2"):
            _uncertainty = self.uncertainty

    @cached_property
    def _within_covariance(self) -> WithinCovariance:
        return estimate_within_covariance(self.within, self._requested_covariance)

    @cached_property
    def covariance(self) -> Covariance:
        requested = self._requested_covariance
        return self._within_covariance.estimator if requested.is_adaptive else requested

    @cached_property
    def uncertainty(self) -> CoefficientUncertainty:
        return resample_uncertainty(
            self._within_covariance.uncertainty, self._requested_covariance.bootstrap_seed
        )

    @cached_property
    def is_exact(self) -> bool:
        return self.within.is_exact

    @property
    def degrees_of_freedom(self) -> float:
        return self.sample.n - self.df_residual - 1

    def _compute_statistics(self) -> dict[str, Any]:
        """Those of a `Fit`, with the absorbed effects counted, and `r2_within`. `f` tests the slopes only."""
        statistics, n, rss = super()._compute_statistics(), self.sample.n, self.solution.rss
        total_sum_sq, absorbed_count = float(self.moments.cross_products[-1, -1]), self.within.absorbed_count
        has_within_variation = rss + self.explained_sum_sq > self.within.projection.noise[-1] ** 2
        return statistics | {
            "r2": 1 - rss / total_sum_sq,
            "adj_r2": 1 - rss / total_sum_sq * (n - 1) / self.df_residual,
            "aic": statistics["aic"] + 2 * absorbed_count,
            "bic": statistics["bic"] + float(np.log(n)) * absorbed_count,
            "explained_sum_sq": total_sum_sq - rss,
            "total_sum_sq": total_sum_sq,
            "r2_within": statistics["r2"] if has_within_variation else np.nan,
        }

    def compute_fitted_values(self) -> Array:
        return self.sample.rows.y - self.within.residuals

    @cached_property
    def observations(self) -> pd.DataFrame:
        """Fitted values, effects included, and residuals, indexed like the data."""
        columns = {"fitted": self.compute_fitted_values(), "residual": self.within.residuals}
        return pd.DataFrame(columns, self.sample.index)

    @cached_property
    def _linked_sets(self) -> list[LinkedSets]:
        return find_linked_sets(self.within.codes)

    @cached_property
    def fixed_effects(self) -> dict[str, pd.Series]:
        """The effect of each level, by factor. A fitted value is its row's effects plus slopes × columns.

        The first factor holds the constant. The first level of each other factor is 0, in each set of levels
        that shared rows link.
        """
        constant = self.equation.intercept
        if self.uncentering_matrix is not None:
            constant = self.uncentering_matrix[0] @ np.append(constant, self.solution.slopes)
        effects = normalize_effects(self.equation.level_effects, constant, self._linked_sets)
        return {
            name: pd.Series(values, levels, name="effect")
            for name, values, levels in zip(
                self.absorbed_factors, effects, self.sample.absorbed_levels, strict=True
            )
        }

    def build_tables(self) -> dict[str, tuple[Message, pd.DataFrame]]:
        """Return the summary of the factors, and the event study if there is one."""
        spreads = [
            np.average(effects**2, weights=weights) ** 0.5
            for effects, weights in zip(self.equation.level_effects, self.within.level_weights, strict=True)
        ]
        summary = pd.DataFrame(
            {
                _("Levels"): list(self.absorbed_factors.values()),
                _("Standard deviation of the effects"): spreads,
            },
            pd.Index(list(self.absorbed_factors), name="term"),
        )
        return {"fixed_effects": (_("Fixed effects"), summary)}

    @cached_property
    def treatments(self) -> dict[str, Treatment]:
        """By name, the 0/1 columns that switch on within units and stay on."""
        return {t.name: t for t in find_treatments(self.sample, self.solution.independent_mask)}

    def estimate_event_study(self, treatment: str | None = None) -> EventStudy:
        """Estimate a treatment's effect in each period, and test for trends before its start.

        Parameters
        ----------
        treatment : str, optional
            The name of a 0/1 coefficient. By default, the first that switches on within units and stays on.

        Returns
        -------
        EventStudy
            `estimates` by period, and the F test `earlier_trends`.
        """
        if not self.treatments:
            raise RegkitError(
                _(
                    "An event study needs the unit and the time after the |, and a 0/1 predictor that "
                    "switches on within units and stays on."
                )
            )
        if (
            name := treatment or min(self.treatments.values(), key=lambda t: t.is_staggered).name
        ) not in self.treatments:
            message = _("There is no {option} named {name}.", option="treatment", name=str(name)[:80])
            raise build_unknown_name_error(message, str(name), self.treatments)
        return estimate_event_study(
            self.sample, self.treatments[name], self._requested_covariance, self.level
        )

    def build_effect_inference(self) -> EffectInference:
        """Add a coordinate for the mean response, which is uncorrelated with the slopes."""
        rank, solution = self.solution.rank, self.solution
        uncertainty = MappedUncertainty.from_source(self.uncertainty, np.eye(rank + 1, rank, -1))
        uncertainty.covariance[0, 0] = solution.rss / self.df_residual
        coordinates = np.pad(solution.whitener, ((1, 0), (1, 0)))
        coordinates[0, 0] = solution.total_weight**-0.5
        return EffectInference(coordinates, uncertainty, self.level)

    def build_intervals(self) -> StudentIntervals:
        inference = self.build_effect_inference()
        coordinates, uncertainty = inference.coordinates, inference.uncertainty
        eigenvalues, eigenvectors = np.linalg.eigh(uncertainty.covariance)
        factor = coordinates @ (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)))
        return StudentIntervals(factor, factor[:, :0], self.new_row_sigma, int(uncertainty.df))

    def build_aliases(self) -> AliasRelations:
        return AliasRelations.from_solution(self.within.model_frame, self.within.solution)

    def _build_predictor(self) -> Predictor:
        parts = zip(
            self.sample.absorbed_levels, self.equation.level_effects, self.within.level_weights, strict=True
        )
        effects = AbsorbedEffects(
            [FactorEffects(format_levels(levels), *arrays) for levels, *arrays in parts], self._linked_sets
        )
        return replace(super()._build_predictor(), absorbed=effects)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        within = self.within
        return (
            *self.sample.notes,
            *generate_absorption_notes(self, within),
            *generate_fit_notes(self, find_absorbed_columns(within)),
            *(
                generate_covariance_notes(self, self.covariance, within.model_frame, within.solution)
                if within.solution.rank
                else ()
            ),
            *(
                Note(describe_staggered_start(treatment), "staggered", warning=True)
                for treatment in self.treatments.values()
                if treatment.is_staggered
            ),
            *[SELECTION_NOTE] * self.selected,
        )

    def describe_fit(self) -> list[Message]:
        factors = [
            _("{name} ({count} levels)", name=name, count=count)
            for name, count in self.absorbed_factors.items()
        ]
        first_line, *other_lines = super().describe_fit()
        absorbed_line = _(
            "Fixed effects: {factors}. Within R² {r2}.", factors=factors, r2=self.statistics["r2_within"]
        )
        return [first_line, absorbed_line, *other_lines]

    def compute_held_out_residuals(self) -> NoReturn:
        raise _build_unavailable_error("leverage")

    @cached_property
    def loo_r2(self) -> float:
        """NaN, since the leverages are unknown."""
        return np.nan

    @cached_property
    def alone(self) -> NoReturn:
        raise _build_unavailable_error("alone")

    @cached_property
    def r2_shares(self) -> NoReturn:
        raise _build_unavailable_error("r2_shares")

    def summary(self) -> str:
        """Return the printed fit: statsmodels' summary has no place for absorbed effects."""
        return repr(self)


def _build_unavailable_error(name: str) -> RegkitError:
    return RegkitError(_("{name} does not apply to a model with absorbed fixed effects.", name=name))
