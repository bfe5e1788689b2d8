"""Recognise a Dask DataFrame without importing Dask."""

import sys


def is_dask_frame(data: object) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame)
