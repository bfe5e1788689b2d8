"""Least squares on multiply imputed rows, pooled by Rubin's rules."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from regkit.design import ModelFrame
from regkit.design.formula import get_variable_columns
from regkit.design.transforms import MissingIndicator
from regkit.design.values import Mask
from regkit.messages import Message, Note, RegkitError, _
from regkit.models.estimators.least_squares.covariance import Covariance
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.inference.uncertainty import CoefficientUncertainty
from regkit.progress import report_progress
from regkit.solvers import Array, Moments
from regkit.solvers.chained_equations import TooFewObservedError, draw_imputations
from regkit.solvers.least_squares import solve_least_squares
from regkit.solvers.threads import limit_blas_threads

IMPUTATION_COUNT, REDUCED_IMPUTATION_COUNT = 50, 20
# Past this product of rows and squared columns, the count is reduced.
MAX_FULL_COUNT_WORK = 10_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledUncertainty(CoefficientUncertainty):
    """Rubin's total covariance, with Barnard and Rubin's (1999) degrees of freedom."""

    # The part of `covariance` that comes from the differences between imputations: (1 + 1/m) B.
    between: Array
    imputation_count: int
    # The uncertainty of one completed table, which gives the complete-data degrees of freedom.
    complete: CoefficientUncertainty

    def compute_between_shares(self, combinations: Array) -> Array:
        """Return λ, the share of the variance of each row of `combinations` that imputation causes."""
        with np.errstate(invalid="ignore", divide="ignore"):
            directions = combinations / np.linalg.norm(combinations, axis=1, keepdims=True)
            between, total = (
                np.sum(directions @ matrix * directions, axis=1) for matrix in (self.between, self.covariance)
            )
            return np.asarray(np.nan_to_num(between / total).clip(0, 1 - 1e-9))

    def _pool_df(self, shares: Array, complete_df: Array | float) -> Array:
        observed_df = (complete_df + 1) / (complete_df + 3) * complete_df * (1 - shares)
        return 1 / (shares**2 / (self.imputation_count - 1) + 1 / observed_df)

    def compute_df(self, combinations: Array) -> Array:
        return self._pool_df(
            self.compute_between_shares(combinations), self.complete.compute_df(combinations)
        )

    def compute_missing_information(self, combinations: Array) -> Array:
        """Return the fraction of missing information of each row of `combinations`."""
        shares = self.compute_between_shares(combinations)
        return shares + (1 - shares) * 2 / (self.compute_df(combinations) + 3)

    def scale_wald_statistic(self, wald: float, directions: Array) -> tuple[float, float]:
        f, df = self.complete.scale_wald_statistic(wald, directions)
        if not len(directions):
            return f, df
        return f, float(self._pool_df(self.compute_between_shares(directions).mean(keepdims=True), df)[0])


class PooledFit(Fit):
    """A fit with `missing="impute_multiple"`.

    Estimates, tests and sums of squares are pooled. Row-level output describes the first completed table.
    """

    def __init__(self, first: Fit, fits: Iterator[Fit], imputation_count: int) -> None:
        """Pool `first` with the other `fits`, in the orthonormal coordinates of `first`."""
        base, self.imputation_count = first.solution, imputation_count
        effects, within, rss = [first.effects], first.uncertainty.covariance.copy(), base.rss
        for fit in fits:
            basis_change = _compute_basis_change(fit, first)
            effects.append(basis_change @ fit.effects)
            within += basis_change @ fit.uncertainty.covariance @ basis_change.T
            rss += fit.solution.rss
        pooled_effects = np.mean(effects, axis=0)
        solution = replace(
            base,
            slopes=base.whitener @ pooled_effects,
            value_at_center=pooled_effects[0] / base.total_weight**0.5 if base.intercept else 0.0,
            rss=rss / imputation_count,
        )
        super().__init__(
            first.estimator,
            first.sample,
            first.moments,
            solution,
            first.covariance,
            first.level,
            first.selected,
        )
        between = (1 + 1 / imputation_count) * np.atleast_2d(np.cov(effects, rowvar=False))
        complete = first.uncertainty
        self.explained_sum_sq = first.explained_sum_sq + base.rss - solution.rss
        self.uncertainty: PooledUncertainty = PooledUncertainty(
            within / imputation_count + between,
            complete.df,
            complete.undefined_directions,
            complete.is_exact,
            complete.min_variance,
            between=between,
            imputation_count=imputation_count,
            complete=complete,
        )

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The columns of `Fit.coefficients`, and each estimate's fraction of `missing_information`."""
        table = super().coefficients
        fractions = self.uncertainty.compute_missing_information(self.coefficient_combinations)
        return table.assign(missing_information=np.where(table["std_error"].isna(), np.nan, fractions))

    @cached_property
    def statistics(self) -> dict[str, float]:
        """The statistics of `Fit`, without those of the likelihood, which imputations do not share."""
        return {**super().statistics, **dict.fromkeys(("log_likelihood", "aic", "bic"), np.nan)}

    @cached_property
    def alone(self) -> pd.DataFrame:
        """The unadjusted estimates in the first completed table, whose tests would be too confident."""
        table = super().alone
        return table[["estimate"]].reindex(columns=table.columns)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        message = _(
            "The imputations treat rows as independent. If missing values resemble those of their group or "
            "period, the estimates can be biased."
        )
        return (*super().notes, *[Note(message, "imputed_structure", True)] * bool(self.sample.key_labels))

    def describe_fit(self) -> list[Message]:
        *lines, errors = super().describe_fit()
        return [
            *lines,
            _("{errors} Pooled over {count} imputations.", errors=errors, count=self.imputation_count),
        ]


def _compute_basis_change(fit: Fit, base_fit: Fit) -> Array:
    """Return the matrix that maps the orthonormal coordinates of `fit` to those of `base_fit`."""
    solution, base = fit.solution, base_fit.solution
    if (differs := solution.independent_mask != base.independent_mask).any():
        raise RegkitError(
            _(
                "{name} is nearly determined by the other terms, which defeats multiple imputation. "
                "Remove it.",
                name=fit.design.names[differs.argmax()],
            )
        )
    intercept_row = solution.evaluate_rows(base.centre[None])[1] * base.total_weight**0.5
    return np.vstack(
        [intercept_row[: base.intercept], base.r_factor @ solution.whitener[base.independent_mask]]
    )


def _find_missing_cells(model_frame: ModelFrame) -> Mask:
    """Return the mask of the cells of the design matrix that are computed from a missing value."""
    design, frame = model_frame.design, model_frame.frame
    row_masks = {name: frame[name].isna().to_numpy() for name in design.incomplete_columns}
    mask = np.zeros(model_frame.rows.x.shape, dtype=bool)
    for term, span in zip(design.formula.terms, design.term_columns.values(), strict=True):
        names = {
            name for v in term if not isinstance(v, MissingIndicator) for name in get_variable_columns(v)
        }
        for name in names & row_masks.keys():
            mask[row_masks[name], span.start : span.stop] = True
    return mask


def _iter_completed_frames(
    model_frame: ModelFrame, count: int, seed: int
) -> Iterator[tuple[ModelFrame, Moments]]:
    """Yield `count` completions of `model_frame`, each with its moments.

    Each matrix column is imputed as a variable of its own, powers and products included, which preserves
    their covariances with the response (von Hippel 2009).
    """
    rows, missing_mask = model_frame.rows, _find_missing_cells(model_frame)
    z = np.column_stack([rows.x, rows.y, *([] if rows.weights is None else [rows.weights])])
    padded_mask = np.pad(missing_mask, ((0, 0), (0, z.shape[1] - rows.x.shape[1])))
    missing_cells = np.nonzero(missing_mask)
    try:
        for index, draws in enumerate(draw_imputations(z, padded_mask, count, np.random.default_rng(seed))):
            report_progress(index, count)
            x = rows.x.copy(order="K")
            x[missing_cells] = draws
            completed_frame = replace(model_frame, rows=replace(rows, x=x))
            yield completed_frame, completed_frame.compute_moments()
    except TooFewObservedError as error:
        message = _(
            "{name} has too few observed values for multiple imputation from {count} terms. Remove it, or "
            "use {option}.",
            name=model_frame.design.names[error.column_index],
            count=rows.x.shape[1],
            option='missing="impute_mean"',
        )
        raise RegkitError(message, "imputable") from error


@limit_blas_threads()
def pool_imputed_fits(filled_fit: Fit, covariance: Covariance, seed: int) -> PooledFit:
    """Impute the rows of `filled_fit`, in which missing values are means, and pool the fits of the draws."""
    model_frame = filled_fit.sample
    is_large = model_frame.n * model_frame.design.column_count**2 > MAX_FULL_COUNT_WORK
    count = REDUCED_IMPUTATION_COUNT if is_large else IMPUTATION_COUNT
    completions = _iter_completed_frames(model_frame, count, seed)

    def fit_completion(completed_frame: ModelFrame, moments: Moments, kind: Covariance) -> Fit:
        intercept = model_frame.design.formula.intercept
        solution = solve_least_squares(moments, intercept, completed_frame.reduce, refine=False)
        return Fit(
            filled_fit.estimator,
            completed_frame,
            moments,
            solution,
            kind,
            filled_fit.level,
            filled_fit.selected,
        )

    first = fit_completion(*next(completions), covariance)
    return PooledFit(
        first, (fit_completion(*completion, first.covariance) for completion in completions), count
    )
