"""`launch_app`: open the dashboard on a table from a notebook or a script."""

import re
import subprocess
import sys
import tempfile
import time
import weakref
from contextlib import suppress
from html import escape
from pathlib import Path

import pandas as pd

from regkit.messages import RegkitError, _, get_language
from regkit.progress_bar import is_notebook
from regkit.tables.table import TableLike, as_table

POLL_INTERVAL_SECONDS = 0.1


class AppServer:
    """A dashboard that runs in a child process, at `url`, until `stop` or the end of this process."""

    def __init__(self, frame: pd.DataFrame, flags: list[str]) -> None:
        directory = tempfile.TemporaryDirectory(prefix="regkit-")
        data_path, log_path = Path(directory.name, "data.parquet"), Path(directory.name, "server.log")
        _convert_mixed_columns(frame).to_parquet(data_path)
        with log_path.open("wb") as log_file:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "regkit.cli.embedded_server", str(data_path), *flags],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log_file,
                # A notebook interrupts a cell by signalling the kernel's whole process group.
                start_new_session=True,
            )
        # Tied to the process, not to `self`: the server must outlive a handle that the caller discards.
        self._finalizer = weakref.finalize(self._process, _stop_server, self._process, directory)
        assert self._process.stdout is not None
        # The server prints its address once it accepts connections.
        for line in self._process.stdout:
            if match := re.search(rb"http://127\.0\.0\.1:\d+", line):
                self.url = match[0].decode()
                return
        reason = log_path.read_text(errors="replace").strip()[-1000:]
        self.stop()
        raise RegkitError(_("The dashboard did not start: {reason}", reason=reason))

    def wait(self) -> None:
        """Block until the server ends, or until Ctrl+C, which stops it."""
        with suppress(KeyboardInterrupt):
            # A blocking wait is not interrupted once a library, such as polars, has its own SIGINT handler.
            while self._process.poll() is None:
                time.sleep(POLL_INTERVAL_SECONDS)
        self.stop()

    def stop(self) -> None:
        """Stop the server, and delete its copy of the data."""
        self._finalizer()

    def __repr__(self) -> str:
        return f"AppServer({self.url})"

    def _repr_html_(self) -> str:
        return f'<a href="{escape(self.url)}" target="_blank">{escape(self.url)}</a>'


def launch_app(
    data: TableLike, *, port: int | None = None, open_browser: bool = True, block: bool | None = None
) -> AppServer:
    """Open the dashboard on a copy of `data`, for this machine only.

    Parameters
    ----------
    data : DataFrame, Table, dict of columns or path
        The table to open.
    port : int, optional
        By default, the first free port from 8501.
    open_browser : bool, default True
        Whether to open the dashboard in the default browser.
    block : bool, optional
        Whether to wait until Ctrl+C. By default a script waits, and a notebook or a prompt does not.

    Returns
    -------
    AppServer
        It has `url` and `stop()`.
    """
    if (table := as_table(data)).is_large:
        raise RegkitError(_("{method} needs a table that fits in memory.", method="launch_app"))
    flags = [f"--lang={get_language()}"]
    flags += [] if port is None else [f"--port={port}"]
    flags += [] if open_browser else ["--no-browser"]
    server = AppServer(table.frame, flags)
    is_interactive = hasattr(sys, "ps1") or is_notebook()
    if block or (block is None and not is_interactive):
        print(_("regkit is at {address} (Ctrl+C stops it).", address=server.url), flush=True)
        server.wait()
    return server


def _convert_mixed_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with its columns of mixed types, which Parquet cannot store, as text."""
    mixed_kinds = ("mixed", "mixed-integer")
    return frame.astype(
        {name: "str" for name in frame if pd.api.types.infer_dtype(frame[name]) in mixed_kinds}
    )


def _stop_server(process: subprocess.Popen[bytes], directory: tempfile.TemporaryDirectory[str]) -> None:
    # On SIGTERM, the server would first finish a fit or a compilation. It writes its files atomically.
    process.kill()
    process.communicate()
    directory.cleanup()
