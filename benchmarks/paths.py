"""Time regkit's path functions beside glmnet, pls, scikit-learn and adelie: python -m benchmarks.paths.

regkit gets a DataFrame. The peers get standardised arrays of complete rows, and use their default tolerances.
"""

import argparse
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from subprocess import PIPE

import numpy as np

import regkit
from benchmarks.measure import format_duration, measure_best_time, measure_peak_memory, print_table
from benchmarks.paths_cases import SHAPES, BenchmarkCase, Shape, generate_cases, simulate_data

BENCHMARK_DIRECTORY = Path(__file__).parent
# The key "path" is the LASSO without cross-validation.
COLUMN_LABELS = {
    "lasso": "LASSO",
    "elastic_net": "Elastic net",
    "ridge": "Ridge",
    "pcr": "PCR",
    "pls": "PLS",
    "path": "LASSO, no folds",
}
L1_RATIOS = {"lasso": 1.0, "elastic_net": 0.5, "ridge": 0.0}
COMPONENT_COUNT = 10
# Each side repeats its call until it has used this time.
BUDGET_SECONDS = 0.3
# A peer is stopped at this multiple of the best peer's time, which allows for a cold first call.
TIMEOUT_FACTOR = 1.25
MEMORY_SHAPES: list[Shape] = [(1_000_000, 50, ""), (500, 20_000, "")]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    speed_up: float
    # Whether every peer was stopped, so that `speed_up` is a lower bound.
    is_lower_bound: bool
    # The largest violation of the KKT conditions, by solver.
    violations: Mapping[str, float]

    def format_cell(self) -> str:
        return f"{format_duration(self.seconds)}, {'>' * self.is_lower_bound}{format_ratio(self.speed_up)}"


def format_ratio(ratio: float) -> str:
    return f"{ratio:.0f}×" if ratio >= 10 else f"{ratio:.1f}×"


class PeerProcess:
    """A process that runs a peer's jobs, so that its libraries load once. It starts on demand."""

    def __init__(self, command: Sequence[str], job_directory: Path) -> None:
        self.command, self.answer_path = [*command, str(job_directory)], job_directory / "answer.bin"
        self.process: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        if self.process:
            self.process.communicate()
        self.process = None

    def time_job(self, timeout_seconds: float) -> np.ndarray:
        """Return the job's time followed by its slopes, or `[inf]` if a call exceeds `timeout_seconds`."""
        is_new = self.process is None
        self.process = process = self.process or subprocess.Popen(self.command, 0, stdin=PIPE, stdout=PIPE)
        assert process.stdin and process.stdout
        if is_new and not process.stdout.readline():
            sys.exit(f"{self.command} did not start.")
        self.answer_path.unlink(missing_ok=True)
        process.stdin.write(b"\n")
        job_process_id = int(process.stdout.readline())
        # The job starts no call after `BUDGET_SECONDS`, and then needs some time to write its answer.
        is_finished = select.select([process.stdout], [], [], timeout_seconds + 1.5 * BUDGET_SECONDS)[0]
        if not is_finished:
            with suppress(ProcessLookupError):
                os.kill(job_process_id, signal.SIGKILL)
        if not process.stdout.readline():
            self.close()
        return np.fromfile(self.answer_path) if is_finished else np.array([np.inf])


def measure_case(
    case: BenchmarkCase,
    column: str,
    servers: Mapping[str, PeerProcess],
    job_directory: Path,
    max_seconds: float,
) -> Measurement:
    """Time regkit and the peers on `case`, with the method of `column`."""
    method, is_validated = "lasso" if column == "path" else column, column != "path"
    (n, p), l1_ratio = case.x.shape, L1_RATIOS.get(method)
    run_regkit = partial(
        getattr(regkit, method), case.formula, case.frame, folds=10 if is_validated else None
    )
    components, penalties = min(COMPONENT_COUNT, p), np.empty(0)
    if l1_ratio is None:
        run_regkit = partial(run_regkit, components=components)
    else:
        max_penalty = np.abs(case.y @ case.x).max() / n / max(l1_ratio, 1e-3)
        penalties = max_penalty * np.logspace(0, -4 if n > p else -2, 100)
        run_regkit = partial(run_regkit, penalties=penalties * case.y_scale)
    job = {"n": n, "p": p, "method": method, "validated": is_validated, "budget": BUDGET_SECONDS}
    job |= {"l1_ratio": l1_ratio, "components": components, "penalties": penalties.tolist()}
    (job_directory / "job.json").write_text(json.dumps(job))

    slopes = {"regkit": run_regkit().standardized.to_numpy() / case.y_scale}
    seconds = measure_best_time(run_regkit, 2 * BUDGET_SECONDS)
    # The peer expected to be fastest runs first, and its time sets the timeout of the others.
    order = ["adelie", "R", "scikit-learn"] if l1_ratio and p >= n else ["scikit-learn", "R", "adelie"]
    peer_seconds = np.inf
    for peer in order:
        if peer in servers and (l1_ratio or peer != "adelie"):
            answer = servers[peer].time_job(min(TIMEOUT_FACTOR * peer_seconds, max_seconds))
            peer_seconds, slopes[peer] = min(peer_seconds, answer[0]), answer[1:]
    violations = {
        solver: case.compute_kkt_violation(values.reshape(-1, p), penalties, l1_ratio)
        for solver, values in slopes.items()
        if l1_ratio is not None and values.size
    }
    is_lower_bound = bool(peer_seconds == np.inf)
    speed_up = (max_seconds if is_lower_bound else peer_seconds) / seconds
    return Measurement(seconds, speed_up, is_lower_bound, violations)


def measure_memory_ratio(method: str, shape: Shape) -> float:
    """Return peak memory as a multiple of the data size, in a process that has no freed memory to reuse."""
    fit_path = partial(getattr(regkit, method), "y ~ .")
    fit_path(simulate_data(shape[0] // 10, shape[1] // 10, shape[2]))
    frame = simulate_data(*shape)
    return 1 + measure_peak_memory(lambda: fit_path(frame)) / (8 * int(frame.size))


def generate_rows(
    arguments: argparse.Namespace, job_directory: Path, measurements: list[list[Measurement]]
) -> Iterator[Sequence[str]]:
    """Yield the rows of the table, and append each case's results to `measurements`."""
    script = str(BENCHMARK_DIRECTORY / "paths_peers.py")
    commands = {
        "R": [arguments.rscript, str(BENCHMARK_DIRECTORY / "paths.R")],
        "scikit-learn": [sys.executable, script, "scikit-learn"],
        "adelie": [arguments.adelie_python, script, "adelie"],
    }
    with ExitStack() as stack:
        servers = {
            peer: stack.enter_context(closing(PeerProcess(command, job_directory)))
            for peer, command in commands.items()
            if command[0]
        }
        shapes = [shape for shape in SHAPES if shape[0] * shape[1] <= arguments.max_cells]
        if arguments.shape:
            patterns = {(n, p): pattern for n, p, pattern in SHAPES}
            shapes = [(n, p, patterns.get((n, p), "")) for n, p in arguments.shape]
        for case in generate_cases(shapes, include_examples=not arguments.shape):
            folds = np.random.default_rng(0).permutation(len(case.y)) % 10.0
            for name, array in {"x": case.x.T, "y": case.y, "folds": folds}.items():
                array.tofile(job_directory / f"{name}.bin")
            measure = partial(measure_case, case, servers=servers, job_directory=job_directory)
            measurements.append([measure(name, max_seconds=arguments.timeout) for name in arguments.methods])
            yield [case.name, *(measurement.format_cell() for measurement in measurements[-1])]
    columns = [[measurement.speed_up for measurement in column] for column in zip(*measurements, strict=True)]
    yield ["**Geometric mean**", *(f"**{format_ratio(geometric_mean(column))}**" for column in columns)]
    yield ["Worst", *(format_ratio(min(column)) for column in columns)]
    print(f"\nEach cell is regkit's time and its speed-up over the fastest of {', '.join(servers)}.", end=" ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=COLUMN_LABELS, default=list(COLUMN_LABELS))
    parser.add_argument("--max-cells", type=float, default=np.inf, help="skip larger tables, and memory")
    parser.add_argument("--shape", nargs=2, type=int, action="append", help="other rows and columns")
    parser.add_argument("--timeout", type=float, default=7, help="seconds after which a peer is stopped")
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="an R with glmnet, pls, jsonlite")
    parser.add_argument("--adelie-python", default=os.environ.get("ADELIE_PYTHON"), help="can import adelie")
    arguments = parser.parse_args()

    measurements: list[list[Measurement]] = []
    with tempfile.TemporaryDirectory() as job_directory:
        header = ["Data", *(COLUMN_LABELS[name] for name in arguments.methods)]
        print_table(header, generate_rows(arguments, Path(job_directory), measurements))
    print(f'">" means that every peer was stopped after {arguments.timeout:g} s.')
    violations: dict[str, float] = {}
    for row in measurements:
        for measurement in row:
            for solver, violation in measurement.violations.items():
                violations[solver] = max(violations.get(solver, 0.0), violation)
    if violations:
        summary = ", ".join(f"{solver} {violation:.0e}" for solver, violation in violations.items())
        print(f"\nWorst breach of the optimality conditions, as a share of λ: {summary}.")
    methods = [name for name in arguments.methods if name != "path"]
    if methods and arguments.max_cells == np.inf and not arguments.shape:
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            summary = ", ".join(
                f"{max(pool.map(partial(measure_memory_ratio, shape=shape), methods)):.2f}× at "
                f"{shape[0]:,} × {shape[1]:,}"
                for shape in MEMORY_SHAPES
            )
        print(f"\nPeak memory of any method, data included, as a multiple of the data: {summary}.")


if __name__ == "__main__":
    main()
