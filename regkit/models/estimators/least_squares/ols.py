"""The least-squares solution of a model frame, with the checks of its size and numeric range."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from regkit.design import Design, ModelFrame
from regkit.design.row_validation import MAX_MAGNITUDE, build_out_of_range_error
from regkit.design.screening import build_advised_error
from regkit.limits import Limits, get_limits
from regkit.messages import Note, RegkitError, _
from regkit.models.estimators.least_squares.covariance import Covariance
from regkit.models.estimators.least_squares.residuals import compute_influence_scores
from regkit.solvers import Moments
from regkit.solvers.least_squares import REFINEMENT_TOLERANCE, LeastSquaresSolution, solve_least_squares
from regkit.solvers.threads import limit_blas_threads
from regkit.tables import Table
lazy from regkit.models.factorial import build_saturated_design_error, find_factorial_effects

# With more columns than rows, aliasing may still leave the rank below the row count. Above this excess, the
# model is rejected without computing the rank.
MAX_EXCESS_TERMS = 200
# The factorisation and the covariance hold about this many terms × terms matrices at once.
SQUARE_MATRIX_COUNT = 8


def validate_design_size(table: Table, design: Design, row_count: int, notes: Sequence[Note]) -> None:
    """Raise `RegkitError` if `design` is too wide for `row_count` rows of `table`, or for the limits."""
    coefficient_count = design.column_count + design.formula.intercept
    if coefficient_count > row_count + MAX_EXCESS_TERMS:
        raise _build_too_few_rows_error(table, design, row_count, notes)
    if coefficient_count > get_limits().least_squares_terms:
        message = _(
            "Least squares is limited to {limit} terms and this model has {count}. Use ridge, LASSO or PLS.",
            limit=get_limits().least_squares_terms,
            count=coefficient_count,
        )
        raise RegkitError(message, "too_many_terms")
    # A limit below the default already bounds the square matrices through `least_squares_terms`.
    max_cells = max(get_limits().cells, Limits().cells)
    matrix_cells = 0 if table.is_large else row_count * design.column_count
    # A block of up to 4 rows per term is copied twice: centred, then in orthonormal coordinates.
    block_cells = min(row_count, 4 * coefficient_count) * coefficient_count
    cells = matrix_cells + 2 * block_cells + SQUARE_MATRIX_COUNT * coefficient_count**2
    if matrix_cells <= max_cells < cells:
        message = _(
            "Least squares on {rows} rows and {count} terms would hold {cells} cells in memory, past the "
            "limit of {limit}. Use fewer terms or levels, or use ridge, LASSO or PLS.",
            rows=row_count,
            count=coefficient_count,
            cells=cells,
            limit=max_cells,
        )
        raise RegkitError(message, "too_many_terms")


def compute_valid_moments(model_frame: ModelFrame, covariance: Covariance) -> Moments:
    """Return the moments of `model_frame`, or raise `RegkitError` if its size or values prevent a fit."""
    design = model_frame.design
    validate_design_size(model_frame.source_table, design, model_frame.n, model_frame.notes)
    covariance.validate_rows(model_frame)
    with np.errstate(over="ignore", invalid="ignore"):
        moments = model_frame.compute_moments()
    magnitudes = np.abs(moments.mean) + np.sqrt(moments.cross_products.diagonal())
    for column_index, magnitude in enumerate(magnitudes.tolist()):
        if magnitude and not 1 / MAX_MAGNITUDE <= magnitude < MAX_MAGNITUDE:
            raise build_out_of_range_error([*design.names, design.response][column_index])
    return moments


@limit_blas_threads()
def solve_model_frame(
    model_frame: ModelFrame, covariance: Covariance
) -> tuple[ModelFrame, Moments, LeastSquaresSolution]:
    """Return `model_frame` with its influential rows kept for display, its moments and their solution."""
    design, moments = model_frame.design, compute_valid_moments(model_frame, covariance)
    reduce = partial(model_frame.reduce, min_rows=model_frame.min_factorization_rows)
    # The conversion of centred powers to plain powers magnifies any error.
    tolerance = 0.0 if design.states else REFINEMENT_TOLERANCE
    solution = solve_least_squares(moments, design.formula.intercept, reduce, tolerance=tolerance)
    if solution.rank >= model_frame.n:
        if effects := find_factorial_effects(model_frame):
            raise build_saturated_design_error(effects)
        raise _build_too_few_rows_error(model_frame.source_table, design, model_frame.n, model_frame.notes)
    if not solution.rank:
        raise RegkitError(_("The model has no intercept, and its predictors are zero in every row."))
    model_frame = model_frame.with_display_scores(
        partial(compute_influence_scores, solution, model_frame.n - solution.rank)
    )
    return model_frame, moments, solution


def _build_too_few_rows_error(
    table: Table, design: Design, row_count: int, notes: Sequence[Note]
) -> RegkitError:
    coefficient_count = design.column_count + design.formula.intercept
    dropped_rows_note = next((note for note in notes if note.code == "left_out"), None)
    if dropped_rows_note and table.row_count > coefficient_count:
        message = _(
            "Only {rows} rows remain for {count} coefficients, and least squares needs more. {cause} Leave "
            "out the columns that cost the most rows.",
            rows=row_count,
            count=coefficient_count,
            cause=dropped_rows_note.message,
        )
        return build_advised_error(message, notes, "too_few_complete_rows")
    message = _(
        "Least squares needs more rows than coefficients, but has {rows} rows for {count} coefficients. "
        "Choose fewer predictors, or use ridge, LASSO or PLS.",
        rows=row_count,
        count=coefficient_count,
    )
    return RegkitError(message, "too_many_terms")
