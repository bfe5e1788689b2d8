"""Time the group LASSO with ten folds beside adelie: python -m benchmarks.group_lasso --adelie-python PATH.

Both get the same folds and penalties. The comparison favours adelie, which gets columns that are already
orthonormalised, and does not orthonormalise them again in each fold. It is timed at its default tolerance and
at a tight one. The error is the largest violation of the optimality conditions, relative to the penalty.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import regkit
from benchmarks.measure import format_duration, measure_best_time, print_table

# The kind of term, the number of rows, and about the number of columns.
CASES = [
    ("factors", 300, 30),
    ("factors", 20_000, 100),
    ("splines", 5_000, 300),
    ("factors", 1_000, 1_000),
    ("splines", 1_000, 1_000),
    ("single columns", 1_000, 1_000),
    ("factors", 200, 5_000),
    ("single columns", 200, 5_000),
]
CORRELATION, FOLD_COUNT = 0.7, 10


def simulate_terms(kind: str, row_count: int, column_count: int) -> tuple[str, pd.DataFrame]:
    """Return a formula and its table: AR(1) variables of 3 to 10 columns each, of which up to ten matter."""
    rng = np.random.default_rng(0)
    term_count = column_count if kind == "single columns" else round(column_count / 6.5 + 0.7)
    x, widths = rng.normal(size=(term_count, row_count)), 3 + np.arange(term_count) % 8
    for j in range(1, term_count):
        x[j] = CORRELATION * x[j - 1] + np.sqrt(1 - CORRELATION**2) * x[j]
    active = x[rng.choice(term_count, min(10, term_count // 2), replace=False)]
    signal = rng.normal(size=len(active)) @ (active + np.sin(2 * active))
    frame, formula = pd.DataFrame(x.T).add_prefix("x"), "y ~ ."
    if kind == "factors":
        frame = pd.DataFrame(
            {
                name: pd.qcut(frame[name], width + 1, list("abcdefghijk")[: width + 1])
                for name, width in zip(frame, widths, strict=True)
            }
        )
    elif kind == "splines":
        formula = "y ~ " + " + ".join(f"ns(x{j}, {width})" for j, width in enumerate(widths))
    return formula, frame.assign(y=signal + rng.normal(0, 0.6 * signal.std(), row_count))


def compute_violation(
    x: np.ndarray, y: np.ndarray, starts: np.ndarray, penalties: np.ndarray, b: np.ndarray
) -> float:
    """Return the largest violation of the optimality conditions by the path `b`, relative to the penalty."""
    gradients, violations = (y - b @ x.T) @ x / len(y), []
    for gradient, block in zip(np.hsplit(gradients, starts[1:]), np.hsplit(b, starts[1:]), strict=True):
        norms, thresholds = np.linalg.norm(block, axis=1), penalties * block.shape[1] ** 0.5
        residuals = gradient - block * (thresholds / np.where(norms > 0, norms, 1))[:, None]
        violations.append((np.linalg.norm(residuals, axis=1) - thresholds * (norms == 0)) / penalties)
    return float(np.max(violations))


def measure_case(adelie_python: str, kind: str, row_count: int, column_count: int) -> list[str]:
    formula, frame = simulate_terms(kind, row_count, column_count)
    folds = np.arange(row_count) % FOLD_COUNT
    fit_path = partial(regkit.fit_group_lasso, formula, frame, folds=folds)
    path = fit_path()
    seconds = measure_best_time(fit_path, 1.0)

    rows, spans = path.sample.rows, list(path.design.term_columns.values())
    y, slopes = rows.y - rows.y.mean(), path.estimates[list(path.design.names)].to_numpy()
    factors = [np.linalg.qr(rows.x[:, span] - rows.x[:, span].mean(axis=0)) for span in spans]
    x = np.hstack([q for q, _r in factors]) * row_count**0.5
    b = (
        np.hstack([slopes[:, span] @ r.T for span, (_q, r) in zip(spans, factors, strict=True)])
        / row_count**0.5
    )
    starts, penalties = np.array([span.start for span in spans]), path.values.to_numpy()
    with tempfile.TemporaryDirectory() as directory:
        job_path = Path(directory) / "job.npz"
        np.savez(job_path, x=x, y=y, folds=folds, starts=starts, penalties=penalties)
        subprocess.run([adelie_python, Path(__file__).with_name("group_lasso_peer.py"), job_path], check=True)
        with np.load(job_path) as answer:
            peer_results = list(zip(answer["seconds"], answer["slopes"], strict=True))
    return [
        f"{row_count:,} × {x.shape[1]:,}, {kind}",
        *(
            f"{format_duration(duration)} ({compute_violation(x, y, starts, penalties, solution):.0e})"
            for duration, solution in [(seconds, b), *peer_results]
        ),
        ", ".join(f"{duration / seconds:.1f}×" for duration, _solution in peer_results),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--adelie-python",
        default=os.environ.get("ADELIE_PYTHON", sys.executable),
        help="a Python that can import adelie (default: $ADELIE_PYTHON)",
    )
    parser.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)), help="indices of cases")
    arguments = parser.parse_args()
    print_table(
        ["Data", "regkit (error)", "adelie, default (error)", "adelie, tight (error)", "Speed-ups"],
        (measure_case(arguments.adelie_python, *CASES[index]) for index in arguments.cases),
    )


if __name__ == "__main__":
    main()
