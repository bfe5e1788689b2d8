"""Append predictions to a table or a file."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import pandas as pd

from regkit.design import Data
from regkit.design.screening import describe_cause
from regkit.io import read_raw_cells, read_table
from regkit.io.sources import InputSource, get_source_name, load_bytes
from regkit.messages import Message, _, format_number, ngettext
from regkit.models.prediction.accuracy import PredictionAccuracy, measure_accuracy
from regkit.models.prediction.predictor import Predictor
from regkit.progress_bar import show_progress_bar
from regkit.tables import ColumnFormat, Decisions, Table, as_table
from regkit.tables.reading_notes import ReadingNote

# A number with no unit, no leading zero, and few enough digits to survive conversion to a float.
_PLAIN_NUMBER_PATTERN = r"(-?(0|[1-9][0-9]{0,11})([.,][0-9]+)?)?"
# The columns of a transformed response in its own units, which precede the others in an output.
_OWN_UNIT_COLUMNS = [
    "median",
    "quantile",
    "mean",
    "own_pi_low",
    "own_pi_high",
    "median_ci_low",
    "median_ci_high",
]


def score_table(predictor: Predictor, new: Data, level: float = 0.95) -> pd.DataFrame:
    """Append predictions to a table.

    Parameters
    ----------
    predictor : Predictor
        The `predictor` of a fitted model.
    new : DataFrame or Table
        The rows to predict.
    level : float
        The confidence level of the intervals.

    Returns
    -------
    DataFrame
        The rows and columns of `new` in their original order, followed by the columns of `predict`, with
        those in the response's own units first.
    """
    table = as_table(new, predictor.reading)
    return _append_predictions(table.frame, predictor.predict(table, level))


def _append_predictions(frame: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """Append the columns of `predictions` to `frame`.

    On a name collision, as in a file scored before, every appended column gets the same suffix: _2, _3, …
    """
    if leading_names := [name for name in _OWN_UNIT_COLUMNS if name in predictions.columns]:
        predictions = predictions[list(dict.fromkeys([*leading_names, *predictions.columns]))]
    existing_names = {str(name).casefold() for name in frame.columns}
    suffixes = ("" if suffix_number == 1 else f"_{suffix_number}" for suffix_number in count(1))
    suffix = next(s for s in suffixes if existing_names.isdisjoint(name + s for name in predictions.columns))
    frames = [frame.reset_index(drop=True), predictions.add_suffix(suffix).reset_index(drop=True)]
    return pd.concat(frames, axis=1).set_axis(frame.index)


@dataclass(frozen=True, eq=False)
class ScoringSummary:
    """The counts and the accuracy of the scored rows. `a + b` merges two blocks of rows."""

    response: str
    # The response as modelled, and whether that is a logarithm. It is None if it has no other scale.
    transformed_response: str | None
    is_log_scale: bool
    level: float
    row_count: int
    predicted_count: int
    extrapolation_count: int
    accuracy: PredictionAccuracy
    own_unit_estimates: list[str]

    @classmethod
    def from_predictions(
        cls, predictor: Predictor, level: float, frame: pd.DataFrame, predictions: pd.DataFrame
    ) -> ScoringSummary:
        transform_names = [name for name, _inverse in predictor.scale.inverse_steps]
        return cls(
            predictor.response,
            predictor.design.response if transform_names else None,
            any(name.startswith("log") for name in transform_names),
            level,
            len(predictions),
            int(predictions["prediction"].count()),
            int(predictions["extrapolates"].sum()),
            measure_accuracy(predictor, frame, predictions),
            predictor.own_unit_estimates,
        )

    def __add__(self, other: ScoringSummary) -> ScoringSummary:
        names = ("row_count", "predicted_count", "extrapolation_count", "accuracy")
        return replace(self, **{name: getattr(self, name) + getattr(other, name) for name in names})

    def findings(self) -> list[Message]:
        messages = _describe_counts(self.row_count, self.predicted_count, self.extrapolation_count)
        messages += self.accuracy.build_findings(self.response, self.level)
        if self.transformed_response:
            scale = _("the log scale") if self.is_log_scale else _("the model's scale")
            messages.append(
                ngettext(
                    "The column {columns} is in units of {name}. The column {prediction} is on {scale}: it "
                    "predicts {transformed}.",
                    "The columns {columns} are in units of {name}. The column {prediction} is on {scale}: it "
                    "predicts {transformed}.",
                    len(self.own_unit_estimates),
                    columns=self.own_unit_estimates,
                    prediction="prediction",
                    name=self.response,
                    scale=scale,
                    transformed=self.transformed_response,
                )
            )
        return messages


@dataclass(frozen=True, eq=False)
class ScoredFile:
    """A file's contents and the predictions for its rows."""

    # The parsed table with the reader's notes, and the same cells as unparsed text.
    table: Table
    cells: pd.DataFrame
    predictions: pd.DataFrame
    summary: ScoringSummary

    def frame(self, workbook: bool = False) -> pd.DataFrame:
        """Return the file's cells as written, followed by the predictions.

        Plain numbers are converted where they would otherwise be read back as text: in a workbook, or in
        a CSV file whose decimal mark, that of the active language, differs from theirs.

        Parameters
        ----------
        workbook : bool
            Whether the result will be written to a workbook.

        Returns
        -------
        DataFrame
        """
        cells, decimal_mark = self.cells.copy(deep=False), format_number(0.5)[1]
        for column_format in self.table.decisions.columns if self.table.decisions else ():
            if (
                column_format.kind == "number"
                and (workbook or column_format.decimal != decimal_mark)
                and cells[column_format.name].dtype == "str"
            ):
                texts, numbers = (
                    cells[column_format.name].fillna(""),
                    self.table.frame[column_format.name].reindex(cells.index),
                )
                if (
                    texts.str.fullmatch(_PLAIN_NUMBER_PATTERN).all()
                    and (numbers.notna() | (texts == "")).all()
                ):
                    cells[column_format.name] = numbers
        return _append_predictions(cells, self.predictions)

    def findings(self) -> list[Message]:
        return self.summary.findings()


def _describe_counts(row_count: int, predicted_count: int, extrapolation_count: int) -> list[Message]:
    messages = [
        ngettext(
            "{n} row of {total} is predicted.",
            "{n} rows of {total} are predicted.",
            predicted_count,
            total=row_count,
        )
    ]
    if predicted_count < row_count:
        messages.append(_("For the others, a remark says why not."))
    if extrapolation_count:
        messages.append(
            ngettext(
                "{n} prediction is an extrapolation, and its interval cannot be trusted.",
                "{n} predictions are extrapolations, and their intervals cannot be trusted.",
                extrapolation_count,
            )
        )
    return messages


def build_training_decisions(predictor: Predictor) -> Decisions:
    """Return the reader's decisions for the training file, with a format for every numeric predictor."""
    stored_formats = {column_format.name: column_format for column_format in predictor.reading.columns}
    default_formats = {name: ColumnFormat(name, 0, "number") for name in predictor.ranges.names}
    return replace(predictor.reading, columns=tuple((default_formats | stored_formats).values()))


@show_progress_bar()
def score_file(predictor: Predictor, source: InputSource, level: float = 0.95, **options: Any) -> ScoredFile:
    """Read a file with the formats of the training file, and predict each row.

    Parameters
    ----------
    predictor : Predictor
        The `predictor` of a fitted model.
    source : path or file object
        The file to score.
    level : float
        The confidence level of the intervals.
    **options
        Passed to `read_table`.

    Returns
    -------
    ScoredFile
        The parsed `table`, the unparsed `cells` and the `predictions`. `frame()` joins the last two.
        If the file holds the response, `summary.accuracy` has `rmse`, `r2` and `coverage`.
    """
    # A pipe can be read only once.
    content = load_bytes(source)
    table = read_new_rows(predictor, content, **{"name": get_source_name(source), **options})
    return score_content(predictor, content, table, level)


def read_new_rows(predictor: Predictor, content: bytes, **options: Any) -> Table:
    """Read `content` with the formats of the training file. `options` go to `read_table`."""
    return read_table(content, like=build_training_decisions(predictor), **{"keep_totals": True, **options})


def score_content(predictor: Predictor, content: bytes, table: Table, level: float) -> ScoredFile:
    """Predict each row of `content`, which `read_new_rows` has parsed as `table`."""
    cells = read_raw_cells(content, table)
    rows = table.frame if len(cells) == len(table.frame) else table.frame.reindex(cells.index)
    predictions = predictor.predict(rows, level)
    for note in table.notes:
        if (
            isinstance(note, ReadingNote)
            and note.code == "missing"
            and note.warning
            and table.lines is not None
        ):
            unparsed_rows = table.lines.index[table.lines.isin(note.lines)]
            missing_remark = str(describe_cause("missing", str(note.column)))
            unreadable_remark = str(_("{name} cannot be read", name=note.column))
            predictions.loc[unparsed_rows, "remark"] = predictions.loc[unparsed_rows, "remark"].str.replace(
                missing_remark, unreadable_remark
            )
    return ScoredFile(
        table, cells, predictions, ScoringSummary.from_predictions(predictor, level, rows, predictions)
    )
