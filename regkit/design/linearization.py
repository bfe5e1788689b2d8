"""The design of a nonlinear model's tangent: one more column for each estimated transform parameter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from regkit.design.encoding import Design
from regkit.design.formula import Variable, get_variable_columns
from regkit.design.model_frame import ModelFrame
from regkit.design.timeline import Window
from regkit.design.transforms import NumericTransform, State
from regkit.design.values import VariableValues
from regkit.expressions import Expression
from regkit.messages import Message
from regkit.solvers import Array


@dataclass(frozen=True)
class Sensitivity(NumericTransform):
    """The derivative of the prediction by the parameter `name`. `LinearizedDesign` evaluates it."""

    name: str
    source_columns: tuple[str, ...]

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {}

    def format(self, format_name: Callable[[str], str] = str) -> str:
        return self.name

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.source_columns

    @property
    def output_names(self) -> list[str]:
        return [self.name]

    def transform(self, values: Array, state: State) -> Array:
        return values[:, None]

    def format_r(self, format_operand: Callable[[Expression], str], state: State) -> str:
        raise NotImplementedError("A sensitivity is never exported.")


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearizedDesign(Design):
    """The columns of `source`, then the sensitivities of its linear `equation`."""

    source: Design
    equation: Any
    centred: bool

    def read_values(
        self,
        frame: pd.DataFrame,
        variables: Sequence[Variable] | None = None,
        is_steady: bool = False,
        window: Window | None = None,
    ) -> VariableValues:
        values = self.source.read_values(frame, is_steady=is_steady, window=window)
        sensitivities = self.source.compute_sensitivities(values, self.equation, self.centred)
        added_variables = self.formula.variables[len(self.source.formula.variables) :]
        values.computed.update(zip(added_variables, sensitivities.T, strict=True))
        return values


def list_parameter_names(design: Design) -> list[str]:
    return [f"{variable.label}: {name}" for variable, name in design.free_parameters]


def linearize_model_frame(model_frame: ModelFrame, equation: Any) -> ModelFrame:
    """Return the in-memory `model_frame` with a last column for each sensitivity of the linear `equation`."""
    design, centred, terms = model_frame.design, model_frame.centred, []
    for (variable, _parameter), name in zip(
        design.free_parameters, list_parameter_names(design), strict=True
    ):
        partners = (partner for term in design.formula.terms if variable in term for partner in term)
        columns = {column: None for partner in partners for column in get_variable_columns(partner)}
        terms.append((Sensitivity(name, tuple(columns)),))
    parts = {field.name: getattr(design, field.name) for field in fields(Design)}
    parts["formula"] = replace(design.formula, terms=(*design.formula.terms, *terms))
    values = design.read_values(model_frame.table.frame).take_rows(model_frame.used_mask)
    x = np.hstack([model_frame.rows.x, design.compute_sensitivities(values, equation, centred)])
    return replace(
        model_frame,
        design=LinearizedDesign(**parts, source=design, equation=equation, centred=centred),
        rows=replace(model_frame.rows, x=np.asfortranarray(x)),
    )
