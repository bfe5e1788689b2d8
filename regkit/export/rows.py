"""Row-level tables: the rows used, and the dropped rows with their causes."""

import pandas as pd

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.messages import Message, _
from regkit.models.printing import HEADINGS
from regkit.presentation.dropped_rows import group_dropped_rows, list_model_columns
from regkit.tables import Table

ROWS_FILE = "rows.csv"


def make_unique_name(name: Message | str, existing_names: list[str]) -> str:
    """Append underscores to `name` until it is not in `existing_names`."""
    candidate = str(name)
    while candidate in existing_names:
        candidate += "_"
    return candidate


def get_fold_column_name(fitted_analysis: FittedAnalysis) -> str | None:
    """Return the name of the exported fold column, or None if the model has no folds."""
    folds = getattr(fitted_analysis.result, "folds", None)
    has_folds = folds is not None and folds.count > 1
    return make_unique_name(_("Fold"), list_model_columns(fitted_analysis)) if has_folds else None


def locate_rows(table: Table, rows: pd.Index) -> pd.Series:
    """Return the location of each of `rows`: its line in the file, or else its index label."""
    if (table.is_large and table.digest) or table.row_keys is not None:
        return pd.Series(map(str, table.format_row_locations(rows)), name=str(_("Row")), dtype="str")
    if table.lines is None:
        return pd.Series(rows.to_flat_index(), name=str(_("Row")))
    return table.lines.loc[rows].reset_index(drop=True).rename(str(_("Line")))


def build_used_rows_table(fitted_analysis: FittedAnalysis) -> pd.DataFrame:
    """Return the rows used: location, then the model's columns, the row name and the results."""
    model, model_column_names = fitted_analysis.model, list_model_columns(fitted_analysis)
    frame, label = model.sample.frame, fitted_analysis.table.label
    data_columns = (
        [*model_column_names, label]
        if label and label in frame.columns and label not in model_column_names
        else model_column_names
    )
    result_columns = {HEADINGS.get(name, name): column for name, column in model.observations.items()}
    table = frame[data_columns].reset_index(drop=True)
    table = table.assign(
        **{make_unique_name(name, data_columns): column.to_numpy() for name, column in result_columns.items()}
    )
    if variables := model.design.formula.series_variables:
        values = model.design.read_values(model.sample.table.frame, variables)
        for variable in variables:
            table[variable.exported_name] = values.computed[variable][model.sample.used_mask, 0]
    if name := get_fold_column_name(fitted_analysis):
        table.insert(
            table.shape[1], name, fitted_analysis.result.folds.assign_rows(model.sample.rows) + 1, True
        )
    locations = locate_rows(fitted_analysis.table, frame.index)
    table.insert(0, make_unique_name(locations.name, data_columns), locations, True)
    return table


def build_dropped_rows_table(fitted_analysis: FittedAnalysis) -> pd.DataFrame:
    """Return the location, name and cause of each dropped row."""
    causes = group_dropped_rows(fitted_analysis)
    raw_table = fitted_analysis.raw_table
    parts = [
        _describe_rows(*cause) for cause in causes or [(_("Reason"), raw_table, raw_table.frame.index[:0])]
    ]
    return pd.concat(parts, ignore_index=True)


def _describe_rows(cause: Message, table: Table, rows: pd.Index) -> pd.DataFrame:
    locations, reasons = locate_rows(table, rows), pd.Series([str(cause)] * len(rows), dtype="str")
    columns = {locations.name: locations}
    if table.label in table.frame.columns:
        name = make_unique_name(str(table.label), [str(locations.name), str(_("Reason"))])
        columns[name] = table.frame[table.label].reindex(rows).reset_index(drop=True)
    return pd.DataFrame(columns | {str(_("Reason")): reasons})
