"""The child process of `launch_app`: `regkit app DATA_PATH FLAGS`, which ends with its parent."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from regkit.cli import main

POLL_INTERVAL_SECONDS = 1


def _exit_with_parent(parent_id: int, data_path: Path) -> None:
    """Delete the copy at `data_path` and exit once the parent has died without stopping this server."""
    while os.getppid() == parent_id:
        time.sleep(POLL_INTERVAL_SECONDS)
    with suppress(OSError):
        data_path.unlink()
    os._exit(0)


if __name__ == "__main__":
    data_path, *flags = sys.argv[1:]
    threading.Thread(target=_exit_with_parent, args=(os.getppid(), Path(data_path)), daemon=True).start()
    sys.exit(main(["app", data_path, *flags]))
