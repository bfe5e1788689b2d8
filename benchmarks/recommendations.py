"""Measure how often `compare`, `contest`, `select` and their warnings are right, on simulated data.

Run from the project's root: python -m benchmarks.recommendations [--samples N]
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import regkit

Generator = np.random.Generator


def draw_noise(rng: Generator, n: int, p: int) -> pd.DataFrame:
    """Return independent standard normal columns `x0` to `x{p - 1}` and `y`."""
    return pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x").assign(y=rng.normal(size=n))


def draw_subjects(rng: Generator, p: int) -> pd.DataFrame:
    """Return 30 subjects, each measured 10 times with little variation, and no signal."""
    subjects = np.repeat(np.arange(30), 10)
    frame = draw_noise(rng, 30, p).loc[subjects].reset_index(drop=True) + 0.1 * draw_noise(rng, 300, p)
    return frame.assign(subject=[f"s{subject}" for subject in subjects])


def add_dates(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(date=pd.date_range("2020-01-01", periods=len(frame)))


def has_warning(result: Any) -> bool:
    return any(note.code == "optimistic_folds" for note in result.notes)


def recommends_true_terms(rng: Generator) -> bool:
    frame = draw_noise(rng, 200, 8).eval("y = y + x0 + 0.5 * x1")
    models = {terms: regkit.ols(f"y ~ {terms}", frame) for terms in ("x0", "x0 + x1", ".")}
    return regkit.compare(models).recommended == "x0 + x1"


def recommends_mean(rng: Generator) -> bool:
    return regkit.contest("y ~ .", draw_noise(rng, 100, 10), folds=5).recommended == "mean"


def recommends_sparse_method(rng: Generator) -> bool:
    frame = draw_noise(rng, 100, 25).eval("y = y + x0 + x1")
    return regkit.contest("y ~ .", frame, folds=5).recommended in ("lasso", "elastic_net")


def rejects_noise_subset(rng: Generator) -> bool:
    frame = draw_noise(rng, 100, 30)
    models = {
        "mean": regkit.ols("y ~ 1", frame),
        "subset": regkit.select("y ~ .", frame, criterion="aic").fit,
    }
    return regkit.compare(models).recommended == "mean"


def compute_coverage(criterion: str, rng: Generator) -> float:
    frame, new_rows = (draw_noise(rng, n, 60).eval("y = y + x0") for n in (100, 1000))
    predictions = regkit.select("y ~ .", frame, criterion=criterion).fit.predict(new_rows)
    return float(new_rows["y"].between(predictions["pi_low"], predictions["pi_high"]).mean())


def recommends_unit_effects(effect_sd: float, rng: Generator) -> bool:
    firms, frame = np.repeat(np.arange(20), 8), draw_noise(rng, 160, 1)
    effects = effect_sd * rng.normal(size=20)[firms]
    frame = frame.assign(firm=firms, x0=frame["x0"] - effects / 2, y=frame["y"] + frame["x0"] + effects)
    models = {terms: regkit.ols(f"y ~ {terms}", frame, groups="firm") for terms in ("x0", "x0 + C(firm)")}
    return (regkit.compare(models).recommended != "x0") == bool(effect_sd)


def recommends_mean_by_subject(rng: Generator) -> bool:
    return regkit.contest("y ~ .", draw_subjects(rng, 10), groups="subject", folds=5).recommended == "mean"


def recommends_linear_trend(rng: Generator) -> bool:
    frame = add_dates(draw_noise(rng, 150, 1))
    frame["y"] = frame["x0"] + 0.05 * frame.index + 5 * frame["y"].ewm(alpha=0.2, adjust=False).mean()
    models = {
        trend: regkit.ols(f"y ~ x0 + {trend}", frame, time="date") for trend in ("date", "poly(date, 12)")
    }
    return regkit.compare(models).recommended == "date"


def warns_of_subjects(rng: Generator) -> bool:
    return has_warning(regkit.lasso("y ~ .", draw_subjects(rng, 40)))


def warns_of_random_walks(rng: Generator) -> bool:
    return has_warning(regkit.ridge("y ~ . - date", add_dates(draw_noise(rng, 150, 10).cumsum())))


def accepts_independent_rows(rng: Generator) -> bool:
    frame = add_dates(draw_noise(rng, 100, 20).eval("y = y + x0 + x1"))
    return not has_warning(regkit.lasso("y ~ . - date - site", frame.assign(site=frame.index % 10)))


CASES: list[tuple[str, str, Callable[[Generator], float]]] = [
    ("200 rows, 2 of 8 terms matter", "`compare` takes those 2, not 1 or 8", recommends_true_terms),
    ("100 rows, 10 noise terms", "`contest` takes the mean", recommends_mean),
    (
        "100 rows, 2 of 25 terms matter",
        "`contest` takes the LASSO or the elastic net",
        recommends_sparse_method,
    ),
    ("100 rows, 30 noise terms", "`compare` takes the mean over AIC's subset", rejects_noise_subset),
    (
        "100 rows, 1 of 60 terms matters",
        "A 95% interval after AIC holds a new row",
        partial(compute_coverage, "aic"),
    ),
    ("The same", "A 95% interval after BIC holds a new row", partial(compute_coverage, "bic")),
    ("20 firms × 8, with firm effects", "`compare` takes the effects", partial(recommends_unit_effects, 2)),
    ("20 firms × 8, without", "`compare` takes the pooled model", partial(recommends_unit_effects, 0)),
    ("30 subjects × 10, no signal", "`contest` by subject takes the mean", recommends_mean_by_subject),
    ("The same, undeclared", "The LASSO warns of its folds", warns_of_subjects),
    (
        "150 days, linear trend, AR(1) errors",
        "`compare` takes the line over degree 12",
        recommends_linear_trend,
    ),
    ("150 days of random walks, undeclared", "Ridge warns of its folds", warns_of_random_walks),
    ("100 independent rows with a date and a site", "The LASSO does not warn", accepts_independent_rows),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=50)
    sample_count = parser.parse_args().samples
    print("| Truth | Right answer | Rate |\n|---|---|---|")
    for truth, answer, run_sample in CASES:
        rate = np.mean([run_sample(np.random.default_rng(seed)) for seed in range(sample_count)])
        print(f"| {truth} | {answer} | {rate:.0%} |", flush=True)


if __name__ == "__main__":
    main()
