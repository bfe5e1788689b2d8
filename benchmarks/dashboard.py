"""Measure start-up, repaint and tab times in Chromium, against a bare Streamlit page.

One page alone: `python -m benchmarks.dashboard regularization --examples credit hitters`.
"""

import argparse
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, cast

from benchmarks.least_squares import simulate_data
from benchmarks.measure import format_duration, print_table
from regkit.io import EXAMPLES
from regkit.ui.navigation import PAGES
from tests.browser.dashboard import PROJECT_ROOT, BrowserSession, launch_chromium, run_server

BASELINE_SCRIPT = PROJECT_ROOT / "benchmarks" / "bare_page.py"
MEASURED_PAGES = [name for name in PAGES if name != "home"]
# The Lab reads no data, and a marketing mix needs columns of spend.
PAGE_EXAMPLES = {"lab": ["advertising"], "marketing_mix": ["advertising", "weekly"]}
# One table of each kind: small, with factors, with missing values, wide, a series and a panel.
DEFAULT_EXAMPLES = ["advertising", "credit", "hitters", "gasoline", "weekly", "gapminder"]
REPEAT_COUNT = 3
# The solvers load in the background while a user reads the first page.
WARM_UP_SECONDS = 5
# Measures from the key press or click to the animation frame after the last DOM mutation. The children of a
# canvas are a grid's invisible copy for screen readers, which is written 0.3 s after the grid is drawn.
TIMER_SCRIPT = """() => {
    const mark = () => { window.began = window.ended = performance.now() };
    for (const name of ['keydown', 'click']) addEventListener(name, mark, true);
    const isVisible = ({target}) => !(target.closest ? target : target.parentElement)?.closest('canvas');
    new MutationObserver(records => {
        if (records.some(isVisible)) requestAnimationFrame(() => { window.ended = performance.now() });
    }).observe(document.querySelector('[data-testid=stMain]'),
        {subtree: true, childList: true, characterData: true});
}"""


@dataclass
class PageTimes:
    """The times in seconds of one page."""

    # By data set, the median repaint time.
    changes: dict[str, float] = field(default_factory=dict)
    # The repaint times of the bare page, taken between those of this page to cancel drift in CPU speed.
    baselines: list[float] = field(default_factory=list)
    # By tab and data set, the time of the first opening.
    tabs: dict[tuple[str, str], float] = field(default_factory=dict)

    def format_cells(self) -> list[str]:
        """Return the median time and ratio, the worst ratio and the slowest tab."""
        baseline, median_seconds = median(self.baselines), median(self.changes.values())
        worst_data, worst_seconds = max(self.changes.items(), key=lambda item: item[1])
        slowest_tab = ""
        if self.tabs:
            (label, _data), seconds = max(self.tabs.items(), key=lambda item: item[1])
            slowest_tab = f"{format_duration(seconds)} ({label})"
        return [
            format_duration(median_seconds),
            f"{median_seconds / baseline:.1f}×",
            f"{worst_seconds / baseline:.1f}× ({worst_data})" if len(self.changes) > 1 else "",
            slowest_tab,
        ]


def open_timed_session(browser: Any, address: str, path: str = "") -> Any:
    session = BrowserSession(browser, address, path)
    session.page.evaluate(TIMER_SCRIPT)
    return session


def measure_repaint(session: Any, action: Callable[[], object]) -> float:
    """Run `action` and return the repaint time in seconds."""
    action()
    session.wait_until_idle()
    return cast("float", session.page.evaluate("window.ended - window.began") / 1000)


def prepare_change(session: Any, repeat_index: int) -> Callable[[], object]:
    """Return an action that changes the page.

    Rescaling the response is preferred, as it refits and redraws everything.
    """
    if (input_box := session.main.get_by_role("textbox", name="Formula")).count():
        response, terms = input_box.input_value().split(" ~", 1)
        name = re.sub(r"^(?:I|log)\(| \* \d+\)$|\)$", "", response)
        input_box.fill(f"I({name} * {repeat_index + 2}) ~{terms}")
        return partial(input_box.press, "Enter")
    if (input_box := session.main.get_by_role("textbox", name="Budget for each")).count():
        input_box.fill(str(float(input_box.get_attribute("placeholder")) * (1.1 + repeat_index / 10)))
        return partial(input_box.press, "Enter")
    if (slider := session.main.get_by_role("slider")).count():
        return partial(slider.first.press, "ArrowRight")
    if (input_box := session.main.get_by_role("combobox", name="Look closer at")).count():
        input_box.scroll_into_view_if_needed()
        session.wait_until_idle()
        input_box.click()
        return partial(session.page.get_by_role("option").nth((repeat_index + 1) % 3).click)
    return partial(session.main.get_by_role("radio", checked=False).first.click)


def iterate_tab_times(session: Any) -> Iterator[tuple[str, float]]:
    """Open each tab and each of its views, and yield its label and time. The first tab is opened last."""
    views = session.main.get_by_role("radiogroup", name="View", exact=True).get_by_role("radio")
    for tab in reversed(session.main.get_by_role("tab").all()):
        yield tab.inner_text(), measure_repaint(session, tab.click)
        for view in reversed(views.all()):
            yield view.inner_text(), measure_repaint(session, view.click)


def measure_page(session: Any, baseline_session: Any, page: str, data: str, times: PageTimes) -> None:
    """Add to `times` those of `page` on the open data set, which is named `data`."""
    session.navigate_to(str(PAGES[page][0]))
    input_box = baseline_session.main.get_by_role("textbox")
    change_times = []
    for repeat_index in range(REPEAT_COUNT):
        change_times.append(measure_repaint(session, prepare_change(session, repeat_index)))
        input_box.fill(str(time.time()))
        times.baselines.append(measure_repaint(baseline_session, partial(input_box.press, "Enter")))
    times.changes[data] = median(change_times)
    times.tabs |= {(label, data): seconds for label, seconds in iterate_tab_times(session)}


def measure_examples(
    browser: Any, baseline_session: Any, pages: list[str], examples: list[str]
) -> dict[str, PageTimes]:
    times: dict[str, PageTimes] = defaultdict(PageTimes)
    with run_server(log=subprocess.DEVNULL) as (address, _process):
        session = open_timed_session(browser, address, "data")
        time.sleep(WARM_UP_SECONDS)
        for example in examples:
            if example_pages := [page for page in pages if example in PAGE_EXAMPLES.get(page, EXAMPLES)]:
                session.navigate_to("Home")
                session.click_control(f"Open {EXAMPLES[example].title}")
            for page in example_pages:
                measure_page(session, baseline_session, page, example, times[page])
        session.context.close()
    return {page: times[page] for page in pages if page in times}


def measure_million_rows(browser: Any, baseline_session: Any) -> PageTimes:
    times = PageTimes()
    with tempfile.TemporaryDirectory() as data_directory:
        simulate_data(1_000_000, 20, 0).to_parquet(path := Path(data_directory) / "million.parquet")
        with run_server(path, log=subprocess.DEVNULL) as (address, _process):
            session = open_timed_session(browser, address, "data")
            time.sleep(WARM_UP_SECONDS)
            measure_page(session, baseline_session, "multiple_regression", path.stem, times)
            session.context.close()
    return times


def measure_first_chart(browser: Any, path: str, script: Path | None = None) -> float:
    """Return the seconds from server launch to the first rendered chart at `path`."""
    page, start = browser.new_page(), time.perf_counter()
    with run_server(script=script, log=subprocess.DEVNULL) as (address, _process):
        page.goto(f"{address}/{path}")
        page.wait_for_function("document.querySelector('.js-plotly-plot .trace')")
        elapsed = time.perf_counter() - start
    page.close()
    return elapsed


def measure_startup(browser: Any) -> list[str]:
    """Return the cells of the best of three starts on the Simple regression page."""
    rounds = [
        (measure_first_chart(browser, "simple_regression"), measure_first_chart(browser, "", BASELINE_SCRIPT))
        for _repeat in range(3)
    ]
    seconds, baseline = map(min, zip(*rounds, strict=True))
    return [format_duration(seconds), f"{seconds / baseline:.1f}×", "", ""]


def iterate_rows(browser: Any, parts: list[str], examples: list[str]) -> Iterator[list[str]]:
    if "start" in parts:
        yield ["Start to first chart", *measure_startup(browser)]
    with run_server(script=BASELINE_SCRIPT, log=subprocess.DEVNULL) as (address, _process):
        baseline_session = open_timed_session(browser, address)
        baseline_session.fill_input("Formula", "y ~ x")
        if pages := [page for page in MEASURED_PAGES if page in parts]:
            for page, times in measure_examples(browser, baseline_session, pages, examples).items():
                yield [str(PAGES[page][0]), *times.format_cells()]
        if "million" in parts:
            times = measure_million_rows(browser, baseline_session)
            yield ["Multiple regression, 1,000,000 × 20", *times.format_cells()]


def main() -> None:
    all_parts = ["start", *MEASURED_PAGES, "million"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=all_parts, default=all_parts)
    parser.add_argument("--examples", nargs="+", choices=list(EXAMPLES), default=DEFAULT_EXAMPLES)
    options = parser.parse_args()
    with launch_chromium() as browser:
        header = ["Page", "Median time", "Of the bare page", "Worst example", "Slowest tab"]
        print_table(header, iterate_rows(browser, options.parts, options.examples))


if __name__ == "__main__":
    main()
