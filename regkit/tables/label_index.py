"""The pandas indices of result tables. Building one costs more than the arithmetic of a small fit."""

from collections.abc import Collection
from functools import lru_cache

import pandas as pd

MAX_CACHED_LABELS = 1_000


def build_label_index(labels: Collection[str], name: str | None = None) -> pd.Index:
    """Return a new `Index` of `labels`, whose read-only values may be shared with earlier results."""
    if len(labels) > MAX_CACHED_LABELS:
        return pd.Index(list(labels), name=name)
    return _build_shared_index(tuple(labels), name).view()


@lru_cache(maxsize=128)
def _build_shared_index(labels: tuple[str, ...], name: str | None) -> pd.Index:
    return pd.Index(list(labels), name=name)
