"""The prediction function of an additive model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regkit.models.estimators.additive.features import Feature, FeatureMap
from regkit.models.prediction.equation import Equation
from regkit.solvers import Array
from regkit.solvers.additive.grid import GridFunction, LocatedRows


@dataclass(frozen=True, eq=False)
class AdditiveEquation(Equation):
    """`intercept` plus the sum of `terms`, which are in decreasing order of importance."""

    feature_map: FeatureMap
    intercept: float
    terms: list[GridFunction]
    degrees_of_freedom: float

    @cached_property
    def centre(self) -> Array:  # type: ignore[override]
        """The origin: interpolation needs no centring, which would round the level indices."""
        return np.zeros(self.feature_map.design.column_count)

    @property
    def slope_count(self) -> int:
        return round(self.degrees_of_freedom)

    def get_features(self, term: GridFunction) -> list[Feature]:
        return [self.feature_map.features[axis.column] for axis in term.axes]

    def iter_term_values(self, x: Array) -> Iterator[Array]:
        """Yield the value of each of `terms` at the rows of the design matrix `x`."""
        rows = LocatedRows(self.feature_map.encode(x))
        return (rows.interpolate(term.axes, term.values) for term in self.terms)

    def evaluate_centred(self, centred: Array) -> Array:
        return sum(self.iter_term_values(centred), np.full(len(centred), self.intercept))

    def split_by_predictor(self, x: Array) -> dict[str, Array]:
        """Return each predictor's share of the terms: its curve, plus half of each of its interactions."""
        shares = {name: np.zeros(len(x)) for name in self.feature_map.design.formula.predictors}
        for term, effects in zip(self.terms, self.iter_term_values(x), strict=True):
            for feature in (features := self.get_features(term)):
                for name in feature.columns:
                    shares[name] += effects / (len(features) * len(feature.columns))
        return shares

    def compute_effects(self, steps: Array) -> Array:
        """Return the importance of each design column, whatever `steps`: a curve has no single slope."""
        effects = np.zeros(len(steps))
        for term in self.terms:
            effects[[feature.design_columns.start for feature in self.get_features(term)]] += term.importance
        return effects
