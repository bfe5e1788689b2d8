"""R statements for the tests and intervals of an `lm` fit named `fit`, under each covariance."""

from collections.abc import Callable

from regkit.messages import _
from regkit.models.estimators.least_squares.covariance_kinds import NEWEY_WEST_KINDS
lazy from regkit.models.estimators.least_squares.fit import Fit


def generate_inference_code(fit: Fit, format_column: Callable[[str], str]) -> list[str]:
    """Return the statements for `fit`. `format_column` gives an R vector that sorts as a column does."""
    comment = _("R gives errors for coefficients that rest on one cluster or row. They are far too small.")
    has_undefined_errors = any(note.code == "no_variance" for note in fit.notes)
    lines = [f"# {comment}"] * has_undefined_errors
    comment = _("These standard errors are the limit of the bootstrap's as its replicates increase.")
    lines += [f"# {comment}"] * (fit.covariance.bootstrap_seed is not None)
    return lines + _generate_tests_code(fit, format_column)


def _generate_tests_code(fit: Fit, format_column: Callable[[str], str]) -> list[str]:
    if fit.covariance.kind == "classical":
        return ["summary(fit)", f"confint(fit, level = {fit.level})"]
    lines = generate_covariance_code(fit, format_column)
    if fit.covariance.kind == "cr2":
        model = "whitened" if fit.sample.weights else "fit"
        return [
            *lines,
            f"tests <- clubSandwich::coef_test({model}, covariance)",
            "tests",
            f"clubSandwich::conf_int({model}, covariance, level = {fit.level})",
        ]
    df_argument = "" if fit.uncertainty.df == fit.df_residual else f", df = {fit.uncertainty.df}"
    tests = f"tests <- lmtest::coeftest(fit, covariance{df_argument})"
    return [*lines, tests, "tests", f"confint(tests, level = {fit.level})"]


def generate_covariance_code(fit: Fit, format_column: Callable[[str], str]) -> list[str]:
    """Return the statements that define `covariance`, the sandwich covariance of `fit`."""
    covariance, lines = fit.covariance, []
    if covariance.kind == "cr2":
        return _generate_cr2_code(fit, format_column(str(covariance.cluster)))
    if covariance.second_cluster:
        lines = _generate_two_way_code(fit, format_column)
        matrix = "covariance"
    elif covariance.kind == "cluster":
        matrix = f'sandwich::vcovCL(fit, cluster = {format_column(str(covariance.cluster))}, type = "HC1")'
    elif covariance.kind == "hac" and (fit.sample.groups or fit.sample.time):
        lines = _generate_hac_meat_code(fit, format_column)
        matrix = "sandwich::sandwich(fit, meat. = meat / df.residual(fit))"
    elif covariance.kind in NEWEY_WEST_KINDS:
        lags = covariance.resolve_lag_count(fit.sample)
        matrix = f"sandwich::NeweyWest(fit, lag = {lags}, prewhite = FALSE, adjust = TRUE)"
    else:
        matrix = f'sandwich::vcovHC(fit, type = "{covariance.kind.upper()}")'
    return [*lines, f"covariance <- {matrix}"]


def _generate_two_way_code(fit: Fit, format_column: Callable[[str], str]) -> list[str]:
    """Return statements for fixest's two-way covariance, corrected for the lesser cluster count."""
    clusters, count = ", ".join(map(format_column, fit.clusters)), min(fit.clusters.values())
    options = 'type = "HC0", cadjust = FALSE, multi0 = FALSE, fix = TRUE'
    return [
        f"covariance <- sandwich::vcovCL(fit, cluster = data.frame({clusters}), {options})",
        f"covariance <- covariance * {count} / {count - 1} * (nobs(fit) - 1) / df.residual(fit)",
    ]


def _generate_cr2_code(fit: Fit, clusters: str) -> list[str]:
    # clubSandwich treats weights differently, so it receives the equivalent unweighted model.
    lines = [
        "x <- (sqrt(weights(fit)) * model.matrix(fit))[, !is.na(coef(fit)), drop = FALSE]",
        "y <- sqrt(weights(fit)) * model.response(model.frame(fit))",
        "whitened <- lm(y ~ 0 + x)",
    ] * bool(fit.sample.weights)
    model = "whitened" if lines else "fit"
    return [*lines, f'covariance <- clubSandwich::vcovCR({model}, cluster = {clusters}, type = "CR2")']


def _generate_hac_meat_code(fit: Fit, format_column: Callable[[str], str]) -> list[str]:
    """Return statements that sum the products of the scores of one group, with Bartlett weights."""
    groups, time = fit.sample.groups, fit.sample.time
    lags = fit.covariance.resolve_lag_count(fit.sample)
    periods = (
        f"as.integer(factor(rank({format_column(time)})))" if time else "ave(unit, unit, FUN = seq_along)"
    )
    return [
        f"unit <- as.integer(factor({format_column(groups)}))" if groups else "unit <- 1",
        f"period <- {periods}",
        "cell <- paste(unit, period)",
        "scores <- rowsum(sandwich::estfun(fit), cell, reorder = FALSE)",
        "meat <- crossprod(scores)",
        f"for (lag in seq_len({lags})) {{",
        "  earlier <- match(paste(unit, period - lag)[!duplicated(cell)], rownames(scores))",
        "  later_scores <- scores[!is.na(earlier), , drop = FALSE]",
        "  products <- crossprod(later_scores, scores[na.omit(earlier), , drop = FALSE])",
        f"  meat <- meat + (1 - lag / {lags + 1}) * (products + t(products))",
        "}",
    ]
