"""Measure the error rates of the diagnostic checks, and the effect of their remedies, on simulated data.

Run from the project's root: python -m benchmarks.calibration [--quick]
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import regkit
from regkit.analysis import ModelSpec, build_prepared_table, fit_spec
from regkit.diagnostics.check import TITLES, Remedy
from regkit.tables import as_table

Generator = np.random.Generator
FORMULA = "y ~ a + b + c"
# Maps each row count to the number of simulated samples.
SAMPLE_COUNTS = {30: 500, 1000: 200, 100_000: 20}
# For the side effects of a fault on the other checks, and for the remedies.
AUDIT_ROW_COUNTS, AUDIT_SAMPLE_COUNT = (50, 200), 200


def sound(rng: Generator, n: int, draw_predictors: Callable[..., np.ndarray] | None = None) -> pd.DataFrame:
    """Simulate `n` rows that meet all assumptions, with a date column to enable the independence check.

    The columns `mean` and `error` sum to the response and are not predictors.
    """
    a, b, c = (draw_predictors or rng.normal)(size=(3, n))
    dates = pd.date_range("2000-01-01", periods=n, freq="h")
    columns = {"a": a, "b": b, "c": c, "date": dates, "mean": 1 + 2 * a + b, "error": rng.normal(size=n)}
    return pd.DataFrame(columns)


def skewed_predictors(rng: Generator, n: int) -> pd.DataFrame:
    return sound(rng, n, rng.lognormal)


def categories(rng: Generator, n: int) -> pd.DataFrame:
    return sound(rng, n).assign(c=rng.choice(list("pqrs"), n, p=[0.5, 0.25, 0.15, 0.1]))


def curvature(rng: Generator, n: int) -> pd.DataFrame:
    return sound(rng, n).assign(mean=lambda d: d["mean"] + d.a**2)


def u_shape(rng: Generator, n: int) -> pd.DataFrame:
    return sound(rng, n).assign(mean=lambda d: d["mean"] + d.c**2)


def funnel(rng: Generator, n: int) -> pd.DataFrame:
    return sound(rng, n).assign(error=lambda d: d.error * np.exp(0.7 * d.a))


def bow_tie(rng: Generator, n: int) -> pd.DataFrame:
    return sound(rng, n).assign(error=lambda d: d.error * d.a)


def heavy_tails(rng: Generator, n: int) -> pd.DataFrame:
    return sound(rng, n).assign(error=rng.standard_t(3, n))


def serial_correlation(rng: Generator, n: int) -> pd.DataFrame:
    """Simulate AR(1) errors with a correlation of 0.7."""
    return sound(rng, n).assign(error=lambda d: np.convolve(d.error, 0.7 ** np.arange(60))[:n])


def influential_row(rng: Generator, n: int) -> pd.DataFrame:
    """Simulate one row whose `a` is at least ten standard deviations out, with a typical response."""
    data = sound(rng, n)
    data.loc[n // 2, "a"] = 10 * max(1, n / 1000) ** 0.25
    return data


def near_copies(rng: Generator, n: int) -> pd.DataFrame:
    return sound(rng, n).assign(c=lambda d: d.a + 0.15 * d.c)


def _simulate_ar1(rng: Generator, n: int, correlation: float) -> np.ndarray:
    return cast(
        "np.ndarray",
        lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], rng.normal(size=n + 100))[100:],
    )


def panel(rng: Generator, n: int) -> pd.DataFrame:
    """Simulate firms over 5 years, in random row order. `a` varies mostly between firms."""
    firms, years = np.divmod(np.arange(n), 5)
    data = sound(rng, n).drop(columns="date").assign(firm=firms, year=2000 + years)
    data["a"] = 0.3 * data.a + rng.normal(size=n)[firms]
    return data.assign(mean=1 + 2 * data.a + data.b).sample(frac=1, random_state=rng)


def firm_effects(rng: Generator, n: int) -> pd.DataFrame:
    """Simulate a panel whose errors have a correlation of 0.5 within firms."""
    return panel(rng, n).assign(error=lambda d: d.error + rng.normal(size=n)[d.firm])


def time_series(rng: Generator, n: int) -> pd.DataFrame:
    """Simulate AR(1) predictors with a correlation of 0.9, in random row order."""
    data = sound(rng, n, lambda size: np.array([_simulate_ar1(rng, n, 0.9) for _ in range(size[0])]))
    return data.sample(frac=1, random_state=rng)


def drifting_errors(rng: Generator, n: int) -> pd.DataFrame:
    """Simulate a time series whose errors are AR(1) with a correlation of 0.8."""
    return time_series(rng, n).assign(error=pd.Series(_simulate_ar1(rng, n, 0.8)))


def factorial(rng: Generator, n: int) -> pd.DataFrame:
    """Simulate replicates of a 2³ design in random run order."""
    runs = rng.permutation(n)
    return sound(rng, n, lambda size: 2.0 * (runs >> np.arange(size[0])[:, None] & 1) - 1).drop(
        columns="date"
    )


def interactions(rng: Generator, n: int) -> pd.DataFrame:
    return factorial(rng, n).assign(mean=lambda d: d["mean"] + d.a * d.c - d.b * d.c)


Scenario = Callable[[Generator, int], pd.DataFrame]
NULL_SCENARIOS: list[Scenario] = [sound, skewed_predictors, categories, panel, time_series, factorial]
VIOLATION_SCENARIOS: dict[Scenario, str] = {
    curvature: "linearity",
    u_shape: "linearity",
    interactions: "linearity",
    funnel: "equal_variance",
    bow_tie: "equal_variance",
    heavy_tails: "normality",
    serial_correlation: "independence",
    drifting_errors: "independence",
    firm_effects: "independence",
    influential_row: "influence",
    near_copies: "collinearity",
}


# Scenarios with one fault, which should not set off the checks of linearity and equal variance.
SINGLE_FAULT_SCENARIOS: list[Scenario] = [firm_effects, drifting_errors, funnel]
# The remedies of the scenario's check are judged on the slope of `a`, whose true value is 2.
REMEDY_SCENARIOS: list[Scenario] = [
    firm_effects,
    drifting_errors,
    funnel,
    bow_tie,
    influential_row,
    near_copies,
]
TRUE_SLOPE = 2


def simulate_table(scenario: Scenario, rng: Generator, n: int) -> pd.DataFrame:
    data = scenario(rng, n)
    return data.assign(y=data.pop("mean") + data.pop("error"))


def apply_remedy(remedy: Remedy, spec: ModelSpec, data: pd.DataFrame) -> Any:
    table = build_prepared_table(as_table(data), remedy.steps, remedy.excluded)
    return fit_spec(spec.with_changes(**remedy.changes), table)


def measure_remedies(scenario: Scenario, n: int, sample_count: int) -> pd.DataFrame:
    """Return, by least-squares remedy, how often it is offered, and the slope's coverage and RMSE.

    Coverage and RMSE are measured before and after the remedy, on the samples in which it is offered.
    """
    rng, records = np.random.default_rng(n), []
    for _sample in range(sample_count):
        data = simulate_table(scenario, rng, n)
        fit = regkit.ols(FORMULA, data)
        for remedy in regkit.diagnose(fit)[VIOLATION_SCENARIOS[scenario]].remedies:
            if "method" in remedy.changes:
                continue
            new_fit = apply_remedy(remedy, ModelSpec(FORMULA), data)
            if new_fit.design.formula.response != "y":
                continue
            record: dict[str, Any] = {"remedy": next(iter(remedy.changes), "deletion")}
            for side, model in (("before", fit), ("after", new_fit)):
                # A dropped predictor has a slope of 0 and no interval.
                slope = model.coefficients.reindex(["a"]).fillna(0).iloc[0]
                record[f"coverage_{side}"] = slope["ci_low"] <= TRUE_SLOPE <= slope["ci_high"]
                record[f"rmse_{side}"] = (slope["estimate"] - TRUE_SLOPE) ** 2
            records.append(record)
    groups = pd.DataFrame(records).groupby("remedy")
    table = groups.mean()
    table[["rmse_before", "rmse_after"]] **= 0.5
    return table.assign(offered=groups.size() / sample_count)


def count_verdicts(scenario: Scenario, n: int, sample_count: int) -> Counter[tuple[str, str]]:
    """Count each (check, verdict) pair over `sample_count` samples of `n` rows from `scenario`."""
    rng, counts = np.random.default_rng(n), Counter[tuple[str, str]]()
    for _sample in range(sample_count):
        fit = regkit.ols(FORMULA, simulate_table(scenario, rng, n))
        counts.update((name, check.verdict) for name, check in regkit.diagnose(fit).items())
    return counts


def _format_rates(counts: Counter[tuple[str, str]], check_name: str, sample_count: int) -> str:
    problem_count = counts[check_name, "problem"]
    flagged_count = problem_count + counts[check_name, "caution"]
    return f"{problem_count / sample_count:.1%} ({flagged_count / sample_count:.0%})"


def _measure_false_positive_rates(sample_counts: dict[int, int]) -> Iterator[list[object]]:
    for scenario in NULL_SCENARIOS:
        for n, sample_count in sample_counts.items():
            counts = count_verdicts(scenario, n, sample_count)
            rates = [_format_rates(counts, name, sample_count) for name in TITLES]
            yield [scenario.__name__.replace("_", " "), f"{n:,}", sample_count, *rates]


def _measure_power(sample_counts: dict[int, int]) -> Iterator[list[object]]:
    for scenario, name in VIOLATION_SCENARIOS.items():
        rates = [
            _format_rates(count_verdicts(scenario, n, sample_count), name, sample_count)
            for n, sample_count in sample_counts.items()
        ]
        yield [scenario.__name__.replace("_", " "), TITLES[name], *rates]


def _measure_side_effects(sample_count: int) -> Iterator[list[object]]:
    for scenario in SINGLE_FAULT_SCENARIOS:
        for n in AUDIT_ROW_COUNTS:
            counts = count_verdicts(scenario, n, sample_count)
            rates = [
                "–" if name == VIOLATION_SCENARIOS[scenario] else _format_rates(counts, name, sample_count)
                for name in ("linearity", "equal_variance", "independence")
            ]
            yield [scenario.__name__.replace("_", " "), n, *rates]


def _tabulate_remedies(sample_count: int) -> Iterator[list[object]]:
    for scenario in REMEDY_SCENARIOS:
        for name, row in measure_remedies(scenario, AUDIT_ROW_COUNTS[-1], sample_count).iterrows():
            yield [
                scenario.__name__.replace("_", " "),
                name,
                f"{row.offered:.0%}",
                f"{row.coverage_before:.0%} → {row.coverage_after:.0%}",
                f"{row.rmse_before:.3f} → {row.rmse_after:.3f}",
            ]


def main() -> None:
    from benchmarks.measure import print_table

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the samples")
    divisor = 10 if parser.parse_args().quick else 1
    sample_counts = {n: sample_count // divisor for n, sample_count in SAMPLE_COUNTS.items()}
    print("Share of samples judged `problem` (in brackets, `problem` or `caution`).")
    print_table(
        ["Sound data", "Rows", "Samples", *map(str, TITLES.values())],
        _measure_false_positive_rates(sample_counts),
    )
    power_sample_counts = {n: sample_count // 5 for n, sample_count in sample_counts.items()}
    print_table(
        [
            "Fault",
            "Check",
            *(f"{n:,} rows, {sample_count} samples" for n, sample_count in power_sample_counts.items()),
        ],
        _measure_power(power_sample_counts),
    )
    print_table(
        ["Only fault", "Rows", "Linearity", "Equal variance", "Independence"],
        _measure_side_effects(AUDIT_SAMPLE_COUNT // divisor),
    )
    print_table(
        ["Fault", "Remedy changes", "Offered", "Coverage of the 95% interval", "RMSE of the slope"],
        _tabulate_remedies(AUDIT_SAMPLE_COUNT // divisor),
    )


if __name__ == "__main__":
    main()
