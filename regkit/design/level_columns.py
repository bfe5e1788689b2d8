"""The matrix columns that encode the levels of each factor."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regkit.design.encoding import ColumnComponent, Design
from regkit.design.formula import Variable


class LevelColumns(NamedTuple):
    """The columns that multiply the indicators of one factor's levels by the same other components."""

    # The column index of each level. The reference level has none under treatment coding.
    columns: NDArray[np.intp]
    omits_reference: bool
    is_main_effect: bool
    # The index of the column of the other components alone, if there is one.
    base_column: int | None


def list_factor_columns(design: Design) -> dict[Variable, list[LevelColumns]]:
    """Return the groups of level columns of each factor, with its main effect first if it has one."""
    if not design.levels:
        return {}
    groups: dict[Variable, dict[frozenset[ColumnComponent], list[int]]] = {}
    for column_index, column in enumerate(design.columns):
        for variable, level in column:
            if isinstance(level, str):
                other_components = frozenset(column) - {(variable, level)}
                groups.setdefault(variable, {}).setdefault(other_components, []).append(column_index)
    column_indices = {frozenset(column): index for index, column in enumerate(design.columns)}
    return {
        variable: [
            LevelColumns(
                np.array(columns),
                len(columns) < len(design.levels[variable]),
                not other_components,
                column_indices.get(other_components),
            )
            for other_components, columns in factor_groups.items()
            if len(design.levels[variable]) - len(columns) in (0, 1)
        ]
        for variable, factor_groups in groups.items()
    }
