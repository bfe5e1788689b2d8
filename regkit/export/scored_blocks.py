"""Stream a partitioned table to a file, with its predictions appended."""

import codecs
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from regkit.export.spreadsheets import to_csv_bytes
from regkit.messages import Message, RegkitError, _, get_language, use_language
from regkit.models.prediction.predictor import Predictor
from regkit.models.prediction.scoring import ScoredFile, ScoringSummary
from regkit.partitioned.engine import iter_partition_results
from regkit.partitioned.files import FilePartition
from regkit.partitioned.table import PartitionedTable
from regkit.storage.files import open_output
from regkit.tables import Decisions, Table


@dataclass(frozen=True)
class _PartitionScorer:
    """A picklable task that scores one partition and serialises the result."""

    predictor: Predictor
    level: float
    decisions: Decisions | None
    columns: list[str]
    # Columns of a text file that are written to Parquet as numbers or dates.
    typed_columns: list[str]
    language: str
    as_parquet: bool

    def __call__(self, _partition_index: int, partition: FilePartition) -> list[tuple[ScoringSummary, Any]]:
        """Return the summary of each chunk, with its Arrow table or its CSV header and body."""
        with use_language(self.language):
            return [
                self._score_chunk(*chunk)
                for chunk in partition.iter_frames_with_cells(self.columns)
                if len(chunk[0])
            ]

    def _score_chunk(self, frame: pd.DataFrame, raw_cells: pd.DataFrame) -> tuple[ScoringSummary, Any]:
        predictions = self.predictor.predict(frame, self.level)
        summary = ScoringSummary.from_predictions(self.predictor, self.level, frame, predictions)
        is_text = self.decisions is not None and self.decisions.format == "text"
        if self.as_parquet and is_text:
            raw_cells = raw_cells.assign(**{name: frame[name].array for name in self.typed_columns})
        scored = ScoredFile(
            Table(frame, decisions=self.decisions if is_text else None), raw_cells, predictions, summary
        )
        output_frame = scored.frame()
        if self.as_parquet:
            return summary, pa.Table.from_pandas(output_frame, preserve_index=False).replace_schema_metadata()
        header, content = (
            to_csv_bytes(output_frame.iloc[:0]).removeprefix(codecs.BOM_UTF8),
            to_csv_bytes(output_frame),
        )
        body = content.removeprefix(codecs.BOM_UTF8)[len(header) :]
        return summary, (content[: len(content) - len(body)], body)


def write_predictions(
    predictor: Predictor, table: PartitionedTable, level: float, file: IO[bytes], as_parquet: bool = False
) -> list[Message]:
    """Write every row in order to `file`, as CSV or Parquet, and return the scoring findings."""
    columns = table.frame.columns.tolist()
    first_prediction = predictor.predict(table.frame.iloc[:1], level)
    total = ScoringSummary.from_predictions(predictor, level, table.frame.iloc[:0], first_prediction.iloc[:0])
    # Identifiers too large for an exact float64 stay as text.
    max_magnitudes = table.frame.select_dtypes("number").abs().max().fillna(0)
    typed_columns = [*max_magnitudes.index[max_magnitudes < 2**53], *table.frame.select_dtypes("datetime")]
    scorer = _PartitionScorer(
        predictor, level, table.decisions, columns, typed_columns, get_language(), as_parquet
    )
    chunks: Iterator[Any] = (
        chunk
        for partition_chunks in iter_partition_results(
            scorer, table.partitions.source.list_partitions(columns)
        )
        for chunk in partition_chunks
    )
    writer = None
    with ExitStack() as stack:
        for summary, payload in chunks:
            if as_parquet:
                writer = writer or stack.enter_context(pq.ParquetWriter(file, payload.schema))
                writer.write_table(payload.cast(writer.schema))
            else:
                file.writelines(payload[bool(total.row_count) :])
            total += summary
    return total.findings()


def save_predictions(
    predictor: Predictor, table: PartitionedTable, level: float, path: Path
) -> list[Message]:
    """Write the predictions to `path` atomically, so that a failure leaves no partial output."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        raise RegkitError(_("The predictions for a table read in blocks go to a .csv or .parquet file."))
    with open_output(path, table.paths) as file:
        return write_predictions(predictor, table, level, file, suffix == ".parquet")
