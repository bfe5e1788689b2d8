"""A pass over a partitioned table: read, prepare and summarise each partition, then merge the summaries."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.messages import Message, RegkitError, _
from regkit.partitioned import engine
from regkit.partitioned.reduction_cache import ReductionCache
from regkit.tables.steps import ColumnStep, RowStep, assign_column

IntArray = NDArray[np.int64]

# A partition is processed in chunks of at most `CHUNK_ROWS` rows and about `CHUNK_CELLS` cells.
CHUNK_ROWS, CHUNK_CELLS = 131_072, 4_000_000
# Until the preceding partitions are counted, a row's key is partition index × stride + its offset in the
# partition.
PARTITION_KEY_STRIDE = 2**40
# The name of the column that carries the index of a Dask DataFrame.
INDEX_COLUMN = "\0index"


class PartitionSource(ABC):
    """Rows split into partitions. Two sources with the same `token` hold the same rows."""

    token: str
    # Whether rows are identified by the source's index rather than by row number.
    has_index = False

    @abstractmethod
    def list_partitions(self, columns: Sequence[str]) -> Sequence[Any]:
        """Return each partition as a delayed DataFrame, or as an object with `iter_frames(columns)`."""

    @abstractmethod
    def describe_row_location(self, row: Any, partition_offsets: IntArray) -> Message:
        """Describe where the user finds `row`. `partition_offsets` holds each partition's first row
        number.
        """

    def wrap_read_errors(self, columns: Sequence[str]) -> AbstractContextManager[None]:
        """Return a context manager that converts a read failure to an error that names the file."""
        return nullcontext()


@dataclass(frozen=True)
class RowPredicate:
    """An internal filter step that keeps the rows where `function(argument, frame)` is true."""

    input_columns: tuple[str, ...]
    function: Callable[[Any, pd.DataFrame], NDArray[np.bool_]]
    argument: Hashable

    def apply_to_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[self.function(self.argument, frame)]


@dataclass(frozen=True)
class PreparationPlan:
    """The source columns and the steps needed to compute some columns of the prepared table."""

    source_columns: tuple[str, ...]
    steps: tuple[RowStep | RowPredicate, ...]

    @classmethod
    def from_steps(cls, steps: Sequence[RowStep | RowPredicate], columns: Iterable[str]) -> PreparationPlan:
        """Select the filters in `steps`, and the other steps that those filters or `columns` depend on."""
        required_columns, required_steps = dict.fromkeys(columns), []
        for step in reversed(steps):
            if isinstance(step, ColumnStep):
                if step.column not in required_columns:
                    continue
                if step.adds_column:
                    del required_columns[step.column]
            required_steps.append(step)
            required_columns |= dict.fromkeys(step.input_columns)
        return cls(tuple(required_columns), tuple(reversed(required_steps)))

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        for step in self.steps:
            frame = step.apply_to_frame(frame)
        return frame


class Chunk(NamedTuple):
    """Consecutive rows indexed by row key, before (`raw`) and after (`frame`) the steps. `frame` is not
    empty.
    """

    raw: pd.DataFrame
    frame: pd.DataFrame

    def take_raw_rows(
        self, row_indices: NDArray[np.intp], columns: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Return the raw rows behind the positions `row_indices` of `frame`.

        Raw rows from several partitions, when prepared together, get the level order of the whole table.
        """
        rows = self.raw.take(self.frame.index.take(row_indices) - self.raw.index[0])
        rows = rows if columns is None else rows[list(columns)]
        for name, dtype in zip(rows.columns.tolist(), rows.dtypes.tolist(), strict=True):
            if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
                rows[name] = rows[name].cat.remove_unused_categories()
        return rows


# Maps a partition's index and its chunks to summaries in row order.
type PartitionMapper[T] = Callable[[int, Iterator[Chunk]], Iterable[T]]


@dataclass(frozen=True, eq=False)
class PartitionedDataset:
    """A source of partitions, with the preparation steps that are applied to each chunk."""

    source: PartitionSource
    steps: tuple[RowStep | RowPredicate, ...] = ()
    # These two fields are shared by all tables prepared from `source`. The row counts are set by the first
    # pass.
    partition_sizes: list[int] = field(default_factory=list)
    reduction_cache: ReductionCache = field(default_factory=ReductionCache)

    def with_step(self, step: RowStep | RowPredicate) -> PartitionedDataset:
        return replace(self, steps=(*self.steps, step))

    def drop_filters(self) -> PartitionedDataset:
        return replace(self, steps=tuple(step for step in self.steps if isinstance(step, ColumnStep)))

    def plan_preparation(self, columns: Iterable[str]) -> PreparationPlan:
        return PreparationPlan.from_steps(self.steps, columns)

    def reduce_chunks[T](
        self,
        map_chunks: PartitionMapper[T],
        merge: Callable[[T, T], T],
        columns: Collection[str],
        width: int = 0,
    ) -> T | None:
        """Apply `map_chunks` to each partition and `merge` the summaries. Return None if there are no rows.

        `width` is the column count of the matrix built from each chunk, and limits the chunk size.
        """
        preparation = self.plan_preparation(columns)
        chunk_rows = max(min(CHUNK_ROWS, CHUNK_CELLS // max(width, len(preparation.source_columns), 1)), 1000)
        task = partial(_summarise_partition, preparation, chunk_rows, map_chunks, merge)

        def run_pass() -> T | None:
            with self.source.wrap_read_errors(preparation.source_columns):
                partitions = self.source.list_partitions(preparation.source_columns)
                sizes, summaries = engine.reduce_partitions(
                    task, partial(_merge_partition_results, merge), partitions
                )
            if self.partition_sizes and self.partition_sizes != sizes:
                raise build_data_changed_error()
            self.partition_sizes[:] = sizes
            return summaries[0] if summaries else None

        return self.reduction_cache.get_or_compute(task, run_pass)

    def compute_offsets(self) -> IntArray:
        """Return each partition's first row number, followed by the total row count, before any step."""
        if not self.partition_sizes:
            replace(self, steps=()).reduce_chunks(count_partition_rows, operator.or_, ())
        return np.cumsum([0, *self.partition_sizes])

    def to_row_numbers(self, keys: Any) -> IntArray:
        partition_indices, row_offsets = np.divmod(np.asarray(keys, np.int64), PARTITION_KEY_STRIDE)
        return self.compute_offsets()[partition_indices] + row_offsets

    def to_row_keys(self, row_numbers: Any) -> IntArray:
        partition_offsets = self.compute_offsets()
        partition_indices = np.searchsorted(partition_offsets, row_numbers, side="right") - 1
        return cast(
            "IntArray",
            partition_indices * PARTITION_KEY_STRIDE + (row_numbers - partition_offsets[partition_indices]),
        )

    def prepare_raw_rows(self, raw: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
        """Prepare rows from `Chunk.take_raw_rows`, and index them by row number or by the source's index."""
        frame = self.plan_preparation(columns)(raw)
        index = pd.Index(self.to_row_numbers(frame.index))
        # The index of several files read together restarts in each file, so it does not identify rows.
        if INDEX_COLUMN in frame.columns and (source_index := pd.Index(frame[INDEX_COLUMN].array)).is_unique:
            index = source_index
        return frame[list(columns)].set_axis(index)


def build_data_changed_error() -> RegkitError:
    return RegkitError(_("The data changed between two readings. Open them again."), "changed")


def concatenate_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `frames`, preserving the order of ordered categoricals even if a frame lacks some
    levels.
    """
    combined = pd.concat(frames)
    for name, dtype in frames[0].dtypes.items():
        if getattr(dtype, "ordered", False) and combined[name].dtype != dtype:
            category_lists = [frame[name].astype("category").cat.categories for frame in frames]
            levels = dict.fromkeys(
                level for categories in sorted(category_lists, key=len, reverse=True) for level in categories
            )
            combined[name] = pd.Categorical(combined[name], list(levels), ordered=True)
    return combined


def count_partition_rows(partition_index: int, chunks: Iterator[Chunk]) -> Iterable[dict[int, int]]:
    return [{partition_index: sum(len(chunk.frame) for chunk in chunks)}]


def _summarise_partition[T](
    preparation: PreparationPlan,
    chunk_rows: int,
    map_chunks: PartitionMapper[T],
    merge: Callable[[T, T], T],
    partition_index: int,
    partition: Any,
) -> tuple[list[int], list[T]]:
    """Return the row count of `partition` and its summary, each in a list. The second list may be empty."""
    row_count = 0

    def iter_chunks() -> Iterator[Chunk]:
        nonlocal row_count
        for frame in (
            [partition]
            if isinstance(partition, pd.DataFrame)
            else partition.iter_frames(preparation.source_columns)
        ):
            for start in range(0, len(frame), chunk_rows):
                raw = (
                    frame.iloc[start : start + chunk_rows]
                    if frame is partition or len(frame) > chunk_rows
                    else frame
                )
                first_key = partition_index * PARTITION_KEY_STRIDE + row_count
                if frame is partition:
                    raw = assign_column(raw.rename(columns=str), INDEX_COLUMN, raw.index.to_flat_index())
                raw.index = pd.RangeIndex(first_key, first_key + len(raw))
                row_count += len(raw)
                if len(prepared := preparation(raw)):
                    yield Chunk(raw, prepared)
                del raw, prepared
            # Free the rows before the next are read.
            del frame

    accumulated: list[T] = []
    for summary in map_chunks(partition_index, iter_chunks()):
        accumulated = _merge_optional(merge, accumulated, [summary])
    return [row_count], accumulated


def _merge_optional[T](merge: Callable[[T, T], T], first: list[T], second: list[T]) -> list[T]:
    """Merge two lists that each hold at most one summary."""
    with np.errstate(over="ignore", invalid="ignore"):
        return [merge(first[0], second[0])] if first and second else first or second


def _merge_partition_results[T](
    merge: Callable[[T, T], T], first: tuple[list[int], list[T]], second: tuple[list[int], list[T]]
) -> tuple[list[int], list[T]]:
    return first[0] + second[0], _merge_optional(merge, first[1], second[1])
