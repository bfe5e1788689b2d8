"""Schema for the terms of an additive model."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from regkit.design import Design
from regkit.storage.validation import StrictSchema, require_valid
from regkit.storage.version2.arrays import Count, FloatList, Magnitude, extract_attributes, to_vector
lazy from regkit.models.estimators.additive.equation import AdditiveEquation
lazy from regkit.models.estimators.additive.features import Feature, FeatureMap
lazy from regkit.solvers.additive.grid import Axis, GridFunction, count_nodes


class StoredAxis(StrictSchema):
    """`column` is the index of a feature, which has `knots` if it is numeric and `level_nodes` otherwise."""

    column: Count
    knots: FloatList
    level_nodes: Annotated[list[Annotated[int, Field(ge=0, lt=2**31)]], Field(fail_fast=True)]

    def to_axis(self, features: list[Feature]) -> Axis:
        require_valid(self.column < len(features), "additive.terms.axes.column")
        knots, nodes = np.array(self.knots, float), np.array(self.level_nodes, np.int32)
        # The compiled interpolation does not check its indices.
        if level_count := len(features[self.column].levels):
            is_valid = not len(knots) and len(nodes) == level_count + 2 and nodes.max() == nodes[-1]
        else:
            is_valid = not len(nodes) and len(knots) > 1 and (knots[1:] > knots[:-1]).all()
        require_valid(is_valid, "additive.terms.axes")
        return Axis(self.column, knots, nodes)


class StoredTerm(StrictSchema):
    axes: Annotated[list[StoredAxis], Field(min_length=1, max_length=2)]
    values: FloatList
    importance: Magnitude

    def to_function(self, features: list[Feature]) -> GridFunction:
        axes = tuple(axis.to_axis(features) for axis in self.axes)
        values = to_vector(self.values, count_nodes(axes), "additive.terms.values")
        return GridFunction(axes, values, self.importance, np.empty(0))


class StoredAdditive(StrictSchema):
    terms: Annotated[list[StoredTerm], Field(fail_fast=True)]
    degrees_of_freedom: Magnitude

    @classmethod
    def from_equation(cls, equation: AdditiveEquation) -> Self:
        terms = [
            StoredTerm(
                axes=[
                    StoredAxis(**extract_attributes(axis, "column", "knots", "level_nodes"))
                    for axis in term.axes
                ],
                **extract_attributes(term, "values", "importance"),
            )
            for term in equation.terms
        ]
        return cls(terms=terms, degrees_of_freedom=equation.degrees_of_freedom)

    def to_equation(self, design: Design, intercept: float) -> AdditiveEquation:
        feature_map = FeatureMap(design)
        terms = [term.to_function(feature_map.features) for term in self.terms]
        return AdditiveEquation(feature_map, intercept, terms, self.degrees_of_freedom)
