"""Plain-language findings for a fit with standard errors."""

from itertools import islice

import numpy as np

from regkit.design import Term
from regkit.design.formula import get_variable_columns
from regkit.messages import Message, _, ngettext
from regkit.models.inference.linear_fit import LinearFit
from regkit.models.inference.sentences import CoefficientInterpreter, count_column_uses

MAX_SENTENCES = 30
MAX_LISTED_TERMS = 5
MIN_OVERLAP_VIF = 2
# R² is qualified if it exceeds adjusted R² by more than this.
MAX_CHANCE_R2 = 0.1


def describe_fit_quality(fit: LinearFit) -> Message:
    """Describe the R² and the residual standard deviation of `fit`, and its weights."""
    sentence, adjusted_r2 = _describe_r2_and_errors(fit), fit.statistics.get("adj_r2", np.nan)
    if fit.statistics["r2"] - adjusted_r2 > MAX_CHANCE_R2:
        sentence = _(
            "{sentence} With so many terms for the rows, part of that is luck: adjusted R² is {adjusted:%}.",
            sentence=sentence,
            adjusted=adjusted_r2,
        )
    if fit.sample.weights is None:
        return sentence
    return _(
        "{sentence} The rows are weighted by {weights}, and errors are those of a row of average weight.",
        sentence=sentence,
        weights=fit.sample.weights,
    )


def _describe_r2_and_errors(fit: LinearFit) -> Message:
    message_values = {"r2": fit.statistics["r2"], "sigma": fit.error_size, "response": fit.design.response}
    if fit.absorbed_factors and not fit.is_exact:
        message_values |= {"factors": list(fit.absorbed_factors), "within": fit.statistics["r2_within"]}
        sentence = _(
            "With fixed effects for {factors}, the model explains {r2:%} of the variation in {response}, "
            "with errors of about {sigma}.",
            **message_values,
        )
        if not fit.statistics["df_model"]:
            return sentence
        return _(
            "{sentence} The predictors explain {within:%} of what those effects leave.",
            sentence=sentence,
            **message_values,
        )
    if not fit.statistics["df_model"] and not fit.absorbed_factors:
        return _(
            "The model has no predictor that varies: it gives every row the mean of {response}.",
            **message_values,
        )
    if fit.is_exact:
        return _("The model gives {response} exactly.", **message_values)
    if not fit.solution.intercept:
        return _(
            "The model gives {response} with errors of about {sigma}. Its uncentred R² is {r2}.",
            **message_values,
        )
    return _(
        "The model explains {r2:%} of the variation in {response}, with errors of about {sigma}.",
        **message_values,
    )


def describe_nonsignificant_fit(fit: LinearFit, one_slope: bool = False) -> Message | None:
    """Return a warning if neither the overall F test nor any one slope is significant, else None."""
    if not (p := fit.statistics["f_p_value"]) >= 1 - fit.level:
        return None
    # A joint test on few clusters has little power: one slope can refute it, by Bonferroni's inequality.
    slope_p_values = fit.coefficients["p_value"].iloc[int(fit.solution.intercept) :]
    if slope_p_values.min() * fit.statistics["df_model"] < 1 - fit.level:
        return None
    if fit.absorbed_factors:
        return _("No predictor adds anything clear to the fixed effects ({p:p}).", p=p)
    if one_slope:
        return _("The slope is not significant ({p:p}), so this model should not be used to predict.", p=p)
    return _("The fit is no better than chance ({p:p}): it should not be used to predict.", p=p)


def describe_term_significance(fit: LinearFit) -> list[Message]:
    """Describe which terms are significant in the Type II tests at `fit.level`, and which have no test."""
    messages, terms = _describe_tested_terms(fit), fit.terms
    untested_terms = list(terms.index[terms["p_value"].isna() & (terms["df"] > 0)])
    if untested_terms and not fit.is_exact:
        messages.append(
            ngettext(
                "{names} cannot be tested with these standard errors: too few clusters or rows bear on it.",
                "{names} cannot be tested with these standard errors: too few clusters or rows bear on them.",
                len(untested_terms),
                names=untested_terms,
            )
        )
    return messages


def _describe_tested_terms(fit: LinearFit) -> list[Message]:
    if warning := describe_nonsignificant_fit(fit):
        return [warning]
    formula, significance_level = fit.design.formula, 1 - fit.level
    p_values = fit.terms.sort_values(["p_value", "f"], ascending=[True, False])["p_value"]
    if len(p_values) < 2:
        return []
    if (p_values >= significance_level).all() and fit.statistics["f_p_value"] < significance_level:
        if fit.terms["vif"].max() < MIN_OVERLAP_VIF:
            return [_("The terms count together, but no one of them stands out.")]
        return [_("The terms count together, but overlap too much for any one to stand out.")]
    terms, column_use_counts = (
        dict(zip(fit.design.term_columns, formula.terms, strict=True)),
        count_column_uses(formula),
    )
    significant_terms = list(p_values.index[p_values < significance_level])
    interactions = [set(terms[name]) for name in significant_terms if len(terms[name]) > 1]

    def is_standalone(term: Term) -> bool:
        """Return whether `term` is in no significant interaction and shares no column with another
        variable.
        """
        shares_column = any(
            column_use_counts[name] > 1 for variable in term for name in get_variable_columns(variable)
        )
        return not shares_column and not any(set(term) < interaction for interaction in interactions)

    nonsignificant_terms = [
        name for name in p_values.index[p_values >= significance_level] if is_standalone(terms[name])
    ]
    messages = []
    if significant_terms:
        messages.append(
            ngettext(
                "{names} clearly improves the fit.",
                "{names} each clearly improve the fit.",
                len(significant_terms),
                names=significant_terms,
            )
        )
    if len(nonsignificant_terms) > MAX_LISTED_TERMS:
        messages.append(
            _("{count} terms each add nothing clear to the others.", count=len(nonsignificant_terms))
        )
    elif nonsignificant_terms:
        messages.append(
            ngettext(
                "{names} adds nothing clear to the other terms.",
                "{names} each add nothing clear to the other terms.",
                len(nonsignificant_terms),
                names=nonsignificant_terms,
            )
        )
    return messages


def build_findings(fit: LinearFit) -> list[Message]:
    """Return messages on the goodness of fit, the significant terms, then each effect."""
    slope_messages = islice(CoefficientInterpreter(fit).generate_effect_sentences(), MAX_SENTENCES)
    return [describe_fit_quality(fit), *describe_term_significance(fit), *slope_messages]
