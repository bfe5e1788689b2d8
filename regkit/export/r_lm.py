"""The R code of a least-squares fit, with mice for multiple imputation."""

from typing import Any

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.r_covariance import generate_inference_code
from regkit.export.r_effects import generate_effect_code
from regkit.export.r_fixest import generate_absorbed_code
from regkit.export.r_m_estimation import generate_m_estimation_code
from regkit.export.r_writer import RCodeWriter, quote_string
from regkit.messages import _
from regkit.models.estimators.narrowing import (
    is_m_estimate,
)


def generate_lm_code(fitted_analysis: FittedAnalysis, writer: RCodeWriter) -> list[str]:
    """Return the `lm` call and the inference statements for the model's covariance type."""
    fit, formula, wide_matrix = fitted_analysis.result, writer.design.formula, writer.format_wide_matrix()
    right_side = (
        "0 + " * (not formula.spans_constant) + wide_matrix if wide_matrix else writer.format_right_side()
    )
    weights = fit.sample.weights
    weights_argument = f", weights = {writer.format_numeric_column(weights)}" if weights else ""
    response = writer.format_expression(formula.response)
    if is_m_estimate(fit):
        weights_code = weights and writer.format_numeric_column(weights)
        return generate_m_estimation_code(fit, response, right_side, weights_code, writer.format_key_column)
    if writer.design.needs_draws:
        return _generate_mice_code(
            fit, response, right_side, weights and writer.format_numeric_column(weights)
        )
    if formula.absorbed:
        weights_code = weights and writer.format_numeric_column(weights)
        return generate_absorbed_code(
            fit, f"{response} ~ {right_side}", weights_code, writer.format_key_column
        )
    fit_call, expansion = f"fit <- lm({response} ~ {right_side}, data = data{weights_argument})", []
    if weights and fit.covariance.counts_rows:
        # `lm` has precision weights only, so each row is repeated, with a weight of 1.
        counts = f"data${writer.format_name(weights)}"
        expansion = [f"data <- data[rep(seq_len(nrow(data)), round({counts})), ]", f"{counts} <- 1"]
    return [
        *expansion,
        fit_call,
        *generate_inference_code(fit, writer.format_key_column),
        *generate_effect_code(fit, lambda name: quote_string(writer.format_name(name).strip("`"))),
    ]


def _generate_mice_code(fit: Any, response: str, right_side: str, weights: str | None) -> list[str]:
    """Return the statements that impute the model matrix, fit each completed matrix and pool the fits."""
    comment = _("R draws other imputations, and pools classical standard errors.")
    intercept = fit.design.formula.intercept
    return [
        f"# {comment}",
        f"frame <- model.frame({response} ~ {right_side}, data, na.action = na.pass)",
        "x <- model.matrix(terms(frame), frame)" + "[, -1, drop = FALSE]" * intercept,
        f"w <- with(data, {weights})" if weights else "w <- NULL",
        "columns <- data.frame(cbind(model.response(frame), x, w))",
        f'imputed <- mice::mice(columns, {fit.imputation_count}, "norm", maxit = 10, print = FALSE)',
        'fits <- lapply(mice::complete(imputed, "all"), function(completed) {',
        "  x[] <- as.matrix(completed[1 + seq_len(ncol(x))])",
        f"  lm(completed[[1]] ~ {'0 + ' * (not intercept)}x, weights = w)",
        "})",
        f"summary(mice::pool(fits), conf.int = TRUE, conf.level = {fit.level})",
    ]
