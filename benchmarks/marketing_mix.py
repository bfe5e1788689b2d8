"""Measure the marketing mix on simulated three-year weekly data sets whose truth is known.

Run it as `python benchmarks/marketing_mix.py [--count 200]`. `--write-example` writes data/weekly.csv.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import regkit
from regkit.locations import DATA_DIRECTORY
from regkit.models.decisions.marketing_mix import MarketingMix

WEEK_COUNT, NOISE_SD, NOISE_CORRELATION, BUDGET_STEP_COUNT = 156, 25.0, 0.4, 500
WEEKS = pd.date_range("2023-01-02", periods=WEEK_COUNT, freq="7D")
SEASON = np.sin(2 * np.pi * np.arange(WEEK_COUNT) * 7 / 365.25)
SCENARIOS = ("the model's curves", "S-shaped response", "delayed peak", "no saturation")


@dataclass(frozen=True)
class Channel:
    """A channel's spend and its true curves. `kernel` is the weight of a spend in each later week."""

    spend: np.ndarray
    kernel: np.ndarray
    saturate: Callable[[np.ndarray], np.ndarray]
    roi: float

    @property
    def saturated_stock(self) -> np.ndarray:
        return self.saturate(np.convolve(self.spend, self.kernel)[:WEEK_COUNT])

    @property
    def coefficient(self) -> float:
        return cast("float", self.roi * self.spend.sum() / self.saturated_stock.sum())

    def compute_steady_response(self, spend: np.ndarray) -> np.ndarray:
        return cast("np.ndarray", self.coefficient * self.saturate(spend * self.kernel.sum()))


def simulate_autoregression(generator: np.random.Generator, correlation: float) -> np.ndarray:
    """Return a stationary AR(1) series of unit variance."""
    shocks = generator.normal(scale=np.sqrt(1 - correlation**2), size=WEEK_COUNT + 50)
    return cast("np.ndarray", lfilter([1], [1, -correlation], shocks)[50:])


def simulate_channel(generator: np.random.Generator, roi: float, scenario: str = SCENARIOS[0]) -> Channel:
    """Return a channel that is either always on or runs in bursts, and spends more in the high season."""
    spend = np.exp(0.45 * simulate_autoregression(generator, 0.4) + 0.15 * SEASON)
    if generator.random() < 0.5:
        spend *= simulate_autoregression(generator, 0.7) > 0
    spend = np.round(spend * generator.uniform(20, 80) / spend.mean(), 1)
    decay, lags = generator.uniform(0.1, 0.7), np.arange(WEEK_COUNT)
    kernel = decay ** ((lags - 1.0) ** 2 / 2 if scenario == "delayed peak" else lags)
    half_saturation = generator.uniform(0.5, 2) * spend.mean() * kernel.sum()
    power = 2 if scenario == "S-shaped response" else 1

    def saturate(stock: np.ndarray) -> np.ndarray:
        return (
            stock if scenario == "no saturation" else stock**power / (stock**power + half_saturation**power)
        )

    return Channel(spend, kernel, saturate, roi)


def simulate_sales(generator: np.random.Generator, channels: dict[str, Channel]) -> pd.DataFrame:
    price = np.round(10 + 0.5 * simulate_autoregression(generator, 0.8), 2)
    base = 1000 + 0.8 * np.arange(WEEK_COUNT) + 80 * SEASON + 60 * SEASON**2 - 40 * (price - 10)
    contributions = sum(channel.coefficient * channel.saturated_stock for channel in channels.values())
    sales = base + contributions + NOISE_SD * simulate_autoregression(generator, NOISE_CORRELATION)
    spends = {name: channel.spend for name, channel in channels.items()}
    return pd.DataFrame({"week": WEEKS, **spends, "price": price, "sales": sales.round(1)})


def simulate_channels(
    generator: np.random.Generator, count: int, scenario: str = SCENARIOS[0]
) -> dict[str, Channel]:
    """Return `count` channels, of which the last has no effect."""
    returns = [*generator.uniform(1, 4, count - 1), 0.0]
    return {f"x{index}": simulate_channel(generator, roi, scenario) for index, roi in enumerate(returns)}


def fit_mix(frame: pd.DataFrame, names: list[str], groups: str | None = None) -> MarketingMix:
    terms = " + ".join(f"saturate(adstock({name}))" for name in names)
    formula = f"sales ~ {terms} + price + week + fourier(week, 2)" + (f" | {groups}" if groups else "")
    return regkit.analyze_marketing_mix(regkit.ols(formula, frame, time="week", groups=groups))


def compute_best_response(channels: list[Channel], total: float) -> float:
    """Return the highest true response to `total` within each spend's range, by dynamic programming."""
    steps = np.arange(BUDGET_STEP_COUNT + 1)
    minimum_total = sum(channel.spend.min() for channel in channels)
    best = np.where(steps == 0, 0.0, -np.inf)
    for channel in channels:
        spend = channel.spend.min() + steps * (total - minimum_total) / BUDGET_STEP_COUNT
        responses = np.where(spend <= channel.spend.max(), channel.compute_steady_response(spend), -np.inf)
        remainders = steps[:, None] - steps
        best = np.where(remainders >= 0, best[remainders] + responses, -np.inf).max(axis=1)
    return float(best[-1])


def evaluate_data_set(scenario: str, seed: int) -> dict[str, float]:
    generator = np.random.default_rng(seed)
    channels = simulate_channels(generator, 3 + seed % 4, scenario)
    with threadpool_limits(1):
        mix = fit_mix(simulate_sales(generator, channels), list(channels))
        plan = mix.plan_budget()
    true_returns, returns = np.array([channel.roi for channel in channels.values()]), mix.returns
    is_covered = (returns["roi_ci_low"] <= true_returns) & (true_returns <= returns["roi_ci_high"])
    current, proposed = (
        sum(
            channel.compute_steady_response(plan.inputs.loc[name, column])
            for name, channel in channels.items()
        )
        for column in ("current", "value")
    )
    best = compute_best_response(list(channels.values()), plan.inputs["current"].sum())
    return {
        "covered": is_covered.iloc[:-1].sum(),
        "effective": len(channels) - 1,
        "detected": returns.index[:-1].isin(mix.established_channels).sum(),
        "false_positive": returns.index[-1] in mix.established_channels,
        "gain_share": (proposed - current) / (best - current),
        "gain_covered": plan.gain["ci_low"] <= proposed - current <= plan.gain["ci_high"],
    }


def measure_cpu_seconds[T](function: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def report_speed() -> None:
    generator = np.random.default_rng(0)
    channels = simulate_channels(generator, 6)
    frame, names = simulate_sales(generator, channels), list(channels)
    fit_mix(frame, names).plan_budget()
    mix, fit_seconds = measure_cpu_seconds(partial(fit_mix, frame, names))
    plan_seconds = measure_cpu_seconds(mix.plan_budget)[1]
    regions = []
    for index in range(50):
        regional_channels = {}
        for name, channel in channels.items():
            # Each region has its own spend and level, under the same curves.
            spend = simulate_channel(generator, 0).spend
            stock = Channel(spend, channel.kernel, channel.saturate, 0).saturated_stock
            roi = channel.coefficient * stock.sum() / spend.sum()
            regional_channels[name] = Channel(spend, channel.kernel, channel.saturate, roi)
        region = simulate_sales(generator, regional_channels)
        regions.append(region.assign(region=f"r{index}", sales=region["sales"] + 10 * index))
    panel_seconds = measure_cpu_seconds(
        partial(fit_mix, pd.concat(regions, ignore_index=True), names, "region")
    )[1]
    print(f"CPU seconds: fit {fit_seconds:.2f}, plan {plan_seconds:.2f}, 50 regions {panel_seconds:.1f}")


def report_accuracy(count: int, process_count: int, scenario_count: int) -> None:
    print(
        "| True curves | Data sets | Returns covered | Effects detected | No effect, called effective ",
        end="",
    )
    print("| Median share of the best gain | Gain covered |\n" + "|---" * 7 + "|")
    with ProcessPoolExecutor(process_count) as executor:
        for scenario in SCENARIOS[:scenario_count]:
            seeds = range(count if scenario == SCENARIOS[0] else max(count // 5, 1))
            results = pd.DataFrame(executor.map(partial(evaluate_data_set, scenario), seeds))
            rates = [
                *(results[name].sum() / results["effective"].sum() for name in ("covered", "detected")),
                results["false_positive"].mean(),
                results["gain_share"].median(),
                results["gain_covered"].mean(),
            ]
            print(f"| {scenario} | {len(seeds)} |", *(f"{rate:.1%} |" for rate in rates), flush=True)


def write_example() -> None:
    generator = np.random.default_rng(0)
    returns = {"tv": 2.5, "search": 4.0, "social": 1.5, "print": 0.0}
    channels = {name: simulate_channel(generator, roi) for name, roi in returns.items()}
    simulate_sales(generator, channels).to_csv(
        DATA_DIRECTORY / "weekly.csv", index=False, lineterminator="\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="data sets; other scenarios get a fifth")
    parser.add_argument("--scenarios", type=int, default=len(SCENARIOS), help="run only the first ones")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--write-example", action="store_true")
    arguments = parser.parse_args()
    if arguments.write_example:
        write_example()
        return
    report_accuracy(arguments.count, arguments.processes, arguments.scenarios)
    report_speed()


if __name__ == "__main__":
    main()
