"""R statements for a quantile or robust fit, through quantreg or robustbase."""

from collections.abc import Callable

from regkit.export.r_covariance import generate_covariance_code
from regkit.messages import _
lazy from regkit.models.estimators.m_estimation.fit import MFit


def generate_m_estimation_code(
    fit: MFit, response: str, right_side: str, weights: str | None, format_column: Callable[[str], str]
) -> list[str]:
    """Return the statements that fit `model` and tabulate its `tests`. The strings are R code."""
    lines, options = [], "data = data" + f", weights = {weights}" * bool(weights)
    if fit.solution.dependencies:
        # `rq` refuses aliased columns.
        lines = [
            f"design <- lm({response} ~ {right_side}, {options})",
            "design.matrix <- model.matrix(design)[, !is.na(coef(design)), drop = FALSE]",
        ]
        right_side = "0 + design.matrix"
    formula, quantile = f"{response} ~ {right_side}", fit.estimator.estimand
    if quantile == "typical":
        lines.append(f"model <- robustbase::lmrob({formula}, {options})")
        summary = "summary(model)"
        score_lines = [
            "working.score <- resid(model) * model$rweights",
            "slopes <- 5 * model$rweights - 4 * sqrt(model$rweights)",
        ]
        inverse_hessian = "solve(crossprod(x * slopes, x))"
    else:
        comment = _("Where several solutions are equally good, R may give another one.")
        lines += [f"# {comment}", f"model <- quantreg::rq({formula}, tau = {quantile}, {options})"]
        summary = 'summary(model, se = "nid", covariance = TRUE)'
        score_lines = [
            "residuals <- resid(model)",
            f"working.score <- ({quantile} - (residuals < 0)) * (abs(residuals) > 1e-9 * mad(residuals))",
        ]
        inverse_hessian = f"{summary}$Hinv"
    if (working_fit := fit.working_fit) is None:
        return [*lines, f"tests <- coef({summary})", "tests"]
    comment = _("The rows are not independent: the errors come from a least-squares fit of the scores.")
    df = f"clubSandwich::coef_test({'whitened' if weights else 'fit'}, covariance)$df_Satt"
    return [
        *lines,
        f"# {comment}",
        *score_lines,
        f"fit <- lm(working.score ~ {right_side}, {options})",
        *generate_covariance_code(working_fit, format_column),
        f"df <- {df if working_fit.covariance.kind == 'cr2' else fit.uncertainty.df}",
        "x <- model.matrix(fit)" + " * sqrt(weights(fit))" * bool(weights),
        f"bread <- {inverse_hessian} %*% crossprod(x)",
        "std_error <- sqrt(diag(bread %*% as.matrix(covariance) %*% t(bread)))",
        "t_value <- coef(model) / std_error",
        "tests <- cbind(estimate = coef(model), std_error, t_value, p_value = 2 * pt(-abs(t_value), df))",
        "tests",
    ]
