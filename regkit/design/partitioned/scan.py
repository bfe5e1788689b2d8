"""The first pass over a partitioned table: usable rows per partition, factor levels and groups."""

import operator
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from regkit.design.encoding import Design
from regkit.design.formula import Variable, get_variable_columns
from regkit.design.keys import is_ordinal
from regkit.design.learning import DesignStatistics, build_no_rows_error
from regkit.design.model_frame import Block
from regkit.design.row_validation import RowCounts, RowRequirements, list_present_labels
from regkit.design.transforms import CategoricalTransform
from regkit.design.transforms.fitting import TransformSummaries
from regkit.design.values import Mask
from regkit.expressions import Labels, encode_labels
from regkit.messages import RegkitError, _
from regkit.partitioned.passes import Chunk, PartitionedDataset, concatenate_frames
from regkit.partitioned.table import PartitionedTable
from regkit.solvers import Moments
from regkit.solvers.least_squares import compute_moments
from regkit.tables.column_extremes import compute_column_extremes
from regkit.tables.missing_codes import list_suspect_columns

MAX_LEVELS = 10_000
MAX_GROUPS = 2_000_000
# The first rows seldom hold every level of a wider design, whose moments would be computed in vain.
MAX_GUESSED_COLUMNS = 200


class TooManyLevelsError(RegkitError):
    """Raised when `column` has more than `limit` distinct values."""

    def __init__(self, column: str, limit: int) -> None:
        message = _(
            "{name} has more than {limit} different values, which is too many for a table read in blocks. "
            "Use a coarser column.",
            name=column,
            limit=limit,
        )
        super().__init__(message, "crowded")
        self.column, self.limit = self.args = column, limit


@dataclass(frozen=True, eq=False)
class LevelExamples:
    """One raw row for each label of `column`. Preparing these rows together gives the order of the labels."""

    column: str
    limit: int
    # The raw rows, indexed by label.
    rows: pd.DataFrame
    used_labels: frozenset[str]
    non_missing_count: int

    @classmethod
    def from_chunk(
        cls,
        column: str,
        limit: int,
        source_columns: tuple[str, ...],
        chunk: Chunk,
        encoded_labels: Labels,
        used_mask: Mask,
    ) -> LevelExamples:
        codes, labels = encoded_labels
        if len(labels) > limit:
            raise TooManyLevelsError(column, limit)
        row_indices = np.zeros(len(labels) + 1, np.intp)
        row_indices[codes] = np.arange(len(codes))
        rows = chunk.take_raw_rows(row_indices[:-1], source_columns).set_axis(pd.Index(labels, dtype=object))
        used_labels = frozenset(list_present_labels(codes[used_mask], labels))
        return cls(column, limit, rows, used_labels, int(np.count_nonzero(codes >= 0)))

    def __add__(self, other: LevelExamples) -> LevelExamples:
        new_rows = other.rows[~other.rows.index.isin(self.rows.index)]
        if len(self.rows) + len(new_rows) > self.limit:
            raise TooManyLevelsError(self.column, self.limit)
        rows = (
            self.rows
            if not len(new_rows)
            else concatenate_frames([self.rows, new_rows])
            if len(self.rows)
            else new_rows
        )
        return replace(
            self,
            rows=rows,
            used_labels=self.used_labels | other.used_labels,
            non_missing_count=self.non_missing_count + other.non_missing_count,
        )

    def sort_used_labels(self, partitions: PartitionedDataset, variable: Variable | None = None) -> list[str]:
        """Return the labels of the used rows, in the order that the whole table would give them.

        `variable` is the formula variable that gave the labels, if any.
        """
        frame = partitions.drop_filters().plan_preparation([self.column])(self.rows)
        _codes, labels = (
            variable.encode_labels(frame)
            if isinstance(variable, CategoricalTransform)
            else encode_labels(frame[self.column])
        )
        return [label for label in labels if label in self.used_labels]


@dataclass(frozen=True, eq=False)
class PartitionScan:
    """The result of scanning some chunks. `a + b` covers the rows of both operands."""

    row_counts: RowCounts
    # The number of used rows by partition index.
    partition_used_counts: Counter[int]
    factors: dict[Variable, LevelExamples]
    # For each key column, its values in the rows used: sorted numbers or dates, or labels.
    keys: dict[str, pd.Index | LevelExamples]
    # The first row used, if there is one.
    example_row: pd.DataFrame
    # The moments under `provisional_design`, of the chunks that it can encode.
    moments: Moments | None
    transform_summaries: TransformSummaries
    # The source columns in which a chunk's extreme is a usual missing-value code.
    suspect_columns: frozenset[str]
    provisional_design: Design | None = None

    def select_moments(self, design: Design) -> Moments | None:
        """Return the moments of all used rows under `design`, or None if they need another pass."""
        moments, provisional_design = self.moments, self.provisional_design
        if moments is None or provisional_design is None or moments.n != self.row_counts.used_count:
            return None
        indices = {column: index for index, column in enumerate(provisional_design.columns)}
        if not indices.keys() >= set(design.columns):
            return None
        order = [*(indices[column] for column in design.columns), len(moments.origin) - 1]
        return replace(
            moments,
            origin=moments.origin[order],
            offset=moments.offset[order],
            cross_products=moments.cross_products[np.ix_(order, order)],
        )

    def __add__(self, other: PartitionScan) -> PartitionScan:
        factors = self.factors | {
            variable: self.factors[variable] + examples if variable in self.factors else examples
            for variable, examples in other.factors.items()
        }
        keys = self.keys | {
            name: _merge_keys(name, self.keys[name], values) if name in self.keys else values
            for name, values in other.keys.items()
        }
        example_row = self.example_row if len(self.example_row) else other.example_row
        moments = self.moments + other.moments if self.moments and other.moments else None
        counts = self.row_counts + other.row_counts, self.partition_used_counts + other.partition_used_counts
        return PartitionScan(
            *counts,
            factors,
            keys,
            example_row,
            moments or self.moments or other.moments,
            self.transform_summaries + other.transform_summaries,
            self.suspect_columns | other.suspect_columns,
        )


def _merge_keys(name: str, first: Any, second: Any) -> pd.Index | LevelExamples:
    if isinstance(first, LevelExamples):
        return first + second
    if len(values := first.union(second)) > MAX_GROUPS:
        raise TooManyLevelsError(name, MAX_GROUPS)
    return values


def _scan_chunks(
    requirements: RowRequirements,
    source_columns: dict[str, tuple[str, ...]],
    design: Design | None,
    partition_index: int,
    chunks: Iterator[Chunk],
) -> Iterator[PartitionScan]:
    """Yield the scan of each chunk, with its moments under `design` if that has all the chunk's levels.

    `source_columns` maps a column to the raw columns that it depends on.
    """
    finite_requirements = replace(requirements, is_finite=True)

    def scan_chunk(chunk: Chunk) -> PartitionScan:
        extremes = list(compute_column_extremes(chunk.raw))
        is_finite = chunk.frame is chunk.raw and all(group.finite_mask.all() for group in extremes)
        screened = (finite_requirements if is_finite else requirements).screen_rows(chunk.frame)
        row_counts, used_mask, factors = screened.count_rows(), screened.used_mask, {}
        for variable, encoded_labels in screened.values.categorical.items():
            (name,) = get_variable_columns(variable)
            factors[variable] = LevelExamples.from_chunk(
                name, MAX_LEVELS, source_columns[name], chunk, encoded_labels, used_mask
            )
        keys: dict[str, pd.Index | LevelExamples] = {}
        for name in requirements.key_columns if row_counts.used_count else ():
            codes, labels = screened.key_codes[name], screened.key_labels[name]
            keys[name] = (
                labels[np.unique(codes[used_mask])]
                if is_ordinal(chunk.frame[name])
                else LevelExamples.from_chunk(
                    name, MAX_GROUPS, source_columns[name], chunk, (codes, labels), used_mask
                )
            )
        example_row = chunk.frame.take([used_mask.argmax()] * bool(row_counts.used_count))
        moments, transform_summaries = None, screened.summarize_transforms()
        if (
            design is not None
            and row_counts.used_count
            and not transform_summaries.summaries
            and factors.keys() == design.levels.keys()
            and all(examples.used_labels <= set(design.levels[v]) for v, examples in factors.items())
        ):
            used_rows = screened.used_rows
            block = Block(design.build_matrix(used_rows.values), used_rows.y, used_rows.weights, None)
            with np.errstate(over="ignore", invalid="ignore"):
                moments = reduce(operator.add, map(compute_moments, block.iter_subblocks()))
        return PartitionScan(
            row_counts,
            Counter({partition_index: row_counts.used_count}),
            factors,
            keys,
            example_row,
            moments,
            transform_summaries,
            frozenset(chunk.raw.columns[index] for index in list_suspect_columns(extremes)),
        )

    # Unlike a loop, `map` frees each chunk's arrays before it reads the next.
    return map(scan_chunk, chunks)


def _guess_design(requirements: RowRequirements, head: pd.DataFrame) -> Design:
    """Return the design with the levels in the rows `head`, or with none if the scan cannot use them."""
    formula = requirements.formula
    # An error, such as a reference level that `head` lacks, is for the whole table to raise.
    with suppress(RegkitError):
        screened = requirements.screen_rows(head)
        levels = {
            v: v.order_levels(labels) if isinstance(v, CategoricalTransform) else tuple(labels)
            for v, (_codes, labels) in screened.values.categorical.items()
        }
        design = Design(formula, levels, {})
        if (
            min(map(len, levels.values()), default=0) > 1
            and design.column_count <= MAX_GUESSED_COLUMNS
            and not formula.imputes
            and not screened.summarize_transforms().summaries
        ):
            return design
    return Design(formula, {}, {})


def scan_partitions(
    table: PartitionedTable, with_moments: bool, requirements: RowRequirements
) -> tuple[DesignStatistics, PartitionScan]:
    """Scan all partitions of `table`, and return the design statistics and the merged scan.

    `with_moments` saves least squares a pass, if the rows in `table.frame` have every level.
    """
    partitions = table.partitions
    design = _guess_design(requirements, table.frame) if with_moments else None
    source_columns = {
        name: partitions.drop_filters().plan_preparation([name]).source_columns
        for name in requirements.columns
    }
    scan = partitions.reduce_chunks(
        partial(_scan_chunks, requirements, source_columns, design),
        PartitionScan.__add__,
        requirements.columns,
        design.column_count if design and design.levels else 0,
    )
    if scan is None:
        raise build_no_rows_error()
    first_row_keys = scan.row_counts.first_dropped_rows
    first_dropped_rows = dict(
        zip(first_row_keys, partitions.to_row_numbers(list(first_row_keys.values())).tolist(), strict=True)
    )
    factors = {v: scan.factors[v] for v in requirements.formula.variables if v in scan.factors}
    levels = {
        variable: examples.sort_used_labels(partitions, variable) for variable, examples in factors.items()
    }
    label_counts = {
        variable: (len(examples.rows), examples.non_missing_count) for variable, examples in factors.items()
    }
    date_columns = requirements.screen_rows(scan.example_row).date_columns
    return DesignStatistics(
        replace(scan.row_counts, first_dropped_rows=first_dropped_rows),
        levels,
        label_counts,
        date_columns,
        scan.transform_summaries,
    ), replace(scan, provisional_design=design)
