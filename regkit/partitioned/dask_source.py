"""A Dask DataFrame as a source of partitions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any, cast

import cloudpickle
import pyarrow as pa

from regkit.messages import Message, RegkitError, _
from regkit.partitioned.engine import import_dask
from regkit.partitioned.files import detect_file_format
from regkit.partitioned.passes import IntArray, PartitionSource
from regkit.tables.table import adopt_category_orders

_READ_ERRORS = (OSError, ValueError, EOFError, pa.ArrowException)


class DaskSource(PartitionSource):
    has_index = True

    def __init__(self, frame: Any) -> None:
        # A copy, since assigning a column changes a Dask DataFrame in place.
        self.frame, self.token = (
            adopt_category_orders(frame.copy()),
            import_dask("dask.tokenize").tokenize(frame),
        )
        self.columns_by_name = {str(name): name for name in frame.columns}

    def list_partitions(self, columns: Sequence[str]) -> Sequence[Any]:
        """Return one delayed DataFrame per partition. Dask pushes the `columns` projection down to the
        files.
        """
        selected_columns = [self.columns_by_name[name] for name in columns] or self.frame.columns[:1].tolist()
        # With tuning enabled, Dask fuses files into partitions that depend on the selected columns.
        with import_dask().config.set({"optimization.tune.active": False}):
            return cast("Sequence[Any]", self.frame[selected_columns].to_delayed())

    def describe_row_location(self, row: Any, partition_offsets: IntArray) -> Message:
        return _("row {row}", row=str(row))

    @contextmanager
    def wrap_read_errors(self, columns: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except _READ_ERRORS as error:
            message = _(
                "A block of the Dask DataFrame could not be computed: {reason}", reason=str(error)[:500]
            )
            if name := self._find_failing_file(columns):
                message = _("{name}: {problem}", name=name, problem=message)
            raise RegkitError(message) from error

    def _find_failing_file(self, columns: Sequence[str]) -> str | None:
        """Compute the partitions one by one, and return the file of the first that fails, or None.

        Neither Arrow nor pandas names the file in its errors.
        """
        dask, partition = import_dask(), None
        with suppress(*_READ_ERRORS):
            for partition in self.list_partitions(columns):
                dask.delayed(len)(partition).compute()
            return None
        if partition is None:
            return None
        collector = _PathCollector()
        collector.dump(dask.optimization.cull(dict(partition.dask), [partition.key])[0])
        return collector.file_paths.pop() if len(collector.file_paths) == 1 else None


class _PathCollector(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler that collects the data file paths in a task graph, at any nesting depth."""

    def __init__(self) -> None:
        super().__init__(BytesIO())
        self.file_paths: set[str] = set()

    def persistent_id(self, value: object) -> None:
        if isinstance(value, str) and "/" in value and "*" not in value and detect_file_format(Path(value)):
            self.file_paths.add(value)
