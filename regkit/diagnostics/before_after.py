"""Compare a model before and after a remedy, or with and without some rows."""

from collections.abc import Iterator

import numpy as np

from regkit.design import Design, Factor, Formula
from regkit.design.editing import with_variable
from regkit.diagnostics.check import VERDICTS, Diagnosis
from regkit.diagnostics.intervals import WIDTH_TOLERANCE, compute_error_ratios
from regkit.messages import Message, _
from regkit.models.estimators.least_squares.fit import Fit

# A residual standard deviation below this share of the former one is a clear improvement.
MAX_IMPROVED_SIGMA_RATIO = 0.9


def describe_remedy_effect(
    before: Fit, after: Fit, checks_before: Diagnosis, checks_after: Diagnosis
) -> Iterator[Message]:
    """Yield what changed in the residuals' size or in the standard errors, and then in the verdicts."""
    old_formula, new_formula, sigma_ratio = before.design.formula, after.design.formula, 1.0
    is_same_response = old_formula.response == new_formula.response
    is_refitted = str(old_formula) != str(new_formula) or before.sample.n != after.sample.n
    if is_same_response and is_refitted and before.sample.weights == after.sample.weights:
        sigma_ratio = after.statistics["sigma"] / before.statistics["sigma"]
        if before.sample.weights is None:
            yield _(
                "The residual standard deviation goes from {before} to {after}.",
                before=before.statistics["sigma"],
                after=after.statistics["sigma"],
            )
        yield _(
            "R² goes from {before} to {after}.", before=before.statistics["r2"], after=after.statistics["r2"]
        )
    elif is_same_response:
        yield from _describe_error_change(before, after)
    else:
        yield _(
            "The response has another scale, so R² and the errors cannot be compared with the former ones."
        )
    changed_names = [
        name for name, check in checks_before.items() if check.verdict != checks_after[name].verdict
    ]
    for name in changed_names:
        yield _(
            "{title}: from “{before}” to “{after}”.",
            title=checks_after[name].title,
            before=VERDICTS[checks_before[name].verdict],
            after=VERDICTS[checks_after[name].verdict],
        )
    if sigma_ratio < MAX_IMPROVED_SIGMA_RATIO and any(check.is_flagged for check in checks_after.values()):
        yield _(
            "The model fits better, even if the checks look no better: they judge the shape of the "
            "residuals, which are {share:%} smaller, so that lesser faults show.",
            share=1 - sigma_ratio,
        )


def _describe_error_change(before: Fit, after: Fit) -> Iterator[Message]:
    ratios = compute_error_ratios(after, before)
    changes = np.abs(np.log(ratios[ratios > 0].to_numpy()))
    if changes.max(initial=0) > WIDTH_TOLERANCE:
        name = ratios[ratios > 0].index[changes.argmax()]
        yield _(
            "The standard error of {name} goes from {before} to {after}.",
            name=name,
            before=before.coefficients["std_error"][name],
            after=after.coefficients["std_error"][name],
        )
    elif len(changes):
        yield _("The coefficients' intervals are hardly affected.")


def align_reference_levels(full_design: Design, reduced_design: Design) -> Formula | None:
    """Return the formula that gives `full_design` the reference levels of `reduced_design`.

    `reduced_design` is learned from a subset of the rows. Return None if the reference levels are the same.
    """
    formula = full_design.formula
    for variable, levels in reduced_design.levels.items():
        if isinstance(variable, str | Factor) and full_design.levels.get(variable, levels)[0] != levels[0]:
            column = variable if isinstance(variable, str) else variable.column
            formula = with_variable(formula, variable, Factor(column, levels[0]))
    return None if formula is full_design.formula else formula
