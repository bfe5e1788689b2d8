"""The section on average effects."""

from collections.abc import Iterator

from regkit.messages import _
from regkit.models.inference.marginal.averages import EffectCalculator
from regkit.models.inference.marginal.sentences import describe_effect
from regkit.models.inference.marginal.summary import (
    describe_table,
    list_summary_columns,
    list_units,
    tabulate_effect,
    tabulate_effects,
)
from regkit.models.inference.phrases import Units
from regkit.models.model import Model
from regkit.models.printing.elements import Element, Paragraph, ResultTable, Section


def has_indirect_effects(model: Model) -> bool:
    """Return whether the average effects say more than the coefficients of `model`."""
    design = model.design
    is_direct = (
        model.estimator.capabilities.linear
        and isinstance(design.formula.response, str)
        and len(design.formula.predictors) == design.column_count
        and all(
            len(term) == 1 and (isinstance(term[0], str) or term[0] in design.levels)
            for term in design.formula.terms
        )
    )
    return bool(design.formula.predictors) and not is_direct


def build_effect_section(
    model: Model, column: str | None = None, by: str | None = None, units: Units | None = None
) -> Section:
    """Return the effects of `column`, or of the first predictors, by default in the most readable units."""

    def generate_elements() -> Iterator[Element]:
        calculator = EffectCalculator(model, units or next(iter(list_units(model))))
        if column is None:
            columns = list_summary_columns(calculator.rows)
            yield ResultTable(tabulate_effects(model, columns, calculator.units))
        else:
            columns, table = [column], tabulate_effect(model, column, by, calculator.units)
            yield Paragraph((describe_effect(calculator, column),))
            yield ResultTable(table)
        yield Paragraph(describe_table(calculator, columns), "caption")

    return Section("effects", _("Effects"), generate_elements)
