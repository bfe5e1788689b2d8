"""Products and sums in twice the working precision, on any platform."""

import numpy as np

from regkit.solvers.moments import Array


def _split_significand(a: Array) -> tuple[Array, Array]:
    """Split `a` into high and low parts whose pairwise products are exact (Veltkamp's splitting)."""
    scaled = a * (2.0**27 + 1)
    high = scaled - (scaled - a)
    return high, a - high


def subtract_exactly(a: Array, b: Array) -> tuple[Array, Array]:
    """Return the rounded `a` − `b` and its rounding error (Knuth's two-sum)."""
    difference = a - b
    b_virtual = a - difference
    return difference, (a - (difference + b_virtual)) + (b_virtual - b)


def multiply_exactly(a: Array, b: Array) -> Array:
    """Return the rounded products, followed along the first axis by their rounding errors (Dekker 1971)."""
    product = a * b
    (a1, a2), (b1, b2) = _split_significand(a), _split_significand(b)
    return np.concatenate([product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2])


def sum_exactly(terms: Array) -> tuple[Array, Array]:
    """Sum `terms` along the first axis into an exact part and a small remainder.

    See Rump, Ogita and Oishi (2008).
    """
    sigma = np.ldexp(1.0, np.frexp(np.abs(terms).max(axis=0) * (len(terms) + 2))[1])
    high_parts = (sigma + terms) - sigma
    return high_parts.sum(axis=0), (terms - high_parts).sum(axis=0)
