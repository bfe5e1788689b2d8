"""One sentence for a predictor's average effect, and for how it varies across the fitted rows."""

from itertools import combinations

import numpy as np
import pandas as pd

from regkit.design import TermTransform
from regkit.design.formula import format_variable_label, is_window
from regkit.design.transforms import Diff
from regkit.expressions import Call
from regkit.messages import Message, _
from regkit.models.inference.marginal.averages import EffectCalculator
from regkit.models.inference.marginal.counterfactuals import ColumnLevels, is_indicator
from regkit.models.inference.marginal.tables import (
    MAX_CONTRAST_LEVELS,
    build_estimate_table,
    compare_levels,
    group_present_rows,
)
from regkit.models.inference.phrases import LOG_BASES, EffectPhrases, PredictorIncrement, append_controls
from regkit.solvers import Array

# Comparing all the levels of a factor in an interaction encodes rows × levels × columns cells.
MAX_ENCODED_CELLS = 3e8
# A relative variation below this is the error of the numerical derivatives.
VARIATION_RTOL = 1e-5


def describe_effect(calculator: EffectCalculator, column: str, level: str | None = None) -> Message:
    """Describe the average effect of `column` in the units of `calculator`.

    For a column with levels, that is the effect of `level` against the first; by default, the widest gap.
    """
    rows, inference = calculator.rows, calculator.inference
    phrases = EffectPhrases(
        rows.model_frame,
        inference.level if inference else np.nan,
        calculator.units,
        calculator.model.estimator.estimand,
    )
    if rows.has_slope(column) and not rows.is_binary(column):
        return _describe_slope(calculator, phrases, column)
    if rows.count_levels(column) <= MAX_CONTRAST_LEVELS:
        levels = rows.list_levels(column)
        if level in levels.labels[1:]:
            indices, encode = (0, levels.labels.index(level)), levels.encode
            levels = ColumnLevels([levels.labels[index] for index in indices], lambda i: encode(indices[i]))
        cell_count = len(rows.x) * len(levels.labels) * len(rows.design_indices[column])
        if len(levels.labels) < 2:
            return _("{name} has a single level in the rows used.", name=column)
        if cell_count <= MAX_ENCODED_CELLS or len(levels.labels) == 2:
            return _describe_gap(calculator, phrases, column, levels)
    return _("{name} has too many levels to sum up in a sentence.", name=column)


def _describe_slope(calculator: EffectCalculator, phrases: EffectPhrases, column: str) -> Message:
    rows = calculator.rows
    variables, logarithms = rows.variables[column], [Call(function, column) for function in LOG_BASES]
    is_relative = all(
        (variable.operands[0] if isinstance(variable, TermTransform) else variable) in logarithms
        for variable in variables
    )
    # Along a curve, the slope gives the change over a small step only.
    is_straight = (
        calculator.linear
        and calculator.scale is None
        and variables[0] in (column, *logarithms)
        and len(variables) == 1
    )
    if is_relative:
        increment = phrases.build_relative_increment(column, 0.1 if is_straight else 0.01)
    else:
        increment = phrases.choose_round_increment(column, 1 if is_straight else 0.1)
    if any(map(is_window, variables)):
        description = _("{change} in every period", change=increment.description)
        increment = PredictorIncrement(description, increment.size)
    derivatives = calculator.differentiate_features(column, is_relative) * increment.size
    present_groups = group_present_rows(calculator, column, None)
    averages = calculator.average_slopes(column, derivatives, (present_groups or rows.all_rows).averaging)
    if not np.isfinite(averages.estimates[0]):
        return _("The slope of {name} is infinite in some rows, so it has no average.", name=column)
    row_values, estimate = averages.row_values, build_estimate_table(calculator, *averages[:3]).iloc[0]
    if present_groups and len(derivatives) > 1:
        present_mask = np.isfinite(rows.read_numbers(column))
        derivatives, row_values = derivatives[present_mask], row_values[present_mask]
    causes = [*[column] * (not is_straight), *rows.list_partners(column)]
    sentence = _build_sentence(
        calculator, phrases, column, increment.description, estimate, row_values, derivatives, causes
    )
    if jumps := [format_variable_label(v) for v in variables if is_indicator(v) or v in rows.design.levels]:
        return _("{sentence} This leaves out the jumps from {terms}.", sentence=sentence, terms=jumps)
    return sentence


def _describe_gap(
    calculator: EffectCalculator, phrases: EffectPhrases, column: str, levels: ColumnLevels
) -> Message:
    rows, pairs = calculator.rows, list(combinations(range(len(levels.labels)), 2))
    table = compare_levels(calculator, column, levels, rows.all_rows, pairs)
    pair_index = int(np.argmax(table["estimate"].abs().fillna(-1)))
    earlier, later = pairs[pair_index]
    features = [calculator.to_features(column, levels.encode(index)) for index in (earlier, later)]
    before, after = (
        calculator.average_predictions(column, values, rows.all_rows.averaging).row_values
        for values in features
    )
    description = _(
        "{name} = {level} rather than {reference}",
        name=column,
        level=levels.labels[later],
        reference=levels.labels[earlier],
    )
    estimate = table.iloc[pair_index]
    sentence = _build_sentence(
        calculator,
        phrases,
        column,
        description,
        estimate,
        after - before,
        features[1] - features[0],
        rows.list_partners(column),
    )
    if len(pairs) == 1 or np.isnan(estimate["estimate"]):
        return sentence
    return _(
        "{sentence} This is the widest gap among {count} levels.", sentence=sentence, count=len(levels.labels)
    )


def _build_sentence(
    calculator: EffectCalculator,
    phrases: EffectPhrases,
    column: str,
    description: Message,
    estimate: pd.Series,
    row_values: Array,
    feature_changes: Array,
    causes: list[str],
) -> Message:
    """Describe the average `estimate` of the change `description`, and its `row_values` if they vary.

    `causes` names the columns on which the effect depends in the formula.
    """
    if np.isnan(estimate["estimate"]):
        return _("The effect of {name} cannot be told apart from that of the other terms.", name=column)
    if all(isinstance(v, Diff) and v.operand == column for v in calculator.rows.variables[column]):
        return _("In this model, only a change in {name} matters, not its level.", name=column)
    if estimate["estimate"] == 0 and not row_values.any():
        return _("In this model, {name} makes no difference.", name=column)
    statement = phrases.describe_slope(estimate[["estimate", "ci_low", "ci_high"]].to_numpy(), description)
    statement = append_controls(statement, calculator.rows.design.formula, len(calculator.rows.variables) > 1)
    if np.ptp(row_values) <= VARIATION_RTOL * np.abs(row_values).max():
        return _("{statement}.", statement=statement)
    low, high = map(phrases.describe_change, (row_values.min(), row_values.max()))
    values = {"statement": statement, "low": low, "high": high}
    if calculator.scale or not calculator.linear:
        return _("On average, {statement}. Across the rows, it goes from {low} to {high}.", **values)
    p_value = _test_variation(calculator, column, feature_changes)
    if calculator.inference and p_value >= 1 - calculator.inference.level:
        return _(
            "On average, {statement}. Across the rows, it goes from {low} to {high}, but it does not clearly "
            "vary with {causes:or} ({p:p}).",
            **values,
            causes=causes,
            p=p_value,
        )
    return _(
        "On average, {statement}. It varies with {causes:or}, from {low} to {high} across the rows.",
        **values,
        causes=causes,
    )


def _test_variation(calculator: EffectCalculator, column: str, feature_changes: Array) -> float:
    """Return the p-value of the test that the effect is the same in every row; NaN without a covariance."""
    if calculator.inference is None:
        return np.nan
    deviations = feature_changes - feature_changes.mean(axis=0)
    cross_products = deviations.T @ deviations
    norms = np.sqrt(cross_products.diagonal())
    norms = np.where(norms > VARIATION_RTOL * np.linalg.norm(feature_changes, axis=0), norms, 0)
    inverse_norms = np.divide(1, norms, np.zeros_like(norms), where=norms > 0)
    eigenvalues, eigenvectors = np.linalg.eigh(cross_products * np.outer(inverse_norms, inverse_norms))
    # These rows span the deviations.
    basis = eigenvectors[:, eigenvalues > 1e-9].T * norms
    if not len(basis):
        return np.nan
    gradients = calculator.embed_features(column, basis)
    return calculator.inference.test_jointly(gradients, basis @ calculator.get_loadings(column))
