"""Tables larger than memory, processed one partition at a time with Dask, which is imported on demand."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from regkit.messages import get_language, use_language
from regkit.partitioned.dask_frames import is_dask_frame
from regkit.tables import Table, wrap_table
lazy from regkit.partitioned.engine import get_empty_frame
lazy from regkit.partitioned.table import read_blocks

__all__ = ["as_any_table", "is_dask_frame", "map_partitions"]


def as_any_table(data: Any) -> Table:
    """Convert `data` like `wrap_table`, but also accept a Dask DataFrame."""
    if not is_dask_frame(data):
        return wrap_table(data)
    return read_blocks(data)


def map_partitions(function: Callable[[pd.DataFrame], pd.DataFrame], frame: Any) -> Any:
    """Apply `function` lazily to each partition of the Dask DataFrame `frame`, in the current language."""
    return frame.map_partitions(
        partial(_call_in_language, get_language(), function), meta=function(get_empty_frame(frame))
    )


def _call_in_language(
    language: str, function: Callable[[pd.DataFrame], pd.DataFrame], frame: pd.DataFrame
) -> pd.DataFrame:
    with use_language(language):
        return function(frame)
