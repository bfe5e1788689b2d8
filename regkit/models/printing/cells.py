"""Display headings and number formats for the cells of result tables."""

from numbers import Integral, Real

import pandas as pd

from regkit.design import INTERCEPT
from regkit.messages import _, format_number, format_p_value

MAX_PRINTED_ROWS = 60
COEFFICIENT_COLUMNS = ("estimate", "std_error", "t", "p_value", "ci_low", "ci_high")
# The display heading for each result column name.
HEADINGS = {
    "term": _("Term"),
    "predictor": _("Predictor"),
    "channel": _("Channel"),
    "estimate": _("Estimate"),
    "std_error": _("Std. error"),
    "t": _("t"),
    "p_value": _("p-value"),
    "ci_low": _("Interval from"),
    "ci_high": _("Interval to"),
    "missing_information": _("Missing information"),
    "pi_low": _("Prediction from"),
    "pi_high": _("Prediction to"),
    "prediction": _("Prediction"),
    "df": _("df"),
    "sum_sq": _("Sum of squares"),
    "f": _("F"),
    "vif": _("VIF"),
    "equation": _("Equation"),
    "slope": _("Slope"),
    "fitted": _("Fitted value"),
    "residual": _("Residual"),
    "leverage": _("Leverage"),
    "studentized": _("Studentized residual"),
    "cooks_distance": _("Cook's distance"),
    "dffits": _("DFFITS"),
    "least_squares": _("Least squares"),
    "standardized": _("Standardised"),
    "model": _("Model"),
    "method": _("Method"),
    "slopes": _("Slopes"),
    "terms": _("Terms"),
    "r2": _("R²"),
    "adj_r2": _("Adjusted R²"),
    "aic": _("AIC"),
    "bic": _("BIC"),
    "rmse": _("Held-out RMSE"),
    "cv_rmse": _("Held-out RMSE"),
    "mae": _("Held-out MAE"),
    "held_out_r2": _("Held-out R²"),
    "difference": _("RMSE above the best"),
    "difference_low": _("From"),
    "difference_high": _("To"),
    "smaller": _("Smaller model"),
    "larger": _("Larger model"),
    "df_residual": _("Residual df"),
    "value": _("Value"),
    "extrapolates": _("Extrapolates"),
    "remark": _("Remark"),
    "own_pi_low": _("Prediction from"),
    "own_pi_high": _("Prediction to"),
    "mean": _("Mean"),
    "median": _("Median"),
    "quantile": _("Quantile"),
    "pseudo_r2": _("Pseudo-R²"),
    "robust_r2": _("Robust R²"),
    "robust_scale": _("Robust residual scale"),
    "robust_weight": _("Robust weight"),
    "outlier_count": _("Rejected rows"),
    "penalty": _("Penalty λ"),
    "components": _("Components"),
    "kept": _("Terms kept"),
    "importance": _("Importance"),
    "shape": _("Shape"),
    "effect": _("Effect"),
    "mse": _("Training mean squared error"),
    "cv_mse": _("Held-out mean squared error"),
    "cv_mse_se": _("Its standard error"),
    "cv_r2": _("Held-out R²"),
}


class PValue(float):
    """A p-value in a column that also holds other statistics."""


def truncate_text(text: str, max_length: int = 100) -> str:
    """Truncate `text` to at most `max_length` characters, including a trailing ellipsis."""
    return text if len(text) <= max_length else text[: max_length - 1].rstrip() + "…"


def format_cell(value: object, column: object = None, digits: int = 4) -> str:
    """Format `value` with `digits` significant digits, or as a p-value if `column` is `p_value`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return "" if value is None or value is pd.NA else str(value)
    # An integer this long is a code, and a float would round it.
    if isinstance(value, Integral) and abs(int(value)) >= 10**15:
        return str(value)
    if column == "p_value" or isinstance(value, PValue):
        return format_p_value(float(value))
    return format_number(float(value), 16 if isinstance(value, Integral) else digits)


def format_columns(table: pd.DataFrame, digits: int = 4) -> list[list[str]]:
    """Format the index and each column of `table` in the current language, each with its heading first."""
    index_name, row_labels = table.index.name, [format_cell(name) for name in table.index.tolist()]
    if index_name == "term":
        row_labels = [str(_("Intercept")) if name == INTERCEPT else name for name in row_labels]
    columns = [[str(HEADINGS.get(index_name, index_name or "")), *row_labels]]
    for name, values in zip(table.columns.tolist(), table.to_numpy(object).T, strict=True):
        columns.append(
            [str(HEADINGS.get(name, name)), *(format_cell(value, name, digits) for value in values)]
        )
    return columns


def format_table(table: pd.DataFrame, digits: int = 4) -> pd.DataFrame:
    """Return `table` as strings, with translated headings."""
    (index_heading, *row_labels), *columns = format_columns(table, digits)
    cells = {column_index: column[1:] for column_index, column in enumerate(columns)}
    formatted_table = pd.DataFrame(cells, pd.Index(row_labels, name=index_heading or None))
    return formatted_table.set_axis([column[0] for column in columns], axis=1)
