"""The path of ridge, the LASSO and the elastic net."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from regkit.design import ModelFrame
from regkit.messages import Message, Note, RegkitError, _, ngettext
from regkit.models.estimators.options import Number
from regkit.models.estimators.paths.path import Path
from regkit.models.estimators.paths.stability import compute_selection_frequency
from regkit.models.estimators.paths.tuned_path import TuningChoice
from regkit.progress import track_stage
from regkit.progress_bar import show_progress_bar
from regkit.solvers import Array
from regkit.solvers.paths.complexity import compute_hat_spectrum
from regkit.solvers.paths.methods import PenalizedMethod
from regkit.solvers.threads import limit_blas_threads

MAX_PENALTIES = 1_000


@dataclass(frozen=True)
class PenaltyEquivalents:
    """One penalty in other parameterisations, for predictors scaled as they are in the path."""

    # scikit-learn's Ridge(alpha), Lasso(alpha) or ElasticNet(alpha, l1_ratio).
    alpha: float
    l1_ratio: float
    # The textbook objective, RSS + r_l1 Σ|b| + r_l2 Σ b².
    r_l1: float
    r_l2: float


class PenalizedPath(Path):
    """Ridge, LASSO or elastic net models over a decreasing grid of penalties."""

    parameter = "penalty"
    # Whether the penalty is a mixture of the L1 and L2 norms, which other tools can reproduce.
    is_elastic_net = True

    @property
    def penalty(self) -> PenalizedMethod:
        assert isinstance(self.tuned.method, PenalizedMethod)
        return self.tuned.method

    @property
    def l1_ratio(self) -> float:
        return self.penalty.l1_ratio

    @cached_property
    @show_progress_bar()
    def relaxed(self) -> PenalizedPath:
        """The path at the same penalties, with the selected terms refitted by least squares in every fold."""
        self._require_l1_penalty()
        return self if self.penalty.relaxed else self._fit_variant(self.tuned.values, relaxed=True)

    @cached_property
    def degrees_of_freedom(self) -> pd.Series:
        """The trace of the hat matrix, excluding the intercept. For the LASSO, the number of selected
        terms.
        """
        return pd.Series(
            [self.compute_complexity(step_index)["df"] for step_index in range(len(self.values))],
            self.values,
            name="df",
        )

    @cached_property
    def entry_order(self) -> pd.DataFrame:
        """One row for each term that enters the path, in entry order: `order`, and its `penalty`
        within 1%.
        """
        self._require_l1_penalty()
        tuned, lasso = self.tuned, replace(self.penalty, relaxed=False)
        with limit_blas_threads():
            max_penalty = lasso.build_grid(tuned.problem)[0]
            min_penalty = min(max(tuned.values[-1], max_penalty * 1e-10), max_penalty)
            fine_grid = np.geomspace(
                max_penalty, min_penalty, 2 + int(100 * np.log(max_penalty / min_penalty))
            )
            solution = lasso.solve_path(tuned.problem, fine_grid)
        columns = np.arange(self.split.column_count)[solution.columns]
        magnitudes = np.abs(solution.slopes) * solution.scaling.std[columns]
        entry_indices = (magnitudes > 0).argmax(axis=0)
        entry_magnitudes = magnitudes[entry_indices, np.arange(len(columns))]
        order = [k for k in np.lexsort((-entry_magnitudes, entry_indices)) if entry_magnitudes[k] > 0]
        penalties = np.where(
            np.isin(columns, lasso.unpenalized_columns), np.inf, fine_grid[np.maximum(entry_indices - 1, 0)]
        )
        terms = pd.Index([self.design.names[columns[k]] for k in order], name="term")
        return pd.DataFrame({"order": np.arange(1, len(order) + 1), "penalty": penalties[order]}, terms)

    def equivalents(self, value: TuningChoice = None) -> PenaltyEquivalents:
        """Convert a penalty to scikit-learn's and the textbook's parameterisations.

        With weights, RSS is Σ w e², and scikit-learn takes the weights as `sample_weight`.

        Parameters
        ----------
        value : float, "best", "one_se" or None
            The penalty. None means "best".

        Returns
        -------
        PenaltyEquivalents
            scikit-learn's `alpha` and `l1_ratio`, and the textbook's `r_l1` and `r_l2`.
        """
        penalty, total_weight = self.resolve_value(value), float(self.split.fold_weights.sum())
        l1 = penalty * self.l1_ratio
        l2 = penalty * (1 - self.l1_ratio) / float(self.tuned.solution.scaling.scale[-1])
        if not self.l1_ratio:
            return PenaltyEquivalents(total_weight * l2, 0.0, 0.0, total_weight * l2)
        return PenaltyEquivalents(
            l1 + l2, l1 / (l1 + l2) if penalty else self.l1_ratio, 2 * total_weight * l1, total_weight * l2
        )

    @show_progress_bar()
    def with_l1_ratio(self, l1_ratio: float) -> PenalizedPath:
        """Fit the path for another L1 ratio on the same folds.

        Parameters
        ----------
        l1_ratio : float
            From 0 (ridge) to 1 (LASSO).

        Returns
        -------
        PenalizedPath
            The path on the default penalty grid for `l1_ratio`.
        """
        return self._fit_variant(None, l1_ratio=_validate_l1_ratio(l1_ratio), relaxed=False)

    @show_progress_bar()
    def compare_l1_ratios(
        self, l1_ratios: Iterable[float] = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
    ) -> pd.DataFrame:
        """Cross-validate several L1 ratios on the same folds.

        Parameters
        ----------
        l1_ratios : iterable of float
            Each from 0 (ridge) to 1 (LASSO).

        Returns
        -------
        DataFrame
            Indexed by `l1_ratio`: the best `penalty`, and that model's row of `errors`.
        """
        if not self.tuned.validation:
            raise RegkitError(_("Comparing mixtures needs cross-validation."))
        ratios = sorted(
            {_validate_l1_ratio(r) for r in (l1_ratios if isinstance(l1_ratios, Iterable) else [l1_ratios])}
        )
        rows = []
        for ratio_index, ratio in enumerate(ratios):
            with track_stage(ratio_index, len(ratios)):
                path = self.with_l1_ratio(ratio)
            rows.append(path.errors.loc[[path.best]].reset_index())
        return pd.concat(rows or [self.errors[:0].reset_index()]).set_axis(pd.Index(ratios, name="l1_ratio"))

    @show_progress_bar()
    def stability(self, value: TuningChoice = None, subsamples: int = 100) -> pd.DataFrame:
        """Compute how often each term is selected on random half-samples.

        Parameters
        ----------
        value : float, "best", "one_se" or None
            The penalty. None means "best".
        subsamples : int
            The number of half-samples, from 2 to 1,000.

        Returns
        -------
        DataFrame
            Indexed by term: `frequency`, `kept`, `stand_ins` and `with_stand_ins`. See
            `compute_selection_frequency`.
        """
        self._require_l1_penalty()
        return compute_selection_frequency(self.at(value), subsamples)

    def _require_l1_penalty(self) -> None:
        if not self.l1_ratio:
            raise RegkitError(_("Ridge keeps every term. Use the LASSO or the elastic net to select some."))

    @cached_property
    def _spectrum_cache(self) -> dict[bytes, tuple[int, Array]]:
        return {}

    def compute_complexity(self, step_index: int) -> dict[str, float]:
        tuned = self.tuned
        active_columns = np.flatnonzero(
            tuned.solution.scaling.scale[:-1]
            if self.penalty.is_linear_smoother
            else tuned.solution.to_dense(step_index)
        )
        # The active columns of a LASSO solution are linearly independent.
        if self.l1_ratio == 1 or not len(active_columns):
            return {"df": float(len(active_columns))}
        if (cache_key := active_columns.tobytes()) not in self._spectrum_cache:
            self._spectrum_cache[cache_key] = compute_hat_spectrum(
                self.penalty, tuned.problem, active_columns
            )
        unpenalized_rank, eigenvalues = self._spectrum_cache[cache_key]
        shift = tuned.values[step_index] * (1 - self.l1_ratio) * tuned.solution.scaling.inverse_scale[-1]
        return {
            "df": unpenalized_rank
            + float(np.sum(eigenvalues / (eigenvalues + shift * (not self.penalty.relaxed))))
        }

    def _validate_value(self, value: Any) -> float:
        return float(validate_penalties(value, self.sample)[0])

    def _build_grid_notes(self) -> list[Note]:
        validation, last_index = self.tuned.validation, len(self.values) - 1
        if (
            validation
            and last_index
            and validation.best_index == last_index
            and self.tuned.values[last_index] > 0
        ):
            message = _("The best penalty is the smallest one tried, so a smaller one may predict better.")
            if not validation.is_still_improving:
                message = _(
                    "The best penalty is the smallest one tried, but the error has levelled off there."
                )
            return [Note(message, "grid_edge", warning=validation.is_still_improving)]
        if (
            validation
            and last_index
            and validation.best_index == 0
            and self.error_columns["kept"][0] > len(self.penalty.unpenalized_columns)
        ):
            message = _("The best penalty is the largest one tried, so a larger one may predict better.")
            return [Note(message, "grid_edge", warning=True)]
        return []

    def build_model_notes(self, step_index: int) -> list[Note]:
        """Name the columns that would enter the model at `step_index` but for their sign constraint."""
        if not self.penalty.column_signs or self.penalty.relaxed:
            return []
        tuned = self.tuned
        columns = self.penalty.find_binding_columns(
            tuned.problem, tuned.solution.to_dense(step_index), tuned.values[step_index]
        )
        if not (names := [self.design.names[j] for j in columns]):
            return []
        message = ngettext(
            "{names} is held at 0 by its sign constraint: the data favour the opposite sign.",
            "{names} are held at 0 by their sign constraints: the data favour the opposite signs.",
            len(names),
            names=names,
        )
        return [Note(message, "sign_constraint")]

    def format_value(self, value: Any) -> Message:
        return _("λ = {penalty:4}", penalty=float(value))


def _validate_l1_ratio(l1_ratio: Any) -> float:
    return float(Number(0, 1).validate("l1_ratio", l1_ratio))


def validate_penalties(penalties: Any, model_frame: ModelFrame) -> Array:
    """Validate `penalties` and return the distinct values in decreasing order."""
    try:
        values = np.fromiter([penalties] if isinstance(penalties, Real | str) else penalties, float)
    except TypeError, ValueError, OverflowError:
        values = np.empty(0)
    if isinstance(penalties, str) or not len(values) or not (np.isfinite(values) & (values >= 0)).all():
        raise RegkitError(_("penalties must be one or more numbers, none of them negative."))
    if len(values) > MAX_PENALTIES:
        raise RegkitError(_("At most {limit} penalties can be tried at once.", limit=MAX_PENALTIES))
    if not values.all() and sum(model_frame.design.term_widths) >= model_frame.n:
        raise RegkitError(
            _("With a penalty of 0 there must be more rows than terms. Use positive penalties.")
        )
    return np.unique(values)[::-1].copy()
