"""Command-line support for partitioned data: the Dask scheduler option and the progress bar."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from regkit.cli.reading import find_example, resolve_data_path
from regkit.cli.terminal import add_option
from regkit.messages import _
from regkit.progress_bar import show_progress_bar
lazy from regkit.partitioned.engine import connect_to_cluster, import_dask
lazy from regkit.partitioned.files import FileListing, is_partitioned_path


def add_scheduler_argument(parser: ArgumentParser) -> None:
    help_text = _("read the files in blocks on this Dask cluster (default for a folder: the local cores)")
    add_option(parser, "--scheduler", help_text, metavar="ADDRESS")


def is_partitioned(arguments: Namespace) -> bool:
    return bool(arguments.scheduler) or (
        not find_example(arguments.data) and is_partitioned_path(arguments.data)
    )


def list_input_files(arguments: Namespace) -> list[Path]:
    if not is_partitioned(arguments):
        return [resolve_data_path(arguments.data), *(getattr(arguments, "step_files", None) or ())]
    import_dask()
    return [file.path for file in FileListing.from_path(resolve_data_path(arguments.data)).files]


def use_scheduler(scheduler: str | None) -> AbstractContextManager[None]:
    """Return a context that computes on the Dask `scheduler`, or on the local cores if it is None."""
    return connect_to_cluster(scheduler) if scheduler else nullcontext()


@contextmanager
def track_computation(scheduler: str | None = None) -> Iterator[None]:
    """Show a progress bar on a terminal, and compute on the Dask `scheduler` if one is given."""
    with show_progress_bar(), use_scheduler(scheduler):
        yield
