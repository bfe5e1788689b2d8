"""Find, among a panel model's predictors, a treatment that units enter and never leave."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regkit.design import ModelFrame
from regkit.design.keys import Codes, is_ordinal
from regkit.design.values import Mask
from regkit.tables.structure import Structure, detect_structure


@dataclass(frozen=True, eq=False)
class Treatment:
    """A 0/1 design column that, within each unit, never returns to 0."""

    column_index: int
    name: str
    unit: str
    time: str
    # The sorted values of `time`, and each row's index into them.
    periods: pd.Index
    period_codes: Codes
    # The rows of the units that are ever treated.
    exposed_mask: Mask
    # The first period in which any unit is treated.
    start: int
    # Whether some treated unit is still untreated in or after `start`.
    is_staggered: bool


def _find_panel_factors(model_frame: ModelFrame) -> tuple[str, str] | None:
    """Return the absorbed columns of the unit and of the time, if there are both."""
    formula, labels = model_frame.design.formula, model_frame.key_labels
    names = [factor[0] for factor in formula.absorbed if len(factor) == 1]
    if len(names) < 2:
        return None
    structure = Structure(model_frame.groups, model_frame.time)
    if not (structure.groups and structure.time):
        structure = detect_structure(model_frame.table, structure)
    names.sort(key=lambda name: len(labels[name]))
    ordered_names = [name for name in names if is_ordinal(labels[name]) and name != structure.groups]
    # Without a declared or detected time, only dates or the one numeric factor can be taken for it.
    if (time := structure.time) not in names:
        dates = [name for name in ordered_names if labels[name].dtype.kind == "M"]
        time = next(iter(dates or ordered_names[: 1 if len(names) == 2 else 0]), None)
    if time is None:
        return None
    names.remove(time)
    return structure.groups if structure.groups in names else names[-1], time


def find_treatments(model_frame: ModelFrame, estimable_mask: Mask) -> Iterator[Treatment]:
    """Yield the treatments among the design columns in `estimable_mask`."""
    rows, design = model_frame.rows, model_frame.design
    candidates = [
        index
        for index in np.flatnonzero(estimable_mask).tolist()
        if rows.x[0, index] in (0, 1) and ((rows.x[:, index] == 0) | (rows.x[:, index] == 1)).all()
    ]
    if not candidates or (panel_factors := _find_panel_factors(model_frame)) is None:
        return
    assert rows.absorbed is not None
    unit_codes, period_codes = (
        rows.absorbed[:, design.formula.absorbed.index((name,))] for name in panel_factors
    )
    periods = model_frame.key_labels[panel_factors[1]]
    for index in candidates:
        treated_mask = rows.x[:, index] == 1
        first_treated, last_untreated = np.full((2, unit_codes.max() + 1), [[len(periods)], [-1]])
        np.minimum.at(first_treated, unit_codes[treated_mask], period_codes[treated_mask])
        np.maximum.at(last_untreated, unit_codes[~treated_mask], period_codes[~treated_mask])
        switch_mask = (first_treated < len(periods)) & (last_untreated >= 0)
        if (last_untreated < first_treated).all() and switch_mask.any():
            start = int(first_treated[switch_mask].min())
            exposed_mask = (first_treated >= start) & (first_treated < len(periods))
            is_staggered = (last_untreated[exposed_mask] >= start).any() or (first_treated < start).any()
            yield Treatment(
                index,
                design.names[index],
                *panel_factors,
                periods,
                period_codes,
                exposed_mask[unit_codes],
                start,
                bool(is_staggered),
            )
