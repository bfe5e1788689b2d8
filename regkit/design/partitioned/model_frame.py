"""A model frame whose estimates are computed by passes over the partitions of a table."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from regkit.design.learning import learn_design, require_resolved_variables
from regkit.design.model_frame import Block, ModelFrame
from regkit.design.partitioned.encoder import ChunkEncoder
from regkit.design.partitioned.row_selection import RowSelector, concatenate_rows
from regkit.design.partitioned.scan import MAX_LEVELS, LevelExamples, TooManyLevelsError, scan_partitions
from regkit.design.row_validation import RowRequirements
from regkit.design.values import Mask
from regkit.expressions import infer_kind
from regkit.limits import get_limits
from regkit.messages import Note, RegkitError, _
from regkit.partitioned.passes import Chunk
from regkit.partitioned.table import PartitionedTable, compute_display_row_count, sample_positions
from regkit.solvers import Array, Moments

# The number of rows retained for each influence measure, or two per coefficient if that is greater.
MAX_INFLUENTIAL_ROWS = 200
# This many leading rows are always retained, to infer what the row order means.
HEAD_ROW_COUNT = 1_000
# A distribution with more values than this is represented by this many quantiles.
QUANTILE_COUNT = 1_000_000
# With more columns, one cross-product matrix per partition would take too much memory.
MAX_COLUMNS = 2_000


class _DisplayRows(NamedTuple):
    table: PartitionedTable
    used_mask: Mask
    rows: Block
    typical: Mask


class PartitionedModelFrame(ModelFrame):
    """The model frame of a partitioned table. First access to `table`, `used_mask` or `rows` costs one
    pass.
    """

    partitioned_table: PartitionedTable
    encoder: ChunkEncoder
    numeric_columns: tuple[str, ...]
    scores: Callable[[Block], Array] | None
    scanned_moments: Moments | None

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __repr__(self) -> str:
        return f"PartitionedModelFrame({self.design.formula}, n={self.n})"

    def reduce[T](self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], min_rows: int = 0) -> T:
        return cast("T", self._run_pass(partial(self.encoder.summarise_blocks, summarise, min_rows), merge))

    def compute_moments(self) -> Moments:
        return self.scanned_moments or super().compute_moments()

    def reduce_paired[T](
        self, other: ModelFrame, summarise: Callable[[Block, Block], T], merge: Callable[[T, T], T]
    ) -> T:
        assert isinstance(other, PartitionedModelFrame)
        columns = [*dict.fromkeys(self.encoder.requirements.columns + other.encoder.requirements.columns)]
        return cast(
            "T",
            self._run_pass(
                partial(self.encoder.summarise_block_pairs, other.encoder, summarise), merge, columns
            ),
        )

    def _run_pass(self, visit: Any, merge: Any, columns: list[str] | None = None) -> Any:
        columns = columns or self.encoder.requirements.columns
        return self.partitioned_table.partitions.reduce_chunks(
            visit, merge, columns, self.design.column_count
        )

    def compute_distribution(self, compute_values: Callable[[Block], Array]) -> Array:
        if self.holds_all_rows:
            values = compute_values(self.rows)
            return values[np.isfinite(values)]
        if self.n <= QUANTILE_COUNT:
            return super().compute_distribution(compute_values)
        bins = self.reduce(partial(_compute_histogram, compute_values), _merge_histograms, min_rows=self.n)
        means, counts = (bins["sum"] / bins["size"]).to_numpy(), bins["size"].to_numpy()
        order = np.argsort(means)
        bin_midranks = np.cumsum(counts[order]) - counts[order] / 2
        ranks = (np.arange(QUANTILE_COUNT) + 0.5) * (counts.sum() / QUANTILE_COUNT)
        return cast("Array", np.interp(ranks, bin_midranks, means[order]))

    def relearn_design(self, select_training_rows: Callable[[Block], Mask]) -> PartitionedModelFrame:
        design = self.design
        if design.imputed_columns:
            summarise_cells = partial(self.encoder.summarize_training_cells, select_training_rows)
            design = replace(
                design, means=self._run_pass(summarise_cells, operator.add).compute_means(design.means)
            )
        if design.states:
            summarise_rows = partial(
                self.encoder.with_design(design).summarize_training_rows, select_training_rows
            )
            design = replace(design, states=self._run_pass(summarise_rows, operator.add).fit_states())
        return self._replace_fields(
            design=design, encoder=self.encoder.with_design(design), scanned_moments=None
        )

    def with_display_scores(self, scores: Callable[[Block], Array]) -> PartitionedModelFrame:
        return self._replace_fields(scores=scores)

    def _replace_fields(self, **changes: Any) -> PartitionedModelFrame:
        cached_attributes = ("_display_rows", "table", "used_mask", "rows", "index")
        return PartitionedModelFrame(
            **{name: value for name, value in vars(self).items() if name not in cached_attributes} | changes
        )

    @property
    def source_table(self) -> PartitionedTable:
        return self.partitioned_table

    @property
    def source_used_mask(self) -> Mask:
        return np.concatenate(
            self._run_pass(partial(_iter_used_masks, self.encoder.requirements), list.__add__)
        )

    @property
    def holds_all_rows(self) -> bool:
        return self.n <= compute_display_row_count(self.design.column_count)

    @property
    def typical(self) -> Mask:
        return self._display_rows.typical

    @cached_property
    def table(self) -> PartitionedTable:
        return self._display_rows.table

    @cached_property
    def used_mask(self) -> Mask:
        return self._display_rows.used_mask

    @cached_property
    def rows(self) -> Block:
        return self._display_rows.rows

    @cached_property
    def _display_rows(self) -> _DisplayRows:
        """The random sample, the leading rows and the extreme rows, collected in one pass."""
        table, width = self.partitioned_table, self.design.column_count
        required_columns = {*self.encoder.requirements.columns, table.label}
        columns = [name for name in table.frame.columns if table.is_sampled or name in required_columns]
        sampled_positions = sample_positions(self.n, width)
        requested_positions = np.union1d(sampled_positions, np.arange(min(HEAD_ROW_COUNT, self.n)))
        top_count = max(MAX_INFLUENTIAL_ROWS, 2 * (width + 1))
        selector = RowSelector(
            self.encoder, requested_positions, self.numeric_columns, self.scores, top_count
        )
        # The model's own columns come first, as in the other passes.
        selection = self._run_pass(
            selector.select_rows,
            selector.merge_selections,
            [*dict.fromkeys(self.encoder.requirements.columns + columns)],
        )
        raw, positions = concatenate_rows([*selection.requested, selection.extreme])
        positions, unique_indices = np.unique(positions, return_index=True)
        frame = table.partitions.prepare_raw_rows(raw.take(unique_indices), columns)
        typical = np.isin(positions, sampled_positions)
        used_mask = typical | np.isin(positions, selection.extreme.positions)
        rows = replace(
            self.encoder.encode_frame(frame[used_mask])[1], selected_positions=positions[used_mask]
        )
        return _DisplayRows(replace(table, frame=frame), used_mask, rows, typical[used_mask])


def _iter_used_masks(
    requirements: RowRequirements, _partition_index: int, chunks: Iterator[Chunk]
) -> Iterator[list[Mask]]:
    return ([requirements.compute_used_mask(chunk.frame)] for chunk in chunks)


def _compute_histogram(compute_values: Callable[[Block], Array], block: Block) -> pd.DataFrame:
    """Bin values by sign, exponent and first ten mantissa bits, so that each bin is under 0.1% wide."""
    values = np.ascontiguousarray(compute_values(block))
    values = values[np.isfinite(values)]
    return pd.Series(values).groupby(values.view(np.int64) >> 42).agg(["size", "sum"])


def _merge_histograms(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    return first.add(second, fill_value=0)


def build_partitioned_model_frame(
    requirements: RowRequirements, table: Any, centred: bool
) -> PartitionedModelFrame:
    """Scan a partitioned `table` and learn its design.

    A column included by `.` that has more than `MAX_LEVELS` levels is dropped with a warning.
    """
    skipped_notes: list[Note] = []
    # Only least squares centres its powers, and it begins with the moments of all the rows.
    with_moments = centred and len(requirements.formula.terms) <= MAX_COLUMNS
    scan_rows = partial(scan_partitions, table, with_moments)
    while True:
        try:
            design, notes, scan = learn_design(requirements, table, scan_rows)
            break
        except TooManyLevelsError as error:
            name, formula = error.column, requirements.formula
            terms = tuple(term for term in formula.terms if name not in term)
            if name in formula.explicit_columns or terms == formula.terms:
                raise
            requirements = replace(requirements, formula=replace(formula, terms=terms))
            message = _(
                "{name} was skipped: it is text with more than {limit} values.", name=name, limit=MAX_LEVELS
            )
            skipped_notes.append(Note(message, "skipped", warning=True))
    require_resolved_variables(requirements, table.with_source_code_notes(scan.suspect_columns))
    requirements, n, width = (
        replace(requirements, formula=design.formula, means=design.means),
        scan.row_counts.used_count,
        design.column_count,
    )
    if width > (
        max_terms := min(MAX_COLUMNS, get_limits().least_squares_terms)
    ) and n > compute_display_row_count(width):
        error_message = _(
            "A table read in blocks is limited to {limit} terms, and this model has {count}.",
            limit=max_terms,
            count=width,
        )
        raise RegkitError(error_message)
    key_labels = {
        name: pd.Index(keys.sort_used_labels(table.partitions)) if isinstance(keys, LevelExamples) else keys
        for name, keys in scan.keys.items()
    }
    if n > (display_count := compute_display_row_count(width)):
        message = _(
            "The estimates use all {n} rows. Charts and row-by-row tables show a random sample of {shown}, "
            "with the most influential and extreme rows added.",
            n=n,
            shown=display_count,
        )
        notes += (Note(message, "sampled"),)
    partition_count = len(table.partitions.compute_offsets()) - 1
    partition_offsets = np.cumsum(
        [0, *(scan.partition_used_counts[partition_index] for partition_index in range(partition_count))]
    )
    return PartitionedModelFrame(
        partitioned_table=table,
        encoder=ChunkEncoder(
            requirements,
            design,
            centred,
            key_labels,
            tuple(partition_offsets.tolist()),
            n == scan.row_counts.total_count,
        ),
        numeric_columns=tuple(
            name for name in requirements.columns if infer_kind(scan.example_row[name]) != "category"
        ),
        scores=None,
        scanned_moments=scan.select_moments(design),
        design=design,
        n=n,
        notes=(*skipped_notes, *notes),
        centred=centred,
        weights=requirements.weights,
        groups=requirements.groups,
        time=requirements.time,
        cluster=requirements.cluster,
        second_cluster=requirements.second_cluster,
        key_labels=key_labels,
    )
