"""Server launch arguments, and the resource limits for local and public users."""

import sys
import tomllib
from unittest.mock import Mock

import pytest

from regkit.cli import launch, main
from regkit.limits import Limits
from regkit.locations import APP_DIRECTORY
from regkit.ui.runtime import hosting, published


@pytest.fixture
def launch_server(monkeypatch):
    """Yield a function that runs the CLI with Streamlit mocked, and returns the error code or `sys.argv`."""
    monkeypatch.setattr(launch.runpy, "run_module", lambda *_arguments, **_options: None)
    monkeypatch.setattr(launch, "_announce_when_ready", lambda *_arguments: None)
    monkeypatch.setattr(launch, "start_preloading", Mock())
    monkeypatch.setattr(launch, "_find_free_port", lambda _host, ports: ports[0])
    monkeypatch.setattr(sys, "argv", ["regkit"])
    cached_functions = [
        hosting.get_session_limits,
        hosting.get_memory_budget,
        hosting.get_worker_policy,
        published._load_published_datasets,
    ]

    def reset_launch_state():
        vars(hosting.launch_config).update(vars(hosting.LaunchConfig()))
        for cached_function in cached_functions:
            cached_function.cache_clear()

    reset_launch_state()
    yield lambda *arguments: main(arguments) or sys.argv
    reset_launch_state()


def test_default_launch_binds_loopback_with_local_limits(launch_server):
    assert {"--server.address=127.0.0.1", "--server.allowedHosts=localhost"} <= set(launch_server())
    assert hosting.get_session_limits() == Limits()
    launch.start_preloading.assert_not_called()


@pytest.mark.parametrize("arguments", [["--public"], ["app", "--host", "0.0.0.0"], None])
def test_other_launch_modes_use_public_limits(launch_server, arguments):
    if arguments:
        launch_server(*arguments)
    assert hosting.get_session_limits() == hosting.UNTRUSTED_LIMITS


def test_environment_variable_overrides_upload_limit(launch_server, monkeypatch):
    monkeypatch.setenv("REGKIT_FILE_MB", "7")
    assert "--server.maxUploadSize=7" in launch_server("--public")


def test_public_server_preloads_for_a_bounded_time(launch_server):
    launch_server("--public")
    launch.start_preloading.return_value.join.assert_called_once_with(launch.MAX_PRELOAD_SECONDS)


def test_a_missing_file_is_reported_before_the_server_starts(launch_server, capsys):
    assert launch_server("nowhere.csv") == 2
    assert "nowhere.csv" in capsys.readouterr().err


def test_streamlit_config_has_secure_defaults():
    config = tomllib.loads((APP_DIRECTORY / ".streamlit" / "config.toml").read_text())
    assert config["server"]["address"] == "127.0.0.1"
    assert not config["server"]["showEmailPrompt"] and not config["browser"]["gatherUsageStats"]
    assert config["client"]["showErrorDetails"] == "none"
