"""Tukey's adjustment of pairwise comparisons.

SciPy's `studentized_range` integrates each value adaptively, in tens of milliseconds, and a factor of 30
levels has 435 pairs. Here both integrals use a fixed trapezoid rule, with an absolute error under 1e-8.
"""

from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize.elementwise import find_root
from scipy.special import gammainccinv, gammaincinv, ndtr, stdtr, stdtrit

from regkit.solvers import Array

# The range of standard normal variables exceeds this with a probability under 1e-40.
MAX_RANGE = 21.0
TAIL_PROBABILITY = 1e-14


@lru_cache(maxsize=16)
def _tabulate_range_tail(mean_count: int) -> CubicSpline:
    """Return the logarithm of P(range > w) for `mean_count` standard normal variables, as a function of w."""
    ranges, maxima = np.linspace(0, MAX_RANGE, 600), np.linspace(-8, 18, 261)
    densities = np.exp(-(maxima**2) / 2) * ndtr(maxima) ** (mean_count - 1)
    with np.errstate(divide="ignore"):
        log_inside = np.log1p(-ndtr(maxima - ranges[:, None]) / ndtr(maxima))
    return CubicSpline(ranges, np.log(-np.expm1((mean_count - 1) * log_inside) @ densities / densities.sum()))


def compute_tukey_p_values(t: Array, df: Array, mean_count: int) -> Array:
    """Return the probability that the largest |t| among all pairs of `mean_count` means exceeds each `t`."""
    shape = df / 2
    # The grid covers the logarithm of s² / σ², which is gamma distributed.
    low, high = (np.log(invert(shape, TAIL_PROBABILITY) / shape) for invert in (gammaincinv, gammainccinv))
    log_variances = np.linspace(low, high, 400)
    densities = np.exp(shape * (log_variances - np.expm1(log_variances)))
    ranges = np.minimum(np.sqrt(2) * np.abs(t) * np.exp(log_variances / 2), MAX_RANGE)
    p_values = np.average(np.exp(_tabulate_range_tail(mean_count)(ranges)), axis=0, weights=densities)
    # Far in the tail, the unadjusted and Bonferroni p-values are tighter than the quadrature.
    unadjusted = 2 * stdtr(df, -np.abs(t))
    return np.clip(p_values, unadjusted, np.minimum(unadjusted * mean_count * (mean_count - 1) / 2, 1))


def compute_tukey_critical_values(level: float, df: Array, mean_count: int) -> Array:
    """Return the multiples of the standard errors that give simultaneous coverage `level`."""
    distinct_df, indices = np.unique(df, return_inverse=True)
    bracket = (np.zeros_like(distinct_df), stdtrit(distinct_df, 1 - (1 - level) / mean_count**2))
    result = find_root(
        lambda t, df: compute_tukey_p_values(t, df, mean_count) - (1 - level),
        bracket,
        args=(distinct_df,),
        tolerances={"xrtol": 1e-10},
    )
    return np.asarray(result.x[indices])
