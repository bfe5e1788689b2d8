"""Validate scikit-learn's arguments, and convert them to regkit's."""

from collections.abc import Container
from numbers import Real
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    check_consistent_length,
    column_or_1d,
    validate_data,
)

from regkit.limits import check_cell_count
from regkit.solvers import Array
from regkit.tables.label_index import build_label_index
from regkit.tables.pandas_internals import list_column_names
lazy from regkit.io.inputs import convert_foreign_frame

TRANSPOSED_ROWS = 256


def validate_features(regressor: Any, features: Any, *, reset: bool) -> pd.DataFrame:
    """Return `features` as a frame. With `reset`, record their count and names in `regressor`.

    A frame keeps its column types. Columns without names are called x0, x1, … With `reset`, an array is not
    checked for infinite values: see `reject_infinite_values`.
    """
    frame = features if isinstance(features, pd.DataFrame) else convert_foreign_frame(features)
    # For the two usual inputs, `validate_data` would cost a tenth of the fit and find nothing.
    if reset and frame is not None and frame.columns.inferred_type == "string" and frame.columns.is_unique:
        regressor.feature_names_in_ = np.array(list_column_names(frame), dtype=object)
        regressor.n_features_in_ = frame.shape[1]
        return frame
    if frame is not None:
        validate_data(regressor, frame, reset=reset, skip_check_array=True)
        return frame.set_axis(_build_feature_index(regressor), axis=1)
    if (
        reset
        and type(features) is np.ndarray
        and features.dtype == np.float64
        and features.ndim == 2
        and features.size
    ):
        vars(regressor).pop("feature_names_in_", None)
        regressor.n_features_in_ = features.shape[1]
    else:
        features = validate_data(
            regressor, features, reset=reset, accept_sparse="csr", dtype=float, ensure_all_finite="allow-nan"
        )
        if not isinstance(features, np.ndarray):
            # A sparse matrix, which is what `OneHotEncoder` gives by default.
            check_cell_count(*features.shape)
            features = features.toarray()
    # The model reads its training rows lazily, so it must not see later writes to `features`.
    array = _copy_by_columns(features) if reset else features
    return pd.DataFrame(array, columns=_build_feature_index(regressor), copy=False)


def _copy_by_columns(array: Array) -> Array:
    """Return a column-major copy of `array`. Transposing a few rows at a time keeps them in the CPU cache."""
    if array.flags.f_contiguous:
        return array.copy(order="F")
    copy = np.empty(array.shape, order="F")
    for start in range(0, len(array), TRANSPOSED_ROWS):
        copy[start : start + TRANSPOSED_ROWS] = array[start : start + TRANSPOSED_ROWS]
    return copy


def _build_feature_index(regressor: Any) -> pd.Index:
    names = getattr(regressor, "feature_names_in_", None)
    return build_label_index([f"x{i}" for i in range(regressor.n_features_in_)] if names is None else names)


def reject_infinite_values(features: Any) -> None:
    """Raise `ValueError` if `features` is an array with an infinite value, as scikit-learn does."""
    if isinstance(features, np.ndarray) and features.dtype == np.float64:
        assert_all_finite(features, allow_nan=True, input_name="X")


def validate_response(y: Any, row_count: int) -> Array:
    """Return a copy of `y` as `row_count` finite floats."""
    response: Array
    if isinstance(y, np.ndarray | pd.Series) and y.dtype == np.float64 and y.shape == (row_count,):
        response = np.array(y.to_numpy() if isinstance(y, pd.Series) else y)
        if np.isfinite(response).all():
            return response
    response = check_array(y, ensure_2d=False, dtype=float, copy=True, input_name="y")
    if response.ndim > 1:
        response = column_or_1d(response, warn=True)
    check_consistent_length(range(row_count), response)
    return response


def validate_weights(sample_weight: Any, row_count: int) -> Array:
    """Return `sample_weight` as `row_count` non-negative floats, of which at least one is positive."""
    if isinstance(sample_weight, Real):
        sample_weight = np.full(row_count, sample_weight)
    weights = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=float,
        copy=True,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (row_count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {row_count} rows.")
    if not weights.any():
        raise ValueError("sample_weight is zero for all rows: at least one weight must be non-zero.")
    return cast("Array", weights)


def build_fold_labels(cv: Any, features: pd.DataFrame, y: Array, groups: Any) -> np.ndarray:
    """Return the fold index of each row under `cv`, a splitter or an iterable of (train, test) indices."""
    labels, test_counts = np.zeros(len(y), dtype=np.intp), np.zeros(len(y), dtype=np.intp)
    is_partition = True
    for fold_index, (train_rows, test_rows) in enumerate(check_cv(cv).split(features, y, groups)):
        labels[test_rows] = fold_index
        test_counts[test_rows] += 1
        is_partition &= len(train_rows) + len(test_rows) == len(y)
    if not is_partition or (test_counts != 1).any():
        raise ValueError(
            "cv must test each row once and train on all the others, as KFold does. "
            "For folds that run forward in time, set the parameter time instead."
        )
    return labels


def make_unique_name(name: str, columns: Container[str]) -> str:
    """Return `name`, with underscores appended until it is not among `columns`."""
    while name in columns:
        name += "_"
    return name
