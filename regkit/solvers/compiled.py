"""numba decorators and helpers for the solvers' kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from regkit.solvers.numba_internals import compile_cached

# Kernels are serial and release the GIL: numba's parallel layer aborts the process if two user sessions use
# it concurrently. Sums may be reordered for vectorisation, but NaN and infinity keep their semantics.
_NJIT_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
_FASTMATH_FLAGS = {"reassoc", "contract", "nsz"}


def compile_strict(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` with floating-point operations evaluated in source order."""
    return compile_cached(function, **_NJIT_OPTIONS, fastmath=False, allocates=True)


def compile_vectorised(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` with floating-point reordering allowed.

    `function` must not allocate an array.
    """
    return compile_cached(function, **_NJIT_OPTIONS, fastmath=_FASTMATH_FLAGS, allocates=False)


def as_readonly_contiguous(array: np.ndarray) -> np.ndarray:
    """Return `array` as a contiguous read-only view, so that a kernel is compiled for one array type only."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@compile_strict
def centre_value(value: float, origin: float, offset: float) -> float:
    """Return (`value` − `origin`) − `offset`, in that order even inside a vectorised kernel.

    The order matters because the first subtraction is exact.
    """
    return (value - origin) - offset
