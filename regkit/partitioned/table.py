"""A `Table` whose rows stay in their files or in a Dask DataFrame."""

import operator
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd

from regkit.expressions import infer_kind
from regkit.messages import Message, Note, RegkitError, _, ngettext
from regkit.partitioned.dask_frames import is_dask_frame
from regkit.partitioned.engine import get_empty_frame, import_dask
from regkit.partitioned.files import FileListing, FileSource
from regkit.partitioned.passes import (
    Chunk,
    IntArray,
    PartitionedDataset,
    RowPredicate,
    concatenate_frames,
    count_partition_rows,
)
from regkit.progress import track_stage
from regkit.progress_bar import show_progress_bar
from regkit.tables import Decisions, ReadOptions, Table, as_table
from regkit.tables.steps import RowStep, StepEffect
from regkit.tables.unresolved import screen_columns_for_codes
lazy from regkit.partitioned.dask_source import DaskSource
lazy from regkit.partitioned.delimited import open_delimited
lazy from regkit.partitioned.parquet import open_parquet

# The size of the random sample for previews and charts. It is smaller for a wide table.
MAX_DISPLAY_ROWS, MIN_DISPLAY_ROWS, DISPLAY_CELLS = 20_000, 5_000, 5_000_000
# These reader notes describe the file format. The others count cells in the first lines only, so are dropped.
_GENERAL_NOTES = (
    *("encoding", "separator", "title", "header", "renamed", "row_names", "empty_column"),
    *("decimal", "thousands", "sign", "date", "settled", "label", "merged"),
    *("censored", "missing_code", "missing_code_treated", "second_table"),
)


def compute_display_row_count(width: int) -> int:
    return min(MAX_DISPLAY_ROWS, max(DISPLAY_CELLS // max(width, 1), MIN_DISPLAY_ROWS))


def sample_positions(row_count: int, width: int) -> IntArray:
    """Return sorted positions of a seeded simple random sample, which is independent of the partitioning."""
    if row_count <= (sample_size := compute_display_row_count(width)):
        return np.arange(row_count)
    return np.sort(np.random.default_rng(0).choice(row_count, sample_size, replace=False))


@dataclass(frozen=True, eq=False, repr=False)
class PartitionedTable(Table):
    """A table that is read one partition at a time.

    `frame` gives the columns and their kinds, with few rows or none. Never compute a statistic from it.
    """

    partitions: PartitionedDataset = field(kw_only=True)
    # Whether `frame` is a random sample, with every column, rather than the first rows.
    is_sampled: bool = False

    is_large: ClassVar[bool] = True

    @property
    def row_count(self) -> int:
        return sum(self._count_rows_by_partition().values())

    def _count_rows_by_partition(self) -> dict[int, int]:
        """Return the row count of each partition after the filters, by partition index."""
        if self.partitions.steps == self.partitions.drop_filters().steps:
            return dict(enumerate(np.diff(self.partitions.compute_offsets()).tolist()))
        return self.partitions.reduce_chunks(count_partition_rows, operator.or_, ()) or {}

    def reduce[T](
        self, summarise: Callable[[pd.DataFrame], T], merge: Callable[[T, T], T], columns: Collection[str]
    ) -> T:
        summary = self.partitions.reduce_chunks(partial(_summarise_chunks, summarise), merge, columns)
        return summarise(self.frame.iloc[:0]) if summary is None else summary

    def load_sample(self) -> PartitionedTable:
        """Return this table with a random sample as its `frame`. This reads every column once."""
        if self.is_sampled:
            return self
        columns = self.frame.columns.tolist()
        with track_stage(0, 2):
            counts = self._count_rows_by_partition()
        partition_offsets = dict(zip(counts, np.cumsum([0, *counts.values()]).tolist(), strict=False))
        take_rows = partial(
            _take_sampled_rows, partition_offsets, sample_positions(sum(counts.values()), len(columns))
        )
        with track_stage(1, 2):
            sampled_frames = self.partitions.reduce_chunks(take_rows, list.__add__, columns)
        frame = (
            self.partitions.prepare_raw_rows(concatenate_frames(sampled_frames), columns)
            if sampled_frames
            else self.frame.iloc[:0]
        )
        return replace(self, frame=frame, is_sampled=True)

    def apply_row_step(self, step: RowStep) -> PartitionedTable:
        frame = step.apply_to_frame(self.frame)
        effect = self.reduce(step.measure_effect, StepEffect.__add__, step.input_columns)
        if effect.first_missing_row is not None:
            effect = replace(
                effect, first_missing_row=self.partitions.to_row_numbers([effect.first_missing_row])[0]
            )
        notes = (*self.notes, *step.build_notes(effect, self))
        table = replace(self, frame=frame, notes=notes, partitions=self.partitions.with_step(step))
        return (
            replace(table, is_sampled=False).load_sample()
            if self.is_sampled and len(frame) < len(self.frame) / 2
            else table
        )

    def with_source_code_notes(self, names: Collection[str]) -> PartitionedTable:
        """Return the table with a note on each of the source columns `names` that has untreated codes."""
        treated_names = dict(self.reading.codes if self.reading else ())
        source_table = replace(self, notes=(), partitions=replace(self.partitions, steps=()))
        notes = screen_columns_for_codes(source_table, sorted(set(names) - treated_names.keys())).notes
        return replace(self, notes=(*self.notes, *notes))

    def drop_rows(self, rows: Collection[int]) -> tuple[PartitionedTable, pd.Index]:
        if self.partitions.source.has_index:
            raise RegkitError(_("Rows cannot be left out of a Dask DataFrame by hand. Filter it instead."))
        row_numbers = np.array(
            sorted(row for row in rows if 0 <= row < self.partitions.compute_offsets()[-1]), np.int64
        )
        keys = self.partitions.to_row_keys(row_numbers)
        if self.partitions.steps != self.partitions.drop_filters().steps:
            keys = np.array(self.reduce(partial(_find_present_keys, keys), list.__add__, ()), np.int64)
        partitions = self.partitions.with_step(RowPredicate((), _mask_excluded_keys, tuple(keys.tolist())))
        frame = self.frame[~self.frame.index.isin(row_numbers)]
        return replace(self, frame=frame, partitions=partitions), pd.Index(
            self.partitions.to_row_numbers(keys)
        )

    def format_row_locations(self, index: pd.Index) -> list[Message]:
        source = self.partitions.source
        partition_offsets = np.zeros(0, np.int64) if source.has_index else self.partitions.compute_offsets()
        return [source.describe_row_location(row, partition_offsets) for row in index]

    def _format_notes(self) -> list[str]:
        message = _("This table is read in blocks, and only some of its rows are shown.")
        return [str(message), *super()._format_notes()]


def _summarise_chunks[T](
    summarise: Callable[[pd.DataFrame], T], _partition_index: int, chunks: Iterator[Chunk]
) -> Iterable[T]:
    return (summarise(chunk.frame) for chunk in chunks)


def slice_positions(positions: IntArray, start: int, row_count: int) -> IntArray:
    """Return the sorted `positions` in [`start`, `start + row_count`), relative to `start`."""
    return positions[slice(*np.searchsorted(positions, [start, start + row_count]))] - start


def _take_sampled_rows(
    partition_offsets: dict[int, int], positions: IntArray, partition_index: int, chunks: Iterator[Chunk]
) -> Iterator[list[Any]]:
    start = partition_offsets[partition_index]
    for chunk in chunks:
        if len(row_indices := slice_positions(positions, start, len(chunk.frame))):
            yield [chunk.take_raw_rows(row_indices)]
        start += len(chunk.frame)


def _find_present_keys(keys: IntArray, frame: pd.DataFrame) -> list[int]:
    return cast("list[int]", frame.index[frame.index.isin(keys)].tolist())


def _mask_excluded_keys(keys: tuple[int, ...], frame: pd.DataFrame) -> Any:
    return ~frame.index.isin(keys)


@show_progress_bar()
def read_blocks(
    source: Any, *, name: str | None = None, like: Decisions | None = None, **options: Any
) -> PartitionedTable:
    """Open Parquet or CSV files, or wrap a Dask DataFrame, without loading the rows.

    Parameters
    ----------
    source : str, path-like or dask.dataframe.DataFrame
        A directory, a glob pattern, a single file or a Dask DataFrame.
    name : str, optional
        The table's name. Defaults to the name of the directory or file.
    like : optional
        The `decisions` of another table, to parse these files in the same way. Files only.
    **options
        The options of `read_table`. Files only. Unspecified ones are inferred from the first rows.

    Returns
    -------
    PartitionedTable
        A table that the estimators read one partition at a time.
    """
    import_dask()
    if is_dask_frame(source):
        if options or like:
            raise RegkitError(_("Reading options apply to files, not to a Dask DataFrame."))
        return PartitionedTable(
            as_table(get_empty_frame(source)).frame,
            name=name or "",
            partitions=PartitionedDataset(DaskSource(source)),
        )
    if not isinstance(source, str | PathLike):
        message = _(
            "read_blocks takes a path or a Dask DataFrame, not {type}. Give a table in memory directly to "
            "the model.",
            type=type(source).__name__,
        )
        raise RegkitError(message)
    listing, read_options = FileListing.from_path(source), ReadOptions.from_mapping(options)
    options = {**vars(read_options), "like": like}
    digest, sizes = listing.digest, list[int]()
    partitions: list[Any]
    if listing.format == "Parquet":
        head, partitions, sizes = open_parquet(listing, options)
    else:
        head, partitions = open_delimited(listing, options)
    notes: list[Note] = [note for note in head.notes if note.code in _GENERAL_NOTES]
    message = ngettext(
        "{n} file is read in blocks.",
        "{n} files are read in blocks, in the order of their names.",
        len(listing.files),
    )
    if listing.format == "CSV":
        message = _(
            "{files} Kinds and formats were decided on {rows} rows.", files=message, rows=len(head.frame)
        )
    table = PartitionedTable(
        head.frame,
        (*listing.notes, Note(message, "blocks"), *notes),
        name or listing.name,
        head.label,
        decisions=head.decisions,
        reading=read_options,
        digest=digest,
        paths=tuple(file.path.resolve() for file in listing.files),
        partitions=PartitionedDataset(
            FileSource(partitions, repr((listing.root, digest, read_options))), partition_sizes=sizes
        ),
    )
    treated_names = [name for name, treatment in read_options.codes if treatment == "missing"]
    return screen_columns_for_codes(
        table,
        [name for name in treated_names if name in head.frame and infer_kind(head.frame[name]) == "number"],
    )
