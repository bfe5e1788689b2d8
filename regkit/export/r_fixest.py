"""R statements that fit a model with absorbed factors."""

from collections.abc import Callable

from regkit.export.r_covariance import generate_inference_code
lazy from regkit.models.estimators.least_squares.absorbed.fit import AbsorbedFit

_VCOV_ARGUMENTS = {
    "classical": 'vcov = "iid"',
    "hc0": 'vcov = "hetero", ssc = fixest::ssc(K.adj = FALSE)',
    "hc1": 'vcov = "hetero"',
}


def generate_absorbed_code(
    fit: AbsorbedFit, formula: str, weights: str | None, format_column: Callable[[str], str]
) -> list[str]:
    """Return a `feols` call, or an `lm` call with indicators for a covariance that fixest defines otherwise.

    `formula` is the R formula without its factors, and `weights` an expression in the columns of `data`.
    """
    # fixest accepts few characters in the name of an absorbed factor, so each gets a plain one.
    lines, names = [], []
    for number, factor in enumerate(fit.design.formula.absorbed, 1):
        vectors = ", ".join(f"as.integer(factor({format_column(column)}))" for column in factor)
        is_plain = len(factor) == 1 and vectors == f"as.integer(factor(data${factor[0]}))"
        names.append(factor[0] if is_plain else f"absorbed.{number}.")
        lines += [] if is_plain else [f"data${names[-1]} <- paste({vectors})"]
    arguments = f"data = data, weights = with(data, {weights})" if weights else "data = data"
    kind = fit.covariance.kind
    if kind == "cluster":
        vcov = f"cluster = data.frame({', '.join(map(format_column, fit.clusters))})"
    elif (vcov := _VCOV_ARGUMENTS.get(kind, "")) == "":
        indicators = " + ".join(f"factor({name})" for name in names)
        # The indicators come first, so that R too leaves out a predictor that they absorb.
        formula = formula.replace(" ~ ", f" ~ {indicators} + ", 1)
        return [*lines, f"fit <- lm({formula}, {arguments})", *generate_inference_code(fit, format_column)]
    return [
        *lines,
        f"fit <- fixest::feols({formula} | {' + '.join(names)}, {arguments}, fixef.tol = 1e-10,",
        f"                     {vcov})",
        "summary(fit)",
        *[f"confint(fit, level = {fit.level})"] * bool(fit.solution.rank),
    ]
