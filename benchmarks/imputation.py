"""Time multiple imputation beside mice, and measure its coverage: python -m benchmarks.imputation [COUNT].

COUNT is the number of simulated tables for the coverage. mice needs Rscript on PATH. It gets the same model:
Bayesian linear regressions (`norm`, faster than its defaults) on the design's columns, for ten rounds. Its
time is extrapolated from two imputations.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import regkit
from benchmarks.measure import format_duration, measure_best_time, print_table
from regkit.models.estimators.least_squares.pooled_fit import PooledFit

TRUE_COEFFICIENTS = np.array([0.0, 1.0, -1.0, 0.5])


def simulate_missing_at_random(seed: int, row_count: int = 200) -> pd.DataFrame:
    """Return rows in which a third of x is missing, more often where y is high, and some of z and g."""
    generator = np.random.default_rng(seed)
    x, g = generator.normal(size=row_count), generator.random(row_count) < 0.4
    z = 0.5 * x + generator.normal(size=row_count)
    y = TRUE_COEFFICIENTS[1:] @ [x, z, g] + generator.normal(size=row_count)
    probabilities = {"x": 1 / (1 + np.exp(1 - y)), "z": 0.15, "g": 0.1}
    frame = pd.DataFrame({"x": x, "z": z, "g": np.where(g, "b", "a"), "y": y})
    for name, probability in probabilities.items():
        frame[name] = frame[name].mask(generator.random(row_count) < probability)
    return frame


def simulate_table(row_count: int, numeric_count: int, factor_count: int) -> pd.DataFrame:
    """Return correlated numbers and factors of five levels. Every other predictor lacks 10% of its values."""
    generator = np.random.default_rng(0)
    x = generator.normal(size=(row_count, numeric_count + factor_count)) + generator.normal(
        size=(row_count, 1)
    )
    frame = pd.DataFrame(x).add_prefix("x")
    for name in frame.columns[numeric_count:]:
        frame[name] = pd.qcut(frame[name], 5, list("abcde"))
    frame = frame.mask((generator.random(x.shape) < 0.1) & (np.arange(x.shape[1]) % 2 == 0))
    return frame.assign(y=x.mean(axis=1) + generator.normal(size=row_count))


def time_mice(frame: pd.DataFrame, imputation_count: int) -> float:
    """Return the seconds that mice takes to impute and pool the regression of `y` on the other columns."""
    columns = [frame["y"]]
    for _name, column in frame.drop(columns="y").items():
        is_numeric = column.dtype.kind == "f"
        columns.append(
            column if is_numeric else pd.get_dummies(column, drop_first=True, dtype=float)[column.notna()]
        )
    values = pd.concat(columns, axis=1).to_numpy()
    with tempfile.TemporaryDirectory() as directory:
        values.T.tofile(path := Path(directory) / "rows.bin")
        arguments = [Path(__file__).with_suffix(".R"), path, *values.shape, imputation_count]
        return float(subprocess.check_output(["Rscript", *map(str, arguments)]))


def measure_case(name: str, frame: pd.DataFrame) -> list[object]:
    fit_model = partial(regkit.ols, "y ~ .", frame, missing="impute_multiple")
    fit, seconds = fit_model(), measure_best_time(lambda: fit_model().coefficients, 1.0)
    assert isinstance(fit, PooledFit)
    peer_seconds = time_mice(frame, fit.imputation_count)
    return [
        f"{len(frame):,} rows, {name}",
        fit.imputation_count,
        *map(format_duration, (seconds, peer_seconds)),
        f"{peer_seconds / seconds:.0f}×",
    ]


def main(replication_count: int) -> None:
    cases = {
        "3 predictors": simulate_missing_at_random(0),
        "5 numbers, 5 factors": simulate_table(2_000, 5, 5),
        "30 numbers": simulate_table(1_000, 30, 0),
        "6 numbers": simulate_table(20_000, 6, 0),
    }
    print_table(
        ["Data", "Imputations", "regkit", "mice", "Speed-up"],
        (measure_case(*case) for case in cases.items()),
    )
    covered_counts = np.zeros(len(TRUE_COEFFICIENTS))
    for seed in range(replication_count):
        frame = simulate_missing_at_random(seed)
        table = regkit.ols("y ~ .", frame, missing="impute_multiple", seed=seed + 1).coefficients
        covered_counts += (table["ci_low"] < TRUE_COEFFICIENTS) & (table["ci_high"] > TRUE_COEFFICIENTS)
    if replication_count:
        coverage = (covered_counts / replication_count).round(3).tolist()
        print(f"\nCoverage of 95% intervals in {replication_count} tables of 200 rows: {coverage}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
