"""The solver's columns, derived from a design: numbers as they are, and each factor as its level indices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regkit.design import Design, Variable
from regkit.design.encoding import UNSEEN_CODE
from regkit.design.formula import get_variable_columns
from regkit.solvers import Array


@dataclass(frozen=True)
class Feature:
    """One input of the additive model. `variables` has several entries for a product of columns."""

    label: str
    variables: tuple[Variable, ...]
    design_columns: range
    # Empty for a numeric feature.
    levels: tuple[str, ...] = ()

    @cached_property
    def columns(self) -> list[str]:
        """The table columns that the feature reads."""
        return list({name: None for variable in self.variables for name in get_variable_columns(variable)})


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """The features of `design`. Unless it is compact, its indicator columns need decoding."""

    design: Design

    @cached_property
    def features(self) -> list[Feature]:
        design, features = self.design, []
        for term, (label, columns) in zip(design.formula.terms, design.term_columns.items(), strict=True):
            if len(term) == 1 and term[0] in design.levels:
                features.append(Feature(label, term, columns, design.levels[term[0]]))
            else:
                features += [Feature(design.names[j], term, range(j, j + 1)) for j in columns]
        return features

    def encode(self, x: Array) -> Array:
        """Return the matrix of the features, given the design matrix `x`."""
        if self.design.formula.is_compact or not self.design.levels:
            return x
        encoded = np.empty((len(x), len(self.features)), order="F")
        for column, feature in zip(encoded.T, self.features, strict=True):
            values = x[:, feature.design_columns.start : feature.design_columns.stop]
            if feature.levels:
                # An unseen level is encoded as the shares of the known ones.
                indices = values @ np.arange(len(feature.levels))[-values.shape[1] :]
                column[:] = np.where((values % 1).any(axis=1), UNSEEN_CODE, indices)
            else:
                column[:] = values[:, 0]
        return encoded
