"""The R code of a penalised fit, with glmnet."""

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.r_writer import RCodeWriter, quote_string
from regkit.export.rows import get_fold_column_name
from regkit.messages import _
from regkit.models.estimators.narrowing import (
    is_path_model,
)


def _generate_limits_code(column_signs: tuple[tuple[int, int], ...]) -> list[str]:
    """Return the statements that define glmnet's limits, `lower` and `upper`, from the sign constraints."""
    lines = []
    for name, default, required_sign in (("lower", "-Inf", 1), ("upper", "Inf", -1)):
        positions = ", ".join(str(column + 1) for column, sign in column_signs if sign == required_sign)
        limits = f"rep({default}, ncol(x))"
        lines.append(
            f"{name} <- replace({limits}, c({positions}), 0)" if positions else f"{name} <- {limits}"
        )
    return lines


def generate_glmnet_code(fitted_analysis: FittedAnalysis, writer: RCodeWriter) -> list[str]:
    """Return the glmnet statements that reproduce the model at the selected penalty."""
    model, path, formula = fitted_analysis.model, fitted_analysis.result, writer.design.formula
    assert is_path_model(model)
    weights = model.sample.weights
    penalty_value, column_count, unpenalized_columns = (
        fitted_analysis.model.statistics["penalty"],
        len(writer.design.names),
        path.penalty.unpenalized_columns,
    )
    matrix = writer.format_wide_matrix() or (
        f"model.matrix(~ {writer.format_right_side()}, data)" + "[, -1, drop = FALSE]" * formula.intercept
    )
    lines = [
        "library(glmnet)",
        f"x <- {matrix}",
        f"y <- with(data, {writer.format_expression(formula.response)})",
    ]
    if column_count == 1:
        reason = _("glmnet needs two columns.")
        lines.append(f"x <- cbind(x, 0)  # {reason}")
    weights_argument = f", weights = with(data, {writer.format_numeric_column(weights)})" if weights else ""
    options = f"x, y, alpha = {path.l1_ratio:.15g}{weights_argument}"
    options += ", standardize = FALSE" * (not path.penalty.standardize) + ", intercept = FALSE" * (
        not formula.intercept
    )
    lambda_code = repr(penalty_value)
    if unpenalized_columns:
        positions = ", ".join(str(column + 1) for column in unpenalized_columns)
        lines.append(f"penalized <- replace(rep(1, ncol(x)), c({positions}), 0)")
        options += ", penalty.factor = penalized"
        # glmnet rescales the penalty factors to a mean of 1.
        lambda_code += " * mean(penalized)"
    limits = ", lower.limits = lower, upper.limits = upper" * bool(path.penalty.column_signs)
    if limits:
        lines += _generate_limits_code(path.penalty.column_signs)
        options += limits
    lines.append(
        f"fit <- glmnet({options}, lambda = {lambda_code}, control = list(thresh = 1e-20, maxit = 1e8))"
    )
    if model.relaxed and limits:
        # `lm` has no limits, so glmnet refits without a penalty, with the dropped columns excluded.
        if model.equation.slopes.any():
            refit_options = f"{options}, lambda = 0, exclude = which(as.vector(fit$beta == 0))"
            lines.append(f"fit <- glmnet({refit_options}, control = list(thresh = 1e-20, maxit = 1e8))")
        return [*lines, "coef(fit)"]
    if model.relaxed:
        lines.append("kept <- x[, as.vector(fit$beta != 0), drop = FALSE]")
        terms = ["0"] * (not formula.intercept) + ["kept"] * bool(fitted_analysis.model.equation.slopes.any())
        return [*lines, f"fit <- lm(y ~ {' + '.join(terms) or 1}{weights_argument})", "coef(fit)"]
    if (
        (fold_column_name := get_fold_column_name(fitted_analysis))
        and not path.folds.forward
        and path.folds.count > 2
    ):
        lines.append(f"cv <- cv.glmnet({options}, foldid = data[[{quote_string(fold_column_name)}]])")
    return [*lines, "coef(fit)"]
