"""LMG decomposition of R²: each term's sequential gain, averaged over the orderings of the terms.

Lindeman, Merenda and Gold (1980). An interaction enters only after the terms that it contains, so that the
shares are invariant to shifts of the variables.
"""

from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.messages import RegkitError, _
from regkit.models.inference.linear_fit import LinearFit
from regkit.progress import report_progress
from regkit.solvers import Array

MAX_EXACT_TERMS = 14
MAX_COLUMNS = 1000
# Limits on the array elements in memory, and on the floating-point operations for sampled orderings.
MAX_BATCH_CELLS = 4_000_000
MAX_SAMPLING_OPERATIONS = 2e9
MIN_ORDERINGS, MAX_ORDERINGS = 20, 4000
GIBBS_SWEEPS = 100


def compute_r2_shares(fit: LinearFit) -> pd.DataFrame:
    """Return each term's `r2_share`, which sum to R², and its standard error `sampling_error`.

    `sampling_error` is 0 if all orderings were enumerated.
    """
    design = fit.design
    if sum(design.term_widths) > MAX_COLUMNS:
        raise RegkitError(_("Shares of R² are limited to {limit} coefficients.", limit=MAX_COLUMNS))
    columns, terms = _build_normalized_columns(fit), [set(term) for term in design.formula.terms]
    containment = np.array([[other_term < term for other_term in terms] for term in terms], dtype=bool)
    if len(terms) <= 4 or (
        len(terms) <= MAX_EXACT_TERMS and 2 ** len(terms) * columns.size <= 10 * MAX_BATCH_CELLS
    ):
        shares, sampling_errors = (
            _compute_exact_shares(columns, design.term_widths, containment),
            np.zeros(len(terms)),
        )
    else:
        gains = _sample_gains(columns, design.term_widths, containment)
        shares, sampling_errors = gains.mean(axis=0), gains.std(axis=0, ddof=1) / np.sqrt(len(gains))
    term_index = pd.Index(list(design.term_columns), name="term")
    return pd.DataFrame({"r2_share": shares, "sampling_error": sampling_errors}, term_index)


def _build_normalized_columns(fit: LinearFit) -> Array:
    """Return the unit-norm design columns followed by the response, in orthonormal coordinates."""
    solution = fit.solution
    x = np.zeros((len(solution.r_factor), len(solution.independent_mask)))
    x[:, solution.independent_mask] = solution.r_factor
    for column_index, dependency_coefficients in solution.dependencies.items():
        x[:, column_index] = solution.r_factor @ dependency_coefficients[solution.independent_mask]
    x /= np.linalg.norm(x, axis=0).clip(1e-300)
    y = fit.effects[solution.intercept :] / np.sqrt(fit.statistics["total_sum_sq"])
    columns = np.column_stack([x, y])
    if solution.dependencies:
        # A tiny independent component lets a dependent column enter the QR factorisation with zero gain.
        return np.vstack([columns, 1e-10 * np.eye(x.shape[1], x.shape[1] + 1)])
    return columns


def _compute_subset_r2(columns: Array, widths: list[int]) -> Array:
    """Return the R² of every subset of terms; bit j of the index is set if term j is included."""
    residual_columns, r2 = columns[None], np.zeros(1)
    for width in widths:
        basis, residual_columns = (
            np.linalg.qr(residual_columns[:, :, :width])[0],
            residual_columns[:, :, width:],
        )
        projections = basis.transpose(0, 2, 1) @ residual_columns
        r2 = np.concatenate([r2, r2 + np.sum(projections[:, :, -1] ** 2, axis=1)])
        residual_columns = np.concatenate([residual_columns, residual_columns - basis @ projections])
    return r2


def _compute_exact_shares(columns: Array, widths: list[int], containment: NDArray[np.bool_]) -> Array:
    """Return the shares over all valid orderings. `containment[i, j]` is true if term i contains term j.

    The gain from adding a term to a subset is weighted by the number of orderings that reach the subset,
    times the number that complete the enlarged subset.
    """
    term_count, r2 = len(widths), _compute_subset_r2(columns, widths)
    subsets, bits = np.arange(len(r2)), 1 << np.arange(term_count)
    eligible_subsets = [
        subsets[subsets & (required_bits | bit) == required_bits]
        for bit, required_bits in zip(bits, containment @ bits, strict=True)
    ]
    prefix_counts, suffix_counts = np.zeros((2, len(r2)))
    prefix_counts[0] = suffix_counts[-1] = 1
    subset_sizes = sum((subsets & bit > 0 for bit in bits), np.zeros_like(subsets))
    for size in range(term_count):
        for bit, term_subsets in zip(bits, eligible_subsets, strict=True):
            forward_subsets, backward_subsets = (
                term_subsets[subset_sizes[term_subsets] == size],
                term_subsets[subset_sizes[term_subsets] == term_count - 1 - size],
            )
            prefix_counts[forward_subsets | bit] += prefix_counts[forward_subsets]
            suffix_counts[backward_subsets] += suffix_counts[backward_subsets | bit]
    gains = [
        (prefix_counts[s] * suffix_counts[s | bit]) @ (r2[s | bit] - r2[s])
        for bit, s in zip(bits, eligible_subsets, strict=True)
    ]
    return cast("Array", np.array(gains) / prefix_counts[-1])


def _sample_entry_times(containment: NDArray[np.bool_], ordering_count: int) -> Array:
    """Draw uniform entry times by Gibbs sampling, with each interaction after the terms that it contains.

    The result has shape (`ordering_count`, terms).
    """
    rng = np.random.default_rng(0)
    times = rng.random((len(containment), ordering_count))
    contained_counts = containment.sum(axis=1)
    constrained_terms = np.flatnonzero(contained_counts + containment.sum(axis=0))
    times[constrained_terms] = (times[constrained_terms] + contained_counts[constrained_terms, None]) / (
        contained_counts.max() + 1
    )
    for term in np.tile(constrained_terms, GIBBS_SWEEPS):
        lower_bounds = times[containment[term]].max(axis=0, initial=0)
        times[term] = rng.uniform(lower_bounds, times[containment[:, term]].min(axis=0, initial=1))
    return times.T


def _sample_gains(columns: Array, widths: list[int], containment: NDArray[np.bool_]) -> Array:
    """Return each term's R² gain in random orderings drawn with a fixed seed, shape (orderings, terms)."""
    column_count = sum(widths)
    ordering_count = int(np.clip(MAX_SAMPLING_OPERATIONS / column_count**3, MIN_ORDERINGS, MAX_ORDERINGS))
    orderings = np.argsort(
        np.repeat(_sample_entry_times(containment, ordering_count), widths, axis=1), axis=1, kind="stable"
    )
    gains, batch_size = np.empty((ordering_count, column_count)), max(1, MAX_BATCH_CELLS // columns.size)
    for start in range(0, ordering_count, batch_size):
        report_progress(start, ordering_count)
        batch_orderings = orderings[start : start + batch_size]
        permuted_columns = columns.T[
            np.column_stack([batch_orderings, np.full(len(batch_orderings), column_count)])
        ].transpose(0, 2, 1)
        sequential_gains = np.asarray(np.linalg.qr(permuted_columns, mode="r"))[:, :column_count, -1] ** 2
        np.put_along_axis(gains[start : start + batch_size], batch_orderings, sequential_gains, axis=1)
    return np.add.reduceat(gains, np.cumsum([0, *widths[:-1]]), axis=1)
