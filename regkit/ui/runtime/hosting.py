"""Hosting configuration: trust level, resource limits and the paths of published data."""

import os
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

lazy from platformdirs import user_data_path

from regkit.limits import Limits
from regkit.messages import RegkitError, _


@dataclass(frozen=True)
class MemoryBudget:
    """Memory budgets for uploads and cached results: per user session, and in total.

    The field names determine the environment variables `REGKIT_VISITOR_MB` and `REGKIT_TOTAL_MB`.
    """

    visitor_mb: int = 250
    total_mb: int = 400


@dataclass(frozen=True)
class RetentionPolicy:
    """How long an idle browser's uploads stay in memory. `REGKIT_IDLE_SECONDS` overrides it."""

    idle_seconds: int = 30 * 60


@dataclass(frozen=True)
class WorkerPolicy:
    """The number of worker processes. `REGKIT_WORKERS` overrides it."""

    workers: int = 0


UNTRUSTED_LIMITS = Limits(
    file_mb=50,
    unpacked_mb=200,
    cells=10_000_000,
    terms=25_000,
    least_squares_terms=1_000,
    formula_length=20_000,
)
TRUSTED_MEMORY_BUDGET = MemoryBudget(visitor_mb=16_000, total_mb=16_000)


@dataclass
class LaunchConfig:
    """Options set by the launcher. Only the launcher, in this process, can mark users as trusted."""

    trusted: bool = False
    # Whether the launcher started a server for strangers. Other hosts may lack the memory for a worker.
    public: bool = False
    data: list[str] = field(default_factory=list)
    # The read options of every published file, as (name, value) pairs.
    reading: tuple[tuple[str, Any], ...] = ()


launch_config = LaunchConfig()


def _apply_environment_overrides[T: (Limits, MemoryBudget, RetentionPolicy, WorkerPolicy)](config: T) -> T:
    """Override each field of `config` from its environment variable: `REGKIT_FILE_MB` sets `file_mb`."""
    for config_field in fields(config):
        variable = f"REGKIT_{config_field.name.upper()}"
        if text := os.environ.get(variable):
            if not text.isdecimal():
                raise RegkitError(_("{name} must be a whole number, not {text}.", name=variable, text=text))
            config = replace(config, **{config_field.name: int(text)})
    return config


@cache
def get_session_limits() -> Limits:
    return _apply_environment_overrides(Limits() if launch_config.trusted else UNTRUSTED_LIMITS)


@cache
def get_memory_budget() -> MemoryBudget:
    return _apply_environment_overrides(TRUSTED_MEMORY_BUDGET if launch_config.trusted else MemoryBudget())


@cache
def get_retention_policy() -> RetentionPolicy:
    return _apply_environment_overrides(RetentionPolicy())


@cache
def get_worker_policy() -> WorkerPolicy:
    has_spare_core = (os.process_cpu_count() or 1) > 1
    return _apply_environment_overrides(WorkerPolicy(int(launch_config.public and has_spare_core)))


def get_state_directory() -> Path | None:
    """Return the directory that holds recent analyses, or None for strangers, whose data stay in memory."""
    if not launch_config.trusted:
        return None
    return Path(os.environ.get("REGKIT_STATE_DIRECTORY") or user_data_path("regkit", appauthor=False))


def create_private_directory(directory: Path) -> None:
    """Create `directory`, readable by its owner only, unless it exists."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise RegkitError(_("Cannot write {name}: {cause}.", name=directory, cause=error.strerror)) from None
