"""Back-transform a transformed response, such as log(price), to its original units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from regkit.design import ModelFrame
from regkit.expressions import (
    Binary,
    Call,
    Expression,
    Unary,
    evaluate_expression,
    find_columns,
    format_expression,
)
from regkit.solvers import Array

SMEARING_POINTS = 100
_LOG_BASE_FACTORS = {"log": 1.0, "log1p": 1.0, "log10": float(np.log(10))}

InverseFunction = Callable[[Array], Array]


def _invert_power(power: float, z: Array) -> Array:
    """Invert y ** `power`, clipping `z` to the range of that function so that bounds stay ordered."""
    if power > 0 and power % 2 == 1:
        return np.sign(z) * np.abs(z) ** (1 / power)
    return np.maximum(z, 0) ** (1 / power)


_INVERSE_FUNCTIONS: dict[str, InverseFunction] = {
    "log": np.exp,
    "log10": partial(np.power, 10.0),
    "log1p": np.expm1,
    "sqrt": partial(_invert_power, 0.5),
    "exp": lambda z: np.log(np.maximum(z, 0)),
}


@dataclass(frozen=True, eq=False)
class ResponseScale:
    """The inverse of the response's transformation.

    `base_expression` remains after every invertible operation is removed. It is usually a column.
    """

    base_expression: Expression
    # (name, inverse) pairs, outermost first. Arithmetic with a constant is named "linear".
    inverse_steps: tuple[tuple[str, InverseFunction], ...]

    @classmethod
    def from_expression(cls, response: Expression, positive: bool = True) -> ResponseScale:
        """Decompose `response`. Even powers and reciprocals are invertible only if `positive` is true."""
        steps = []
        while inversion := _invert_outer_operation(response, positive):
            name, inverse, response = inversion
            steps += [(name, inverse)] * (name != "I")
        return cls(response, tuple(steps))

    @classmethod
    def from_model_frame(cls, model_frame: ModelFrame) -> ResponseScale:
        return cls.from_expression(
            model_frame.design.formula.response, has_nonnegative_power_bases(model_frame)
        )

    @property
    def base_label(self) -> str:
        return format_expression(self.base_expression, str)

    @property
    def is_nonlinear(self) -> bool:
        """Whether the transformation is nonlinear, so that the back-transformed mean and median differ."""
        return any(name != "linear" for name, _inverse in self.inverse_steps)

    def compute_log_jacobian(self, z: Array) -> Array:
        """Return the log absolute derivative of `invert_values` at `z`.

        The result is NaN where the derivative is undefined, as for a square root at zero.
        """
        step_size = 1e-6 * np.maximum(np.abs(z), 1e-3 * np.abs(z).max())
        with np.errstate(all="ignore"):
            fine_estimate, coarse_estimate = (
                np.log(np.abs(self.invert_values(z + h) - self.invert_values(z - h)) / (2 * h))
                for h in (step_size, 2 * step_size)
            )
            return np.where(np.abs(fine_estimate - coarse_estimate) < 1e-3, fine_estimate, np.nan)

    def invert_values(self, z: Array) -> Array:
        with np.errstate(all="ignore"):
            for _name, inverse in self.inverse_steps:
                z = inverse(z)
        return z

    def invert_bounds(self, low: Array, high: Array) -> tuple[Array, Array]:
        endpoints = self.invert_values(low), self.invert_values(high)
        return np.minimum(*endpoints), np.maximum(*endpoints)

    def compute_smearing_errors(self, residuals: Array, scalable: bool = False) -> Array:
        """Compress `residuals` to a few equiprobable errors with the same smearing estimate (Duan 1983).

        With `scalable`, the errors remain valid when multiplied by a row's error scale.
        """
        names = [name for name, _inverse in self.inverse_steps]
        nonlinear_names = [name for name in names if name != "linear"]
        if not nonlinear_names:
            return np.zeros(1)
        if nonlinear_names == ["sqrt"]:
            return cast("Array", residuals.mean() + np.array([-1, 1]) * residuals.std())
        if nonlinear_names == names[:1] and names[0] in _LOG_BASE_FACTORS and not scalable:
            rate, max_residual = _LOG_BASE_FACTORS[names[0]], residuals.max()
            return np.array(
                [max_residual + np.log(np.mean(np.exp(rate * (residuals - max_residual)))) / rate]
            )
        # The means of equal-sized bins of the sorted residuals.
        n, bin_count = len(residuals), min(len(residuals), SMEARING_POINTS)
        cumulative_sums = np.interp(
            np.linspace(0, n, bin_count + 1), np.arange(n + 1), np.append(0, np.sort(residuals).cumsum())
        )
        return cast("Array", np.diff(cumulative_sums) * bin_count / n)

    def estimate_mean(self, prediction: Array, smearing: Array, error_scale: Array | float = 1.0) -> Array:
        """Return the smearing estimate of the mean in original units.

        The result is NaN where an error maps to infinity, as can happen with a reciprocal.
        """
        with np.errstate(all="ignore"):
            total = sum(self.invert_values(prediction + error * error_scale) for error in smearing)
            return np.where(np.isfinite(total), total / len(smearing), np.nan)


def has_nonnegative_power_bases(model_frame: ModelFrame) -> bool:
    """Return whether every base of a power in the response is non-negative in the rows used."""
    base = model_frame.design.formula.response
    while (inversion := _invert_outer_operation(base, True)) is not None:
        name, _inverse, base = inversion
        if (
            name == "power"
            and evaluate_expression(base, model_frame.table.frame)[model_frame.used_mask].min() < 0
        ):
            return False
    return True


def _invert_outer_operation(
    node: Expression, positive: bool
) -> tuple[str, InverseFunction, Expression] | None:
    """Return the name, inverse and operand of the outermost operation of `node`; None if not invertible."""
    match node:
        case Call("I", operand):
            return "I", np.positive, operand
        case Call(function, operand) if function in _INVERSE_FUNCTIONS:
            return function, _INVERSE_FUNCTIONS[function], operand
        case Unary("-", operand):
            return "linear", np.negative, operand
        case Binary(operator, left, right) if bool(find_columns(left)) != bool(find_columns(right)):
            is_response_left = bool(find_columns(left))
            if operator not in ("+", "-", "*", "/", "^"):
                return None
            c = float(evaluate_expression(right if is_response_left else left, pd.DataFrame(index=[0]))[0])
            inversion = _invert_arithmetic(operator, c, is_response_left, positive)
            return inversion and (*inversion, left if is_response_left else right)
    return None


def _invert_arithmetic(
    operator: str, c: float, is_response_left: bool, positive: bool
) -> tuple[str, InverseFunction] | None:
    """Return the name and inverse of `y operator c` if `is_response_left`, else of `c operator y`."""
    if operator == "+":
        return "linear", lambda z: z - c
    if operator == "-":
        return "linear", lambda z: z + c if is_response_left else c - z
    if not c:
        return None
    if operator == "*" or (operator == "/" and is_response_left):
        return "linear", lambda z: z / c if operator == "*" else z * c
    if operator == "/" and positive:
        return "power", lambda z: _invert_power(-1, z / c)
    if operator == "^" and is_response_left and (positive or c % 1 or (c > 0 and c % 2)):
        return "power", partial(_invert_power, c)
    return None
