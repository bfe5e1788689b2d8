"""The settings with which other tools reproduce a penalised model."""

from collections.abc import Iterator

from regkit.messages import _
from regkit.models.estimators.paths.path_model import PathModel
from regkit.models.estimators.paths.penalized import PenalizedPath
from regkit.models.printing.elements import Code, Element, Paragraph, Section


def build_equivalents_section(path: PenalizedPath, model: PathModel) -> Section:
    return Section("equivalents", _("λ in other tools"), lambda: _generate_elements(path, model))


def format_glmnet_call(path: PenalizedPath, penalty: float) -> str:
    """Return the glmnet call that fits `path` at `penalty`, given the design `x`, `y` and the weights `w`."""
    arguments = [
        f"alpha = {path.l1_ratio:.8g}",
        f"lambda = {penalty:.8g}",
        *["weights = w"] * (path.sample.weights is not None),
        *["standardize = FALSE"] * (not path.penalty.standardize),
        *["intercept = FALSE"] * (not path.penalty.intercept),
        "control = list(thresh = 1e-20, maxit = 1e8)",
    ]
    return f"glmnet(x, y, {', '.join(arguments)})"


def _generate_elements(path: PenalizedPath, model: PathModel) -> Iterator[Element]:
    if path.penalty.unpenalized_columns:
        yield Paragraph(
            (_("With unpenalised terms, other tools have no setting that matches this λ as it stands."),)
        )
        return
    if path.penalty.column_signs:
        yield Paragraph(
            (_("With sign constraints, use the exported R code: it gives glmnet the same limits."),)
        )
        return
    equivalents = path.equivalents(model.value)
    has_l1, has_l2 = path.l1_ratio > 0, path.l1_ratio < 1
    sklearn_class = "ElasticNet" if has_l1 and has_l2 else "Lasso" if has_l1 else "Ridge"
    sklearn_arguments = [
        f"alpha={equivalents.alpha:.8g}",
        *[f"l1_ratio={equivalents.l1_ratio:.8g}"] * (has_l1 and has_l2),
        *["fit_intercept=False"] * (not path.penalty.intercept),
    ]
    objective_terms = [
        "RSS",
        *[f"{equivalents.r_l1:.8g} Σ |b|"] * has_l1,
        *[f"{equivalents.r_l2:.8g} Σ b²"] * has_l2,
    ]
    introduction = _(
        "These settings give the same coefficients as {where} does here.",
        where=path.format_value(model.value),
    )
    yield Paragraph((introduction,))
    yield Code(_("scikit-learn"), f"{sklearn_class}({', '.join(sklearn_arguments)})")
    yield Code(_("R's glmnet"), format_glmnet_call(path, model.value))
    yield Code(_("The textbook, which minimises RSS + r × penalty"), " + ".join(objective_terms))
    remarks = [_("scikit-learn stops early by default: tighten its tolerance to match every digit.")]
    if path.penalty.standardize:
        remarks.append(_("Except for glmnet, first divide each term by its standard deviation (divisor n)."))
    if path.sample.weights is not None:
        remarks.append(_("Give them the same weights, and weight the standard deviations too."))
    if model.relaxed:
        remarks.append(_("They give the coefficients before the least-squares refit."))
    yield Paragraph(tuple(remarks), "caption")
