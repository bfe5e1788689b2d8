"""Arithmetic and conditions on columns: parsed and interpreted, never executed."""

lazy from regkit.expressions.columns import (
    LABEL_DTYPES,
    Labels,
    build_unknown_column_error,
    encode_labels,
    has_implicit_order,
    infer_kind,
    normalize_label,
    to_numbers,
)
lazy from regkit.expressions.corrections import check_syntax
lazy from regkit.expressions.dates import expand_date_comparison, to_local_dates
lazy from regkit.expressions.evaluate import evaluate_expression, evaluate_labels
lazy from regkit.expressions.kinds import ColumnKind
lazy from regkit.expressions.level_order import encode_display_labels, order_for_display, sort_naturally
lazy from regkit.expressions.parser import ExpressionParser, list_expression_columns, parse_expression
lazy from regkit.expressions.syntax import (
    FUNCTIONS,
    UFUNCS,
    Binary,
    Call,
    Expression,
    Function,
    Membership,
    Number,
    Text,
    Unary,
    detects_missing,
    find_columns,
    format_expression,
    is_condition,
    quote_name,
)
lazy from regkit.expressions.type_checks import check_expression

__all__ = [
    "FUNCTIONS",
    "LABEL_DTYPES",
    "UFUNCS",
    "Binary",
    "Call",
    "ColumnKind",
    "Expression",
    "ExpressionParser",
    "Function",
    "Labels",
    "Membership",
    "Number",
    "Text",
    "Unary",
    "build_unknown_column_error",
    "check_expression",
    "check_syntax",
    "detects_missing",
    "encode_display_labels",
    "encode_labels",
    "evaluate_expression",
    "evaluate_labels",
    "expand_date_comparison",
    "find_columns",
    "format_expression",
    "has_implicit_order",
    "infer_kind",
    "is_condition",
    "list_expression_columns",
    "normalize_label",
    "order_for_display",
    "parse_expression",
    "quote_name",
    "sort_naturally",
    "to_local_dates",
    "to_numbers",
]
