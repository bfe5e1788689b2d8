"""An MM fit, with the standard errors of Croux, Dhaene and Hoorelbeke (2003), as `lmrob` gives them."""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from regkit.design import ModelFrame
from regkit.messages import Message, Note, _, ngettext
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.m_estimation.fit import MFit
from regkit.solvers import Array
from regkit.solvers.robust import S_TUNING, compute_complement

# `lmrob`'s correction of R² for the bisquare at 95% efficiency (Renaud and Victoria-Feser, 2010).
R2_CORRECTION = 1.207617
MIN_ROWS_PER_COEFFICIENT = 5


class RobustFit(MFit):
    """An MM fit, as returned by `fit_robust`."""

    weight_power = 0.5
    independent_errors_label = _("Sandwich (MM)")

    def __init__(self, estimator: Estimator, model_frame: ModelFrame, level: float, seed: int) -> None:
        self._seed = seed
        super().__init__(estimator, model_frame, level)

    def _solve_problem(self) -> Array:
        self.robust_solution = self.problem.fit_robustly(self._seed)
        return self.robust_solution.coefficients

    @cached_property
    def observations(self) -> pd.DataFrame:
        """Fitted values, residuals, and each row's `robust_weight`, from 0 if it is rejected to 1."""
        fitted = self.compute_fitted_values()
        columns = {"fitted": fitted, "residual": self.sample.rows.y - fitted}
        return pd.DataFrame(columns | {"robust_weight": self.robust_solution.row_weights}, self.sample.index)

    @cached_property
    def outliers(self) -> pd.DataFrame:
        """The rows of `observations` whose weight is 0, the farthest first."""
        indices = np.flatnonzero(self.robust_solution.row_weights == 0)
        return self.observations.iloc[indices[np.argsort(-np.abs(self.scaled_residuals[indices]))]]

    def _compute_scores(self) -> Array:
        return self.scaled_residuals * self.robust_solution.row_weights

    def _compute_score_slopes(self) -> Array:
        weights = self.robust_solution.row_weights
        return cast("Array", (5 * weights - 4 * np.sqrt(weights)) * bool(self.robust_solution.scale))

    def _compute_independent_meat(self, score_slopes: Array) -> Array:
        """Return the meat, with the terms for the error in the S-estimate of the scale."""
        problem, scale, scores = self.problem, self.robust_solution.scale, self._compute_scores()
        meat = problem.compute_gram(scores**2)
        if not scale:
            return meat
        s_residuals = problem.y - problem.x @ self.robust_solution.s_coefficients
        complement = compute_complement(s_residuals, scale, S_TUNING)
        rho = 1 - complement * complement**2
        scale_gradient = (score_slopes * self.scaled_residuals) @ problem.x
        scale_gradient /= 6 * complement**2 @ (1 - complement) or np.inf
        cross_terms = np.outer(scale_gradient, (scores * rho) @ problem.x)
        meat += (rho @ rho - len(rho) / 4) * np.outer(scale_gradient, scale_gradient)
        eigenvalues, eigenvectors = np.linalg.eigh(meat - cross_terms - cross_terms.T)
        return np.asarray((eigenvectors * eigenvalues.clip(0)) @ eigenvectors.T)

    @cached_property
    def robust_r2(self) -> float:
        """R² with each row weighted by its robustness weight, as in `lmrob`."""
        rows, weights = self.sample.rows, self.robust_solution.row_weights
        fitted = self.observations["fitted"].to_numpy()
        weights = weights if rows.weights is None else weights * rows.weights
        centre = np.average(fitted, weights=weights) if self.design.formula.intercept else 0.0
        explained, unexplained = weights @ (fitted - centre) ** 2, weights @ (rows.y - fitted) ** 2
        return float(explained / (explained + R2_CORRECTION * unexplained or np.inf))

    @property
    def error_size(self) -> float:
        return float(self.robust_solution.scale * (self.sample.n / self.solution.total_weight) ** 0.5)

    def _compute_own_statistics(self) -> dict[str, float]:
        return {
            "robust_r2": self.robust_r2,
            "robust_scale": self.robust_solution.scale,
            "outlier_count": len(self.outliers),
        }

    def _generate_own_notes(self) -> Iterator[Note]:
        if not self.robust_solution.scale:
            message = _(
                "More than half of the rows lie exactly on the fit, so all the others count as outliers. If "
                "{response} often repeats one value, use least squares.",
                response=self.design.response,
            )
            yield Note(message, "zero_scale", warning=True)
        elif not self.robust_solution.converged:
            message = _("The robust fit did not converge. Try fewer terms, or another seed.")
            yield Note(message, "not_converged", warning=True)
        if self.sample.n < MIN_ROWS_PER_COEFFICIENT * self.solution.rank:
            message = _(
                "With fewer than {count} rows for each coefficient, a robust fit can reject sound rows, and "
                "its intervals tend to be too narrow.",
                count=MIN_ROWS_PER_COEFFICIENT,
            )
            yield Note(message, "few_rows", warning=True)

    def describe_quality(self) -> Message:
        n, outlier_count = self.sample.n, len(self.outliers)
        sentence = _(
            "For typical rows, the model explains {r2:%} of the variation in {response}, with errors of "
            "about {sigma}.",
            r2=self.robust_r2,
            response=self.design.response,
            sigma=self.error_size,
        )
        if not outlier_count:
            return _("{sentence} It rejects none of the {total} rows.", sentence=sentence, total=n)
        return ngettext(
            "{sentence} It rejects {n} row of {total} as too far from the others.",
            "{sentence} It rejects {n} rows of {total} as too far from the others.",
            outlier_count,
            sentence=sentence,
            total=n,
        )

    def compute_smearing_residuals(self) -> Array:
        """Return the residuals of the rows that are not rejected."""
        return self.scaled_residuals[self.robust_solution.row_weights > 0]
