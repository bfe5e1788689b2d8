"""The tables of average slopes, adjusted means and contrasts."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from regkit.design.values import MISSING_LEVEL
from regkit.expressions import order_for_display
from regkit.messages import RegkitError, _
from regkit.models.inference.marginal.averages import Averages, EffectCalculator
from regkit.models.inference.marginal.contract import EffectModel
from regkit.models.inference.marginal.counterfactuals import ColumnLevels, RowGroups, require_level_count
from regkit.models.inference.phrases import Units
from regkit.models.printing.cells import COEFFICIENT_COLUMNS
from regkit.solvers import Array
lazy from regkit.models.inference.marginal.tukey import compute_tukey_critical_values, compute_tukey_p_values

MAX_CONTRAST_LEVELS = 100
MAX_CONTRASTS = 10_000


def estimate_slopes(model: EffectModel, column: str | None, by: str | None, units: Units) -> pd.DataFrame:
    """See `Model.estimate_slopes`."""
    calculator = EffectCalculator(model, units)
    rows = calculator.rows
    if column is None:
        columns = [name for name in rows.design.formula.predictors if rows.has_slope(name)]
    else:
        rows.require_predictor(column)
        if not rows.has_slope(column):
            raise RegkitError(
                _(
                    "{name} acts through levels, so it has no slope: use {function}.",
                    name=column,
                    function="estimate_contrasts",
                )
            )
        columns = [column]
    shared_groups, labels, results = rows.group_rows(by), [], []
    for name in columns:
        groups = group_present_rows(calculator, name, by) or shared_groups
        results.append(_average_column_slopes(calculator, name, groups)[:3])
        labels += [(name, label) for label in groups.labels]
    index = pd.MultiIndex.from_tuples(labels, names=["predictor", by])
    if by is None or column is not None:
        index = index.get_level_values(int(by is not None))
    if not results:
        return pd.DataFrame(index=index, columns=COEFFICIENT_COLUMNS, dtype=float)
    return _to_units(
        calculator,
        build_estimate_table(calculator, *map(np.concatenate, zip(*results, strict=True))).set_axis(index),
    )


def group_present_rows(calculator: EffectCalculator, column: str, by: str | None) -> RowGroups | None:
    """Group the rows that have a value of `column`; None if all have one."""
    present_mask = np.isfinite(calculator.rows.read_numbers(column))
    return None if present_mask.all() else calculator.rows.group_rows(by, present_mask)


def _average_column_slopes(calculator: EffectCalculator, column: str, groups: RowGroups) -> Averages:
    rows = calculator.rows
    is_constant = calculator.linear and calculator.scale is None and rows.is_plain(column)
    if is_constant or not rows.is_binary(column):
        return calculator.average_slopes(column, calculator.differentiate_features(column), groups.averaging)
    # A 0/1 column has no values in between, so its effect is the whole step.
    absent, present = (
        calculator.average_predictions(
            column,
            calculator.to_features(column, rows.encode_numbers(column, np.full(len(rows.frame), value))),
            groups.averaging,
        )
        for value in (0.0, 1.0)
    )
    return present.subtract(absent)


def _average_levels(
    calculator: EffectCalculator, column: str, levels: ColumnLevels, groups: RowGroups
) -> list[Array]:
    """Return the adjusted means, of shape (groups, levels), then their gradients and their noise."""
    results = (
        calculator.average_predictions(
            column, calculator.to_features(column, levels.encode(index)), groups.averaging
        )[:3]
        for index in range(len(levels.labels))
    )
    return [np.stack(arrays, axis=1) for arrays in zip(*results, strict=True)]


def _sort_levels(calculator: EffectCalculator, column: str) -> ColumnLevels:
    """Return the levels of `column` in display order. Means have no reference level to list first."""
    levels, cells = calculator.rows.list_levels(column), calculator.rows.frame[column]
    indices = {label: index for index, label in enumerate(levels.labels)}
    labels = order_for_display(cells, [label for label in indices if label != MISSING_LEVEL])
    labels += indices.keys() & {MISSING_LEVEL}
    return ColumnLevels(labels, lambda index: levels.encode(indices[labels[index]]))


def estimate_means(model: EffectModel, column: str, by: str | None, units: Units) -> pd.DataFrame:
    """See `Model.estimate_means`."""
    if units == "percent":
        raise RegkitError(_("Percentages apply to slopes and contrasts, not to means."))
    calculator = EffectCalculator(model, units)
    calculator.rows.require_predictor(column)
    levels, groups = _sort_levels(calculator, column), calculator.rows.group_rows(by)
    require_level_count(f"{column} × {by}", len(levels.labels) * len(groups.labels), MAX_CONTRASTS)
    table = build_estimate_table(
        calculator, *map(np.concatenate, _average_levels(calculator, column, levels, groups))
    )
    return table.set_axis(_build_index(by, groups, column, levels.labels))


def estimate_contrasts(model: EffectModel, column: str, by: str | None, units: Units) -> pd.DataFrame:
    """See `Model.estimate_contrasts`."""
    calculator = EffectCalculator(model, units)
    calculator.rows.require_predictor(column)
    levels, groups = calculator.rows.list_levels(column), calculator.rows.group_rows(by)
    require_level_count(column, len(levels.labels), MAX_CONTRAST_LEVELS)
    pairs = list(combinations(range(len(levels.labels)), 2))
    operands = [f"({label})" if " – " in label or " - " in label else label for label in levels.labels]
    labels = [f"{operands[later]} - {operands[earlier]}" for earlier, later in pairs]
    table = compare_levels(calculator, column, levels, groups, pairs)
    return _to_units(calculator, table.set_axis(_build_index(by, groups, column, labels)))


def compare_levels(
    calculator: EffectCalculator,
    column: str,
    levels: ColumnLevels,
    groups: RowGroups,
    pairs: Sequence[tuple[int, int]],
) -> pd.DataFrame:
    """Test the second level less the first of each of `pairs` in each group, with Tukey's adjustment."""
    if not pairs:
        raise RegkitError(_("{name} has a single level in the rows used.", name=column))
    if (count := len(pairs) * len(groups.labels)) > MAX_CONTRASTS:
        raise RegkitError(
            _("This makes {count} contrasts, and the limit is {limit}.", count=count, limit=MAX_CONTRASTS)
        )
    earlier, later = np.array(pairs).T
    estimates, gradients, noise = (
        np.concatenate(values[:, later] - values[:, earlier])
        for values in _average_levels(calculator, column, levels, groups)
    )
    table, inference = build_estimate_table(calculator, estimates, gradients, noise), calculator.inference
    if inference and (level_count := len(levels.labels)) > 2:
        df = inference.compute_df(np.nan_to_num(gradients))
        margins = compute_tukey_critical_values(inference.level, df, level_count) * table["std_error"]
        table["p_value"] = compute_tukey_p_values(table["t"].to_numpy(), df, level_count)
        table["ci_low"], table["ci_high"] = estimates - margins, estimates + margins
    return table


def build_estimate_table(
    calculator: EffectCalculator, estimates: Array, gradients: Array, noise: Array
) -> pd.DataFrame:
    """Return `estimates` with the columns of a coefficient table; all NaN where not estimable."""
    columns = {"estimate": estimates}
    if calculator.inference and calculator.linear:
        columns = calculator.inference.test_gradients(
            np.nan_to_num(gradients, posinf=0, neginf=0), estimates, np.linalg.norm(noise, axis=1)
        )
    table = pd.DataFrame(columns, columns=COEFFICIENT_COLUMNS, dtype=float)
    table.loc[calculator.flag_non_estimable(gradients) | ~np.isfinite(estimates)] = np.nan
    return table


def _build_index(by: str | None, groups: RowGroups, name: str, labels: list[str]) -> pd.Index:
    if by is None:
        return pd.Index(labels, name=name)
    return pd.MultiIndex.from_product([groups.labels, labels], names=[by, name])


def _to_units(calculator: EffectCalculator, table: pd.DataFrame) -> pd.DataFrame:
    """Convert differences of logarithms to percentages, if those are the units. The tests are unchanged."""
    if calculator.units == "percent":
        log_base, columns = calculator.log_base, ["estimate", "ci_low", "ci_high"]
        with np.errstate(over="ignore"):
            table["std_error"] *= 100 * log_base * np.exp(log_base * table["estimate"])
            table[columns] = 100 * np.expm1(log_base * table[columns])
    return table
