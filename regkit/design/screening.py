"""Identify the rows and columns that a model cannot use, and report the causes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from regkit.design.formula import Formula, Variable, format_variable_label, get_variable_columns, is_window
from regkit.design.transforms import NumericTransform, TermTransform
from regkit.design.values import Mask, compute_finite_mask, read_numbers
from regkit.expressions import evaluate_expression, infer_kind, quote_name
from regkit.messages import Message, Note, RegkitError, _, ngettext
from regkit.tables.pandas_internals import get_column_array

# The number of dropped rows by (cause, column). The causes are "missing", "infinite", "weightless",
# "unavailable" and "singleton".
DroppedCounts = Counter[tuple[str, str]]
# Imputation is advised where missing predictors cost more than this share of the rows.
MAX_UNREMARKED_LOSS = 0.05


def find_invalid_rows(frame: pd.DataFrame, variables: Sequence[Variable]) -> Iterator[tuple[str, str, Mask]]:
    """Yield (cause, name, row mask) for each source of invalid values in `variables`.

    The cause "undefined" means that a transform was applied outside its domain. A variable that reads earlier
    periods is skipped, because other rows determine it.
    """
    variables = [variable for variable in variables if not is_window(variable)]
    names = list({name: None for variable in variables for name in get_variable_columns(variable)})
    reported_mask = np.zeros(len(frame), dtype=bool)
    for name in names:
        array = get_column_array(frame, name)
        masks_by_cause = {"missing": np.asarray(pd.isna(array))}
        if infer_kind(array) == "number":
            masks_by_cause["infinite"] = np.isinf(read_numbers(name, frame))
        for cause, row_mask in masks_by_cause.items():
            if row_mask.any():
                reported_mask |= row_mask
                yield cause, name, row_mask
    for variable in variables:
        explained_mask = reported_mask
        for node in variable.operands if isinstance(variable, TermTransform) else (variable,):
            if not isinstance(node, str):
                row_mask = ~np.isfinite(evaluate_expression(node, frame)) & ~explained_mask
                if row_mask.any():
                    explained_mask = explained_mask | row_mask
                    yield "undefined", format_variable_label(node), row_mask
        if isinstance(variable, NumericTransform) and (
            (row_mask := ~compute_finite_mask(variable.evaluate(frame)) & ~explained_mask).any()
        ):
            yield "undefined", variable.label, row_mask


def find_unusable_rows(frame: pd.DataFrame, variables: Sequence[Variable]) -> Iterator[tuple[str, str, Mask]]:
    """Like `find_invalid_rows`, for a compact formula, in which a missing value is usable."""
    for variable in variables:
        yield from (fault for fault in find_invalid_rows(frame, [variable]) if fault[0] != "missing")


def build_undefined_error(name: str, row_count: int, first_row: Message) -> RegkitError:
    """Build the error for a transform outside its domain. Dropping such rows silently would bias the fit."""
    return RegkitError(
        ngettext(
            "{name} cannot be computed for {n} row, {row}. {advice}",
            "{name} cannot be computed for {n} rows, the first being {row}. {advice}",
            row_count,
            name=name,
            row=first_row,
            advice=_(
                "A logarithm needs positive values, a square root non-negative ones and a ratio a non-zero "
                "divisor. Change the transform or filter the rows."
            ),
        )
    )


def describe_cause(cause: str, name: str) -> Message:
    match cause:
        case "missing":
            return _("{name} is missing", name=name)
        case "infinite":
            return _("{name} is infinite", name=name)
        case "undefined":
            return _("{name} cannot be computed", name=name)
        case "unavailable":
            return _("{name} lacks a value that it needs", name=name)
        case "weightless":
            return _("the weight {name} is 0", name=name)
    return _("{name} has a level that no other row shares", name=name)


def _describe_causes(dropped_counts: DroppedCounts) -> list[Message]:
    return [
        ngettext("{cause} in {n} row", "{cause} in {n} rows", row_count, cause=describe_cause(*key))
        for key, row_count in dropped_counts.most_common()
    ]


def build_imputation_advice(
    formula: Formula, dropped_counts: DroppedCounts, imputable_count: int, total_count: int
) -> list[Note]:
    """Return a note naming the columns and the option, if the `imputable_count` lost rows are many."""
    if formula.imputes or imputable_count <= MAX_UNREMARKED_LOSS * total_count:
        return []
    predictors = set(formula.predictors)
    counts = {name: count for (cause, name), count in dropped_counts.most_common() if cause == "missing"}
    # Nothing can be imputed in an empty column.
    if not (names := [name for name, count in counts.items() if name in predictors and count < total_count]):
        return []
    message = _(
        "Missing values in {names} cost {share:%} of the rows. Imputation keeps them: {option}.",
        names=names,
        share=round(imputable_count / total_count, 2),
        option='missing="impute_mean"',
    )
    return [Note(message, "imputable")]


def build_advised_error(message: Message, notes: Sequence[Note], code: str = "") -> RegkitError:
    """Return the error `message`, followed by the advice to impute if `notes` hold it."""
    if (advice := next((note.message for note in notes if note.code == "imputable"), None)) is None:
        return RegkitError(message, code)
    return RegkitError(_("{problem} {advice}", problem=message, advice=advice), code or "imputable")


def build_dropped_rows_note(
    dropped_counts: DroppedCounts, used_count: int, total_count: int, advice: Sequence[Note] = ()
) -> Note:
    if not used_count:
        raise build_advised_error(
            _("No row can be used: {causes}.", causes=_describe_causes(dropped_counts)), advice
        )
    message = ngettext(
        "{n} row of {total} was left out: {causes}.",
        "{n} rows of {total} were left out: {causes}.",
        total_count - used_count,
        total=total_count,
        causes=_describe_causes(dropped_counts),
    )
    return Note(message, "left_out", warning=used_count < total_count / 2)


def build_imputation_note(formula: Formula, missing_counts: Counter[str]) -> Note:
    """Return the note on the cells that were imputed, given their positive count by column."""
    causes = _describe_causes(Counter({("missing", name): count for name, count in missing_counts.items()}))
    if formula.missing == "impute_multiple":
        return Note(_("Missing values were imputed several times: {causes}.", causes=causes), "imputed")
    message = _(
        "Missing values were imputed: {causes}. A number takes its column's mean, with a 0/1 term that marks "
        "it; a category takes a level of its own.",
        causes=causes,
    )
    return Note(message, "imputed")


def drop_unusable_columns(
    formula: Formula, identifiers: dict[str, int], empty_columns: list[str]
) -> tuple[Formula, list[Note]]:
    """Drop the `identifiers` and `empty_columns` included by `.`. Raise for an explicitly named
    identifier.
    """
    for name in identifiers.keys() & formula.explicit_columns:
        raise RegkitError(
            _(
                "{name} is text with {count} different values, nearly one for each row, so it cannot explain "
                "anything. If it should hold numbers, change its kind; "
                "to use it as categories anyway, write {factor}.",
                name=name,
                count=identifiers[name],
                factor=f"C({quote_name(name)})",
            )
        )
    notes = [
        Note(
            _("{name} was skipped: it is text with a different value in nearly every row.", name=name),
            "skipped",
        )
        for name in identifiers
    ]
    if not formula.is_compact:
        empty_columns = [name for name in empty_columns if name not in formula.explicit_columns]
    notes += [Note(_("{name} was skipped: it is empty.", name=name), "skipped") for name in empty_columns]
    skipped = {*identifiers, *empty_columns}
    terms = tuple(term for term in formula.terms if skipped.isdisjoint(term))
    return replace(formula, terms=terms), notes
