"""Estimate the memory that a cached result holds, and find the other results that it keeps alive."""

import gc
from collections import deque
from collections.abc import Container
from functools import cache, cached_property, partial
from itertools import islice
from types import FunctionType, MethodType, ModuleType, NoneType
from typing import NamedTuple

import numpy as np
import pandas as pd

from regkit.tables import Table
from regkit.tables.pandas_internals import list_blocks
lazy from regkit.models.model import Model

# Allowances for the objects around the arrays: of plain data, and of a result that computes tables lazily.
PLAIN_OVERHEAD_BYTES, LAZY_OVERHEAD_BYTES = 20_000, 300_000
# An object's header and its share of its parent.
OBJECT_BYTES = 100
MAX_DEPTH, MAX_CHILDREN = 6, 200
_SCALAR_TYPES = (NoneType, int, float)
_CLOSURE_TYPES = (FunctionType, MethodType, partial)


class Footprint(NamedTuple):
    size_bytes: int
    # The ids of the other cached results that this one keeps alive.
    referenced_ids: frozenset[int]


def measure_footprint(result: object, inputs: object, cached_ids: Container[int]) -> Footprint:
    """Estimate the size of `result`, without the objects in `cached_ids` and the tables that it refers to.

    `inputs` and the variables of closures are only searched for cached results, whose arrays they share.
    """
    size_bytes, overhead_bytes = 0, PLAIN_OVERHEAD_BYTES
    pending_values = deque([(result, 0, True), (inputs, 1, False)])
    visited_ids, referenced_ids = set[int](), set[int]()
    while pending_values:
        value, depth, is_counted = pending_values.popleft()
        if isinstance(value, _SCALAR_TYPES) or id(value) in visited_ids:
            continue
        visited_ids.add(id(value))
        is_lazy = _has_cached_properties(type(value))  # type: ignore[arg-type]
        if id(value) in cached_ids and not isinstance(value, str):
            referenced_ids.add(id(value))
        elif not (depth and isinstance(value, Table)):
            if is_counted:
                size_bytes += OBJECT_BYTES + _measure_own_bytes(value)
                overhead_bytes = LAZY_OVERHEAD_BYTES if is_lazy else overhead_bytes
            if depth < MAX_DEPTH:
                is_counted = is_counted and not isinstance(value, _CLOSURE_TYPES)
                pending_values += [(child, depth + 1, is_counted) for child in _list_children(value)]
    return Footprint(size_bytes + overhead_bytes, frozenset(referenced_ids))


@cache
def _has_cached_properties(value_type: type) -> bool:
    return value_type.__module__.startswith("regkit.") and any(
        isinstance(attribute, cached_property)
        for base in value_type.__mro__
        for attribute in vars(base).values()
    )


def _measure_own_bytes(value: object) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, pd.DataFrame | pd.Series):
        arrays = (block.values for block in list_blocks(value))
        return sum(array.nbytes for array in arrays)
    if isinstance(value, bytes | str):
        return len(value)
    # A model computes its residual and influence columns lazily.
    return 64 * value.sample.n if isinstance(value, Model) and value.sample.holds_all_rows else 0


def _list_children(value: object) -> list[object]:
    match value:
        case tuple() | list():
            return list(value[:MAX_CHILDREN])
        case dict():
            return list(islice(value.values(), MAX_CHILDREN))
        case FunctionType():
            return gc.get_referents(*value.__closure__ or ())
        case MethodType():
            return [value.__self__]
        case partial():
            return [value.func, *value.args, *value.keywords.values()]
        case pd.DataFrame() | pd.Series() | type() | ModuleType():
            return []
    return _list_children(getattr(value, "__dict__", ()))
