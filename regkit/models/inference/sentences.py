"""Non-causal, plain-language interpretation of coefficients, covering logarithms, levels and interactions."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from regkit.design import Formula, Poly, Term, TermTransform, Variable
from regkit.design.formula import format_variable_label, get_variable_columns
from regkit.design.transforms import MissingIndicator, NumericTransform, SeriesTransform
from regkit.expressions import Binary, Call, Expression, evaluate_expression
from regkit.expressions.syntax import COMPARISONS
from regkit.messages import Message, _, ngettext
from regkit.models.inference.aliasing import find_aliased_dependents
from regkit.models.inference.linear_fit import LinearFit
from regkit.models.inference.marginal.averages import EffectCalculator
from regkit.models.inference.marginal.sentences import describe_effect
from regkit.models.inference.phrases import (
    EffectPhrases,
    PredictorIncrement,
    append_controls,
    match_logarithm,
    round_increment,
)
from regkit.solvers import Array

MAX_CONDITIONS = 4
MAX_INDIRECT_EFFECTS = 12


def count_column_uses(formula: Formula) -> Counter[str]:
    """Count the variables of `formula` that read the values of each data column."""
    return Counter(
        name
        for variable in formula.variables
        if not isinstance(variable, MissingIndicator)
        for name in get_variable_columns(variable)
    )


def match_condition(variable: Variable) -> str | None:
    """Return the condition of an indicator variable, such as `age > 60` for `I(age > 60)`, else None."""
    match variable:
        case Call("I", Binary(operator) as node) if operator in (*COMPARISONS, "&", "|"):
            return format_variable_label(node)
    return None


class CoefficientInterpreter(EffectPhrases):
    """Builds plain-language interpretations of the coefficients of one fit."""

    def __init__(self, fit: LinearFit) -> None:
        super().__init__(fit.sample, fit.level, estimand=fit.estimator.estimand)
        self.fit, formula = fit, fit.design.formula
        self.estimates_with_bounds = fit.coefficients[["estimate", "ci_low", "ci_high"]].to_numpy()
        self.column_use_counts = count_column_uses(formula)
        self.spans = dict(zip(formula.terms, fit.design.term_columns.values(), strict=True))
        self.terms_by_variable: dict[Variable, list[Term]] = defaultdict(list)
        for term in formula.terms:
            for variable in term:
                self.terms_by_variable[variable].append(term)
        self.aliased_dependents = find_aliased_dependents(fit.design, fit.solution)

    @cached_property
    def calculator(self) -> EffectCalculator:
        return EffectCalculator(self.fit, "percent" if self.log_unit else "formula")

    @cached_property
    def indirect_columns(self) -> dict[str, None]:
        """The data columns whose effect no single coefficient gives: those in a curve or an interaction."""
        return {
            name: None
            for term in self.spans
            if not _is_shifted(term)
            for name in (
                self._find_nonlinear_columns(term)
                if len(term) == 1
                else [name for variable in term for name in get_variable_columns(variable)]
            )
        }

    def generate_effect_sentences(self) -> Iterator[Message]:
        """Yield, in the order of the terms, a sentence for each coefficient or else for its data columns."""
        described_columns: set[str] = set()
        for term, span in self.spans.items():
            names = {name: None for variable in term for name in get_variable_columns(variable)}
            if _is_shifted(term) or names.keys().isdisjoint(self.indirect_columns):
                yield from (
                    self.describe_coefficient(index + self.design.formula.intercept) for index in span
                )
                continue
            yield from (
                describe_effect(self.calculator, name) for name in names if name not in described_columns
            )
            described_columns.update(names)

    def _describe_series_coefficient(self, name: str, coefficient_index: int, column_index: int) -> Message:
        """Interpret the coefficient of a series variable as that of a column named `name`."""
        size = round_increment(float(np.std(self.fit.sample.rows.x[:, column_index])))
        statement = self.describe_slope(
            self.estimates_with_bounds[coefficient_index] * size,
            _("{size} more of {name}", size=size, name=name),
        )
        formula = self.design.formula
        return _("{statement}.", statement=append_controls(statement, formula, len(formula.variables) > 1))

    def describe_coefficient(self, coefficient_index: int) -> Message:
        """Return the interpretation of row `coefficient_index` of `fit.coefficients`."""
        name, column_index = (
            self.fit.coefficients.index[coefficient_index],
            coefficient_index - self.design.formula.intercept,
        )
        if np.isnan(self.estimates_with_bounds[coefficient_index, 0]):
            return _("{name} adds nothing to the other terms, and was left out.", name=name)
        if column_index in self.aliased_dependents:
            return _(
                "{name} cannot be told apart from {others}, so its coefficient stands for them together.",
                name=name,
                others=self.aliased_dependents[column_index],
            )
        parts = self.design.columns[column_index] if column_index >= 0 else ()
        term = tuple(variable for variable, _level in parts)
        if (
            len(term) == 1
            and isinstance(term[0], SeriesTransform)
            and len(self.terms_by_variable[term[0]]) == 1
        ):
            return self._describe_series_coefficient(name, coefficient_index, column_index)
        if nonlinear_columns := self._find_nonlinear_columns(term):
            return ngettext(
                "{name} cannot be read alone, as {columns} enters several terms: see the effect plot.",
                "{name} cannot be read alone, as {columns} enter several terms: see the effect plot.",
                len(nonlinear_columns),
                name=name,
                columns=nonlinear_columns,
            )
        varying_parts = [part for part in parts if self._has_baseline(part[0], term)]
        baseline_variables = self._find_baseline_variables(
            term, {variable for variable, _level in varying_parts}
        )
        conditions = [_format_equality(*part) for part in parts if part not in varying_parts]
        if baseline_variables is not None and not varying_parts:
            return self._describe_fitted_value(
                self.estimates_with_bounds[coefficient_index], conditions, baseline_variables
            )
        if baseline_variables is None or len(varying_parts) > 2 or not self._are_observed(baseline_variables):
            if len(parts) == 1 and len(columns := get_variable_columns(term[0])) == 1:
                return describe_effect(self.calculator, columns[0], str(parts[0][1]))
            return _(
                "{name} is part of an interaction, and cannot be read alone: see the effect plot.", name=name
            )
        conditions += map(self._format_baseline, baseline_variables)
        increments = [self._choose_increment(*part) for part in varying_parts]
        effect_with_bounds = self.estimates_with_bounds[coefficient_index] * np.prod(
            [increment.size for increment in increments]
        )
        statement = (
            self.describe_slope(effect_with_bounds, increments[0].description)
            if len(increments) == 1
            else self._describe_interaction(effect_with_bounds, *increments)
        )
        has_other_predictors = len(self.design.formula.variables) > len(term) + len(baseline_variables)
        statement = append_controls(statement, self.design.formula, has_other_predictors)
        if conditions:
            return _("Where {conditions}: {statement}.", conditions=conditions, statement=statement)
        return _("{statement}.", statement=statement)

    def _find_nonlinear_columns(self, term: Term) -> list[str]:
        """Return the data columns of `term` that also determine another variable or a higher power."""
        return [
            name
            for variable in term
            for name in get_variable_columns(variable)
            if not isinstance(variable, MissingIndicator)
            and (self.column_use_counts[name] > 1 or _is_nonlinear_transform(variable))
        ]

    def _has_baseline(self, variable: Variable, term: Term) -> bool:
        """Return whether `variable` has a value (0 or a reference level) at which `term` is zero."""
        if variable not in self.design.levels:
            return True
        reference = (variable, self.design.levels[variable][0])
        return reference not in self.design.columns[self.spans[term][0]]

    def _find_baseline_variables(self, term: Term, varying_variables: set[Variable]) -> list[Variable] | None:
        """Return the variables that must be at their baseline for only `term` to follow `varying_variables`.

        Return None if no baseline isolates `term`.
        """
        baseline_variables: dict[Variable, None] = {}
        for other_term in (
            self.terms_by_variable[next(iter(varying_variables))] if varying_variables else self.spans
        ):
            if other_term != term and varying_variables <= set(other_term):
                zeroing_variables = [
                    v for v in other_term if v not in term and self._has_baseline(v, other_term)
                ]
                if not zeroing_variables:
                    return None
                baseline_variables |= dict.fromkeys(zeroing_variables)
        return list(baseline_variables)

    def _are_observed(self, baseline_variables: list[Variable]) -> bool:
        """Return whether the baseline of each of `baseline_variables` is within its range in the data."""
        model_frame = self.model_frame
        for variable in baseline_variables:
            if variable in self.design.levels:
                continue
            if isinstance(variable, TermTransform) and not isinstance(variable, Poly):
                # The baseline of any other transform is the row whose design columns are all 0.
                span = self.spans.get((variable,))
                if not span or model_frame.rows.x[:, span].any(axis=1).all():
                    return False
                continue
            values = evaluate_expression(_get_operand(variable), model_frame.table.frame)[
                model_frame.used_mask
            ]
            if not np.nanmin(values) <= 0 <= np.nanmax(values):
                return False
        return True

    def _format_baseline(self, variable: Variable) -> Message:
        """Return the condition under which the design columns of `variable` are zero."""
        if variable in self.design.levels:
            return _format_equality(variable, self.design.levels[variable][0])
        variable = variable.operand if isinstance(variable, Poly) else variable
        if variable in self.design.dates:
            return _format_equality(variable, "1970-01-01")
        return (
            _format_equality(log_match[0], 1)
            if (log_match := match_logarithm(variable))
            else _format_equality(variable, 0)
        )

    def _choose_increment(self, variable: Variable, level: str | int) -> PredictorIncrement:
        """Return the increment for `variable`: a level or condition change, 10% for a logarithm, or a round
        size.
        """
        if isinstance(level, str):
            description = _(
                "{name} = {level} rather than {reference}",
                name=format_variable_label(variable),
                level=level,
                reference=self.design.levels[variable][0],
            )
            return PredictorIncrement(description, 1)
        if isinstance(variable, MissingIndicator):
            return PredictorIncrement(
                _("{name} being missing rather than at its mean", name=variable.columns[0]), 1
            )
        if condition := match_condition(variable):
            return PredictorIncrement(_("{condition} being true rather than false", condition=condition), 1)
        if log_match := match_logarithm(_get_operand(variable)):
            return self.build_relative_increment(log_match[0], log_unit=log_match[1])
        return self.choose_round_increment(_get_operand(variable))

    def _describe_interaction(
        self,
        effect_with_bounds: Array,
        first_increment: PredictorIncrement,
        second_increment: PredictorIncrement,
    ) -> Message:
        estimate, low, high = self._to_differences(effect_with_bounds)
        message_values = {
            "first": first_increment.description,
            "second": second_increment.description,
            "response": self.response,
            "size": estimate,
        }
        if self.log_unit:
            statement = _(
                "{second} goes with a change of {size}% in the ratio of {response} for {first}",
                **message_values,
            )
        else:
            statement = _(
                "{second} goes with a change of {size} in the difference in {response} for {first}",
                **message_values,
            )
        return self._append_interval(statement, low, high, bool(self.log_unit))

    def _describe_fitted_value(
        self, estimate_with_bounds: Array, conditions: list[Message], baseline_variables: list[Variable]
    ) -> Message:
        """Describe a coefficient that is the fitted value under `conditions` and at the baselines."""
        estimate, low, high = self._to_ratios(estimate_with_bounds) if self.log_unit else estimate_with_bounds
        if not isinstance(self.estimand, str):
            point_statement = _("{response} is {value}", response=self.response, value=estimate)
        elif self.log_unit or self.estimand == "typical":
            point_statement = _("{response} is typically {value}", response=self.response, value=estimate)
        else:
            point_statement = _("{response} averages {value}", response=self.response, value=estimate)
        statement = self._append_interval(point_statement, low, high)
        listed_variables = baseline_variables
        if len(baseline_variables) > MAX_CONDITIONS:
            listed_variables = [v for v in baseline_variables if not self._has_plain_baseline(v)]
        conditions = [*conditions, *map(self._format_baseline, listed_variables)]
        if len(listed_variables) < len(baseline_variables):
            conditions.append(
                _("every other predictor is at 0 or at its reference level")
                if conditions
                else _("every predictor is at 0 or at its reference level")
            )
        if not conditions:
            return _("{statement}.", statement=statement)
        sentence = _(
            "Where {conditions}, the model estimates that {statement}.",
            conditions=conditions,
            statement=statement,
        )
        if self._are_observed(baseline_variables):
            return sentence
        return _("{sentence} This is outside the data, and only anchors the equation.", sentence=sentence)

    def _has_plain_baseline(self, variable: Variable) -> bool:
        """Return whether the baseline of `variable` is its reference level, or a column's value of 0."""
        operand = variable.operand if isinstance(variable, Poly) else variable
        return variable in self.design.levels or (
            isinstance(operand, str) and operand not in self.design.dates
        )


def _is_shifted(term: Term) -> bool:
    return len(term) == 1 and isinstance(term[0], SeriesTransform) and term[0].is_shifted


def _is_nonlinear_transform(variable: Variable) -> bool:
    return isinstance(variable, NumericTransform) and not (
        isinstance(variable, Poly) and variable.degree == 1
    )


def _get_operand(variable: Variable) -> Expression:
    return variable.operands[0] if isinstance(variable, TermTransform) else variable


def _format_equality(variable: Variable, level: str | int) -> Message:
    return _("{name} = {level}", name=format_variable_label(variable), level=level)


def describe_coefficients(fit: LinearFit, max_count: int | None = None) -> dict[str, Message]:
    """Return the interpretations of the first `max_count` coefficients (default: all), by name."""
    interpreter = CoefficientInterpreter(fit)
    return {
        name: interpreter.describe_coefficient(coefficient_index)
        for coefficient_index, name in enumerate(fit.coefficients.index[:max_count])
    }


def describe_indirect_effects(fit: LinearFit) -> list[Message]:
    """Return the average effect of the first columns that enter a curve or an interaction."""
    interpreter = CoefficientInterpreter(fit)
    names = list(interpreter.indirect_columns)[:MAX_INDIRECT_EFFECTS]
    return [describe_effect(interpreter.calculator, name) for name in names]
