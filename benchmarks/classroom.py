"""Load test: forty user sessions on one loopback server, each changing a widget every few seconds.

Clients use Streamlit's WebSocket protocol directly, as forty browsers would compete with the server for CPU.
"""

import argparse
import asyncio
import random
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from typing import Any

import numpy as np
import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import connect

from benchmarks.measure import format_duration, print_table
from regkit.io import EXAMPLES
from regkit.ui.navigation import PAGES
from tests.browser.dashboard import run_server


class SimulatedUser:
    def __init__(self, seed: int, latencies: dict[str, list[float]], error_counts: Counter[str]) -> None:
        self.rng, self.latencies, self.error_counts = random.Random(seed), latencies, error_counts
        self.page, self.page_hash, self.page_name = "", "", ""
        # Maps the id of each widget on the current page to its possible new states.
        self.widget_states: dict[str, list[WidgetState]] = {}

    async def run_session(self, address: str, duration_seconds: float) -> None:
        """Open a random example, then change widgets or pages at random for `duration_seconds`."""
        await asyncio.sleep(self.rng.uniform(0, 5))
        url, deadline = address.replace("http", "ws") + "/_stcore/stream", time.monotonic() + duration_seconds
        async with connect(url, subprotocols=["streamlit"], max_size=None, proxy=None) as socket:  # type: ignore[list-item]
            await self.request_rerun(socket)
            await self.request_rerun(
                socket,
                self.rng.choice(
                    [
                        states[0]
                        for key, states in self.widget_states.items()
                        if key.split("-")[-1] in EXAMPLES
                    ]
                ),
            )
            while time.monotonic() < deadline:
                await asyncio.sleep(self.rng.uniform(2, 6))
                candidate_states = [
                    states for states in self.widget_states.values() if not states[0].trigger_value
                ]
                if candidate_states and self.rng.random() < 0.8:
                    await self.request_rerun(socket, self.rng.choice(self.rng.choice(candidate_states)))
                else:
                    self.page, self.page_hash = self.rng.choice(list(PAGES)[1:]), ""
                    await self.request_rerun(socket)

    async def request_rerun(self, socket: Any, widget_state: WidgetState | None = None) -> None:
        """Request a script run with `widget_state`, wait for it to finish and record its latency."""
        request = BackMsg()
        request.rerun_script.page_name, request.rerun_script.page_script_hash = self.page, self.page_hash
        request.rerun_script.widget_states.widgets.extend([widget_state] if widget_state else [])
        start, self.widget_states = time.perf_counter(), {}
        await socket.send(request.SerializeToString())
        while True:
            message = ForwardMsg.FromString(await asyncio.wait_for(socket.recv(), 60))
            if message.HasField("navigation"):
                self.page_hash = message.navigation.page_script_hash
                self.page_name = next(
                    page.url_pathname or "home"
                    for page in message.navigation.app_pages
                    if page.page_script_hash == self.page_hash
                )
            elif message.HasField("delta"):
                self.record_delta(message.delta)
            elif (
                message.HasField("script_finished")
                and message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY
            ):
                self.latencies[self.page_name].append(time.perf_counter() - start)
                return

    def record_delta(self, delta: Any) -> None:
        """Record the widget states or the error message in `delta`."""
        block, element = delta.add_block, delta.new_element
        element_type = element.WhichOneof("type")
        widget = element_type and getattr(element, element_type)
        values: list[dict[str, Any]] = []
        if block.HasField("tab_container"):
            self.tab_container_id = block.tab_container.id
        elif block.HasField("tab"):
            self.widget_states.setdefault(self.tab_container_id, []).append(
                WidgetState(id=self.tab_container_id, string_value=block.tab.label)
            )
        elif element_type == "exception" or (element_type == "alert" and widget.format == widget.ERROR):
            self.error_counts[str(getattr(widget, "body", widget))] += 1
        elif element_type == "button":
            values = [{"trigger_value": True}]
        elif element_type == "checkbox":
            values = [{"bool_value": not widget.value}]
        elif element_type == "selectbox":
            values = [{"string_value": option} for option in widget.options[:30]]
        elif element_type == "button_group":
            values = [{"string_array_value": {"data": [option.content]}} for option in widget.options]
        elif element_type == "slider" and widget.options:
            values = [{"string_array_value": {"data": [option]}} for option in widget.options]
        elif element_type == "slider":
            step_count = round((widget.max - widget.min) / widget.step)
            values = [
                {"double_array_value": {"data": [widget.min + widget.step * self.rng.randint(0, step_count)]}}
            ]
        if values and not widget.disabled:
            self.widget_states[widget.id] = [WidgetState(id=widget.id, **value) for value in values]


def _measure_rss_megabytes(processes: list[psutil.Process]) -> float:
    with suppress(psutil.NoSuchProcess):
        return sum(process.memory_info().rss for process in processes) / 1e6
    return 0.0


async def run_load_test(
    address: str, server: psutil.Process, user_count: int, duration_seconds: float
) -> None:
    """Run `user_count` concurrent sessions, then print latency quantiles, memory and CPU time."""
    latencies: dict[str, list[float]] = defaultdict(list)
    error_counts: Counter[str] = Counter()
    rss_megabytes: list[list[float]] = []
    all_sessions = asyncio.gather(
        *(
            SimulatedUser(seed, latencies, error_counts).run_session(address, duration_seconds)
            for seed in range(user_count)
        )
    )
    while not all_sessions.done():
        rss_megabytes.append([_measure_rss_megabytes([server]), _measure_rss_megabytes(server.children())])
        await asyncio.wait([all_sessions], timeout=1)
    await all_sessions
    all_latencies = [latency for page_latencies in latencies.values() for latency in page_latencies]
    print_table(
        ["Page", "Reruns", "Median", "95th percentile", "Longest", "Over 0.5 s"],
        (
            [
                name,
                len(values),
                *map(format_duration, np.quantile(values, [0.5, 0.95, 1])),
                f"{np.mean(np.greater(values, 0.5)):.1%}",
            ]
            for name, values in [("All", all_latencies), *sorted(latencies.items())]
        ),
    )
    print_table(
        ["Process", "Peak MB in each fifth of the run", "Share of one core"],
        (
            [
                name,
                ", ".join(f"{interval.max():.0f}" for interval in np.array_split(megabytes, 5)),
                f"{sum(sum(process.cpu_times()[:2]) for process in processes) / len(megabytes):.0%}",
            ]
            for name, processes, megabytes in zip(
                ("Server", "Workers"), ([server], server.children()), np.transpose(rss_megabytes), strict=True
            )
        ),
    )
    print("\nMessages shown for impossible models:", sum(error_counts.values()))
    for message, count in error_counts.most_common(8):
        print(f"  {count} × {message[:150]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=40)
    parser.add_argument("--seconds", type=float, default=300)
    options = parser.parse_args()
    with tempfile.TemporaryFile("w+") as log:
        with run_server("--public", log=log) as (address, process):
            asyncio.run(run_load_test(address, psutil.Process(process.pid), options.users, options.seconds))
        log.seek(0)
        log_text = log.read()
    print("Faults logged by the server:", log_text.count("Traceback"))
    if "Traceback" in log_text:
        raise SystemExit(log_text)


if __name__ == "__main__":
    main()
