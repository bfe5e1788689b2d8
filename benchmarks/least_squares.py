"""Benchmark least squares against R and statsmodels: python -m benchmarks.least_squares [--nist DIRECTORY].

regkit and R both return the coefficient table with its intervals, R², F, AIC, BIC, and each row's fitted
value, residual, leverage, studentized residual, Cook's distance and DFFITS. statsmodels only fits.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import regkit
from benchmarks.measure import format_duration, measure_best_time, measure_peak_memory, print_table

# (row count, numeric predictor count, level count of an additional factor or 0 for none)
SHAPES = [(200, 3, 0), (5_000, 10, 0), (100_000, 10, 30), (10_000, 300, 0), (1_000_000, 20, 0)]
NEWEY_WEST_SHAPE = (50_000, 200, 0)
BUDGET_SECONDS = 1.0
R_SCRIPT = """
a <- commandArgs(TRUE); n <- as.integer(a[2]); names <- a[-(1:2)]
d <- as.data.frame(matrix(readBin(a[1], "double", n * length(names)), n, dimnames = list(NULL, names)))
if ("group" %in% names) d$group <- factor(d$group)
run <- function() { start <- Sys.time(); f <- lm(y ~ ., d); i <- lm.influence(f, do.coef = FALSE)
  summary(f); confint(f); AIC(f); BIC(f); fitted(f); resid(f)
  rstudent(f, i); cooks.distance(f, i); dffits(f, i); as.numeric(Sys.time() - start, units = "secs") }
cat(min(replicate(if (n > 5000) 2 else 200, run())))
"""


def simulate_data(n: int, p: int, level_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x @ rng.normal(size=p) + rng.normal(size=n))
    return frame.assign(group=pd.Categorical(rng.integers(0, level_count, n))) if level_count else frame


def fit_with_influence(formula: str, frame: pd.DataFrame) -> object:
    fit = regkit.ols(formula, frame)
    return fit.coefficients, fit.statistics, fit.observations


def fit_statsmodels(formula: str, frame: pd.DataFrame) -> object:
    return smf.ols(formula, frame).fit()


def measure_r_time(frame: pd.DataFrame) -> float | None:
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as data_directory:
        frame.to_numpy(dtype=float).T.tofile(file := Path(data_directory) / "data")
        command = ["Rscript", "-e", R_SCRIPT, str(file), str(len(frame)), *frame.columns]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)


def run_benchmarks(shapes: list[tuple[int, int, int]]) -> Iterator[list[str]]:
    for n, p, level_count in shapes:
        frame = simulate_data(n, p, level_count)
        formula = "y ~ " + " + ".join(frame.columns.drop("y"))
        run_regkit = partial(fit_with_influence, formula, frame)
        memory_ratio = measure_peak_memory(run_regkit) / frame.memory_usage().sum()
        seconds = measure_best_time(run_regkit, BUDGET_SECONDS)
        peer_seconds = [
            measure_r_time(frame),
            measure_best_time(partial(fit_statsmodels, formula, frame), BUDGET_SECONDS),
        ]
        yield [
            f"{n:,} × {p}" + f" and a factor of {level_count}" * bool(level_count),
            format_duration(seconds),
            *(f"{format_duration(s)} ({s / seconds:.1f}×)" if s else "not installed" for s in peer_seconds),
            f"{memory_ratio:.1f}×" if n * p >= 20_000_000 else "",
        ]


def describe_newey_west() -> str:
    """Return the times of a fit's coefficient table with Newey-West errors and with HC1."""
    frame, (n, p, _level_count) = simulate_data(*NEWEY_WEST_SHAPE), NEWEY_WEST_SHAPE

    def measure_time(covariance: str) -> float:
        return measure_best_time(lambda: regkit.ols("y ~ .", frame, covariance=covariance).coefficients)

    hac_seconds, hc1_seconds = measure_time("hac"), measure_time("hc1")
    return (
        f"Newey-West at {n:,} × {p} takes {format_duration(hac_seconds)}, "
        f"{hac_seconds / hc1_seconds:.1f} times the {format_duration(hc1_seconds)} of HC1."
    )


def describe_nist_accuracy(directory: Path) -> str:
    """Return the worst log relative error of an estimate or a standard error on the sets in `directory`.

    Its `cases.json` lists each set's `file` and `formula`, and under `expect.certified`, NIST's values.
    """
    digits = {}
    for case in json.loads((directory / "cases.json").read_text()):
        table = regkit.ols(case["formula"], regkit.read_table(directory / case["file"])).coefficients
        certified = np.array([case["expect"]["certified"][name] for name in ("estimate", "std_error")])
        errors = (table[["estimate", "std_error"]].to_numpy().T - certified) / np.where(
            certified, certified, 1
        )
        digits[Path(case["file"]).stem] = -np.log10(np.nan_to_num(np.abs(errors), nan=1).max().clip(1e-15))
    name = min(digits, key=digits.__getitem__)
    return f"The worst of {len(digits)} NIST sets, {name.title()}, has {digits[name]:.1f} correct digits."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small data only")
    parser.add_argument("--nist", type=Path, help="a directory of NIST's linear sets, with cases.json")
    arguments = parser.parse_args()
    header = ["Data", "regkit", "R, same results", "statsmodels, fit only", "Peak memory"]
    print_table(header, run_benchmarks(SHAPES[:2] if arguments.quick else SHAPES))
    if not arguments.quick:
        print(f"\n{describe_newey_west()}")
    if arguments.nist:
        print(describe_nist_accuracy(arguments.nist))
