"""Means and centred cross-products: the sufficient statistics of every linear model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def centre_columns(x: Array, y: Array, weights: Array | None) -> tuple[Array, Array, Array, float]:
    """Centre the columns [x y] and scale each row by √weight.

    Return that matrix, the origin (the first row), the mean's offset from the origin, and the total
    weight. Differences from a data row are exact for timestamps, and exactly zero for a constant column.
    """
    n, k = x.shape
    origin = np.concatenate([x[0], y[:1]])
    z = np.empty((n, k + 1), order="C" if k > 1 and x.strides[1] < x.strides[0] else "F")
    np.subtract(x, origin[:k], out=z[:, :k])
    np.subtract(y, origin[k], out=z[:, k])
    total_weight = float(n if weights is None else weights.sum())
    offset = (np.ones(n) if weights is None else weights) @ z / total_weight
    z -= offset
    if weights is not None:
        z *= np.sqrt(weights)[:, None]
    return z, origin, offset, total_weight


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted moments of the columns [x y], with the response last. `a + b` merges two sets of rows."""

    n: int
    total_weight: float
    # The mean is `origin + offset`, so that a large mean does not round the difference between two blocks.
    origin: Array
    offset: Array
    # Σ w (z − mean)(z − mean)'
    cross_products: Array

    @classmethod
    def from_arrays(cls, x: Array, y: Array, weights: Array | None = None) -> Moments:
        """Compute the moments of [x y], which must have at least one row."""
        with np.errstate(over="ignore", invalid="ignore"):
            z, origin, offset, total_weight = centre_columns(x, y, weights)
            return cls(len(y), total_weight, origin, offset, z.T @ z)

    @property
    def mean(self) -> Array:
        return self.origin + self.offset

    def __add__(self, other: Moments) -> Moments:
        # Chan, Golub and LeVeque's pairwise update.
        total_weight = self.total_weight + other.total_weight
        mean_difference = (other.origin - self.origin) + (other.offset - self.offset)
        cross_products = mean_difference[:, None] * (
            mean_difference * (self.total_weight * other.total_weight / total_weight)
        )
        cross_products += self.cross_products
        cross_products += other.cross_products
        return Moments(
            self.n + other.n,
            total_weight,
            self.origin,
            self.offset + mean_difference * (other.total_weight / total_weight),
            cross_products,
        )
