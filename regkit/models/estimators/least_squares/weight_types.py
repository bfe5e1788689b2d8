"""Weights that count rows, and say nothing about their variance: frequency and sampling weights."""

from typing import cast

import numpy as np

from regkit.design import Block, ModelFrame
from regkit.messages import RegkitError, _
from regkit.solvers import Array

MIN_RESAMPLED_ROWS = 20_000


def validate_frequencies(model_frame: ModelFrame) -> None:
    """Raise `RegkitError` unless every weight of `model_frame` is a whole number."""
    if fractions := model_frame.reduce(_find_first_fraction, list.__add__):
        message = _(
            "Frequency weights count rows, but {name} holds {value:6}. For the weights of a survey, use "
            "{option}.",
            name=model_frame.weights,
            value=fractions[0],
            option='weight_type="sampling"',
        )
        raise RegkitError(message)


def _find_first_fraction(block: Block) -> list[float]:
    assert block.weights is not None
    return list(block.weights[np.abs(block.weights - block.weights.round()) > 1e-9 * block.weights][:1])


def resample_by_weight(weights: Array) -> np.ndarray:
    """Return row indices in which each row recurs in proportion to its weight, by systematic sampling."""
    cumulative_weights, count = np.cumsum(weights), max(len(weights), MIN_RESAMPLED_ROWS)
    return cast(
        "np.ndarray",
        np.searchsorted(cumulative_weights, (np.arange(count) + 0.5) * cumulative_weights[-1] / count),
    )
