"""Notes on the limits of a robust covariance for the rows and the design at hand."""

from collections.abc import Iterator

import numpy as np

from regkit.design import ModelFrame
from regkit.design.formula import get_variable_columns
from regkit.expressions import to_numbers
from regkit.messages import Note, _, ngettext
from regkit.models.estimators.least_squares.covariance import (
    MIN_RELIABLE_CLUSTERS,
    Covariance,
    find_date_columns,
)
from regkit.models.inference.linear_fit import LinearFit
from regkit.solvers.least_squares import LeastSquaresSolution
lazy from regkit.models.estimators.least_squares.clusters import compute_cluster_sums
lazy from regkit.models.estimators.least_squares.two_way import TwoWayUncertainty


def generate_covariance_notes(
    fit: LinearFit, covariance: Covariance, model_frame: ModelFrame, solution: LeastSquaresSolution
) -> Iterator[Note]:
    """Yield notes on undefined standard errors, on few clusters and on the order of the rows.

    The covariance was estimated from `model_frame` and `solution`.
    """
    if covariance.kind == "classical" or fit.is_exact:
        return
    yield from _describe_undefined_errors(fit, covariance)
    if covariance.kind == "cluster":
        yield from _describe_few_clusters(fit, model_frame, solution)
        if isinstance(fit.uncertainty, TwoWayUncertainty) and fit.uncertainty.was_repaired:
            message = _(
                "The two-way clustered covariance had negative variances, which were set to zero. Its "
                "standard errors are unreliable: compare them with those clustered by one column."
            )
            yield Note(message, "negative_variance", warning=True)
    elif covariance.kind in ("hac", "hac_rows"):
        yield from _describe_row_order(fit.sample, covariance)


def _describe_undefined_errors(fit: LinearFit, covariance: Covariance) -> Iterator[Note]:
    table = fit.coefficients
    undefined_mask = (table["std_error"].isna() & table["estimate"].notna()).to_numpy()
    if not undefined_mask.any():
        return
    cluster = covariance.get_cluster_column(fit.sample)
    unit = _("a single row") if cluster is None else _("a single value of {name}", name=cluster)
    message = ngettext(
        "No standard error can be given for {names}: it rests on {unit}, which leaves this covariance no "
        "scatter to measure.",
        "No standard error can be given for {names}: each rests on {unit}, which leaves this covariance no "
        "scatter to measure.",
        int(undefined_mask.sum()),
        names=table.index[undefined_mask].tolist(),
        unit=unit,
    )
    # The effects of the clusters themselves are controls, so that their missing errors are no warning.
    source_columns = {
        name
        for column_index in np.flatnonzero(undefined_mask[fit.solution.intercept :])
        for variable, _level in fit.design.columns[column_index]
        for name in get_variable_columns(variable)
    }
    yield Note(message, "no_variance", warning=source_columns != {cluster})


def _describe_few_clusters(
    fit: LinearFit, model_frame: ModelFrame, solution: LeastSquaresSolution
) -> Iterator[Note]:
    if (cluster_count := min(fit.clusters.values())) < MIN_RELIABLE_CLUSTERS:
        message = _(
            "With only {count} clusters, clustered intervals tend to be too narrow.", count=cluster_count
        )
        yield Note(message, "few_clusters", warning=True)
        return
    tested_mask = fit.coefficients["std_error"].notna().to_numpy(copy=True)
    tested_mask[0] &= not fit.solution.intercept
    combinations = fit.coefficient_combinations[tested_mask]
    directions = combinations / np.linalg.norm(combinations, axis=1, keepdims=True)
    sums = compute_cluster_sums(model_frame, solution, "clusters", directions)
    if names := fit.coefficients.index[tested_mask][
        sums.effective_counts < MIN_RELIABLE_CLUSTERS / 2
    ].tolist():
        message = _(
            "Few clusters bear on {names}, where clustered intervals tend to be too narrow. CR2 errors allow "
            "for this.",
            names=names,
        )
        yield Note(message, "few_clusters", warning=True)


def _describe_row_order(model_frame: ModelFrame, covariance: Covariance) -> Iterator[Note]:
    if covariance.kind == "hac" and (time := model_frame.time):
        if covariance.get_cluster_column(model_frame):
            message = _(
                "Several rows have the same {name}, so the Newey-West errors pool them (Driscoll-Kraay) and "
                "rest on {count} periods. If the rows repeat units, declare them as groups.",
                name=time,
                count=model_frame.time_count,
            )
            yield Note(message, "pooled_times", warning=model_frame.time_count < MIN_RELIABLE_CLUSTERS)
        elif not model_frame.groups and not _is_sorted(model_frame, time):
            message = _(
                "The rows are not in the order of {name}, so the Newey-West errors take them in that order.",
                name=time,
            )
            yield Note(message, "time_order")
        return
    date_columns = [model_frame.time] if model_frame.time else find_date_columns(model_frame.table)
    if date_columns and not any(_is_sorted(model_frame, name) for name in date_columns):
        message = _(
            "The Newey-West errors take the rows in the table's order, which is not that of {names:or}. "
            "Declare the time column if they should follow it.",
            names=date_columns,
        )
        yield Note(message, "row_order", warning=True)


def _is_sorted(model_frame: ModelFrame, name: str) -> bool:
    """Return whether the used rows are in increasing or decreasing order of the column `name`."""
    times = model_frame.rows.times if name == model_frame.time else None
    values = to_numbers(model_frame.table.frame[name])[model_frame.used_mask] if times is None else times
    differences = np.diff(values[np.isfinite(values)])
    return bool((differences >= 0).all() or (differences <= 0).all())
