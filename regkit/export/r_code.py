"""Generate R code that fits the same model to the exported CSV file of the rows used."""

from collections.abc import Callable

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.r_glmnet import generate_glmnet_code
from regkit.export.r_lm import generate_lm_code
from regkit.export.r_writer import RCodeWriter
from regkit.export.rows import ROWS_FILE
from regkit.messages import RegkitError, _
from regkit.models.estimators.narrowing import (
    has_absorbed_effects,
    is_least_squares,
    is_m_estimate,
    is_path_model,
)


def _select_generator(model: object) -> Callable[[FittedAnalysis, RCodeWriter], list[str]] | None:
    """Return the generator of the statements that fit `model`, or None if R has no equivalent."""
    if is_least_squares(model) or has_absorbed_effects(model) or is_m_estimate(model):
        return generate_lm_code
    if is_path_model(model) and getattr(model.path, "is_elastic_net", False):
        return generate_glmnet_code
    return None


def supports_r_code(fitted_analysis: FittedAnalysis) -> bool:
    """Return whether the model has an R equivalent and all its rows can be exported."""
    model = fitted_analysis.model
    return (
        _select_generator(model) is not None
        and model.sample.holds_all_rows
        and not model.design.free_parameters
    )


def generate_r_code(fitted_analysis: FittedAnalysis) -> str:
    """Return the R code for the model, or raise `RegkitError` unless `supports_r_code` holds."""
    if (generate_fit_code := _select_generator(fitted_analysis.model)) is None:
        raise RegkitError(
            _(
                "The R call is given for least squares, robust and quantile regression, ridge, the LASSO and "
                "the elastic net."
            )
        )
    if fitted_analysis.model.design.free_parameters:
        raise RegkitError(_("The R call is not given where a decay or a half-saturation point is estimated."))
    if not supports_r_code(fitted_analysis):
        raise RegkitError(_("The R call needs all the rows in memory."))
    writer = RCodeWriter(fitted_analysis)
    lines = generate_fit_code(fitted_analysis, writer)
    heading = _("The same model in R. {file} is the table of the rows used.", file=ROWS_FILE)
    # R reads whole numbers as 32-bit integers, whose products overflow to NA.
    conversion = 'data <- rapply(data, as.numeric, "integer", how = "replace")'
    # Rename columns before any statement refers to them.
    setup_lines = sorted(writer.setup_lines, key=lambda line: not line.startswith("names("))
    return "\n".join([f"# {heading}", writer.format_read_call(), conversion, *setup_lines, *lines, ""])
