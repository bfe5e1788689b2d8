"""Run readers in a subprocess, because some corrupt files crash their C or Rust code."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import cast
lazy import resource

from regkit.child_process import build_child_command, build_child_environment, disable_core_dumps
from regkit.io.sources import FileContent, translate_read_errors
from regkit.limits import MB, get_limits, limited
from regkit.messages import RegkitError


def read_in_subprocess[T, O](read: Callable[[FileContent, O], T], content: FileContent, option: O) -> T:
    """Return `read(content, option)`, run in a subprocess under the current limits.

    Data is exchanged through pipes, so nothing is written to disk.
    """
    with translate_read_errors(content.format):
        completed_process = subprocess.run(
            build_child_command(__name__, "serve_request"),
            input=pickle.dumps((read, content, option, get_limits())),
            capture_output=True,
            check=True,
            timeout=60 + len(content.data) / MB,
            env=build_child_environment(),
        )
        result = pickle.loads(completed_process.stdout)
    if isinstance(result, RegkitError):
        raise result
    return cast("T", result)


def serve_request() -> None:
    """Subprocess entry point: run the pickled request from stdin and pickle the result to stdout."""
    read, content, option, parent_limits = pickle.load(sys.stdin.buffer)
    disable_core_dumps()
    with suppress(ImportError, ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, ((2000 + 4 * parent_limits.unpacked_mb) * MB,) * 2)
    try:
        with limited(parent_limits), translate_read_errors(content.format):
            result = read(content, option)
    except RegkitError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)
