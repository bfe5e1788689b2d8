"""Recover the effects of absorbed factors in a form that does not depend on the solver."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from regkit.design.keys import Codes
from regkit.expressions import encode_labels
from regkit.models.prediction.absorbed_effects import LinkedSets
from regkit.solvers import Array


def find_linked_sets(codes: Sequence[Codes]) -> list[LinkedSets]:
    """Return the pairs of factors whose levels are not all linked through shared rows."""
    linked_sets = []
    for first, second in combinations(range(len(codes)), 2):
        first_size = codes[first].max() + 1
        size = first_size + codes[second].max() + 1
        edges = coo_array(
            (np.ones(len(codes[first]), bool), (codes[first], codes[second] + first_size)), (size, size)
        )
        set_count, set_indices = connected_components(edges, directed=False)
        if set_count > 1:
            linked_sets.append(
                LinkedSets((first, second), (set_indices[:first_size], set_indices[first_size:]))
            )
    return linked_sets


def normalize_effects(
    level_effects: Sequence[Array], constant: float, linked_sets: Sequence[LinkedSets]
) -> list[Array]:
    """Return the effects with `constant` in the first factor, and 0 at the first level of each other one.

    Where an earlier factor splits a factor's levels into sets, the first level of each set is 0.
    """
    effects = [values.copy() for values in level_effects]
    for index in range(len(effects) - 1, 0, -1):
        whole = LinkedSets(
            (0, index), (np.zeros(len(effects[0]), np.intp), np.zeros(len(effects[index]), np.intp))
        )
        candidates = [sets for sets in linked_sets if sets.factor_indices[1] == index]
        sets = max(candidates, key=lambda sets: sets.set_indices[1].max(), default=whole)
        shifts = effects[index][np.unique(sets.set_indices[1], return_index=True)[1]]
        effects[sets.factor_indices[0]] += shifts[sets.set_indices[0]]
        effects[index] -= shifts[sets.set_indices[1]]
    effects[0] += constant
    return effects


def format_levels(levels: pd.Index) -> dict[str, list[str]]:
    """Return the label of each of `levels` in each of the factor's columns."""
    labels = {}
    for name, column in levels.to_frame(index=False).items():
        codes, column_labels = encode_labels(column)
        labels[str(name)] = np.array(column_labels, object)[codes].tolist()
    return labels
