"""Load the solvers and the pages' modules in the background, ahead of their first use."""

import gc
import pkgutil
import threading
import time
from functools import cache
from importlib import import_module

from regkit import ui
from regkit.ui.runtime import hosting
lazy from regkit.models.estimators.paths.warm_up import warm_up
lazy from regkit.ui.runtime.jobs import solvers_ready
lazy from regkit.ui.runtime.results import store
lazy from regkit.ui.runtime.worker.pool import worker_pool

# Python's defaults, but for rarer full collections: with a full cache, each pauses every visitor.
GC_THRESHOLDS = (2000, 10, 30)


@cache
def start_preloading() -> threading.Thread:
    thread = threading.Thread(target=_preload_server, name="regkit-warm-up", daemon=True)
    thread.start()
    return thread


def _preload_server() -> None:
    workers = threading.Thread(
        target=worker_pool.start_workers, args=(hosting.get_worker_policy().workers,), daemon=True
    )
    if hosting.launch_config.public:
        workers.start()
        for module in pkgutil.walk_packages(ui.__path__, f"{ui.__name__}."):
            import_module(module.name)
    else:
        # The browser is still rendering its first chart, possibly on the same cores.
        time.sleep(2)
        workers.start()
    import_module("regkit.models.estimators.least_squares.ols")
    # The first worker fills numba's cache.
    workers.join()
    warm_up()
    solvers_ready.set()
    import_module("regkit.models.estimators.least_squares.summary")
    # Modules are never freed, so exclude them from later garbage collections.
    gc.collect()
    # A user's table must remain collectable, so this is skipped if one has been uploaded already.
    if not store.list_owners():
        gc.freeze()
    # The CLI raised the threshold for startup. Restore it, because garbage may now hold large arrays.
    gc.set_threshold(*GC_THRESHOLDS)
