"""Benchmark absorbed fixed effects with clustered errors against fixest, which needs Rscript on PATH."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import regkit
from benchmarks.measure import format_duration, measure_best_time, print_table

PERIOD_COUNT, ROWS_PER_FIRM = 10, 100
# In the poorly connected panel, the share of rows at which a worker moves, and the most firms crossed.
MOVE_RATE, MAX_MOVE = 0.1, 5
FORMULAS = ("y ~ x1 + x2 | worker + firm", "y ~ x1 + x2 | worker + firm + year")
REPEAT_SECONDS = 2


def simulate_panel(row_count: int, is_well_connected: bool) -> pd.DataFrame:
    """Return workers in firms: each row's firm is drawn at random, or else workers move to nearby firms."""
    rng = np.random.default_rng(0)
    shape, firm_count = (row_count // PERIOD_COUNT, PERIOD_COUNT), row_count // ROWS_PER_FIRM
    worker, year = np.indices(shape).reshape(2, -1)
    firms = rng.integers(0, firm_count, shape)
    if not is_well_connected:
        moves = rng.integers(-MAX_MOVE, MAX_MOVE + 1, shape) * (rng.random(shape) < MOVE_RATE)
        firms = (firms[:, :1] + moves.cumsum(axis=1)) % firm_count
    firm = firms.ravel()
    effects = rng.normal(size=shape[0])[worker] + rng.normal(size=firm_count)[firm]
    x1, x2, noise = rng.normal(size=(3, len(firm)))
    x1 += effects / 2
    return pd.DataFrame(
        {"x1": x1, "x2": x2, "y": x1 - x2 + effects + noise, "worker": worker, "firm": firm, "year": year}
    )


def run_fixest(formula: str, frame: pd.DataFrame) -> np.ndarray:
    """Return the numbers that fixed_effects.R prints."""
    with tempfile.NamedTemporaryFile() as file:
        frame.to_numpy(float).T.tofile(file.name)
        arguments = [file.name, len(frame), formula, "worker", REPEAT_SECONDS, *frame.columns]
        command = ["Rscript", str(Path(__file__).with_suffix(".R")), *map(str, arguments)]
        # This variable would keep fixest from using every core, as regkit does.
        environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout
        return np.array(output.split(), float)


def measure_case(row_count: int, is_well_connected: bool, formula: str) -> list[object]:
    frame = simulate_panel(row_count, is_well_connected)

    def fit_model() -> pd.DataFrame:
        return regkit.ols(formula, frame, cluster="worker").coefficients

    results = fit_model()[["estimate", "std_error"]].to_numpy().T.ravel()
    seconds, start = measure_best_time(fit_model, REPEAT_SECONDS), time.process_time()
    fit_model()
    cpu_seconds = time.process_time() - start
    peer_seconds, peer_cpu_seconds, *peer_results = run_fixest(formula, frame)
    return [
        f"{row_count:,}",
        formula.split("|")[1].count("+") + 1,
        "well" if is_well_connected else "poorly",
        *map(format_duration, (seconds, peer_seconds)),
        f"{peer_seconds / seconds:.1f}x",
        f"{peer_cpu_seconds / cpu_seconds:.1f}x",
        f"{np.abs(results / peer_results - 1).max():.0e}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--connected", choices=["well", "poorly"], nargs="+", default=["well", "poorly"])
    arguments = parser.parse_args()
    print_table(
        [
            "Rows",
            "Factors",
            "Connected",
            "regkit",
            "fixest",
            "Speed-up",
            "In CPU time",
            "Relative difference",
        ],
        (
            measure_case(row_count, connection == "well", formula)
            for row_count in arguments.rows
            for connection in arguments.connected
            for formula in FORMULAS
        ),
    )


if __name__ == "__main__":
    main()
