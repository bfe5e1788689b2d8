"""Measure how often each kind of sentence is untrue, and the coverage of intervals, on simulated data.

Run from the project's root: python -m benchmarks.sentences [--quick]
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import regkit
from regkit.messages import Message
from regkit.models.inference.marginal.averages import EffectCalculator
from regkit.models.inference.marginal.sentences import describe_effect
from regkit.tables import Compute
lazy from benchmarks.measure import print_table

type Generator = np.random.Generator
# Returns the predictors with a column `error` of standard deviation 1, and the options of `ols`.
type Scenario = Callable[[Generator], tuple[pd.DataFrame, dict[str, Any]]]

SAMPLE_COUNT = 400
LEVELS = list("abcd")


def simulate_cross_section(rng: Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    x, z, noise, error = rng.normal(size=(4, 200))
    return pd.DataFrame(
        {"x": x, "z": z + 5, "noise": noise + x, "arm": rng.choice(LEVELS, 200), "error": error}
    ), {}


def simulate_funnel(rng: Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    frame, _options = simulate_cross_section(rng)
    return frame.assign(error=frame.error * np.exp(frame.x / 2 - 0.25)), {"covariance": "hc3"}


def simulate_panel(rng: Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Simulate 40 units of 6 rows. Half of each column's variance is between units, and all of `arm`'s."""
    unit = np.repeat(np.arange(40), 6)
    x, z, noise, error = (rng.normal(size=(4, 40))[:, unit] + rng.normal(size=(4, 240))) / np.sqrt(2)
    columns = {"x": x, "z": z + 5, "noise": noise, "arm": np.take(LEVELS, unit % 4), "error": error}
    return pd.DataFrame(columns | {"unit": unit}), {"groups": "unit"}


def simulate_time_series(rng: Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Simulate 200 periods of AR(1) columns with a correlation of 0.5. `arm` is the season."""
    x, z, noise, error = lfilter([np.sqrt(0.75)], [1, -0.5], rng.normal(size=(4, 250)))[:, 50:]
    columns = {"x": x, "z": z + 5, "noise": noise, "arm": LEVELS * 50, "error": error}
    return pd.DataFrame(columns | {"period": np.arange(200)}), {"time": "period"}


def simulate_experiment(rng: Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Simulate one replicate of a 2 × 2 × 2 × 4 factorial design."""
    runs = pd.MultiIndex.from_product([[-1, 1], [4, 6], [-1, 1], LEVELS], names=["x", "z", "noise", "arm"])
    return runs.to_frame(index=False).assign(error=rng.normal(size=len(runs))), {}


SCENARIOS: dict[str, Scenario] = {
    "Cross-section": simulate_cross_section,
    "Funnel, HC3": simulate_funnel,
    "Panel": simulate_panel,
    "Time series": simulate_time_series,
    "Experiment": simulate_experiment,
}


def _collect_values(message: Message) -> dict[str, Any]:
    """Return the values of `message` and of those nested in it. The innermost prevail."""
    values = dict(message.values)
    for _name, value in message.values:
        values |= _collect_values(value) if isinstance(value, Message) else {}
    return values


def judge_sentences(scenario: Scenario, rng: Generator) -> dict[str, bool]:
    """Return, for each kind of sentence, whether one sample of `scenario` gets an untrue one.

    `x` interacts with `z`; `noise` and `arm` have no effect.
    """
    frame, options = scenario(rng)
    frame["y"] = frame.x * (frame.z - 3) + frame.error
    fit = regkit.ols("y ~ x * z + noise * z + arm", frame, **options)
    calculator, findings = EffectCalculator(fit, "formula"), fit.findings()
    slope, noise, arm = (describe_effect(calculator, name) for name in ("x", "noise", "arm"))
    statement = _collect_values(dict(slope.values)["statement"])
    true_change = (frame.z.mean() - 3) * dict(statement["step"].values)["size"]
    improving_terms = [
        name
        for finding in findings
        if "clearly improve" in str(finding)
        for name in dict(finding.values)["names"]
    ]
    null_fit = regkit.ols("error ~ x + z + noise", frame, **options)
    return {
        "The interval of an average effect misses": not statement["low"] <= true_change <= statement["high"],
        "A null predictor goes with a change": "no clear change" not in str(noise),
        "A constant effect varies": "It varies" in str(noise),
        "The widest gap among equal levels is clear": "no clear change" not in str(arm),
        "A null factor clearly improves the fit": "arm" in improving_terms,
        "A fit of pure noise is not called chance": "chance" not in str(null_fit.findings()[1]),
        "A true ratio is contradicted": fit.test("x / x:z = -3").p_value < 0.05,
    }


def measure_error_rates(scenario: Scenario, sample_count: int) -> pd.Series:
    rng = np.random.default_rng(0)
    return pd.DataFrame([judge_sentences(scenario, rng) for _sample in range(sample_count)]).mean()


SCATTERS: dict[str, Callable[[Any], Any]] = {
    "constant": np.ones_like,
    "proportional": lambda mean: 0.2 * mean,
    "exponential": lambda mean: np.exp(mean / 6),
    "bow tie": lambda mean: 0.3 + 0.4 * np.abs(mean - 11),
}
FITTERS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "classical": lambda frame: regkit.ols("y ~ a + b", frame),
    "hc3": lambda frame: regkit.ols("y ~ a + b", frame, covariance="hc3"),
    "ridge": lambda frame: regkit.ridge("y ~ a + b", frame).at(),
    "pls": lambda frame: regkit.pls("y ~ a + b", frame).at(),
}


def simulate_scatter(rng: Generator, row_count: int, scatter: str) -> pd.DataFrame:
    a, b = rng.uniform(0, 10, (2, row_count))
    mean = 1 + a + b
    return pd.DataFrame({"a": a, "b": b, "y": mean + SCATTERS[scatter](mean) * rng.normal(size=row_count)})


def measure_quartile_coverage(method: str, scatter: str, row_count: int, sample_count: int) -> np.ndarray:
    """Return the coverage of 95% prediction intervals in each quartile of the predictions."""
    rng, rates = np.random.default_rng(0), []
    for _sample in range(sample_count):
        new_rows = simulate_scatter(rng, 2000, scatter)
        predictions = FITTERS[method](simulate_scatter(rng, row_count, scatter)).predict(new_rows)
        covered = new_rows["y"].between(predictions["pi_low"], predictions["pi_high"])
        rates.append(covered.groupby(pd.qcut(predictions["prediction"], 4, labels=False)).mean())
    return np.asarray(np.mean(rates, axis=0))


def _generate_coverage_rows(sample_count: int) -> Iterator[list[object]]:
    for scatter in SCATTERS:
        for row_count in (100, 1000):
            rates = (
                measure_quartile_coverage(method, scatter, row_count, sample_count) for method in FITTERS
            )
            yield [
                scatter,
                f"{row_count:,}",
                *(f"{100 * min(rate):.0f} to {max(rate):.0%}" for rate in rates),
            ]


def judge_intervals(rng: Generator) -> dict[str, bool]:
    """Return whether the intervals of a weighted calibration and of a logged response hold the truth."""
    amount = np.repeat([1.0, 2, 5, 10, 20, 50, 100], 3)
    frame = pd.DataFrame({"amount": amount, "signal": amount * (1 + 0.03 * rng.normal(size=len(amount)))})
    fit = regkit.ols("signal ~ amount", regkit.prepare(frame, [Compute("w", "1/amount^2")]), weights="w")
    bounds = regkit.reach(fit, "amount", 3 * (1 + 0.03 * rng.normal())).solutions.iloc[0]
    x, error = rng.normal(size=(2, 200))
    frame = pd.DataFrame({"x": x, "arm": list("ab") * 100, "y": np.exp(x / 2 + np.arange(200) % 2 + error)})
    fit, mean = regkit.ols("log(y) ~ x + arm", frame), np.exp(x / 2 + 0.5).mean()

    def is_covered(table: pd.DataFrame, truth: float) -> bool:
        return bool(table["ci_low"].iloc[0] <= truth <= table["ci_high"].iloc[0])

    return {
        "`reach`, unknown sample, weights 1/x²": bounds["pi_low"] <= 3 <= bounds["pi_high"],
        "A contrast in percent": is_covered(
            fit.estimate_contrasts("arm", units="percent"), 100 * np.expm1(1)
        ),
        "A contrast in own units": is_covered(
            fit.estimate_contrasts("arm", units="response"), mean * np.expm1(1)
        ),
        "A mean in own units": is_covered(fit.estimate_means("arm", units="response"), mean),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the samples")
    sample_count = SAMPLE_COUNT // (10 if parser.parse_args().quick else 1)
    rates = pd.DataFrame(
        {name: measure_error_rates(scenario, sample_count) for name, scenario in SCENARIOS.items()}
    )
    print_table(["Untrue sentence", *SCENARIOS], rates.map("{:.1%}".format).reset_index().to_numpy().tolist())
    print_table(["Scatter", "Rows", *FITTERS], _generate_coverage_rows(sample_count // 10))
    rng = np.random.default_rng(0)
    coverage = pd.DataFrame([judge_intervals(rng) for _sample in range(sample_count)]).mean()
    print_table(["95% interval", "Coverage"], coverage.map("{:.1%}".format).reset_index().to_numpy().tolist())


if __name__ == "__main__":
    main()
