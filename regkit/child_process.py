"""Run a function of regkit in a new Python process."""

import os
import sys
from contextlib import suppress
lazy import resource


def build_child_command(module_name: str, function_name: str) -> list[str]:
    """Return the command that calls the function without arguments.

    Unlike `multiprocessing`, it does not import `__main__` again, which may be a script or a page.
    """
    return [sys.executable, "-P", "-c", f"from {module_name} import {function_name}; {function_name}()"]


def build_child_environment() -> dict[str, str]:
    """Return an environment with this process's import path, and one BLAS thread."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}


def disable_core_dumps() -> None:
    """Prevent a crash of this process from writing a user's data to disk."""
    with suppress(ImportError, ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
