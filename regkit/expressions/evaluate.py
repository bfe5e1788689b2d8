"""The interpreter, which evaluates an expression for each row."""

from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.expressions.columns import encode_labels, infer_kind, normalize_label, to_numbers
from regkit.expressions.syntax import (
    COMPARISONS,
    DATE_PARTS,
    MIRRORED_COMPARISONS,
    UFUNCS,
    Binary,
    Call,
    Expression,
    Function,
    Membership,
    Number,
    Text,
    Unary,
)
from regkit.messages import RegkitError, _
lazy from regkit.expressions.dates import expand_date_comparison, to_local_dates
lazy from regkit.expressions.functions import NUMERIC_FUNCTIONS, select_values

Array = NDArray[np.float64]

_OPERATORS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}


def evaluate_expression(node: Expression, frame: pd.DataFrame) -> Array:
    """Evaluate `node` on each row of `frame`, as float64.

    A condition gives 1 or 0. A missing or undefined value gives NaN or infinity.
    """
    with np.errstate(all="ignore"):
        return np.broadcast_to(_evaluate_node(node, frame), len(frame))


def _evaluate_node(node: Expression, frame: pd.DataFrame) -> Array:
    match node:
        case str():
            return to_numbers(frame[node])
        case Number(value):
            return np.array(value)
        case Call(function, operand):
            return cast("Array", UFUNCS[function](_evaluate_node(operand, frame)))
        case Function("is_missing", (str(name),)):
            return cast("Array", frame[name].isna().to_numpy(dtype=np.float64))
        case Function("is_missing", (operand,)):
            return np.asarray(np.isnan(_evaluate_node(operand, frame)), dtype=np.float64)
        case Function(part, (str(name),)) if part in DATE_PARTS:
            return _extract_date_part(part, frame[name])
        case Function(function, arguments):
            return NUMERIC_FUNCTIONS[function](*(_evaluate_node(argument, frame) for argument in arguments))
        case Membership(operand, values):
            return _evaluate_membership(operand, values, frame)
        case Unary(operator, operand):
            operand_values = _evaluate_node(operand, frame)
            return (
                -operand_values
                if operator == "-"
                else np.where(np.isnan(operand_values), np.nan, operand_values == 0)
            )
        case Binary(operator, str(name), Text(text)) if operator in COMPARISONS or (
            operator == "-" and infer_kind(frame[name]) == "date"
        ):
            return _compare_text(operator, name, text, frame)
        case Binary(operator, Text(text), str(name)) if operator in COMPARISONS:
            return _compare_text(MIRRORED_COMPARISONS[operator], name, text, frame)
        case Binary(operator, left, right):
            return _apply_operator(operator, _evaluate_node(left, frame), _evaluate_node(right, frame))
    raise RegkitError(
        _(
            'Text in quotes can only follow a column and a comparison, as in city == "Lyon": {text}.',
            text=node.value,
        )
    )


def evaluate_labels(node: Expression, frame: pd.DataFrame) -> pd.Categorical | None:
    """Evaluate nested calls of `ifelse` whose outcomes are quoted texts; return None for any other `node`.

    The levels are in their order of appearance in `node`.
    """
    codes_by_label: dict[str, int] = {}

    def evaluate_codes(branch: Expression) -> Array | None:
        match branch:
            case Text(label):
                return np.array(float(codes_by_label.setdefault(label, len(codes_by_label))))
            case Function("ifelse", (condition, if_true, if_false)):
                true_codes, false_codes = evaluate_codes(if_true), evaluate_codes(if_false)
                if true_codes is not None and false_codes is not None:
                    return select_values(evaluate_expression(condition, frame), true_codes, false_codes)
        return None

    if isinstance(node, Text) or (codes := evaluate_codes(node)) is None:
        return None
    return pd.Categorical.from_codes(
        np.nan_to_num(codes, nan=-1).astype(np.intp), pd.Index(list(codes_by_label)), ordered=True
    )


def _extract_date_part(part: str, column: pd.Series) -> Array:
    """Return `part` of the dates in `column`. `week` and `weekday` follow ISO 8601, where Monday is 1."""
    dates = to_local_dates(column).dt
    if part in ("week", "weekday"):
        return to_numbers(dates.isocalendar()["week" if part == "week" else "day"])
    return to_numbers(getattr(dates, "day_of_year" if part == "yearday" else part))


def _evaluate_membership(operand: Expression, values: tuple[Expression, ...], frame: pd.DataFrame) -> Array:
    """Return whether `operand` equals one of `values`. A missing value is in no list, as in R."""
    numbers = [_evaluate_node(value, frame) for value in values if not isinstance(value, Text)]
    texts = [value for value in values if isinstance(value, Text)]
    mask = np.isin(_evaluate_node(operand, frame), numbers) if numbers else np.array(False)
    if texts and isinstance(operand, str) and infer_kind(frame[operand]) != "date":
        codes, labels = encode_labels(frame[operand])
        mask = mask | np.isin(codes, np.flatnonzero(pd.Index(labels).isin([text.value for text in texts])))
    else:
        for text in texts:
            mask = mask | (_evaluate_node(Binary("==", operand, text), frame) == 1)
    return mask.astype(np.float64)


def _apply_operator(operator: str, left: Array, right: Array) -> Array:
    result = _OPERATORS[operator](left, right)
    if operator in ("+", "-", "*", "/"):
        return cast("Array", result)
    missing_mask = np.isnan(left) | np.isnan(right)
    # Three-valued logic, as in R: one known operand can determine the result, so "true or missing" is true.
    if operator == "&":
        missing_mask &= (left != 0) & (right != 0)
    elif operator == "|":
        missing_mask &= ~((np.abs(left) > 0) | (np.abs(right) > 0))
    return np.where(missing_mask, np.nan, result)


def _compare_text(operator: str, name: str, text: str, frame: pd.DataFrame) -> Array:
    column = frame[name]
    if infer_kind(column) == "date":
        node = expand_date_comparison(operator, name, text, getattr(column.dtype, "tz", None))
        return _evaluate_node(node, frame)
    if operator not in ("==", "!="):
        raise RegkitError(_("Text can be compared with == and != only: {text}.", text=text))
    codes, labels = encode_labels(column)
    target_code = next(
        (labels.index(label) for label in (text, normalize_label(text)) if label in labels), -1
    )
    return np.where(codes < 0, np.nan, _OPERATORS[operator](codes, target_code))
