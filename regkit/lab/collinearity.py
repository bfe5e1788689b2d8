"""Two correlated predictors with equal effects, fitted by least squares and by ridge."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from regkit.models.estimators.least_squares.estimator import ols
from regkit.models.estimators.paths.penalized_estimators import ridge
from regkit.progress import report_progress

TRUE_EFFECT = 1.0
NOISE_STD = 2.0
ROW_COUNT = 50


@dataclass(frozen=True, eq=False)
class CollinearitySimulation:
    """The two slopes estimated from each sample, by method."""

    slopes: dict[str, pd.DataFrame]

    @property
    def summary(self) -> pd.DataFrame:
        """The mean, standard deviation, RMSE and wrong-sign rate of the first slope, by method."""
        first_slopes = pd.DataFrame({method: slopes["x1"] for method, slopes in self.slopes.items()})
        rmse = np.sqrt(((first_slopes - TRUE_EFFECT) ** 2).mean())
        return pd.DataFrame(
            {
                "mean": first_slopes.mean(),
                "spread": first_slopes.std(),
                "error": rmse,
                "wrong_sign": (first_slopes < 0).mean(),
            }
        )


def simulate_collinearity(
    correlation: float, penalty: float, sample_count: int, seed: int
) -> CollinearitySimulation:
    """Fit least squares and ridge to `sample_count` samples whose predictors have `correlation`."""
    slopes_by_method: dict[str, list[np.ndarray]] = {"ols": [], "ridge": []}
    for sample_index in range(sample_count):
        report_progress(sample_index, sample_count)
        x1, independent_part, errors = np.random.default_rng([seed, sample_index]).standard_normal(
            (3, ROW_COUNT)
        )
        x2 = correlation * x1 + np.sqrt(1 - correlation**2) * independent_part
        frame = pd.DataFrame({"x1": x1, "x2": x2, "y": TRUE_EFFECT * (x1 + x2) + NOISE_STD * errors})
        slopes_by_method["ols"].append(ols("y ~ x1 + x2", frame).equation.slopes)
        slopes_by_method["ridge"].append(
            ridge("y ~ x1 + x2", frame, penalties=[penalty], folds=None).estimates.to_numpy()[0, 1:]
        )
    return CollinearitySimulation(
        {method: pd.DataFrame(slopes, columns=["x1", "x2"]) for method, slopes in slopes_by_method.items()}
    )
