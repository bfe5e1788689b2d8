"""Schema for the effects of absorbed factors."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from regkit.design import Formula
from regkit.models.prediction.absorbed_effects import AbsorbedEffects, FactorEffects, LinkedSets
from regkit.storage.validation import StrictSchema, require_valid
from regkit.storage.version2.arrays import Count, FloatList, Levels, Positive, extract_attributes, to_vector

_CountList = Annotated[list[Count], Field(fail_fast=True)]


class StoredFactorEffects(StrictSchema):
    labels: dict[str, Levels]
    effects: FloatList
    weights: Annotated[list[Positive], Field(fail_fast=True)]

    def to_factor(self) -> FactorEffects:
        require_valid(
            {len(labels) for labels in self.labels.values()} == {len(self.effects)}, "absorbed.labels"
        )
        weights = to_vector(self.weights, len(self.effects), "absorbed.weights")
        factor = FactorEffects(self.labels, np.array(self.effects), weights)
        require_valid(factor.levels.is_unique, "absorbed.labels")
        return factor


class StoredLinkedSets(StrictSchema):
    factors: tuple[Count, Count]
    sets: tuple[_CountList, _CountList]

    def to_linked_sets(self, level_counts: dict[int, int]) -> LinkedSets:
        require_valid(
            [*map(level_counts.get, self.factors)] == [*map(len, self.sets)], "absorbed.linked_sets"
        )
        return LinkedSets(self.factors, (np.array(self.sets[0]), np.array(self.sets[1])))


class StoredAbsorbedEffects(StrictSchema):
    factors: list[StoredFactorEffects]
    linked_sets: list[StoredLinkedSets]

    @classmethod
    def from_effects(cls, absorbed: AbsorbedEffects) -> Self:
        return cls(
            factors=[
                StoredFactorEffects(**extract_attributes(factor, "labels", "effects", "weights"))
                for factor in absorbed.factors
            ],
            linked_sets=[
                StoredLinkedSets(
                    factors=sets.factor_indices,
                    sets=(sets.set_indices[0].tolist(), sets.set_indices[1].tolist()),
                )
                for sets in absorbed.linked_sets
            ],
        )

    def to_effects(self, formula: Formula) -> AbsorbedEffects:
        require_valid(tuple(tuple(factor.labels) for factor in self.factors) == formula.absorbed, "absorbed")
        level_counts = dict(enumerate(len(factor.effects) for factor in self.factors))
        return AbsorbedEffects(
            [factor.to_factor() for factor in self.factors],
            [sets.to_linked_sets(level_counts) for sets in self.linked_sets],
        )
