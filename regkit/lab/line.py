"""Simulate samples from a known line, with at most one regression assumption violated."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from regkit.models.estimators.least_squares.estimator import ols
from regkit.models.estimators.least_squares.fit import Fit
from regkit.progress import report_progress
from regkit.solvers import Array

AssumptionViolation = Literal[
    "none", "curvature", "unequal_variance", "heavy_tails", "influential_point", "serial_correlation"
]

X_RANGE = 10.0
_LOCATION_COLUMNS = ["estimate", "ci_low", "ci_high"]
SERIAL_CORRELATION = 0.8
# The covariance estimator that is robust to each violation.
ROBUST_COVARIANCES: dict[AssumptionViolation, str] = {"unequal_variance": "hc3", "serial_correlation": "hac"}


@dataclass(frozen=True)
class TrueModel:
    """y = intercept + slope × x + noise × error, at n evenly spaced x from 0 to 10."""

    intercept: float = 2.0
    slope: float = 0.8
    noise: float = 1.0
    n: int = 100
    seed: int = 1
    flaw: AssumptionViolation = "none"

    @cached_property
    def x(self) -> Array:
        x = np.linspace(0, X_RANGE, self.n)
        if self.flaw == "influential_point":
            x[-1] = 2.5 * X_RANGE
        return x

    def compute_mean(self, x: Array) -> Array:
        """Return the expected response at `x`: the line, plus the arch if the flaw is curvature."""
        # The arch is zero at both ends, so the intercept and the average slope keep their true values.
        arch = 16 * x / X_RANGE * (1 - x / X_RANGE) if self.flaw == "curvature" else 0.0
        return self.intercept + self.slope * x + self.noise * arch

    @property
    def slope_std_error(self) -> float:
        """The theoretical standard error of the slope, σ / √Σ(x − x̄)²."""
        return float(self.noise / np.sqrt(self.n * self.x.var()))

    def simulate_response(self, sample_index: int) -> Array:
        return self.compute_mean(self.x) + self.noise * self._simulate_errors(sample_index)

    def draw_sample(self, sample_index: int = 0) -> pd.DataFrame:
        return pd.DataFrame({"x": self.x, "y": self.simulate_response(sample_index)})

    def fit(self, sample_index: int = 0, covariance: str = "classical") -> Fit:
        return ols("y ~ x", self.draw_sample(sample_index), covariance=covariance)

    def _simulate_errors(self, sample_index: int) -> Array:
        """Return one sample's errors, which have mean variance 1 under every violation."""
        rng = np.random.default_rng([self.seed, sample_index])
        errors, scaled_x = rng.standard_normal(self.n), self.x / X_RANGE
        match self.flaw:
            case "unequal_variance":
                error_scale = 0.1 + scaled_x**3
                errors *= error_scale / np.sqrt(np.mean(error_scale**2))
            case "heavy_tails":
                errors /= np.sqrt(rng.chisquare(3, self.n))
            case "influential_point":
                errors[-1] -= 12
            case "serial_correlation":
                errors[1:] *= np.sqrt(1 - SERIAL_CORRELATION**2)
                errors = lfilter([1], [1, -SERIAL_CORRELATION], errors)
        return errors


def build_noise_presets(seed: int) -> list[TrueModel]:
    """Return four models whose expected R² is 0.98, 0.8, 0.5 and 0.2."""
    true_model = TrueModel(seed=seed)
    signal_std = true_model.slope * true_model.x.std()
    return [
        replace(true_model, noise=round(signal_std * (1 / r2 - 1) ** 0.5, 2)) for r2 in (0.98, 0.8, 0.5, 0.2)
    ]


@dataclass(frozen=True, eq=False)
class SamplingDistribution:
    """Estimates from repeated samples of `true_model`.

    `intercepts` and `slopes` have one row per sample, with the columns `estimate`, `std_error`, `ci_low`,
    `ci_high` and `covers`.
    """

    true_model: TrueModel
    intercepts: pd.DataFrame
    slopes: pd.DataFrame

    def with_parameters(self, intercept: float, slope: float, noise: float) -> SamplingDistribution:
        """Return the estimates for the same random draws under other true parameters.

        No refit is needed, because estimation errors are proportional to `noise` and independent of the line.
        """
        old_model, frames = self.true_model, []
        for frame, old_value, new_value in (
            (self.intercepts, old_model.intercept, intercept),
            (self.slopes, old_model.slope, slope),
        ):
            rescaled_columns = {
                name: new_value + (frame[name] - old_value) * (noise / old_model.noise)
                for name in _LOCATION_COLUMNS
            }
            frames.append(
                frame.assign(**rescaled_columns, std_error=frame["std_error"] * (noise / old_model.noise))
            )
        return SamplingDistribution(
            replace(old_model, intercept=intercept, slope=slope, noise=noise), *frames
        )

    @property
    def statistics(self) -> dict[str, float]:
        slopes = self.slopes
        return {
            "mean": slopes["estimate"].mean(),
            "spread": slopes["estimate"].std(),
            "reported": float(np.sqrt(np.mean(slopes["std_error"] ** 2))),
            "coverage": slopes["covers"].mean(),
            "intercept_coverage": self.intercepts["covers"].mean(),
            # Two standard errors of the observed coverage when the true coverage is 95%.
            "margin": 2 * (0.95 * 0.05 / len(slopes)) ** 0.5,
        }


def simulate_fits(
    true_model: TrueModel, sample_count: int, covariance: str = "classical"
) -> SamplingDistribution:
    """Fit `sample_count` simulated samples. Only y varies, so the design is built once."""
    first_fit = true_model.fit(0, covariance)
    estimates, std_errors = np.empty((2, sample_count)), np.empty((2, sample_count))
    for sample_index in range(sample_count):
        report_progress(sample_index, sample_count)
        rows = replace(first_fit.sample.rows, y=true_model.simulate_response(sample_index))
        fit = first_fit.estimator.fit(replace(first_fit.sample, rows=rows))
        estimates[:, sample_index] = fit.equation.intercept, *fit.equation.slopes
        std_errors[:, sample_index] = fit.uncertainty.compute_std_errors(fit.coefficient_combinations)
    frames = []
    for coefficient_index, true_value in enumerate((true_model.intercept, true_model.slope)):
        tests = first_fit.uncertainty.compute_t_tests(
            estimates[coefficient_index], std_errors[coefficient_index], first_fit.level
        )
        covers = (tests["ci_low"] <= true_value) & (true_value <= tests["ci_high"])
        frames.append(pd.DataFrame(tests)[[*_LOCATION_COLUMNS, "std_error"]].assign(covers=covers))
    return SamplingDistribution(true_model, *frames)
