"""The wild bootstrap, with standard normal multipliers.

A replicate multiplies the residuals of each row or cluster by a draw v, and refits: its estimates move by
Σ v s, where s is that unit's score. Given the data, this sum is exactly normal, with the sandwich as its
covariance. Replicates are drawn from that distribution, so their cost and values do not depend on the number
or the order of the rows. Multipliers with Bartlett's autocorrelation (Shao, 2010) give Newey-West's likewise.
"""

from dataclasses import replace

import numpy as np

from regkit.models.inference.uncertainty import CoefficientUncertainty

REPLICATE_COUNT, BATCH_COUNT = 10_000, 10


def resample_uncertainty(sandwich: CoefficientUncertainty, seed: int | None) -> CoefficientUncertainty:
    """Return `sandwich` with the covariance of `REPLICATE_COUNT` replicates; unchanged if `seed` is None."""
    if seed is None:
        return sandwich
    eigenvalues, eigenvectors = np.linalg.eigh(sandwich.covariance)
    root, rng = (eigenvectors * np.sqrt(eigenvalues.clip(0))) @ eigenvectors.T, np.random.default_rng(seed)
    cross_products = np.zeros_like(root)
    for _batch in range(BATCH_COUNT):
        draws = rng.standard_normal((REPLICATE_COUNT // BATCH_COUNT, len(root)))
        cross_products += draws.T @ draws
    return replace(sandwich, covariance=root @ cross_products @ root / REPLICATE_COUNT)
