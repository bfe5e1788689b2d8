"""The prediction function of a fitted model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from regkit.design import Block
from regkit.solvers import Array
from regkit.solvers.indicators import IndicatorMatrix


class Equation(ABC):
    """A function from rows of the formula's matrix to predictions. It need not be linear."""

    # A point inside the training data, with one value for each design column.
    centre: Array

    @abstractmethod
    def evaluate_centred(self, centred: Array) -> Array:
        """Return the prediction for each row of `centred`, which is the formula's matrix less `centre`."""

    def __call__(self, x: Array) -> Array:
        """Return the prediction for each row of `x`, which has shape (rows, design columns)."""
        return self.evaluate_centred(x - self.centre)

    def compute_effects(self, steps: Array) -> Array:
        """Return the change in the prediction when each column alone moves from `centre` by its step."""
        return self.evaluate_centred(np.diag(steps)) - self.evaluate_centred(np.zeros((1, len(steps))))

    @property
    @abstractmethod
    def slope_count(self) -> int:
        """The number of non-zero parameters other than the intercept, which ranks models by simplicity."""

    def compute_offsets(self, level_codes: NDArray[np.intp]) -> Array:
        """Return what absorbed factors add to the prediction of rows with `level_codes`, from a `Block`."""
        return np.zeros(len(level_codes))

    def compute_weighted_residuals(self, block: Block) -> Array:
        """Return the residuals of `block`, each multiplied by √weight."""
        y = block.y if block.absorbed is None else block.y - self.compute_offsets(block.absorbed)
        return block.apply_weights(y - self(block.x))


@dataclass(frozen=True, eq=False)
class LinearPredictor(Equation):
    """The function `value_at_center + (x − centre) @ slopes`.

    The centred form avoids the cancellation caused by an intercept far from the data, as with timestamps.
    """

    centre: Array
    value_at_center: float
    slopes: Array

    @property
    def intercept(self) -> float:
        return float(self.value_at_center - self.centre @ self.slopes)

    @property
    def slope_count(self) -> int:
        return int(np.count_nonzero(self.slopes))

    def evaluate_centred(self, centred: Array) -> Array:
        return self.value_at_center + centred @ self.slopes

    def __call__(self, x: Array) -> Array:
        if isinstance(x, IndicatorMatrix):
            return self.value_at_center + x.multiply_centred(self.centre, 0 * self.centre, self.slopes)
        return super().__call__(x)

    def compute_effects(self, steps: Array) -> Array:
        return self.slopes * steps


def evaluate_equations(equations: Sequence[Equation], x: Array) -> Array:
    """Return predictions of shape (equations, rows), in one matrix product if all equations are linear."""
    linear = [equation for equation in equations if isinstance(equation, LinearPredictor)]
    if len(linear) < len(equations):
        return np.array([equation(x) for equation in equations])
    centre = linear[0].centre
    predictions = np.array([equation.slopes for equation in linear]) @ (x - centre).T
    predictions += np.array([equation(centre) for equation in linear])[:, None]
    return predictions
