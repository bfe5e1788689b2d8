"""`regkit app`: start the dashboard."""

import ipaddress
import runpy
import socket
import sys
import threading
import time
import webbrowser
from importlib import import_module

from regkit.cli.large import track_computation
from regkit.cli.reading import suggest_flags_on_ambiguity
from regkit.locations import APP_DIRECTORY
from regkit.messages import RegkitError, _
from regkit.tables.options import OptionChanges
from regkit.ui.runtime import heap, hosting
lazy from regkit.ui.runtime.preloading import start_preloading
lazy from regkit.ui.runtime.published import get_published_datasets

DEFAULT_PORTS = range(8501, 8601)
# A public server listens after this long at most, even if it is still compiling its solvers.
MAX_PRELOAD_SECONDS = 12


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def launch_dashboard(
    data: list[str], host: str, port: int | None, open_browser: bool, public: bool, reading: OptionChanges
) -> None:
    """Validate the published `data` and the hosting settings, then run the Streamlit server."""
    heap.share_one_arena()
    hosting.launch_config.trusted = is_loopback(host) and not public
    hosting.launch_config.public = not hosting.launch_config.trusted
    hosting.launch_config.data, hosting.launch_config.reading = data, reading
    # Report errors in the published files and settings in the terminal, before any session starts.
    with track_computation(), suggest_flags_on_ambiguity():
        notes = get_published_datasets().notes
    for note in notes:
        print(note, file=sys.stderr)
    hosting.get_memory_budget()
    hosting.get_retention_policy()
    hosting.get_worker_policy()
    port = _find_free_port(host, [port] if port else DEFAULT_PORTS)
    if hosting.launch_config.public:
        # Many sessions may start at once, as in a classroom, and would all wait for the same imports.
        start_preloading().join(MAX_PRELOAD_SECONDS)
    options = {
        "server.address": host,
        "server.port": port,
        "server.maxUploadSize": hosting.get_session_limits().file_mb,
        # Streamlit's welcome message queries a web service for this machine's public address.
        "server.headless": True,
        "logger.hideWelcomeMessage": True,
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    if hosting.launch_config.trusted:
        # Prevent DNS rebinding: a web page must not reach the owner's data through its own host name.
        flags += [f"--server.allowedHosts={name}" for name in {"localhost", host}]
    threading.Thread(target=_announce_when_ready, args=(host, port, open_browser), daemon=True).start()
    sys.argv = ["streamlit", "run", str(APP_DIRECTORY / "app.py"), *flags]
    runpy.run_module("streamlit", run_name="__main__")


def _find_free_port(host: str, ports: range | list[int]) -> int:
    for port in ports:
        try:
            with socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            ):
                return port
        except OSError, OverflowError:
            continue
    raise RegkitError(
        _("Cannot listen on {host}, port {port:d}. Choose another port.", host=host, port=ports[0])
    )


def _announce_when_ready(host: str, port: int, open_browser: bool) -> None:
    """Wait until the server accepts connections, print its URL and preload the solvers."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    while True:
        try:
            socket.create_connection((host, port)).close()
            break
        except OSError:
            time.sleep(0.05)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    print(_("regkit is at {address} (Ctrl+C stops it).", address=url), flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    # Preload while the browser loads the front end.
    import_module("regkit.models.estimators.least_squares.ols")
