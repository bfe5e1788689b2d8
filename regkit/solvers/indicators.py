"""A design matrix that stores the indicator columns of one wide factor as a code for each row.

The least-squares solver takes that factor out by its level means, at a cost that does not depend on the
product of rows and levels. Any other NumPy operation sees the dense matrix, which is built on first use.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from regkit.solvers.moments import Array, Moments, centre_columns

# Rows of a product are completed in batches of this many cells, which stay in the CPU cache.
BATCH_CELLS = 100_000


@dataclass(frozen=True, eq=False)
class IndicatorMatrix(NDArrayOperatorsMixin):
    """The columns `other_columns`, with `width` indicator columns inserted at the index `start`."""

    other_columns: Array
    # The index of each row's indicator; `width` for the reference level, which has none.
    codes: NDArray[np.intp]
    start: int
    width: int

    ndim, dtype = 2, np.dtype(float)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.other_columns.shape[1] + self.width

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def dense(self) -> Array:
        return self._build_columns(np.arange(self.shape[1]))

    def _build_columns(self, indices: NDArray[np.intp]) -> Array:
        matrix, offsets = np.zeros((len(self), len(indices)), order="F"), indices - self.start
        is_indicator = (offsets >= 0) & (offsets < self.width)
        matrix[:, ~is_indicator] = self.other_columns[
            :, (indices - self.width * (offsets >= 0))[~is_indicator]
        ]
        positions = np.flatnonzero(is_indicator)
        # The selection has one row for each level, with a 1 in each column that asks for it.
        selection = csr_array(
            (np.ones(len(positions)), (offsets[positions], positions)), (self.width + 1, len(indices))
        )
        matrix[selection[self.codes].nonzero()] = 1
        return matrix

    def slice_rows(self, rows: Any) -> Any:
        """Return the matrix of `rows`, which is a view of the dense matrix if that exists."""
        if "dense" in vars(self):
            return self.dense[rows]
        return replace(self, other_columns=self.other_columns[rows], codes=self.codes[rows])

    def __getitem__(self, key: Any) -> Any:
        """Return a dense result, building only the selected rows or columns."""
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        if "dense" in vars(self) or rows is None or columns is None:
            return self.dense[key]
        if isinstance(rows, slice) and len(range(len(self))[rows]) == len(self):
            indices = np.arange(self.shape[1])[columns]
            if indices.size == self.shape[1]:
                return self.dense[key]
            return self._build_columns(indices.ravel()).reshape(len(self), *indices.shape)[rows]
        if np.ndim(rows) == 0 and not isinstance(rows, slice):
            return self.slice_rows([rows]).dense[0, columns]
        return self.slice_rows(rows).dense[:, columns] if isinstance(columns, slice) else self.dense[key]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.dense, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        operands = [value.dense if isinstance(value, IndicatorMatrix) else value for value in inputs]
        return getattr(ufunc, method)(*operands, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self.dense, name)

    def _split(self, values: Array) -> tuple[Array, Array]:
        """Split `values`, which has one row for each column, into the others' and the factor's."""
        span = slice(self.start, self.start + self.width)
        return np.delete(values, span, axis=0), values[span]

    def multiply_centred(self, centre: Array, remainder: Array, right: Array) -> Array:
        """Return (this matrix − `centre` − `remainder`) @ `right`, where `right` has one or two axes."""
        (other_centre, shares), (other_right, level_right) = self._split(centre), self._split(right)
        other_remainder, share_remainder = self._split(remainder)
        centred = np.ones((len(self), len(other_centre) + 1))
        np.subtract(self.other_columns - other_centre, other_remainder, out=centred[:, :-1])
        product: Array = centred @ np.concatenate([other_right, [-(shares + share_remainder) @ level_right]])
        level_right = np.concatenate([level_right, np.zeros_like(level_right[:1])])
        batch_size = max(BATCH_CELLS // max(level_right[0].size, 1), 1)
        for start in range(0, len(self), batch_size):
            product[start : start + batch_size] += level_right[self.codes[start : start + batch_size]]
        return product

    def _sum_levels(self, values: Array, weights: Array | None) -> tuple[Array, Array]:
        """Return each level's weight and weighted sums of `values`, with the reference level last."""
        entries = np.ones(len(self)) if weights is None else weights
        indicators = csr_array((entries, self.codes, np.arange(len(self) + 1)), (len(self), self.width + 1))
        return np.bincount(self.codes, entries, self.width + 1), indicators.T @ values

    def _order_columns(self) -> NDArray[np.intp]:
        """Return the position of each column of [x y] in [other columns, y, indicators]."""
        count = self.other_columns.shape[1] + 1
        return np.insert(np.arange(count), self.start, np.arange(count, count + self.width))

    def compute_moments(self, y: Array, weights: Array | None) -> Moments:
        z, origin, offset, total_weight = centre_columns(self.other_columns, y, weights)
        _roots, sums = self._sum_levels(z, None if weights is None else np.sqrt(weights))
        level_weights = np.bincount(self.codes, weights, self.width + 1)[:-1]
        shares, order = level_weights / total_weight, self._order_columns()
        cross_products = np.block(
            [[z.T @ z, sums[:-1].T], [sums[:-1], np.diag(level_weights) - np.outer(shares, level_weights)]]
        )
        origin, offset = np.append(origin, np.zeros(self.width)), np.append(offset, shares)
        return Moments(
            len(y), total_weight, origin[order], offset[order], cross_products[np.ix_(order, order)]
        )

    def compress(self, y: Array, weights: Array | None, centre: Array) -> Array:
        """Return a few rows with the same cross-products as the weighted rows of [1, [x y] − `centre`].

        They are the level means, then the triangular factor of the deviations from those means.
        """
        other_centre, shares = self._split(centre)
        z = np.column_stack([self.other_columns, y]) - other_centre
        level_weights, sums = self._sum_levels(z, weights)
        means = sums / np.where(level_weights > 0, level_weights, 1)[:, None]
        z -= means[self.codes]
        within_rows = np.linalg.qr(z if weights is None else z * np.sqrt(weights)[:, None], mode="r")
        level_rows = np.hstack([means, np.eye(self.width + 1, self.width) - shares])[:, self._order_columns()]
        within_rows = np.pad(within_rows, ((0, 0), (0, self.width)))[:, self._order_columns()]
        return np.vstack(
            [
                np.insert(level_rows, 0, 1, axis=1) * np.sqrt(level_weights)[:, None],
                np.insert(within_rows, 0, 0, axis=1),
            ]
        )
