"""Convert new rows to the column types and levels of the training data."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from regkit.design import Design, ModelFrame
from regkit.design.formula import get_variable_columns
from regkit.design.screening import describe_cause, find_invalid_rows
from regkit.design.transforms import Adstock
from regkit.design.values import Mask, VariableValues, fill_missing
from regkit.expressions import LABEL_DTYPES, encode_labels, infer_kind, to_numbers
from regkit.messages import Message, RegkitError, _, ngettext
from regkit.models.prediction.ranges import PredictorRanges, convert_days_to_dates, parse_iso_days
from regkit.tables import (
    ColumnFormat,
    Decisions,
    SetKind,
    Step,
    replay_steps,
)
from regkit.tables.pandas_internals import list_column_names, list_dtypes
from regkit.tables.parsing.column import TextColumn, parse_numeric_sentinels
from regkit.tables.step_replay import find_ancestor_columns, find_operand_columns

MAX_REMARKS = 3
_BOOLEAN_LABELS = {"true": "True", "1": "True", "false": "False", "0": "False"}


class RowRemarks:
    """The remarks on each predicted row, rendered in the active language."""

    def __init__(self, row_count: int) -> None:
        self.texts = np.full(row_count, "", dtype=object)
        self.counts = np.zeros(row_count, dtype=np.intp)
        # The rows that cannot be predicted.
        self.rejected_mask = np.zeros(row_count, dtype=bool)

    def add_remark(self, row_mask: Mask, message: Message) -> None:
        row_indices = row_mask.nonzero()[0]
        if len(row_indices) and len(row_indices := row_indices[self.counts[row_indices] <= MAX_REMARKS]):
            self._append_texts(row_indices, np.array(str(message), dtype=object))

    def reject_rows(self, row_mask: Mask, message: Message) -> None:
        self.add_remark(row_mask, message)
        self.rejected_mask |= row_mask

    def remark_codes(self, codes: np.ndarray, messages: dict[int, Message]) -> None:
        """Add to each row whose entry in `codes` is a key of `messages` that message as a remark."""
        row_indices = np.flatnonzero(np.isin(codes, list(messages)))
        texts = pd.Series({code: str(message) for code, message in messages.items()}, dtype=object)
        self._append_texts(row_indices, texts[codes[row_indices]].to_numpy())

    def reject_codes(self, codes: np.ndarray, messages: dict[int, Message]) -> None:
        self.remark_codes(codes, messages)
        self.rejected_mask |= np.isin(codes, list(messages))

    def to_array(self) -> pd.api.extensions.ExtensionArray:
        # Convert only the non-empty remarks: most rows have none, and a million empty strings are slow.
        has_remark = self.counts > 0
        return pd.array(["", *self.texts[has_remark]], "str").take(has_remark.cumsum() * has_remark)

    def _append_texts(self, row_indices: np.ndarray, texts: np.ndarray) -> None:
        """Append `texts` to the remarks at `row_indices`, truncating with "…" after `MAX_REMARKS`."""
        counts = self.counts[row_indices]
        texts = np.where(counts < MAX_REMARKS, texts, "…")
        joined = np.where(counts == 0, texts, self.texts[row_indices] + " · " + texts)
        self.texts[row_indices] = np.where(counts <= MAX_REMARKS, joined, self.texts[row_indices])
        self.counts[row_indices] += 1


def require_columns(names: list[str], frame: pd.DataFrame) -> None:
    available_columns = set(list_column_names(frame))
    if missing_columns := [name for name in names if name not in available_columns]:
        raise RegkitError(
            ngettext(
                "The model needs the column {names}, which the new rows lack. They have {present}.",
                "The model needs the columns {names}, which the new rows lack. They have {present}.",
                len(missing_columns),
                names=missing_columns,
                present=list_column_names(frame) or _("no column"),
            ),
            "missing_column",
        )


def _filter_used_levels(column_format: ColumnFormat, model_frame: ModelFrame) -> tuple[str, ...]:
    """Return the levels of `column_format` that occur in a fitted row, a step or the formula."""
    name, design, frame = column_format.name, model_frame.design, model_frame.table.frame
    if not column_format.levels:
        return ()
    used_levels: set[str] = set()
    # The frame of a partitioned table is only a sample, whereas the design has every level of a factor.
    for variable, levels in design.levels.items():
        used_levels.update(levels if name in get_variable_columns(variable) else ())
    if name in frame.columns:
        used_levels.update(frame[name][model_frame.used_mask].dropna().unique().astype(str))
    texts = [str(design.formula)]
    for step in model_frame.table.steps:
        for value in vars(step).values():
            texts += [value] if isinstance(value, str) else []
            used_levels.update(value if isinstance(value, tuple) else ())
    for text in texts:
        used_levels.update(match[2] for match in re.finditer(r"""(["'])(.*?)\1""", text))
    return tuple(level for level in column_format.levels if level in used_levels)


def build_input_formats(model_frame: ModelFrame) -> Decisions:
    """Return the reader's decisions for only the columns that prediction uses.

    The labels of other columns, and those found only in rows left out, may be personal data, so are omitted.
    """
    table, design = model_frame.table, model_frame.design
    key_columns = design.key_columns
    required_columns = find_ancestor_columns(
        table.steps, [*design.formula.predictors, *key_columns, model_frame.weights]
    )
    explicit_columns = (
        find_operand_columns(table.steps)
        | set(key_columns)
        | {get_variable_columns(variable)[0] for variable in design.levels}
    )
    decisions = table.decisions or Decisions()
    column_formats: Iterable[ColumnFormat] = decisions.columns
    if table.decisions is None:
        converted_columns = {step.column for step in table.steps if isinstance(step, SetKind)}
        column_formats = (
            ColumnFormat(name, 0, infer_kind(table.frame[name]))
            for name, dtype in zip(list_column_names(table.frame), list_dtypes(table.frame), strict=True)
            if (name in explicit_columns or (name in required_columns and dtype.kind not in "fiu"))
            and name not in converted_columns
        )
    columns = tuple(
        replace(
            column_format,
            place=0,
            levels=_filter_used_levels(column_format, model_frame)
            if column_format.name in required_columns
            else (),
        )
        for column_format in column_formats
        if column_format.name in explicit_columns
        or (
            column_format.name in required_columns
            and column_format != ColumnFormat(column_format.name, column_format.place, "number")
        )
    )
    retained_fields = ("format", "encoding", "separator", "decimal", "date_order", "reader_version")
    return Decisions(**{name: getattr(decisions, name) for name in retained_fields}, columns=columns)


def apply_preparation_steps(
    frame: pd.DataFrame,
    steps: Sequence[Step],
    required_columns: list[str],
    reading: Decisions,
    remarks: RowRemarks,
) -> pd.DataFrame:
    """Replay `steps` on `frame`, first parsing from text the numbers and dates that they use as operands."""
    if not steps:
        return frame
    operands, ancestor_columns, frame = (
        find_operand_columns(steps),
        find_ancestor_columns(steps, required_columns),
        frame.copy(deep=False),
    )
    for column_format in reading.columns:
        if (
            column_format.name in operands
            and column_format.name in frame.columns
            and column_format.kind != "category"
        ):
            column_remarks = remarks if column_format.name in ancestor_columns else RowRemarks(len(frame))
            frame[column_format.name] = parse_numeric_column(
                frame[column_format.name], column_format, column_remarks
            )
    return replay_steps(steps, frame, required_columns)


def coerce_predictors(
    frame: pd.DataFrame, design: Design, ranges: PredictorRanges, reading: Decisions, remarks: RowRemarks
) -> pd.DataFrame:
    """Convert the predictor columns of `frame` to their training types, rejecting rows that do not parse."""
    require_columns(design.formula.predictors, frame)
    dtypes = dict(zip(list_column_names(frame), list_dtypes(frame), strict=True))
    frame, column_formats = (
        frame.copy(deep=False),
        {column_format.name: column_format for column_format in reading.columns},
    )
    for name in ranges.names:
        # A month or a weekday is that of the date's own time zone.
        if name in ranges.dates and isinstance(dtypes[name], pd.DatetimeTZDtype):
            continue
        if name in ranges.dates or dtypes[name].kind not in "fiu":
            column_format = replace(
                column_formats.get(name) or ColumnFormat(name, 0, "number"),
                kind="date" if name in ranges.dates else "number",
            )
            frame[name] = parse_numeric_column(frame[name], column_format, remarks)
        if name not in ranges.dates and name in column_formats and column_formats[name].missing:
            frame[name] = frame[name].mask(
                frame[name].isin(parse_numeric_sentinels(column_formats[name].missing))
            )
    for name, levels in ranges.levels.items():
        if (labels := match_levels(column := frame[name], levels)) is not column.array:
            frame[name] = labels
    if timeline := design.timeline:
        require_columns(timeline.columns, frame)
        if not isinstance(dtypes[name := timeline.time], pd.DatetimeTZDtype):
            column_format = column_formats.get(name) or ColumnFormat(name, 0, "number")
            column_format = replace(column_format, kind="date" if timeline.is_date else "number")
            frame[name] = parse_numeric_column(frame[name], column_format, remarks)
        if timeline.groups and timeline.groups not in design.formula.predictors:
            frame[timeline.groups] = match_levels(frame[timeline.groups], timeline.group_labels)
    return frame


def parse_numeric_column(
    column: pd.Series, column_format: ColumnFormat, remarks: RowRemarks
) -> np.ndarray | pd.DatetimeIndex:
    """Parse `column` as numbers or dates, rejecting in `remarks` the rows that do not parse.

    Ambiguous text such as 1,234 or 01/02/2024 is parsed only if `column_format`, from the training file,
    determines its meaning.
    """
    column = column.infer_objects()
    kind, name, is_date = infer_kind(column), column_format.name, column_format.kind == "date"
    if (kind == "date") == is_date and kind != "category":
        return convert_days_to_dates(to_numbers(column)) if is_date else to_numbers(column)
    codes, labels = encode_labels(column)
    texts = pd.Series([*labels, ""], dtype=object).str.strip()
    if is_date:
        parsed_values = parse_iso_days(texts)
    else:
        numeric_texts = texts.replace({"True": "1", "False": "0"})
        parsed_values = pd.to_numeric(numeric_texts, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if np.isnan(parsed_values[:-1]).any():
        text_column = TextColumn.from_series(texts.astype("str"))
        has_file_format = kind == "category" and bool(
            column_format.date_order if is_date else column_format.decimal == ","
        )
        readable_mask = has_file_format | text_column.match_notations(column_format)[text_column.codes]
        file_format_values = to_numbers(pd.Series(text_column.convert_values(column_format)[0]))
        parsed_values = np.where(np.isnan(parsed_values) & readable_mask, file_format_values, parsed_values)
    parse_errors = {
        code: _("{name} is {text}, which is not a date of the form 2024-12-31", name=name, text=labels[code])
        if is_date
        else _("{name} is {text}, which is not a number", name=name, text=labels[code])
        for code in np.flatnonzero(np.isnan(parsed_values) & (texts != "")).tolist()
    }
    remarks.reject_codes(codes, parse_errors)
    return convert_days_to_dates(parsed_values[codes]) if is_date else parsed_values[codes]


def match_levels(
    column: pd.Series, levels: tuple[str, ...]
) -> pd.Categorical | pd.api.extensions.ExtensionArray:
    """Match the labels in `column` to `levels`, ignoring surrounding whitespace and numeric formatting.

    For example, 7 matches "007" if no other level equals 7.
    """
    codes, labels = encode_labels(column)
    known_levels, is_boolean = set(levels), set(levels) <= set(_BOOLEAN_LABELS.values())
    if unknown_labels := [label for label in labels if label not in known_levels]:
        levels_by_key = pd.Series(levels, _normalize_labels(levels))
        levels_by_key = levels_by_key[~levels_by_key.index.duplicated(keep=False)]
        matches = (_BOOLEAN_LABELS if is_boolean else {}) | levels_by_key.to_dict() | {"": None}
        keys = [key.lower() if is_boolean else key for key in _normalize_labels(unknown_labels)]
        replacements = {
            label: matches.get(key, label) for label, key in zip(unknown_labels, keys, strict=True)
        }
        labels = [replacements.get(label, label) for label in labels]
    elif not is_boolean and isinstance(column.dtype, LABEL_DTYPES):
        return column.array
    if is_boolean and set(labels) <= {"True", "False", None}:
        return pd.array([label and label == "True" for label in [*labels, None]], "boolean")[codes]
    return pd.Categorical([*labels, None])[codes]


def _normalize_labels(labels: tuple[str, ...] | list[str]) -> list[str]:
    """Strip whitespace from `labels`, and give the numeric ones a canonical format."""
    texts = [label.strip() for label in labels]
    numbers = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").astype(float).tolist()
    # Long codes would collide once rounded to a float.
    return [f"{x:.15g}" if abs(x) < 1e15 else text for text, x in zip(texts, numbers, strict=True)]


def screen_rows(
    frame: pd.DataFrame, design: Design, remarks: RowRemarks, averages_unseen_levels: bool = False
) -> VariableValues:
    """Evaluate the variables on a coerced `frame`, rejecting rows with a missing value or an unseen level.

    An imputing or compact formula accepts a missing value. A compact one, or `averages_unseen_levels`,
    accepts an unseen level. Such rows get a remark, unless a compact formula met those missing values too.
    """
    formula, values = design.formula, design.read_values(frame)
    invalid_mask = ~values.compute_valid_mask(not formula.imputes)
    undiagnosed_mask = invalid_mask & ~remarks.rejected_mask
    for variable, (codes, labels) in values.categorical.items():
        known_levels, name = set(design.levels[variable]), getattr(variable, "column", variable)
        unseen_labels = {code: label for code, label in enumerate(labels) if label not in known_levels}
        if not unseen_labels:
            continue
        messages = {
            code: _("{name} is {level}, a level that the model has not seen", name=name, level=label)
            for code, label in unseen_labels.items()
        }
        if formula.is_compact or (averages_unseen_levels and variable in design.level_shares):
            remarks.remark_codes(
                codes,
                {
                    code: _("{remark}, and counts as the average level", remark=m)
                    for code, m in messages.items()
                },
            )
        else:
            remarks.reject_codes(codes, messages)
    if undiagnosed_mask.any():
        variables = values.find_invalid_variables(undiagnosed_mask, not formula.imputes)
        invalid_rows = fill_missing(frame[undiagnosed_mask], design.means, design.means)
        own_operands = [v.operands[0] for v in formula.window_variables if isinstance(v.chain[0], Adstock)]
        time_columns = design.timeline.columns if design.timeline else []
        for cause, name, fault_mask in find_invalid_rows(
            invalid_rows, [*variables, *own_operands, *time_columns]
        ):
            row_mask = np.zeros(len(frame), dtype=bool)
            row_mask[undiagnosed_mask] = fault_mask
            if not formula.is_compact or cause != "missing":
                remarks.reject_rows(row_mask, describe_cause(cause, name))
            elif name not in design.incomplete_columns:
                remarks.add_remark(row_mask, describe_cause(cause, name))
        for _cause, name, row_mask in values.find_unavailable_rows():
            message = _(
                "{name} needs earlier periods, which neither the new rows nor the model hold", name=name
            )
            record = remarks.add_remark if formula.is_compact else remarks.reject_rows
            record(row_mask & undiagnosed_mask & ~remarks.rejected_mask, message)
    if formula.imputes:
        missing_cells = frame[formula.predictors].isna().to_numpy() & ~remarks.rejected_mask[:, None]
        for column_index in np.flatnonzero(missing_cells.any(axis=0)):
            name = formula.predictors[column_index]
            message = _("{name} is missing, and was imputed", name=name)
            if formula.missing != "impute_mean" or name not in design.incomplete_columns:
                message = _("{remark}, which the intervals do not allow for", remark=message)
            remarks.add_remark(missing_cells[:, column_index], message)
    return values
