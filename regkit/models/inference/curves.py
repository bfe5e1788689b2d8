"""Models with one numeric predictor and at most one factor, which a single line chart can display."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regkit.design import Formula, NaturalSpline, Poly, Variable, count_variable_columns
from regkit.design.encoding import format_component as part_name
from regkit.design.formula import format_variable_label, get_variable_columns
from regkit.design.transforms import CategoricalTransform, Fourier, SeriesTransform
from regkit.expressions import Expression, encode_labels, infer_kind, to_numbers
from regkit.messages import Message, RegkitError, _, format_linear_expression
from regkit.models.inference.linear_fit import LinearFit
from regkit.models.inference.phrases import match_logarithm
from regkit.models.inference.sentences import CoefficientInterpreter, match_condition
from regkit.models.inference.uncertainty import FTest
from regkit.solvers import Array


@dataclass(frozen=True)
class CurveSpec:
    """The structure of a formula with one numeric predictor and an optional `group` factor."""

    response: Expression
    # The formula variables derived from the predictor column.
    predictor_variables: tuple[Variable, ...]
    group: Variable | None = None
    parallel: bool = False
    intercept: bool = True

    @classmethod
    def from_formula(cls, formula: Formula, frame: pd.DataFrame) -> CurveSpec | None:
        """Return the structure of `formula`, or None unless it has one numeric predictor and at most one
        factor.
        """
        if len(formula.predictors) > 2 or formula.absorbed:
            return None
        variables = dict.fromkeys(variable for term in formula.stated_terms for variable in term)
        factors = [v for v in variables if _is_factor(v, frame)]
        predictor_variables = tuple(v for v in variables if v not in factors)
        columns = {name for variable in predictor_variables for name in get_variable_columns(variable)}
        if len(columns) != 1 or len(factors) > 1 or len(formula.predictors) != 1 + len(factors):
            return None
        if infer_kind(frame[columns.pop()]) == "category" or not all(
            map(get_variable_columns, predictor_variables)
        ):
            return None
        parallel = bool(factors) and all(len(term) == 1 for term in formula.terms)
        return cls(
            formula.response, predictor_variables, next(iter(factors), None), parallel, formula.intercept
        )

    @property
    def column(self) -> str:
        return get_variable_columns(self.predictor_variables[0])[0]

    @property
    def group_column(self) -> str | None:
        return None if self.group is None else get_variable_columns(self.group)[0]

    @property
    def has_one_slope(self) -> bool:
        return len(self.predictor_variables) == 1 and count_variable_columns(self.predictor_variables[0]) == 1

    def has_interpretable_intercept(self, date_columns: Collection[str]) -> bool:
        """Return whether the model is one untransformed line, whose intercept is its value at x = 0."""
        is_untransformed = isinstance(self.response, str) and self.predictor_variables == (self.column,)
        return is_untransformed and self.group is None and self.column not in date_columns

    def to_formula(self) -> Formula:
        terms: list[tuple[Variable, ...]] = [(variable,) for variable in self.predictor_variables]
        if self.group is not None:
            terms += [
                (self.group,),
                *((v, self.group) for v in self.predictor_variables if not self.parallel),
            ]
        return Formula(self.response, tuple(terms), self.intercept)


def _is_factor(variable: Variable, frame: pd.DataFrame) -> bool:
    return isinstance(variable, CategoricalTransform) or (
        isinstance(variable, str) and infer_kind(frame[variable]) == "category"
    )


def require_curve_spec(fit: LinearFit) -> CurveSpec:
    """Return the `CurveSpec` of `fit`, or raise `RegkitError` if its formula has another structure."""
    if (curve := CurveSpec.from_formula(fit.design.formula, fit.sample.table.frame)) is None:
        raise RegkitError(_("One chart can show one numeric predictor and, at most, one column of groups."))
    return curve


def compute_equal_slopes_test(fit: LinearFit) -> FTest:
    """Return the F test that all groups have the same slope in `y ~ x * group`."""
    interaction_mask = np.array([len(column) > 1 for column in fit.design.columns])
    column_indices = np.flatnonzero(interaction_mask & fit.solution.independent_mask)
    if not column_indices.size:
        return FTest(np.nan, 0, fit.uncertainty.df, np.nan)
    return fit.uncertainty.compute_f_test(
        fit.solution.whitener[column_indices], fit.solution.slopes[column_indices]
    )


def describe_equal_slopes_test(fit: LinearFit) -> Message:
    test, group = compute_equal_slopes_test(fit), require_curve_spec(fit).group_column
    message_values = {"group": group, "p": test.p_value, "f": test.f, "df": test.df, "left": test.df_residual}
    test_summary = _(
        "test of equal slopes: F = {f} on {df} and {left} degrees of freedom, {p:p}", **message_values
    )
    if np.isnan(test.p_value):
        return _(
            "Too few rows or clusters bear on the groups of {group} to compare their slopes.",
            **message_values,
        )
    if test.p_value < 1 - fit.level:
        return _("The slope differs between the groups of {group} ({test}).", group=group, test=test_summary)
    return _(
        "The slope does not clearly differ between the groups of {group} ({test}).",
        group=group,
        test=test_summary,
    )


def _build_group_contrasts(fit: LinearFit, curve: CurveSpec, level: str | None) -> dict[str, Array]:
    """Return the coefficient weights that give the constant (key "") and each term of the curve for
    `level`.
    """
    design, intercept_offset = fit.design, int(fit.solution.intercept)
    contrasts = {"": np.eye(1, len(fit.coefficients))[0] * intercept_offset}
    for coefficient_index, column in enumerate(design.columns, intercept_offset):
        # The curve is that of the rows whose predictor is observed.
        if column[0][0] not in (*curve.predictor_variables, curve.group):
            continue
        if dict(column).get(curve.group, level) == level:  # type: ignore[arg-type]
            name = ":".join(part_name(part) for part in column if part[0] != curve.group)
            contrasts.setdefault(name, np.zeros(len(fit.coefficients)))[coefficient_index] = 1
    return contrasts


def _check_level_identifiability(fit: LinearFit, curve: CurveSpec) -> dict[str, bool]:
    """Return whether each level's curve is identifiable.

    If any column is aliased, a level needs at least as many distinct x values as its curve has parameters.
    """
    levels = fit.design.levels[curve.group]  # type: ignore[index]
    if not fit.solution.dependencies:
        return dict.fromkeys(levels, True)
    level_codes, labels = encode_labels(fit.sample.frame[curve.group_column])
    distinct_counts = pd.Series(to_numbers(fit.sample.frame[curve.column])).groupby(level_codes).nunique()
    parameter_count = len(_build_group_contrasts(fit, curve, levels[0]))
    return {
        level: distinct_counts.get(labels.index(level), 0) >= parameter_count
        for level in levels
        if level in labels
    }


def format_equation(fit: LinearFit, level: str | None = None) -> Message:
    """Return the fitted equation, for the group `level` if given."""
    curve = require_curve_spec(fit)
    # A spline's coefficients mean nothing without its basis.
    if any(isinstance(variable, NaturalSpline) for variable in curve.predictor_variables):
        return _("{response} = a smooth curve of {name}", response=fit.design.response, name=curve.column)
    estimates = fit.coefficients["estimate"].fillna(0).to_numpy()
    terms = [
        (value, name)
        for name, contrast in _build_group_contrasts(fit, curve, level).items()
        if (value := contrast @ estimates)
    ]
    # Far from x = 0 the terms are large and their leading digits cancel, so more digits are displayed.
    constant = sum(abs(value) for value, name in terms if not name)
    response_magnitude = abs(fit.moments.mean[-1]) + np.sqrt(
        fit.moments.cross_products[-1, -1] / fit.moments.total_weight
    )
    cancelled_digits = int(np.log10(max(constant / response_magnitude, 1)))
    right_hand_side = format_linear_expression(
        terms, min(4 + cancelled_digits + (not curve.has_one_slope), 12)
    )
    return _("{response} = {expression}", response=fit.design.response, expression=right_hand_side)


def build_group_table(fit: LinearFit) -> pd.DataFrame:
    """Return each group's equation and, for straight lines, its slope, p-value and interval."""
    curve = require_curve_spec(fit)
    identifiable = _check_level_identifiability(fit, curve)
    unidentified_message = _("Too few different values of {name}", name=curve.column)
    equations = [
        format_equation(fit, level) if is_identifiable else unidentified_message
        for level, is_identifiable in identifiable.items()
    ]
    table = pd.DataFrame(
        {"equation": equations}, pd.Index(list(identifiable), name=format_variable_label(curve.group or ""))
    )
    if not curve.has_one_slope:
        return table
    slope_contrasts = np.array(
        [
            sum(contrast * bool(name) for name, contrast in _build_group_contrasts(fit, curve, level).items())
            for level in identifiable
        ]
    )
    slope_contrasts[~np.array(list(identifiable.values()))] = np.nan
    slopes = slope_contrasts @ fit.coefficients["estimate"].fillna(0).to_numpy()
    combinations = slope_contrasts @ np.nan_to_num(fit.coefficient_combinations)
    tests = fit.uncertainty.test_combinations(combinations, slopes, fit.level)
    return table.assign(slope=slopes, **{name: tests[name] for name in ("p_value", "ci_low", "ci_high")})


def describe_slopes(fit: LinearFit) -> list[Message]:
    """Describe the slope; for a nonlinear curve, at the predictor's first and third quartiles."""
    curve, interpreter = require_curve_spec(fit), CoefficientInterpreter(fit)
    if curve.group is not None and not curve.parallel:
        return []
    first_variable = curve.predictor_variables[0]
    if curve.has_one_slope and (
        isinstance(first_variable, str | Poly)
        or match_logarithm(first_variable)
        or match_condition(first_variable)
    ):
        column_index = fit.design.columns.index(((first_variable, 1),))
        return [interpreter.describe_coefficient(column_index + fit.solution.intercept)]
    if fit.solution.dependencies:
        return []
    # A slope at one value says little about a cycle, or about a term that reads other rows.
    if any(isinstance(variable, SeriesTransform | Fourier) for variable in curve.predictor_variables):
        return list(interpreter.generate_effect_sentences())[:1]
    increment, sampled_rows = interpreter.choose_round_increment(curve.column), interpreter.sampled_rows
    quartiles = np.unique(
        np.nanquantile(to_numbers(sampled_rows[curve.column]), [0.25, 0.75], method="nearest")
    )
    findings = []
    for quartile in quartiles:
        row_pair = sampled_rows.iloc[[0, 0]].assign(**{curve.column: [quartile, quartile + increment.size]})
        values = fit.design.read_values(row_pair)
        design_difference = np.diff(fit.design.build_matrix(values, fit.sample.centred), axis=0)
        if np.isfinite(design_difference).all():
            tests = fit.uncertainty.test_combinations(
                design_difference @ fit.solution.whitener, design_difference @ fit.solution.slopes, fit.level
            )
            statement = interpreter.describe_slope(
                np.concatenate([tests[k] for k in ("estimate", "ci_low", "ci_high")]), increment.description
            )
            display_value = fit.predictor.ranges.format_value(curve.column, quartile)
            findings.append(
                _(
                    "From {name} = {value:6}: {statement}.",
                    name=curve.column,
                    value=display_value,
                    statement=statement,
                )
            )
    return findings


def describe_coefficient_tests(fit: LinearFit) -> list[Message]:
    """Describe the t tests of a single line's slope and intercept, at `fit.level`."""
    *intercept_p_values, slope_p_value = fit.coefficients["p_value"].iloc[: fit.solution.intercept + 1]
    significance_level, findings = round(1 - fit.level, 12), []
    if slope_p_value < significance_level:
        findings.append(_("The slope is significant at the {risk:%} level.", risk=significance_level))
    elif slope_p_value >= significance_level:
        findings.append(_("The slope is not significant at the {risk:%} level.", risk=significance_level))
    if not require_curve_spec(fit).has_interpretable_intercept(fit.design.dates):
        return findings
    if not intercept_p_values:
        findings.append(_("The line is forced through the origin."))
    elif intercept_p_values[0] < significance_level:
        findings.append(_("The intercept is significant: the line does not go through the origin."))
    elif intercept_p_values[0] >= significance_level:
        findings.append(_("The intercept is not significant: the line could go through the origin."))
    return findings
