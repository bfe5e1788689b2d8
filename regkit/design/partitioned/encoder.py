"""Encode the chunks of a partitioned table as `Block` objects, in every pass after the first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.design.encoding import Design
from regkit.design.imputation import ObservedTotals, summarise_training_cells
from regkit.design.keys import is_ordinal
from regkit.design.model_frame import Block
from regkit.design.row_validation import RowRequirements, ScreenedRows, list_present_labels
from regkit.design.transforms.fitting import TransformSummaries
from regkit.design.values import Mask
from regkit.partitioned.passes import Chunk, build_data_changed_error


@dataclass(frozen=True, eq=False)
class ChunkEncoder:
    """The state learned in the first pass, which a worker needs to encode a chunk."""

    requirements: RowRequirements
    design: Design
    centred: bool
    # For each key column, its sorted distinct values: numbers or dates, or labels.
    key_labels: dict[str, pd.Index]
    # The position of each partition's first used row, followed by the total number of used rows.
    partition_offsets: tuple[int, ...]
    # Whether no row is dropped.
    is_complete: bool

    @cached_property
    def _label_codes(self) -> dict[str, dict[str, int]]:
        return {
            name: {label: code for code, label in enumerate(labels)}
            for name, labels in self.key_labels.items()
            if not is_ordinal(labels)
        }

    @cached_property
    def _level_sets(self) -> dict[object, frozenset[str]]:
        return {variable: frozenset(levels) for variable, levels in self.design.levels.items()}

    def encode_frame(self, frame: pd.DataFrame, start: int = 0) -> tuple[ScreenedRows, Block]:
        """Return the used rows of `frame`, and their encoding as a block at position `start`."""
        used_rows = self.requirements.screen_rows(frame, self.design.levels, self.is_complete).used_rows
        for variable, (codes, labels) in used_rows.values.categorical.items():
            # An unseen level would otherwise be encoded as the average level.
            if not self._level_sets[variable].issuperset(list_present_labels(codes, labels)):
                raise build_data_changed_error()
        key_codes = {
            name: self._recode_keys(name, used_rows.key_labels[name], codes)
            for name, codes in used_rows.key_codes.items()
            if len(codes)
        }
        x = self.design.build_matrix(used_rows.values, self.centred)
        return used_rows, Block.from_screened_rows(x, used_rows, key_codes, start)

    def _recode_keys(
        self, name: str, labels: pd.Index | list[str], codes: NDArray[np.intp]
    ) -> NDArray[np.intp]:
        """Convert a chunk's `codes` into `labels` to the codes of the whole key column `name`.

        Raise if a row has a label that the first pass did not see.
        """
        if isinstance(labels, pd.Index):
            known_labels = self.key_labels[name]
            indices = np.minimum(known_labels.searchsorted(labels), len(known_labels) - 1)
            label_codes = np.where(np.asarray(known_labels[indices] == labels, bool), indices, -1)
        else:
            label_codes = np.array([self._label_codes[name].get(label, -1) for label in labels], np.intp)
        if ((row_codes := label_codes[codes]) < 0).any():
            raise build_data_changed_error()
        return row_codes

    def iter_blocks(
        self, partition_index: int, chunks: Iterator[Chunk]
    ) -> Iterator[tuple[Chunk, ScreenedRows, Block]]:
        """Encode and yield the chunks that have a used row. Raise if the count differs from the first
        pass.
        """
        if partition_index + 1 >= len(self.partition_offsets):
            raise build_data_changed_error()
        start = self.partition_offsets[partition_index]
        for chunk in chunks:
            used_rows, block = self.encode_frame(chunk.frame, start)
            if len(block.y):
                yield chunk, used_rows, block
            start += len(block.y)
            del chunk, used_rows, block
        if start != self.partition_offsets[partition_index + 1]:
            raise build_data_changed_error()

    def summarise_block_pairs[T](
        self,
        other: ChunkEncoder,
        summarise: Callable[[Block, Block], T],
        partition_index: int,
        chunks: Iterator[Chunk],
    ) -> Iterator[T]:
        """Yield `summarise` of each block and the same rows encoded by `other`."""
        for chunk, used_rows, block in self.iter_blocks(partition_index, chunks):
            yield summarise(block, other.encode_frame(chunk.frame[used_rows.used_mask], block.start)[1])

    def summarise_blocks[T](
        self, summarise: Callable[[Block], T], min_rows: int, partition_index: int, chunks: Iterator[Chunk]
    ) -> Iterator[T]:
        for _chunk, _used_rows, block in self.iter_blocks(partition_index, chunks):
            yield from map(summarise, block.iter_subblocks(min_rows))
            # Free the arrays before the next chunk is read.
            del _chunk, _used_rows, block

    def with_design(self, design: Design) -> ChunkEncoder:
        return replace(self, design=design, requirements=replace(self.requirements, means=design.means))

    def summarize_training_cells(
        self, select_training_rows: Callable[[Block], Mask], partition_index: int, chunks: Iterator[Chunk]
    ) -> Iterator[ObservedTotals]:
        """Yield the totals of the imputed columns over the training rows of each chunk."""
        for chunk, used_rows, block in self.iter_blocks(partition_index, chunks):
            training_mask = select_training_rows(block)
            yield summarise_training_cells(
                self.design.imputed_columns, chunk.frame, used_rows.used_mask, training_mask, block.weights
            )

    def summarize_training_rows(
        self, select_training_rows: Callable[[Block], Mask], partition_index: int, chunks: Iterator[Chunk]
    ) -> Iterator[TransformSummaries]:
        """Yield the transforms' summaries of the training rows of each chunk."""
        for _chunk, used_rows, block in self.iter_blocks(partition_index, chunks):
            # The arrays of `used_rows` hold the used rows only.
            screened = replace(used_rows, used_mask=np.ones(len(block.y), dtype=bool))
            yield screened.summarize_transforms(select_training_rows(block))
