"""Run one task per partition with Dask, on the local cores or on the user's cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import count
from typing import Any, cast
from uuid import uuid4

from regkit.messages import RegkitError, _
from regkit.progress import report_progress
from regkit.solvers.threads import CPU_COUNT, limit_blas_threads

# Takes a partition's index and the partition.
type Task[T] = Callable[[int, Any], T]

CONNECTION_TIMEOUT_SECONDS = 10


def import_dask(module: str = "dask") -> Any:
    """Import `module`, or raise `RegkitError` with the command that installs Dask."""
    try:
        return import_module(module)
    except ImportError as error:
        raise RegkitError(
            _(
                "Tables larger than memory need Dask. Install it with {command}",
                command='pip install "dask[dataframe,distributed]"',
            ),
            "no_dask",
        ) from error


def get_empty_frame(frame: Any) -> Any:
    """Return a pandas DataFrame with the columns and dtypes of the Dask DataFrame `frame`, and no rows."""
    return import_dask("dask.dataframe.utils").make_meta(frame)


@contextmanager
def connect_to_cluster(address: str) -> Iterator[None]:
    """Within the context, submit work to the Dask scheduler at `address`."""
    distributed = import_dask("distributed")
    try:
        client = distributed.Client(address, timeout=CONNECTION_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise RegkitError(_("No Dask scheduler answers at {address}.", address=address)) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * CONNECTION_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise RegkitError(
                _("The Dask scheduler at {address} has no workers.", address=address)
            ) from error
        yield


def reduce_partitions[T](task: Task[T], merge: Callable[[T, T], T], partitions: Sequence[Any]) -> T:
    """Run `task` on each of `partitions`, and `merge` the results pairwise in order.

    The fixed reduction tree holds few results in memory, and makes rounding independent of task timing.
    """
    delayed = import_dask().delayed
    leaves = level = _build_leaf_tasks(task, partitions, 0)
    merge_task = delayed(_Opaque(merge), name=_generate_task_name("merge"), traverse=False)
    while len(level) > 1:
        pairs = [level[pair_start : pair_start + 2] for pair_start in range(0, len(level), 2)]
        level = [delayed(_call_opaque)(merge_task, *pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return cast("T", _compute_tasks(level, leaves)[0])


def iter_partition_results[T](task: Task[T], partitions: Sequence[Any]) -> Iterator[T]:
    """Yield the result of `task` for each of `partitions` in order, computing one per thread at a time."""
    client = _get_client()
    batch_size = max(sum(client.nthreads().values()), 1) if client else CPU_COUNT
    for start_index in range(0, len(partitions), batch_size):
        leaves = _build_leaf_tasks(task, partitions[start_index : start_index + batch_size], start_index)
        yield from _compute_tasks(leaves, [])
        report_progress(start_index + len(leaves), len(partitions))


class _Opaque:
    """A wrapper that stops Dask from traversing a dataclass in search of tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _call_opaque(function: _Opaque, *arguments: Any) -> Any:
    with limit_blas_threads():
        return function.content(
            *(argument.content if isinstance(argument, _Opaque) else argument for argument in arguments)
        )


def _generate_task_name(prefix: str) -> str:

    return f"regkit-{prefix}-{uuid4().hex}"


def _build_leaf_tasks[T](task: Task[T], partitions: Sequence[Any], start_index: int) -> list[Any]:
    dask = import_dask()
    shared_task = dask.delayed(_Opaque(task), name=_generate_task_name("task"), traverse=False)
    return [
        dask.delayed(_call_opaque)(
            shared_task,
            partition_index,
            partition if dask.is_dask_collection(partition) else _Opaque(partition),
        )
        for partition_index, partition in enumerate(partitions, start_index)
    ]


def _get_client() -> Any:
    """Return the `distributed` client that Dask would use, or None."""
    owner = getattr(import_dask("dask.base").get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "gather") else None


def _compute_tasks(outputs: list[Any], leaves: list[Any]) -> list[Any]:
    """Compute `outputs`, and report progress as each of `leaves` finishes."""
    if client := _get_client():
        return _compute_on_cluster(client, outputs, leaves)
    keys, counter = {leaf.key for leaf in leaves}, count(1)

    def on_task_finished(key: Any, *_state: Any) -> None:
        if key in keys:
            report_progress(next(counter), len(keys))

    # Passed to this call only: a globally registered callback would also receive other threads' tasks.
    with limit_blas_threads():
        return list(import_dask().compute(*outputs, callbacks=[(None, None, None, on_task_finished, None)]))


def _compute_on_cluster(client: Any, outputs: list[Any], leaves: list[Any]) -> list[Any]:
    distributed = import_dask("distributed")
    # Waiting on the summaries themselves would keep them all in the workers' memory.
    futures = client.compute([*outputs, *map(import_dask().delayed(callable), leaves)])
    results, progress_futures = futures[: len(outputs)], futures[len(outputs) :]
    try:
        for completed_count, progress_future in enumerate(
            distributed.as_completed(progress_futures, loop=client.loop), 1
        ):
            if progress_future.status == "error":
                progress_future.result()
            report_progress(completed_count, len(progress_futures))
        return cast("list[Any]", client.gather(results))
    except distributed.KilledWorker as error:
        raise RegkitError(
            _("The cluster's workers keep stopping on one block. Give them more memory.")
        ) from error
    finally:
        for future in futures:
            future.release()
