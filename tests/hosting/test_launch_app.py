"""`regkit.launch_app`."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from urllib.parse import urlsplit

import pandas as pd
import pytest

import regkit


def test_server_publishes_the_frame_until_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    frame = pd.DataFrame(
        {"y": [1.5, 2, 4], "mixed": ["a", 2, None], "size": pd.Categorical([*"SLS"], [*"SL"])}
    )
    server = regkit.launch_app(frame, open_browser=False, block=False)
    address = ("127.0.0.1", urlsplit(server.url).port)
    try:
        socket.create_connection(address).close()
        published = regkit.read_table(next(tmp_path.glob("*/data.parquet")))
        assert published.frame["mixed"].isna().tolist() == [False, False, True]
        assert list(*regkit.ols("y ~ size", published).design.levels.values()) == ["S", "L"]
        with pytest.raises(regkit.RegkitError, match="Choose another port"):
            regkit.launch_app(frame, port=address[1], open_browser=False, block=False)
    finally:
        server.stop()
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX process groups")
def test_server_survives_an_interrupt_and_ends_with_a_killed_parent(tmp_path):
    script = """
import os, signal, socket, time, urllib.parse
import regkit

server = regkit.launch_app({"x": [1, 2, 3], "y": [2, 1, 4]}, open_browser=False, block=False)
signal.signal(signal.SIGINT, signal.SIG_IGN)
os.killpg(0, signal.SIGINT)
time.sleep(1)
socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(server.url).port)).close()
os._exit(0)
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, start_new_session=True, check=True)
    deadline = time.monotonic() + 60
    while list(tmp_path.glob("regkit-*/data.parquet")):
        assert time.monotonic() < deadline
        time.sleep(0.1)
