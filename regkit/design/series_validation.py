"""Check that a table supports the series variables of a formula, before any row is dropped."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from regkit.design.formula import Formula
from regkit.design.screening import build_undefined_error, find_invalid_rows
from regkit.design.timeline import GROUP_STRIDE, Timeline, Window
from regkit.design.transforms import Adstock, Saturate, SeriesTransform
from regkit.design.transforms.series import Elementwise
from regkit.design.values import Mask, fill_missing
from regkit.messages import RegkitError, _
from regkit.solvers import Array
from regkit.tables import Table


def build_timeline(formula: Formula, table: Table, time: str | None, groups: str | None) -> Timeline | None:
    """Return the timeline of `table`, or None if `formula` has no window variable."""
    for variable in formula.series_variables:
        if variable.needs_time or variable.free_parameters:
            if table.is_large:
                raise RegkitError(_("{method} needs a table that fits in memory.", method=variable.label))
            if formula.missing == "impute_multiple":
                raise RegkitError(
                    _("{option} does not apply to {other}.", option="impute_multiple", other=variable.label)
                )
    if not formula.window_variables:
        return None
    if time is None:
        message = _(
            "{name} needs the order of the rows in time. Declare the time column: {option}.",
            name=formula.window_variables[0].label,
            option='time="…"',
        )
        raise RegkitError(message, "needs_time")
    return Timeline.from_frame(table.frame, time, groups)


def validate_series(
    formula: Formula, table: Table, timeline: Timeline | None, means: Mapping[str, float]
) -> None:
    """Raise `RegkitError` for an undefined operand, a gap under `adstock` or a negative saturated value."""
    window = timeline.locate_rows(table.frame) if timeline else None
    for variable in formula.series_variables:
        frame = fill_missing(table.frame, variable.columns, means)
        for cause, name, row_mask in find_invalid_rows(
            frame, variable.operands if variable.needs_time else ()
        ):
            if cause == "undefined":
                raise _build_undefined_error(name, row_mask, table)
        stages = pairwise(variable.iter_stages(variable.evaluate(frame), {}, window))
        for call, (values, outputs) in zip(variable.chain, stages, strict=True):
            undefined_mask = np.isfinite(values[:, 0]) & ~np.isfinite(outputs[:, 0])
            if isinstance(call, Elementwise) and undefined_mask.any():
                raise _build_undefined_error(call.label, undefined_mask, table)
            if isinstance(call, Adstock) and timeline and window:
                _require_consecutive_periods(call, values[:, 0], table, timeline, window)
            if isinstance(call, Saturate) and (negative_mask := values[:, 0] < 0).any():
                message = _(
                    "{name} needs values of 0 or more, and gets a negative one at {row}.",
                    name=call.label,
                    row=table.build_row_labels([frame.index[negative_mask.argmax()]])[0],
                )
                raise RegkitError(message)


def _build_undefined_error(name: str, row_mask: Mask, table: Table) -> RegkitError:
    first_row = table.build_row_labels([table.frame.index[row_mask.argmax()]])[0]
    return build_undefined_error(name, int(row_mask.sum()), first_row)


def _require_consecutive_periods(
    call: SeriesTransform, inputs: Array, table: Table, timeline: Timeline, window: Window
) -> None:
    rows = window.order[np.isfinite(inputs[window.order])]
    keys = window.keys[rows]
    if (gap_mask := (np.diff(keys) > 1) & (np.diff(keys // GROUP_STRIDE) == 0)).any():
        message = _(
            "{name} needs a value in every period, and has none at {period}. Add the row or the value, with "
            "0 if nothing was spent; a row without a response still counts for the carry-over.",
            name=call.label,
            period=timeline.describe_period(table.frame, rows[gap_mask.argmax()], 1),
        )
        raise RegkitError(message, "absent_period")
