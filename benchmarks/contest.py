"""Benchmark `contest`, subset selection and prediction against scikit-learn, leaps and statsmodels.

python -m benchmarks.contest [--quick] [--rscript PATH]
"""

import argparse
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import regkit
from benchmarks.measure import format_duration, measure_best_time, print_table
from regkit.solvers.threads import limit_blas_threads

# Prints the best time of a search with its summary, then the R² of each size.
LEAPS_SCRIPT = """
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
times <- c()
while (sum(times) < 1) {
  start <- Sys.time()
  fit <- summary(leaps::regsubsets(y ~ ., data, nvmax = ncol(data), method = arguments[2], really.big = TRUE))
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(format(c(min(times), fit$rsq), digits = 12))
"""
LEAPS_METHODS = {"best": "exhaustive", "forward": "forward", "backward": "backward"}


def simulate_data(row_count: int, column_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, column_count)) + 0.5 * rng.normal(size=(row_count, 1))
    return pd.DataFrame(x).add_prefix("x").assign(y=x[:, :10].sum(axis=1) + 3 * rng.normal(size=row_count))


def fit_sklearn_fold(x: np.ndarray, y: np.ndarray) -> None:
    """Fit one of ten folds with scikit-learn. Omits PCR and PLS, which it must refit for each size."""
    from sklearn import linear_model, pipeline, preprocessing

    test_size = len(y) // 10
    for model in (
        linear_model.LinearRegression(),
        linear_model.RidgeCV(np.geomspace(1e-2, 1e5, 15)),
        linear_model.LassoCV(cv=9),
        linear_model.ElasticNetCV(cv=9),
    ):
        # scikit-learn's many small matrix products are slower with multithreaded BLAS.
        with warnings.catch_warnings(action="ignore"), limit_blas_threads():
            pipeline.make_pipeline(preprocessing.StandardScaler(), model).fit(
                x[test_size:], y[test_size:]
            ).predict(x[:test_size])


def measure_task(
    task: str, run_regkit: Callable[[], object], peer_name: str = "–", peer_seconds: float | None = None
) -> list[str]:
    """Time `run_regkit` after one warm-up call, and return a table row that compares it with
    `peer_seconds`.
    """
    run_regkit()
    seconds = measure_best_time(run_regkit, 1.0)
    peer_cells = (
        [format_duration(peer_seconds), f"{peer_seconds / seconds:.1f}×"] if peer_seconds else ["–", "–"]
    )
    return [task, format_duration(seconds), peer_name, *peer_cells]


def measure_search(name: str, frame: pd.DataFrame, search: str, rscript: str | None) -> list[str]:
    """Time one search of the terms of `y ~ .` beside leaps, and check that both find the same R²."""
    search_terms, peer_seconds = partial(regkit.select, "y ~ .", frame, search=search), None
    if rscript:
        with tempfile.TemporaryDirectory() as directory:
            frame.to_csv(path := Path(directory) / "rows.csv", index=False)
            command = [rscript, "-e", LEAPS_SCRIPT, str(path), LEAPS_METHODS[search]]
            peer_seconds, *r2 = map(float, subprocess.check_output(command).split())
        np.testing.assert_allclose(search_terms().table["r2"].iloc[1:], r2, atol=1e-9)
    return measure_task(f"Subsets, {search}, {name}", search_terms, "R's leaps", peer_seconds)


def run_benchmarks(quick: bool, rscript: str | None) -> Iterator[list[str]]:
    from statsmodels.formula.api import ols

    hitters, row_count = regkit.load_example("hitters"), 10_000 if quick else 100_000
    tall_data = simulate_data(row_count, 100)
    for name, formula, data in (
        ("Hitters", "Salary ~ .", hitters),
        (f"{row_count:,} × 100", "y ~ .", tall_data),
    ):
        design_rows = regkit.ols(formula, data).sample.rows
        peer_seconds = 10 * measure_best_time(partial(fit_sklearn_fold, design_rows.x, design_rows.y))
        yield measure_task(
            f"Contest, {name}",
            partial(regkit.contest, formula, data),
            "scikit-learn (4 methods, one fold × 10)",
            peer_seconds,
        )
    yield measure_task(
        "Contest, Gasoline (60 × 401)", partial(regkit.contest, "octane ~ .", regkit.load_example("gasoline"))
    )

    salaries = hitters.frame.drop(columns=hitters.label or []).dropna().rename(columns={"Salary": "y"})
    for search in LEAPS_METHODS:
        yield measure_search("Hitters", salaries, search, rscript)
    for shape, search in (
        ((1_000, 30), "best"),
        ((1_000, 40), "best"),
        ((row_count, 20), "best"),
        ((2_000, 200), "forward"),
        ((2_000, 200), "backward"),
    ):
        yield measure_search("{:,} × {}".format(*shape), simulate_data(*shape), search, rscript)
    yield measure_task(
        "Subsets, best, Hitters, cross-validated", partial(regkit.select, "y ~ .", salaries, criterion="cv")
    )

    new_rows = simulate_data(10 * row_count, 20)
    formula = "y ~ " + " + ".join(new_rows.columns[:-1])
    fit, peer_fit = (
        regkit.ols(formula, new_rows.head(row_count)),
        ols(formula, new_rows.head(row_count)).fit(),
    )
    peer_seconds = measure_best_time(lambda: peer_fit.get_prediction(new_rows).summary_frame())
    yield measure_task(
        f"Predict {len(new_rows):,} rows with intervals",
        partial(fit.predict, new_rows),
        "statsmodels",
        peer_seconds,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="R, with the package leaps")
    options = parser.parse_args()
    print_table(
        ["Task", "regkit", "Peer", "Peer's time", "Ratio"], run_benchmarks(options.quick, options.rscript)
    )


if __name__ == "__main__":
    main()
