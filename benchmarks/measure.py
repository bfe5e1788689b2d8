"""Timing, memory measurement and table output shared by the benchmarks."""

import gc
import threading
import time
from collections.abc import Callable, Iterable, Sequence

import psutil


def measure_best_time(
    action: Callable[[], object], budget_seconds: float = 2.0, max_runs: int = 200
) -> float:
    """Return the minimum run time of `action` in seconds.

    It runs at least once, then repeats until `budget_seconds` or `max_runs` is reached.
    """
    times: list[float] = []
    while not times or (sum(times) < budget_seconds and len(times) < max_runs):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_peak_memory(action: Callable[[], object]) -> int:
    """Return the peak increase in resident bytes while `action` runs, sampled every millisecond."""
    gc.collect()
    process, finished = psutil.Process(), threading.Event()
    rss_samples = [process.memory_info().rss]

    def sample_memory() -> None:
        while not finished.wait(0.001):
            rss_samples.append(process.memory_info().rss)

    sampler_thread = threading.Thread(target=sample_memory)
    sampler_thread.start()
    try:
        action()
    finally:
        finished.set()
        sampler_thread.join()
    return max(rss_samples) - rss_samples[0]


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row as `rows` yields it."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
