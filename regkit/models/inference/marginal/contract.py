"""What marginal effects need from a model."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from regkit.design import ModelFrame
from regkit.models.estimators.base import Estimator
from regkit.models.prediction.equation import Equation
from regkit.models.prediction.extrapolation import AliasRelations
from regkit.solvers import Array
lazy from regkit.models.inference.uncertainty import CoefficientUncertainty


@dataclass(frozen=True, eq=False)
class EffectInference:
    """The delta method for a `LinearPredictor`.

    A gradient is a row of derivatives with respect to `value_at_center`, then each slope. `gradient @
    coordinates` is the matching linear combination for `uncertainty`.
    """

    coordinates: Array
    uncertainty: CoefficientUncertainty
    level: float

    def test_gradients(self, gradients: Array, estimates: Array, other_errors: Array) -> dict[str, Array]:
        """Return the coefficient table's columns. `other_errors` are independent of the coefficients."""
        std_errors = np.hypot(self.uncertainty.compute_std_errors(gradients @ self.coordinates), other_errors)
        return self.uncertainty.compute_t_tests(estimates, std_errors, self.level, self.compute_df(gradients))

    def compute_df(self, gradients: Array) -> Array:
        return self.uncertainty.compute_df(gradients @ self.coordinates)

    def test_jointly(self, gradients: Array, estimates: Array) -> float:
        """Return the p-value of the F test that all `estimates` are zero. `gradients` may be dependent."""
        combinations = gradients @ self.coordinates
        norms = np.linalg.norm(combinations, axis=1)
        norms[norms == 0] = 1
        left, singular_values, directions = np.linalg.svd(combinations / norms[:, None], full_matrices=False)
        rank = np.count_nonzero(singular_values > 1e-7)
        differences = (estimates / norms) @ left[:, :rank] / singular_values[:rank]
        return self.uncertainty.test_directions(directions[:rank], differences).p_value


class EffectModel(Protocol):
    """The part of `Model` that marginal effects read."""

    @property
    def estimator(self) -> Estimator: ...
    @property
    def sample(self) -> ModelFrame: ...
    @property
    def equation(self) -> Equation: ...
    @property
    def linearized(self) -> EffectModel: ...

    def build_aliases(self) -> AliasRelations | None: ...
    def build_effect_inference(self) -> EffectInference | None: ...
    def compute_fitted_values(self) -> Array: ...
    def compute_smearing_residuals(self) -> Array: ...
