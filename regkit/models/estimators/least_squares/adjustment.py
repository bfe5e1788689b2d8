"""Findings that compare unadjusted (single-term) slopes with the adjusted slopes of the full model."""

import numpy as np

from regkit.design.transforms import NumericTransform
from regkit.messages import Message, _
from regkit.models.estimators.least_squares.fit import Fit

MAX_ADJUSTMENT_FINDINGS = 3
MIN_CONFOUNDER_CORRELATION = 0.2


def describe_adjustment_effects(fit: Fit) -> list[Message]:
    """Return findings for slopes whose significance or sign changes on adjustment for the other terms."""
    if fit.absorbed_factors:
        return []
    design, significance_level = fit.design, 1 - fit.level
    interacting_variables = {variable for term in design.formula.terms if len(term) > 1 for variable in term}
    findings = []
    for column_index in np.argsort(fit.alone["p_value"].to_numpy(), kind="stable"):
        name, variable = design.names[column_index], design.columns[column_index][0][0]
        if variable in interacting_variables or isinstance(variable, NumericTransform):
            continue
        unadjusted, adjusted = fit.alone.loc[name], fit.coefficients.loc[name]
        message_values = {"name": name, "alone": unadjusted["p_value"], "adjusted": adjusted["p_value"]}
        if unadjusted["p_value"] < significance_level <= adjusted["p_value"]:
            finding = _(
                "Alone, {name} is linked to {response} ({alone:p}), but it adds nothing clear to the others "
                "({adjusted:p}).",
                response=design.response,
                **message_values,
            )
        elif adjusted["p_value"] < significance_level <= unadjusted["p_value"]:
            finding = _(
                "Alone, {name} shows no clear link ({alone:p}), but one appears once the others are held "
                "fixed ({adjusted:p}).",
                **message_values,
            )
        elif adjusted["p_value"] < significance_level and unadjusted["estimate"] * adjusted["estimate"] < 0:
            finding = _("The slope of {name} changes sign once the others are held fixed.", name=name)
        else:
            continue
        findings.append(_append_confounder(fit, column_index, finding))
        if len(findings) == MAX_ADJUSTMENT_FINDINGS:
            break
    return findings


def _append_confounder(fit: Fit, column_index: int, finding: Message) -> Message:
    """Extend `finding` with the column that contributes most to the omitted-variable bias.

    `finding` is returned unchanged if the absolute correlation is below `MIN_CONFOUNDER_CORRELATION`.
    """
    cross_products = fit.moments.cross_products[:-1, :-1]
    term_span = next(span for span in fit.design.term_columns.values() if column_index in span)
    bias_contributions = np.abs(cross_products[column_index] * fit.solution.slopes)
    bias_contributions[term_span.start : term_span.stop] = 0
    confounder_index = int(bias_contributions.argmax())
    if not bias_contributions[confounder_index]:
        return finding
    r = (
        cross_products[column_index, confounder_index]
        / np.sqrt(cross_products[column_index, column_index])
        / np.sqrt(cross_products[confounder_index, confounder_index])
    )
    extended_finding = _(
        "{story} It varies with {other} (correlation {r:2}), so its slope alone mixes the two.",
        story=finding,
        other=fit.design.names[confounder_index],
        r=r,
    )
    return extended_finding if abs(r) >= MIN_CONFOUNDER_CORRELATION else finding
