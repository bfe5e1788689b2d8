"""The recovered effects of absorbed factors, and their application to new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from regkit.design.keys import Codes
from regkit.design.screening import describe_cause
from regkit.expressions import encode_labels
from regkit.messages import _
from regkit.models.prediction.new_rows import RowRemarks, match_levels
from regkit.solvers import Array


@dataclass(frozen=True, eq=False)
class FactorEffects:
    """One absorbed factor. The arrays have one entry for each level."""

    # The label of each level in each of the factor's columns.
    labels: dict[str, list[str]]
    # The departure from the average level, and the total training weight.
    effects: Array
    weights: Array

    @property
    def name(self) -> str:
        return ":".join(self.labels)

    @cached_property
    def levels(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays(list(self.labels.values()))

    def match_rows(self, frame: pd.DataFrame, remarks: RowRemarks) -> Codes:
        """Return the level of each row of `frame`. A row with none gets -1, and is rejected."""
        column_codes = []
        for name, known_labels in zip(self.labels, self.levels.levels, strict=True):
            codes, labels = encode_labels(pd.Series(match_levels(frame[name], tuple(known_labels.tolist()))))
            remarks.reject_rows((codes < 0) & ~remarks.rejected_mask, describe_cause("missing", name))
            column_codes.append(np.append(known_labels.get_indexer(pd.Index(labels, "str")), -1)[codes])
        rows = pd.MultiIndex(self.levels.levels, column_codes, verify_integrity=False)
        level_codes = self.levels.get_indexer(rows)
        message = _("the model has no effect for this level of {name}", name=self.name)
        remarks.reject_rows((level_codes < 0) & ~remarks.rejected_mask, message)
        return cast("Codes", level_codes)


@dataclass(frozen=True, eq=False)
class LinkedSets:
    """For two factors, by index, the connected set of each level. Effects compare within one set only."""

    factor_indices: tuple[int, int]
    set_indices: tuple[Codes, Codes]


@dataclass(frozen=True, eq=False)
class AbsorbedEffects:
    factors: Sequence[FactorEffects]
    # The pairs of factors whose levels fall into several sets.
    linked_sets: Sequence[LinkedSets]

    def evaluate_rows(self, frame: pd.DataFrame, remarks: RowRemarks) -> tuple[Array, Array]:
        """Return the sum of each row's effects, and its approximate variance as a multiple of σ²."""
        codes = [factor.match_rows(frame, remarks) for factor in self.factors]
        for sets in self.linked_sets:
            first, second = (
                indices[codes[index]]
                for index, indices in zip(sets.factor_indices, sets.set_indices, strict=True)
            )
            message = _(
                "no fitted rows link its levels of {names}, so their joint effect is unknown",
                names=[self.factors[index].name for index in sets.factor_indices],
            )
            remarks.reject_rows((first != second) & ~remarks.rejected_mask, message)
        parts = [(f.effects[rows], 1 / f.weights[rows]) for f, rows in zip(self.factors, codes, strict=True)]
        offsets, variances = np.sum(parts, axis=0)
        return offsets, variances
