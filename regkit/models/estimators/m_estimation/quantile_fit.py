"""A quantile regression, with the `nid` standard errors of Hendricks and Koenker (1992)."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from regkit.design import ModelFrame
from regkit.messages import Message, Note, _
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.m_estimation.fit import MFit
from regkit.progress import report_progress
from regkit.progress_bar import show_progress_bar
from regkit.solvers import Array
from regkit.solvers.quantile import solve_quantile

DEFAULT_QUANTILES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# The normal approximation needs about this many rows beyond the fit, for each coefficient.
MIN_TAIL_ROWS = 5


def compute_bandwidth(quantile: float, row_count: int) -> float:
    """Return the bandwidth of Hall and Sheather (1988), halved until `quantile` ± it is within (0, 1)."""
    z = ndtri(quantile)
    bandwidth = (ndtri(0.975) ** 2 * 1.5 * np.exp(-(z**2)) / (2 * np.pi) / (2 * z**2 + 1) / row_count) ** (
        1 / 3
    )
    while bandwidth > min(quantile, 1 - quantile):
        bandwidth /= 2
    return float(bandwidth)


class QuantileFit(MFit):
    """A fit of one quantile of the response, as returned by `fit_quantile`."""

    weight_power = 1.0
    independent_errors_label = _("Sandwich (nid)")

    def __init__(self, estimator: Estimator, model_frame: ModelFrame, level: float, quantile: float) -> None:
        self.quantile = quantile
        super().__init__(estimator, model_frame, level)

    def _solve_problem(self) -> Array:
        return solve_quantile(self.problem.x, self.problem.y, self.quantile)

    def _compute_scores(self) -> Array:
        return np.where(self.zero_residual_mask, 0.0, self.quantile - (self.scaled_residuals < 0))

    def _compute_score_slopes(self) -> Array:
        """Return each row's error density at the quantile, from the fits at two neighbouring quantiles."""
        x, y, bandwidth = self.problem.x, self.problem.y, compute_bandwidth(self.quantile, self.sample.n)
        low, high = (
            solve_quantile(x, y, self.quantile + shift, self.scaled_coefficients)
            for shift in (-bandwidth, bandwidth)
        )
        gaps = x @ (high - low)
        # Where the two fits meet or cross, the density is taken as 0, as in quantreg.
        tolerance = 1e-8 * np.abs(gaps).mean() + 1e-12 * np.median(np.abs(y[:: len(y) // 1000 + 1]))
        return 2 * bandwidth / np.where(gaps > tolerance, gaps, np.inf)

    def _compute_independent_meat(self, score_slopes: Array) -> Array:
        return self.quantile * (1 - self.quantile) * (self.problem.x.T @ self.problem.x)

    @cached_property
    def pseudo_r2(self) -> float:
        """The share of a constant's loss that the predictors remove (Koenker and Machado, 1999)."""
        rows, constant = self.sample.rows, 0.0
        if self.design.formula.intercept:
            constant = np.quantile(rows.y, self.quantile, method="inverted_cdf", weights=rows.weights)
        loss, constant_loss = (
            residuals @ (self.quantile - (residuals < 0))
            for residuals in (self.scaled_residuals, (rows.y - constant) * self.problem.multipliers)
        )
        return max(float(1 - loss / constant_loss), 0.0)

    def _compute_own_statistics(self) -> dict[str, float]:
        return {"quantile": self.quantile, "pseudo_r2": self.pseudo_r2}

    def _generate_own_notes(self) -> Iterator[Note]:
        n, rank = self.sample.n, self.solution.rank
        if (tail_count := n * min(self.quantile, 1 - self.quantile)) < MIN_TAIL_ROWS * rank:
            message = _(
                "Few rows lie beyond this quantile (about {count}) for the number of coefficients, so the "
                "standard errors are rough.",
                count=round(tail_count),
            )
            yield Note(message, "few_tail_rows", warning=True)
        # The ties fill much of the band of quantiles over which the density is estimated.
        if (tie_count := int(self.zero_residual_mask.sum())) - rank > max(
            compute_bandwidth(self.quantile, n) * n / 2, rank
        ):
            message = _(
                "{count} rows lie exactly on the fit, because {response} repeats its values. Its quantiles "
                "move in steps, so the standard errors and tests are unreliable.",
                count=tie_count,
                response=self.design.response,
            )
            yield Note(message, "tied_response", warning=True)

    def describe_quality(self) -> Message:
        return _(
            "The model gives the value of {response} that {share:%} of similar rows fall below, not its "
            "mean. Its pseudo-R² is {r2}, on {n} rows.",
            response=self.design.response,
            share=self.quantile,
            r2=self.pseudo_r2,
            n=self.sample.n,
        )

    def compute_smearing_residuals(self) -> Array:
        """Return no error: the quantile of a monotone function is that function of the quantile."""
        return np.zeros(1)

    @show_progress_bar()
    def estimate_quantiles(self, quantiles: Iterable[float] | None = None) -> pd.DataFrame:
        """Fit the same model at other quantiles.

        Parameters
        ----------
        quantiles : iterable of float, optional
            By default, the deciles and the model's own, with 0.05 and 0.95 if there are enough rows.

        Returns
        -------
        DataFrame
            The columns of `coefficients`, indexed by term and quantile.
        """
        if quantiles is None:
            has_tails = 0.05 * self.sample.n >= MIN_TAIL_ROWS * self.solution.rank
            quantiles = sorted(
                {*(DEFAULT_QUANTILES if has_tails else DEFAULT_QUANTILES[1:-1]), self.quantile}
            )
        estimators = [self.estimator.with_options(quantile=quantile).validate() for quantile in quantiles]
        tables = {}
        for index, estimator in enumerate(estimators):
            report_progress(index, len(estimators))
            fit = self if estimator.estimand == self.quantile else estimator.fit(self.sample)
            tables[estimator.estimand] = fit.coefficients
        return pd.concat(tables, names=["quantile"]).swaplevel().loc[list(self.coefficients.index)]
