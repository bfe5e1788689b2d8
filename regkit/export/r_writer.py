"""Write names, expressions and terms in R's syntax."""

import re
from collections import Counter

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.design import Design, Variable
from regkit.design.formula import get_variable_columns
from regkit.design.transforms import CategoricalTransform, MissingIndicator, NumericTransform, TermTransform
from regkit.design.values import MISSING_LEVEL, takes_imputed_values
from regkit.export.r_functions import format_date_part, format_numeric_call
from regkit.export.rows import ROWS_FILE
from regkit.export.spreadsheets import escape_csv_text
from regkit.expressions import (
    Binary,
    Call,
    Expression,
    Function,
    Membership,
    Number,
    Text,
    Unary,
    encode_labels,
    infer_kind,
)
from regkit.expressions.dates import expand_date_comparison
from regkit.expressions.syntax import DATE_PARTS, MIRRORED_COMPARISONS, PRECEDENCE, PREFIX_PRECEDENCE
from regkit.messages import get_language
from regkit.presentation.dropped_rows import list_model_columns

# R's `factor` labels a number with 15 significant digits, which would merge longer identifiers.
MAX_EXACT_LABEL = 10**15 - 1
# Above this many untransformed columns, they are selected by position instead of by name.
MAX_EXPLICIT_TERMS = 30
_RESERVED_WORDS = {
    "if",
    "else",
    "repeat",
    "while",
    "function",
    "for",
    "in",
    "next",
    "break",
    "TRUE",
    "FALSE",
    "NULL",
}
_RESERVED_WORDS |= {"Inf", "NaN", "NA", "NA_integer_", "NA_real_", "NA_complex_", "NA_character_"}


def quote_string(text: str) -> str:
    """Return `text`, as written in the CSV file, as a one-line R literal with non-printables escaped."""
    text = escape_csv_text(text).replace("\\", "\\\\").replace('"', '\\"')
    return (
        '"'
        + "".join(character if character.isprintable() else f"\\U{ord(character):08x}" for character in text)
        + '"'
    )


class RCodeWriter:
    """Translate a design to R syntax. `setup_lines` collects the statements that must precede it."""

    def __init__(self, fitted_analysis: FittedAnalysis) -> None:
        self.design: Design = fitted_analysis.model.design
        self.columns = list_model_columns(fitted_analysis)
        self.frame = fitted_analysis.model.sample.frame
        self.kinds = {name: infer_kind(self.frame[name]) for name in self.columns}
        self.long_integer_columns = {
            name
            for name in self.columns
            if self.frame[name].dtype.kind in "iu" and self.frame[name].abs().max() > MAX_EXACT_LABEL
        }
        self.usage_counts = Counter(
            name for variable in self.design.formula.variables for name in get_variable_columns(variable)
        )
        self.setup_lines: dict[str, None] = {}
        # Whether the variable being translated takes the means in place of missing values.
        self.imputes = True

    def format_name(self, column: str) -> str:
        """Return an R identifier for `column`, renaming the column if it cannot be quoted safely."""
        if re.fullmatch("[A-Za-z][A-Za-z0-9._]*", column) and column not in _RESERVED_WORDS:
            return column
        if (
            column.isprintable()
            and escape_csv_text(column) == column
            and not re.search(r"[`\\]|^\.*\d*$", column)
        ):
            return f"`{column}`"
        position = self.columns.index(column) + 2
        self.setup_lines[f'names(data)[{position}] <- "column.{position}."'] = None
        return f"column.{position}."

    def format_key_column(self, column: str) -> str:
        """Return an R vector for a column of groups, times or clusters, with the same order of values."""
        vector, values = f"data${self.format_name(column)}", self.frame[column]
        if not getattr(values.dtype, "ordered", False):
            return vector
        return f"match({vector}, c({', '.join(quote_string(str(level)) for level in values.cat.categories)}))"

    def format_numeric_column(self, column: str) -> str:
        """Return an R expression for the numeric values of `column`; dates become days since 1970."""
        code = self._format_observed_values(column)
        is_imputed = self.imputes and self.design.formula.missing == "impute_mean"
        if not is_imputed or column not in self.design.imputed_columns:
            return code
        self.setup_lines["impute <- function(x, mean) replace(x, is.na(x), mean)"] = None
        return f"impute({code}, {self.design.means[column]!r})"

    def _format_observed_values(self, column: str) -> str:
        if self.kinds[column] == "date":
            self.setup_lines['days <- function(x) as.numeric(as.POSIXct(x, tz = "UTC")) / 86400'] = None
            return f"days({self.format_name(column)})"
        name = self.format_name(column)
        if column in self.long_integer_columns:
            return f"as.numeric({name})"
        return f"as.numeric(as.logical({name}))" if self.kinds[column] == "category" else name

    def format_expression(self, node: Expression, parent_precedence: int = 0) -> str:
        """Translate `node`, adding parentheses if its precedence is below `parent_precedence`."""
        match node:
            case str():
                return self.format_numeric_column(node)
            case Number(value):
                return repr(value).removesuffix(".0").replace("inf", "Inf")
            case Call(function, operand):
                return f"{function}({self.format_expression(operand)})"
            case Function("is_missing", (str(name),)):
                return format_numeric_call("is_missing", [self.format_name(name)])
            case Function(part, (str(name),)) if part in DATE_PARTS:
                return format_date_part(part, self.format_name(name))
            case Function(function, arguments):
                return format_numeric_call(function, [*map(self.format_expression, arguments)])
            case Membership(operand, values) if not isinstance(operand, str):
                items = ", ".join(map(self.format_expression, values))
                return f"as.numeric(({self.format_expression(operand)}) %in% c({items}))"
            case Membership(operand, values):
                tests = " | ".join(self.format_expression(Binary("==", operand, value)) for value in values)
                return f"as.numeric(({tests}) %in% TRUE)"
            case Binary(operator, Text() as literal, str(name)):
                return self.format_expression(Binary(MIRRORED_COMPARISONS[operator], name, literal))
            case Binary(operator, str(name), Text(text)):
                if self.kinds[name] == "date":
                    timezone = getattr(self.frame[name].dtype, "tz", None)
                    expanded = expand_date_comparison(operator, name, text, timezone)
                    return self.format_expression(expanded, parent_precedence)
                return f"as.numeric({self.format_name(name)} {operator} {quote_string(text)})"
            case Unary(operator, operand):
                precedence = PREFIX_PRECEDENCE[operator]
                code = operator + self.format_expression(operand, precedence)
            case Binary(operator, left, right):
                precedence, is_power = PRECEDENCE[operator], operator == "^"
                operands = (
                    self.format_expression(left, precedence + is_power),
                    self.format_expression(right, precedence + (not is_power)),
                )
                code = (operator if is_power else f" {operator} ").join(operands)
        # R would treat a logical value as a factor.
        if precedence < PRECEDENCE["+"]:
            return f"as.numeric({code})"
        return f"({code})" if precedence < parent_precedence else code

    def format_variable(self, variable: Variable) -> str:
        """Translate a formula variable, preserving a factor's reference level."""
        self.imputes = takes_imputed_values(variable)
        code, self.imputes = self._format_variable(variable), True
        return code

    def _format_variable(self, variable: Variable) -> str:
        if isinstance(variable, MissingIndicator):
            return variable.format_r(lambda _operand: self.format_name(variable.column), {})
        if isinstance(variable, NumericTransform):
            return variable.format_r(self.format_expression, self.design.states.get(variable, {}))
        if not isinstance(variable, TermTransform) and variable not in self.design.levels:
            return self.format_expression(variable)
        (column, *_other_columns), levels = get_variable_columns(variable), self.design.levels[variable]
        name = self.format_name(column)
        if (
            isinstance(variable, CategoricalTransform)
            and (labels := variable.format_r(self.format_name)) != name
        ):
            return f"factor({labels}, c({', '.join(map(quote_string, levels))}))"
        if MISSING_LEVEL in levels[1:]:
            return f"addNA(relevel(factor({name}), {self.format_level(column, levels[0])}))"
        # R rejects a factor with one level, which is a constant.
        if len(levels) == 1:
            return f"as.numeric(factor({name}))"
        reference = self.format_level(column, levels[0])
        if self.usage_counts[column] > 1 or column in self.columns[len(self.design.formula.predictors) :]:
            return f"relevel(factor({name}), {reference})"
        self.setup_lines[f"data${name} <- relevel(factor(data${name}), {reference})"] = None
        return name

    def format_level(self, column: str, level: str) -> str:
        """Return an R expression for the label that R's `factor` gives to `level` of `column`."""
        if self.kinds[column] == "category":
            return quote_string(level)
        values = self.frame[column]
        codes, labels = encode_labels(values)
        row_index = int((codes == labels.index(level)).argmax())
        if self.kinds[column] == "date" or column in self.long_integer_columns:
            return quote_string(values.astype("str").iloc[row_index])
        # R labels 0.0001 as "1e-04", and 100000 as "1e+05".
        return f"as.character({self.format_expression(Number(float(str(values.iloc[row_index]))))})"

    def format_right_side(self) -> str:
        formula = self.design.formula
        terms = [":".join(map(self.format_variable, term)) for term in formula.terms]
        return " + ".join(["0"] * (not formula.spans_constant) + terms) or "1"

    def format_wide_matrix(self) -> str | None:
        """Return a positional column selection for a wide untransformed design, else None."""
        terms = self.design.formula.terms
        if (
            len(terms) > MAX_EXPLICIT_TERMS
            and self.design.is_passthrough
            and not self.design.dates
            and not self.design.incomplete_columns
            and not self.long_integer_columns
        ):
            return f"as.matrix(data[2:{len(terms) + 1}])"
        return None

    def format_read_call(self) -> str:
        """Return the R statement that reads `ROWS_FILE`."""
        reader = "read.csv2" if get_language() == "fr" else "read.csv"
        options = 'check.names = FALSE, na.strings = "", fileEncoding = "UTF-8-BOM"'
        call = f'data <- {reader}("{ROWS_FILE}", {options}'
        # R's type inference would convert the code 01 to 1, and T to TRUE.
        column_classes = [
            f'{quote_string(name)} = "character"'
            for name, kind in self.kinds.items()
            if kind == "category" or name in self.long_integer_columns
        ]
        return (
            f"{call},\n{'':17}colClasses = c({', '.join(column_classes)}))" if column_classes else f"{call})"
        )
