"""The tables on which benchmarks/paths.py times the path methods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

import regkit
from regkit.design import build_model_frame

type Pattern = Literal["", "independent", "equicorrelated", "blocks", "dense", "factors and missing values"]
type Shape = tuple[int, int, Pattern]

EXAMPLES = {"advertising": "Sales ~ .", "hitters": "Salary ~ .", "gasoline": "octane ~ ."}
SHAPES: list[Shape] = [
    (3_000, 40, "independent"),
    (20_000, 30, "factors and missing values"),
    (100_000, 100, ""),
    (1_000_000, 50, ""),
    (8_000, 250, "equicorrelated"),
    (4_000, 300, "dense"),
    (5_000, 500, ""),
    (600, 520, "blocks"),
    (1_000, 1_000, ""),
    (300, 2_500, "equicorrelated"),
    (200, 5_000, ""),
    (500, 20_000, ""),
]


@dataclass(frozen=True)
class BenchmarkCase:
    name: str
    formula: str
    frame: pd.DataFrame
    # The peers' inputs: the complete rows, encoded, and standardised with divisor n.
    x: np.ndarray
    y: np.ndarray
    y_scale: float

    @classmethod
    def from_frame(cls, note: str, formula: str, frame: pd.DataFrame) -> BenchmarkCase:
        rows = build_model_frame(formula, frame).rows
        x = np.asfortranarray(rows.x - rows.x.mean(axis=0))
        x /= x.std(axis=0)
        y = (rows.y - rows.y.mean()) / rows.y.std()
        name = f"{len(y):,} × {x.shape[1]:,}" + (f", {note}" if note else "")
        return cls(name, formula, frame, x, y, rows.y.std())

    def compute_kkt_violation(self, slopes: np.ndarray, penalties: np.ndarray, l1_ratio: float) -> float:
        """Return the maximum violation of the KKT conditions along a standardised path, relative to λ."""
        penalties, n = penalties[: len(slopes), None], len(self.y)
        if n > self.x.shape[1]:
            gradient = (self.y @ self.x - slopes @ (self.x.T @ self.x)) / n
        else:
            gradient = (self.y - slopes @ self.x.T) @ self.x / n
        kkt_residual = gradient / penalties - (1 - l1_ratio) * slopes - l1_ratio * np.sign(slopes)
        return float(max((np.abs(kkt_residual) - l1_ratio * (slopes == 0)).max(), 0))


def simulate_data(n: int, p: int, pattern: Pattern) -> pd.DataFrame:
    """Simulate `p` numeric columns, of which 15 to 50 (all if "dense") explain 80% of the variance.

    Unless `pattern` names another correlation, it is AR(1) with a coefficient of 0.7.
    """
    rng = np.random.default_rng(0)
    x = rng.standard_normal((p, n))
    if pattern == "equicorrelated":
        x += rng.standard_normal(n)
    elif pattern == "blocks":
        x += 2 * rng.standard_normal((p // 10 + 1, n))[np.arange(p) // 10]
    elif pattern != "independent":
        for j in range(1, p):
            x[j] = 0.7 * x[j - 1] + np.sqrt(1 - 0.7**2) * x[j]
    effect_count = p if pattern == "dense" else min(np.clip(min(n, p) // 10, 15, 50), p)
    active_columns = rng.choice(p, effect_count, replace=False)
    signal = rng.standard_normal(effect_count) @ x[active_columns]
    frame = pd.DataFrame(x.T).add_prefix("x")
    if pattern == "factors and missing values":
        for level_count in (4, 12, 40):
            codes = rng.integers(level_count, size=n)
            frame[f"factor{level_count}"] = [f"level {code}" for code in codes]
            signal += rng.standard_normal(level_count)[codes]
        frame[["x0", "x1"]] = frame[["x0", "x1"]].mask(rng.random((n, 2)) < 0.03)
    return frame.assign(y=signal + rng.normal(0, signal.std() / 2, n))


def generate_cases(shapes: Sequence[Shape], include_examples: bool) -> Iterator[BenchmarkCase]:
    for name, formula in EXAMPLES.items() if include_examples else ():
        table = regkit.load_example(name)
        yield BenchmarkCase.from_frame(name, formula, table.frame.drop(columns=table.label or []))
    for n, p, pattern in shapes:
        yield BenchmarkCase.from_frame(pattern, "y ~ .", simulate_data(n, p, pattern))
