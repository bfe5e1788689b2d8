"""The model frame: the rows that a model is fitted on, as arrays."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.design.encoding import Design
from regkit.design.keys import rank_codes
from regkit.design.row_validation import RowRequirements, ScreenedRows
from regkit.design.values import Mask
from regkit.messages import Note
from regkit.solvers import Array, Moments, least_squares, map_parallel
from regkit.solvers.indicators import IndicatorMatrix
from regkit.tables import Table
from regkit.tables.table import TableLike
lazy from regkit.design.estimation import learn_series
lazy from regkit.design.imputation import summarise_training_cells

# A Dask DataFrame is also accepted, but naming its type here would import Dask.
type Data = TableLike
T = TypeVar("T")

# Blocks of about 2 MB stay in the CPU cache across the several operations that compute a summary.
BLOCK_CELLS = 250_000
# Each attribute of `Block` that holds key codes, and the field of `ModelFrame` that names its column.
_KEY_FIELDS = {
    "groups": "groups",
    "times": "time",
    "clusters": "cluster",
    "second_clusters": "second_cluster",
}


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive used rows. `start` is the position of the first one among all used rows."""

    x: Array
    y: Array
    weights: Array | None
    # `groups`, `times` and `clusters` are ranks among the distinct values of all used rows.
    groups: NDArray[np.intp] | None
    start: int = 0
    # For rows selected from a partitioned table: the position of each among all used rows of that table.
    selected_positions: NDArray[np.intp] | None = None
    times: NDArray[np.intp] | None = None
    clusters: NDArray[np.intp] | None = None
    second_clusters: NDArray[np.intp] | None = None
    # Indices into `ModelFrame.absorbed_levels`, shape (rows, absorbed factors).
    absorbed: NDArray[np.intp] | None = None

    @classmethod
    def from_screened_rows(
        cls, x: Array, used_rows: ScreenedRows, key_codes: Mapping[str, NDArray[np.intp]], start: int = 0
    ) -> Block:
        """Return the block of `used_rows`, given their matrix `x` and the codes of their key columns."""
        requirements = used_rows.requirements
        keys: dict[str, Any] = {
            attribute: key_codes.get(getattr(requirements, field_name) or "")
            for attribute, field_name in _KEY_FIELDS.items()
        }
        return cls(x, used_rows.y, used_rows.weights, start=start, **keys)

    @property
    def positions(self) -> NDArray[np.intp]:
        return (
            np.arange(self.start, self.start + len(self.y))
            if self.selected_positions is None
            else self.selected_positions
        )

    def apply_weights(self, values: Array) -> Array:
        """Multiply each row's entry of `values` by the square root of its weight."""
        return values if self.weights is None else values * np.sqrt(self.weights)

    def slice_rows(self, start: int, stop: int) -> Block:
        arrays: dict[str, Any] = {
            name: values[start:stop] for name, values in vars(self).items() if isinstance(values, np.ndarray)
        }
        if isinstance(self.x, IndicatorMatrix):
            arrays["x"] = self.x.slice_rows(slice(start, stop))
        return replace(self, start=self.start + start, **arrays)

    def _compute_block_size(self, min_rows: int) -> int:
        k = self.x.shape[1]
        return max(BLOCK_CELLS // max(k, 8), 4 * k, min_rows)

    def iter_subblocks(self, min_rows: int = 0) -> Iterator[Block]:
        """Yield cache-sized sub-blocks of at least `min_rows` rows, except for the last.

        Raise `min_rows` for a summary that is expensive to merge.
        """
        block_size = self._compute_block_size(min_rows)
        return (self.slice_rows(start, start + block_size) for start in range(0, len(self.y), block_size))

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], min_rows: int = 0) -> T:
        """Apply `summarise` to the sub-blocks in parallel, and `merge` the summaries in row order."""
        n, block_size = len(self.x), self._compute_block_size(min_rows)
        if n <= block_size:
            return summarise(self)
        task_rows = block_size * min(max(n // block_size // 8, 1), 8)

        def reduce_range(start: int) -> T:
            return reduce(
                merge, map(summarise, self.slice_rows(start, start + task_rows).iter_subblocks(min_rows))
            )

        return reduce(merge, map_parallel(reduce_range, range(0, n, task_rows)))


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The encoded rows of a model, with the design and the table that they come from.

    Compute estimates through `reduce` only. `table`, `used_mask` and `rows` are for row-level output: in
    a `PartitionedModelFrame` they hold only a subset of the `n` rows.
    """

    design: Design
    table: Table
    # True for each row of `table` that the model uses.
    used_mask: Mask
    rows: Block
    n: int
    notes: tuple[Note, ...]
    # Whether transforms such as `poly` give their centred columns.
    centred: bool
    # The names of the columns behind `rows.weights`, `rows.groups`, `rows.times` and `rows.clusters`.
    weights: str | None = None
    groups: str | None = None
    time: str | None = None
    cluster: str | None = None
    # For each key column, its sorted distinct values in the used rows. The codes index them.
    key_labels: Mapping[str, pd.Index] = field(default_factory=dict)
    # The column behind `rows.second_clusters`, for two-way clustering.
    second_cluster: str | None = None
    # The levels of each of `design.formula.absorbed`. After `select_rows`, some may have no row.
    absorbed_levels: tuple[pd.Index, ...] = ()

    @property
    def group_count(self) -> int:
        return len(self.key_labels[self.groups]) if self.groups else 0

    @property
    def time_count(self) -> int:
        return len(self.key_labels[self.time]) if self.time else 0

    @property
    def cluster_count(self) -> int:
        return len(self.key_labels[self.cluster]) if self.cluster else 0

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], min_rows: int = 0) -> T:
        """Apply `summarise` to blocks covering all `n` rows, and `merge` the summaries in row order."""
        return self.rows.reduce(summarise, merge, min_rows)

    def compute_moments(self) -> Moments:
        return cast(
            "Moments", self.reduce(least_squares.compute_moments, operator.add, self.min_factorization_rows)
        )

    @property
    def min_factorization_rows(self) -> int:
        """The `min_rows` of a pass that gives a matrix of terms by terms: all, if a factor is compressed."""
        return self.n if not self.source_table.is_large and isinstance(self.rows.x, IndicatorMatrix) else 0

    def reduce_paired(
        self, other: ModelFrame, summarise: Callable[[Block, Block], T], merge: Callable[[T, T], T]
    ) -> T:
        """Like `reduce`, but also pass `summarise` the matching block of `other`, which has the same rows."""
        return self.reduce(
            lambda block: summarise(block, other.rows.slice_rows(block.start, block.start + len(block.y))),
            merge,
        )

    def relearn_design(self, select_training_rows: Callable[[Block], Mask]) -> ModelFrame:
        """Return the same rows and columns, encoded with the means and states of the training rows.

        `select_training_rows` returns the mask of the training rows of a block.
        """
        design, frame, training_mask = self.design, self.table.frame, select_training_rows(self.rows)
        if names := design.imputed_columns:
            totals = summarise_training_cells(names, frame, self.used_mask, training_mask, self.rows.weights)
            design = replace(design, means=totals.compute_means(design.means))
        if pairs := self.design.indicator_pairs:
            x = self.rows.x.copy(order="K")
            for name, (column_index, indicator_index) in pairs.items():
                x[x[:, indicator_index] > 0, column_index] = design.means[name]
            return replace(self, design=design, rows=replace(self.rows, x=x))
        timeline = design.timeline and design.timeline.without_history
        screened = RowRequirements(design.formula, means=design.means, timeline=timeline).screen_rows(
            frame, design.levels
        )
        screened = replace(screened, used_mask=self.used_mask)
        design = replace(design, states=screened.summarize_transforms(training_mask).fit_states())
        x = design.build_matrix(screened.used_rows.values, self.centred)
        return replace(self, design=design, rows=replace(self.rows, x=x)).learn_series(training_mask)

    def learn_series(self, training_mask: Mask) -> ModelFrame:
        """Return this model frame with its history, and the parameters estimated on `training_mask`."""
        if not self.design.timeline and not self.design.free_parameters:
            return self
        frame, rows = self.table.frame, self.rows
        design = learn_series(self.design, frame, self.used_mask, rows, training_mask, self.centred)
        if design.free_parameters:
            values = design.read_values(frame).take_rows(self.used_mask)
            rows = replace(rows, x=design.build_matrix(values, self.centred))
        return replace(self, design=design, rows=rows)

    def select_rows(self, mask: Mask) -> ModelFrame:
        """Return a copy of the in-memory `rows` in `mask`, with the same design and recoded keys."""
        rows, used_mask = self.rows, self.used_mask.copy()
        used_mask[used_mask] = mask
        key_codes: dict[str, Any] = {
            "groups": None,
            "absorbed": None if rows.absorbed is None else np.asfortranarray(rows.absorbed[mask]),
        }
        key_labels = {}
        for attribute, field_name in _KEY_FIELDS.items():
            if name := getattr(self, field_name):
                key_codes[attribute], used_codes = rank_codes(getattr(rows, attribute)[mask])
                key_labels[name] = self.key_labels[name][used_codes]
        weights = None if rows.weights is None else rows.weights[mask]
        rows = Block(rows.x[mask], rows.y[mask], weights, **key_codes)
        return replace(self, used_mask=used_mask, rows=rows, n=len(rows.y), key_labels=key_labels)

    def compute_distribution(self, compute_values: Callable[[Block], Array]) -> Array:
        """Return the finite results of `compute_values` over all rows, in unspecified order.

        A partitioned model frame with very many rows returns their quantiles instead.
        """
        values = np.concatenate(self.reduce(partial(_evaluate_as_list, compute_values), list.__add__))
        return values[np.isfinite(values)]

    def with_display_scores(self, scores: Callable[[Block], Array]) -> ModelFrame:
        """Return this model frame with the top-scoring rows for each column of `scores` included in
        `rows`.
        """
        return self

    @property
    def source_table(self) -> Table:
        """The table that the caller passed."""
        return self.table

    @property
    def source_used_mask(self) -> Mask:
        """True for each row of `source_table` that the model uses."""
        return self.used_mask

    @property
    def holds_all_rows(self) -> bool:
        """Whether `rows` holds all `n` rows."""
        return True

    @property
    def typical(self) -> slice | Mask:
        """An indexer for the representative subset of `rows`, without those added only for being extreme."""
        return slice(None)

    @cached_property
    def index(self) -> pd.Index:
        index = self.table.frame.index
        return index if self.used_mask.all() else index[self.used_mask]

    @property
    def frame(self) -> pd.DataFrame:
        return self.table.frame if self.used_mask.all() else self.table.frame[self.used_mask]


def _evaluate_as_list(compute_values: Callable[[Block], Array], block: Block) -> list[Array]:
    return [compute_values(block)]
