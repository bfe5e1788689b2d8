"""Process-wide settings that shorten a command, most of whose time is spent on imports."""

import atexit
import gc
import sys
from importlib import import_module, util
from types import ModuleType

# SciPy reads every attribute of `numpy`, which imports these subpackages although it calls neither.
_UNUSED_NUMPY_SUBPACKAGES = ("f2py", "testing")


def import_command(name: str) -> ModuleType:
    """Import the module of the subcommand `name`, with the garbage collector tuned for a short process."""
    module_name = f"regkit.cli.{name}"
    if module_name in sys.modules:
        return sys.modules[module_name]
    # Modules are never freed, yet collecting them takes a quarter of the import time, and as long at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    gc.disable()
    try:
        # The launcher, which `regkit --help` imports, needs no NumPy.
        if name != "app":
            _defer_numpy_subpackages()
        return import_module(module_name)
    finally:
        gc.freeze()
        gc.enable()


def _defer_numpy_subpackages() -> None:
    """Register `_UNUSED_NUMPY_SUBPACKAGES` as modules that are executed at their first attribute access."""
    for name in _UNUSED_NUMPY_SUBPACKAGES:
        if f"numpy.{name}" not in sys.modules and (spec := util.find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = util.LazyLoader(spec.loader)
            module = sys.modules[spec.name] = util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(sys.modules["numpy"], name, module)
