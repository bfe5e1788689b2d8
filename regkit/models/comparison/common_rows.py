"""Find the rows that several models can all use."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from regkit.design import ModelFrame
from regkit.design.keys import find_singletons
from regkit.expressions import build_unknown_column_error, evaluate_expression
from regkit.messages import RegkitError, _
from regkit.models.prediction.response_scale import ResponseScale
from regkit.models.validation.refit import RowSubset
from regkit.tables.structure import Structure
lazy from regkit.design.partitioned.common_rows import restrict_to_common_rows


def find_common_rows(models: Mapping[str, ModelFrame], structure: Structure) -> Sequence[RowSubset]:
    """Return, for each model, the rows of its table that all `models` use, matched by index label.

    Rows with a missing value in a column of `structure` are excluded.
    """
    model_frames = list(models.values())
    if any(model_frame.source_table.is_large for model_frame in model_frames):
        _check_responses(
            models,
            [ResponseScale.from_expression(s.design.formula.response).base_expression for s in model_frames],
            operator.eq,
        )
        return restrict_to_common_rows(model_frames, structure)
    frames, usable_masks = (
        [model_frame.table.frame for model_frame in model_frames],
        [model_frame.used_mask for model_frame in model_frames],
    )
    for name in filter(None, (structure.groups, structure.time)):
        for model_index, frame in enumerate(frames):
            if name not in frame.columns:
                raise build_unknown_column_error(str(name), frame.columns)
            usable_masks[model_index] = usable_masks[model_index] & frame[name].notna().to_numpy()
    if all(frame.index.equals(frames[0].index) for frame in frames):
        row_positions = [np.flatnonzero(np.logical_and.reduce(usable_masks))] * len(frames)
    elif all(frame.index.is_unique for frame in frames):
        indexes = [frame.index[rows] for frame, rows in zip(frames, usable_masks, strict=True)]
        common_index = reduce(lambda first, second: first[first.isin(second)], indexes)
        row_positions = [frame.index.get_indexer(common_index) for frame in frames]
    else:
        raise RegkitError(
            _("The models come from different tables, whose index does not tell the rows apart.")
        )
    row_positions = _drop_singletons(model_frames, row_positions)
    if len(row_positions[0]) < 3:
        raise RegkitError(_("The models have fewer than 3 rows in common, so they cannot be compared."))

    responses = [
        evaluate_expression(
            ResponseScale.from_expression(model_frame.design.formula.response).base_expression, frame
        )[rows]
        for model_frame, frame, rows in zip(model_frames, frames, row_positions, strict=True)
    ]
    _check_responses(models, responses, np.array_equal)
    return row_positions


def _drop_singletons(model_frames: Sequence[ModelFrame], row_positions: list[Any]) -> list[Any]:
    """Remove from each model's `row_positions` the rows that are alone in a level that any model absorbs."""
    factor_codes = [
        codes
        for model_frame, rows in zip(model_frames, row_positions, strict=True)
        if model_frame.rows.absorbed is not None
        for codes in model_frame.rows.absorbed[np.cumsum(model_frame.used_mask)[rows] - 1].T
    ]
    if not factor_codes:
        return row_positions
    singletons = np.concatenate(find_singletons(factor_codes))
    return [np.delete(rows, singletons) for rows in row_positions]


def _check_responses(
    models: Mapping[str, ModelFrame], responses: list[Any], are_equal: Callable[..., bool]
) -> None:
    """Raise `RegkitError` unless all `responses` equal the first according to `are_equal`."""
    for name, values in zip(models, responses, strict=True):
        if not are_equal(values, responses[0]):
            message = _(
                "{first} and {second} do not explain the same values of the response, so they cannot be "
                "compared.",
                first=next(iter(models)),
                second=name,
            )
            raise RegkitError(message, "different_responses")
