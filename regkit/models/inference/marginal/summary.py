"""The effects of any predictor as a table for display: slopes where it has them, and otherwise contrasts."""

from collections.abc import Sequence

import pandas as pd

from regkit.messages import Message, _
from regkit.models.inference.marginal.averages import EffectCalculator
from regkit.models.inference.marginal.contract import EffectModel
from regkit.models.inference.marginal.counterfactuals import FittedRows
from regkit.models.inference.marginal.tables import estimate_contrasts, estimate_slopes
from regkit.models.inference.phrases import Units, match_logarithm
from regkit.models.prediction.response_scale import ResponseScale
from regkit.models.printing.cells import COEFFICIENT_COLUMNS

MAX_SUMMARY_COLUMNS = 20
MAX_SUMMARY_LEVELS = 8


def list_units(model: EffectModel) -> dict[Units, Message]:
    """Return the units that apply to `model`, with their labels. The first is the easiest to read."""
    design, scale = model.sample.design, ResponseScale.from_model_frame(model.sample)
    units: dict[Units, Message] = {}
    if match_logarithm(design.formula.response):
        units["percent"] = _("Percent")
    if scale.inverse_steps:
        units["response"] = _("Units of {name}", name=scale.base_label)
    return units | {"formula": _("Units of {name}", name=design.response)}


def flatten_index(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the levels of its index joined into one label."""
    if table.index.nlevels == 1:
        return table
    return table.set_axis(pd.Index(map(": ".join, table.index), name=": ".join(map(str, table.index.names))))


def tabulate_effect(model: EffectModel, column: str, by: str | None, units: Units) -> pd.DataFrame:
    """Return the slopes or the contrasts of `column`, without the columns that `model` cannot fill."""
    rows = FittedRows(model.sample)
    rows.require_predictor(column)
    table = (estimate_slopes if rows.has_slope(column) else estimate_contrasts)(model, column, by, units)
    return flatten_index(table if model.build_effect_inference() else table[["estimate"]])


def list_summary_columns(rows: FittedRows) -> list[str]:
    """Return the first predictors that have a slope, or are factors with few levels."""
    columns = []
    for name in rows.design.formula.predictors[: 10 * MAX_SUMMARY_COLUMNS]:
        is_factor = rows.variables[name][0] in rows.design.levels
        if rows.has_slope(name) or (is_factor and 1 < rows.count_levels(name) <= MAX_SUMMARY_LEVELS):
            columns.append(name)
    return columns[:MAX_SUMMARY_COLUMNS]


def tabulate_effects(model: EffectModel, columns: Sequence[str], units: Units) -> pd.DataFrame:
    """Return the rows of `tabulate_effect` for all `columns`."""
    tables = []
    for name in columns:
        table = tabulate_effect(model, name, None, units)
        tables.append(
            table.set_axis([name if label == name else f"{name}: {label}" for label in table.index])
        )
    table = pd.concat(tables) if tables else pd.DataFrame(columns=COEFFICIENT_COLUMNS)
    return table.rename_axis("predictor")


def describe_table(calculator: EffectCalculator, columns: Sequence[str]) -> tuple[Message, ...]:
    """Return a caption that defines the effects of `columns`."""
    rows, model_frame = calculator.rows, calculator.model.sample
    factors = [name for name in columns if not rows.has_slope(name)]
    messages = [
        _("{statement}.", statement=list_units(calculator.model).get(calculator.units, rows.design.response))
    ]
    if len(factors) < len(columns):
        messages.append(_("A slope is for one unit of the predictor, averaged over the rows."))
    if factors:
        messages.append(_("A difference compares the same rows, each given one level and then the other."))
    if calculator.inference is None:
        messages.append(_("This method gives estimates without standard errors."))
    elif any(rows.count_levels(name) > 2 for name in factors):
        messages.append(_("Intervals and p-values allow for the number of pairs (Tukey)."))
    if model_frame.weights:
        messages.append(_("Averages are weighted by {weights}.", weights=model_frame.weights))
    if not model_frame.holds_all_rows:
        messages.append(_("Averages are over a random sample of {count} rows.", count=len(rows.x)))
    return tuple(messages)
