"""The numerical definitions of the functions that are not NumPy ufuncs. They follow R."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]


def select_values(condition: Array, if_true: Array, if_false: Array) -> Array:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, if_true, if_false))


def round_values(values: Array, digits: Array | float = 0.0) -> Array:
    """Round to the nearer candidate in float64, and a tie to the even one, as R 4 does: 0.15 gives 0.1."""
    scale, magnitudes = 10.0 ** np.floor(np.add(digits, 0.5)), np.abs(values)
    scaled = magnitudes * scale
    lower, upper = np.floor(scaled) / scale, np.ceil(scaled) / scale
    excess = (magnitudes - lower) - (upper - magnitudes)
    is_lower = (excess < 0) | ((excess == 0) & (np.floor(scaled) % 2 == 0))
    rounded = np.where(scale == 0, 0.0, np.copysign(np.where(is_lower, lower, upper), values) + 0.0)
    return np.where(scaled >= 2**53, values, rounded)


NUMERIC_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "ifelse": select_values,
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
    "round": round_values,
    "pi": partial(np.array, np.pi),
}
