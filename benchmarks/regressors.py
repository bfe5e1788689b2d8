"""Benchmark the regressors against regkit's functions and `LassoCV`: python -m benchmarks.regressors.

The function gets a DataFrame that already holds the response, so assembling one counts as overhead.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV

import regkit
from benchmarks.measure import format_duration, measure_best_time, print_table
from regkit.sklearn import (
    AdditiveRegressor,
    ElasticNetRegressor,
    LassoRegressor,
    OLSRegressor,
    PLSRegressor,
    RidgeRegressor,
)

ROW_COUNT, COLUMN_COUNTS = 10_000, (20, 100)
FUNCTIONS: dict[Any, Callable[..., object]] = {
    OLSRegressor: regkit.ols,
    RidgeRegressor: regkit.ridge,
    LassoRegressor: regkit.lasso,
    ElasticNetRegressor: regkit.elastic_net,
    PLSRegressor: regkit.pls,
    AdditiveRegressor: regkit.fit_additive,
}
ROUND_COUNT, BUDGET_SECONDS = 4, 0.05


def simulate_data(column_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return correlated predictors, of which ten have an effect, and the response."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROW_COUNT, column_count)) + rng.normal(size=(ROW_COUNT, 1))
    return x, x[:, :10] @ rng.normal(size=10) + rng.normal(0, 2, ROW_COUNT)


def measure_in_turn(actions: list[Callable[[], object]]) -> list[float]:
    """Return the best time of each action. They alternate, so that a slow period affects all alike."""
    rounds = [[measure_best_time(action, BUDGET_SECONDS) for action in actions] for _ in range(ROUND_COUNT)]
    return [min(times) for times in zip(*rounds, strict=True)]


def fit_regressor(regressor_type: Any, x: object, y: object) -> object:
    return regressor_type().fit(x, y)


def run_benchmarks(column_count: int, regressor_types: list[Any]) -> Iterator[list[str]]:
    x, y = simulate_data(column_count)
    features = pd.DataFrame(x).add_prefix("x")
    frame = features.assign(y=y)
    for regressor_type in regressor_types:
        actions: list[Callable[[], object]] = [
            partial(FUNCTIONS[regressor_type], "y ~ .", frame),
            partial(fit_regressor, regressor_type, features, frame["y"]),
            partial(fit_regressor, regressor_type, x, y),
        ]
        if regressor_type is LassoRegressor:
            actions.append(partial(fit_regressor, partial(LassoCV, cv=10), x, y))
        plain, on_frame, on_array, *peers = measure_in_turn(actions)
        yield [
            f"`{regressor_type.__name__}`, {column_count} columns",
            format_duration(plain),
            *(f"{seconds / plain - 1:+.0%}" for seconds in (on_frame, on_array)),
            "".join(f"{format_duration(peer)} ({peer / on_array:.1f}×)" for peer in peers),
        ]


if __name__ == "__main__":
    regkit.warm_up()
    print_table(
        [f"{ROW_COUNT:,} rows", "Function", "Regressor on a DataFrame", "On arrays", "`LassoCV`, 10 folds"],
        [
            *run_benchmarks(COLUMN_COUNTS[0], list(FUNCTIONS)),
            *run_benchmarks(COLUMN_COUNTS[1], [OLSRegressor, LassoRegressor]),
        ],
    )
