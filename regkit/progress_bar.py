"""The progress bar of a long call, in a notebook or on a terminal.

A background thread draws it, so that it also appears during work that reports nothing, such as compilation.
"""

import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from importlib import import_module
from typing import Any

from regkit.messages import _
from regkit.progress import get_progress_callback, use_progress_callback

DELAY_SECONDS = 1.5
REFRESH_INTERVAL_SECONDS = 0.2
MAX_TERMINAL_WIDTH = 72


class _ProgressBar:
    """The state of one call's bar. `fraction` is that of the current pass, since a call may make several."""

    def __init__(self) -> None:
        self.start_time = time.monotonic()
        self.fraction = 0.0
        # Holds the language and, in a notebook, the cell that receives the output.
        self.context = copy_context()

    def set_fraction(self, fraction: float) -> None:
        self.fraction = fraction

    def draw(self, tqdm: Any) -> None:
        raise NotImplementedError

    def erase(self) -> None:
        raise NotImplementedError


class _TerminalBar(_ProgressBar):
    line_length = 0

    def draw(self, tqdm: Any) -> None:
        # A tqdm instance would create a multiprocessing lock, which fixes the program's start method.
        line = tqdm.format_meter(
            self.fraction,
            1,
            time.monotonic() - self.start_time,
            ncols=min(shutil.get_terminal_size().columns - 1, MAX_TERMINAL_WIDTH),
            prefix=str(_("Computing…")),
            ascii=sys.stderr.encoding.lower() != "utf-8",
            bar_format="{desc} {elapsed}" + (" |{bar}|" if 0 < self.fraction < 1 else ""),
        )
        print(f"\r{line:{self.line_length}}", end="", file=sys.stderr, flush=True)
        self.line_length = len(line)

    def erase(self) -> None:
        if self.line_length:
            print(f"\r{'':{self.line_length}}\r", end="", file=sys.stderr, flush=True)


class _NotebookBar(_ProgressBar):
    """An HTML element in an IPython display. tqdm's own notebook bar would need ipywidgets."""

    handle: Any = None

    def draw(self, tqdm: Any) -> None:
        label = f"{_('Computing…')} {tqdm.format_interval(time.monotonic() - self.start_time)}"
        # Without a value, the element is animated as indeterminate.
        value = f' value="{self.fraction:.3f}"' if 0 < self.fraction < 1 else ""
        html = f'<progress{value} style="vertical-align: middle"></progress> {label}'
        bundle = {"text/plain": label, "text/html": html}
        if self.handle is None:
            self.handle = sys.modules["IPython.display"].display(bundle, raw=True, display_id=True)
        else:
            self.handle.update(bundle, raw=True)

    def erase(self) -> None:
        if self.handle is not None:
            self.handle.update({"text/plain": "", "text/html": ""}, raw=True)


class _Refresher:
    """Draws the current bar from a thread that consecutive calls share, and that ends when there is none."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.bar: _ProgressBar | None = None
        self.is_running = False

    def attach_bar(self, bar: _ProgressBar) -> None:
        with self.lock:
            self.bar = bar
            if not self.is_running:
                threading.Thread(target=self._run_loop, name="regkit-progress", daemon=True).start()
                self.is_running = True

    def detach_bar(self) -> None:
        with self.lock:
            bar, self.bar = self.bar, None
            if bar is not None:
                bar.erase()

    def _run_loop(self) -> None:
        while True:
            time.sleep(REFRESH_INTERVAL_SECONDS)
            with self.lock:
                if (bar := self.bar) is None:
                    self.is_running = False
                    return
            if time.monotonic() - bar.start_time >= DELAY_SECONDS:
                # Outside the lock: the import may wait for one in the main thread, which needs the lock.
                tqdm = import_module("tqdm").tqdm
                with self.lock:
                    if bar is self.bar:
                        bar.context.run(bar.draw, tqdm)


_refresher = _Refresher()


def is_notebook() -> bool:
    """Return whether this process is a Jupyter kernel."""
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _create_bar() -> _ProgressBar | None:
    """Return a bar for the current call, or None if it is nested, in a worker, or has no screen."""
    if _refresher.bar or get_progress_callback() or threading.current_thread() is not threading.main_thread():
        return None
    if (multiprocessing := sys.modules.get("multiprocessing.process")) and multiprocessing.parent_process():
        return None
    if is_notebook():
        return _NotebookBar()
    try:
        return _TerminalBar() if sys.stdout.isatty() and sys.stderr.isatty() else None
    except AttributeError, ValueError:
        # A stream is None, closed, or replaced by an object that is not a file.
        return None


@contextmanager
def show_progress_bar() -> Iterator[None]:
    """Show a bar once the block or decorated call has run for `DELAY_SECONDS`, and erase it at the end."""
    if (bar := _create_bar()) is None:
        yield
        return
    try:
        _refresher.attach_bar(bar)
        with use_progress_callback(bar.set_fraction):
            yield
    finally:
        _refresher.detach_bar()
