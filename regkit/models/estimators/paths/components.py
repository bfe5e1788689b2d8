"""The path of principal components regression and partial least squares."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regkit.messages import Message, Note, RegkitError, _, ngettext
from regkit.models.estimators.paths.path import Path
from regkit.models.estimators.paths.tuned_path import TuningChoice
from regkit.solvers import Array
from regkit.solvers.paths.complexity import compute_pls_degrees_of_freedom
from regkit.solvers.paths.methods import GRID_SIZE, ComponentMethod
from regkit.solvers.threads import limit_blas_threads


@dataclass(frozen=True, eq=False)
class _ComponentDecomposition:
    """The arrays that define the components, with one row for each component."""

    # The scores are the centred predictors, in the data's units, multiplied by these rotations.
    rotations: Array
    loadings: Array
    weights: Array
    x_variance_ratio: Array
    y_variance_ratio: Array


class ComponentPath(Path):
    """PCR or PLS models over an increasing number of components."""

    parameter = "components"
    # The `components` option: the maximum number of components requested.
    requested_components: int | None = None

    @cached_property
    def _decomposition(self) -> _ComponentDecomposition:
        method, problem = self.tuned.method, self.tuned.problem
        assert isinstance(method, ComponentMethod)
        with limit_blas_threads():
            space, directions, weights = method.extract_components(problem, len(self.values))
            loadings, y_variance_ratio = directions @ space.gram, (directions @ space.c) ** 2
            x_variance_ratio = (loadings**2).sum(axis=1) / space.gram.trace()
            # As in R's pls, a score is the deflated predictors times a weight vector of length 1.
            lengths = (directions * weights).sum(axis=1, keepdims=True)
            column_scales = method.compute_column_scales(problem)
            inverse_scales = np.divide(
                1.0, column_scales, np.zeros(len(column_scales)), where=column_scales > 0
            )
            rotations = space.expand_coordinates(directions / lengths) * problem.scaling.inverse_scale[:-1]
            loadings, weights = (
                space.expand_coordinates(loadings * lengths) * inverse_scales,
                space.expand_coordinates(weights) * inverse_scales,
            )
        if not method.standardize:
            rotations *= problem.scaling.scale[:-1].max()
        if method.name == "pcr":
            # An eigenvector's sign is arbitrary: make its largest loading positive.
            signs = np.sign(np.take_along_axis(loadings, np.abs(loadings).argmax(axis=1)[:, None], axis=1))
            rotations, loadings, weights = rotations * signs, loadings * signs, weights * signs
        return _ComponentDecomposition(rotations, loadings, weights, x_variance_ratio, y_variance_ratio)

    @cached_property
    def variance_explained(self) -> pd.DataFrame:
        """The fraction of the variance of the predictors (`x`) and the response (`y`) in each component."""
        x, y = self._decomposition.x_variance_ratio, self._decomposition.y_variance_ratio
        return pd.DataFrame(
            {"x": x, "y": y, "x_cumulative": x.cumsum(), "y_cumulative": y.cumsum()}, self.values
        )

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """The loadings, with one row for each term and one column for each component."""
        return pd.DataFrame(
            self._decomposition.loadings.T, pd.Index(self.design.names, name="term"), self.values
        )

    def scores(self, components: int | None = None) -> pd.DataFrame:
        """Compute the component scores of the training rows.

        Parameters
        ----------
        components : int or None
            The number of leading components. None means all.

        Returns
        -------
        DataFrame
            One row for each row used, under the data's index, and one column for each component.
        """
        component_count = len(self.values) if components is None else self._validate_value(components)
        scaling, rotations = self.tuned.solution.scaling, self._decomposition.rotations[:component_count].T
        block_scores = self.sample.rows.reduce(
            lambda block: [((block.x - scaling.origin[:-1]) - scaling.offset[:-1]) @ rotations], list.__add__
        )
        return pd.DataFrame(np.vstack(block_scores), self.sample.index, self.values[:component_count])

    def vip(self, value: TuningChoice = None) -> pd.Series:
        """Compute the variable importance in projection (VIP).

        Parameters
        ----------
        value : int, "best", "one_se" or None
            The number of components. None means "best".

        Returns
        -------
        Series
            Indexed by term. The squares average 1, so a value above 1 indicates above-average importance.
        """
        component_count = self.resolve_value(value)
        weights, y_variance_ratio = (
            self._decomposition.weights[:component_count],
            self._decomposition.y_variance_ratio[:component_count],
        )
        importance = np.sqrt(
            weights.shape[1] * (y_variance_ratio @ weights**2) / (y_variance_ratio.sum() or np.nan)
        )
        return pd.Series(importance, self.loadings.index, name="vip")

    def _validate_value(self, value: Any) -> int:
        if isinstance(value, bool) or value not in range(1, len(self.values) + 1):
            raise RegkitError(
                _("Choose a whole number of components from 1 to {most}.", most=len(self.values))
            )
        return int(value)

    def compute_complexity(self, step_index: int) -> dict[str, float]:
        return {}

    def compute_degrees_of_freedom(self, step_index: int) -> float:
        method, component_count = self.tuned.method, int(self.tuned.values[step_index])
        assert isinstance(method, ComponentMethod)
        if method.name == "pcr":
            return component_count
        return compute_pls_degrees_of_freedom(method, self.tuned.problem, component_count)

    def _build_grid_notes(self) -> list[Note]:
        validation, component_count = self.tuned.validation, len(self.values)
        max_components = min(self.split.column_count, self.sample.n - 1)
        if component_count < (self.requested_components or min(GRID_SIZE, max_components)):
            message = ngettext(
                "The path stops at {n} component: the predictors hold nothing more to extract.",
                "The path stops at {n} components: the predictors hold nothing more to extract.",
                component_count,
            )
            return [Note(message, "rank")]
        if (
            validation
            and 1 < component_count < max_components
            and validation.best_index == component_count - 1
        ):
            message = _("The best number of components is the largest one tried, so more may predict better.")
            return [Note(message, "grid_edge", warning=True)]
        return []

    def format_value(self, value: Any) -> Message:
        return ngettext("{n} component", "{n} components", value)
