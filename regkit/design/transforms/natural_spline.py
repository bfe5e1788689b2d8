"""`ns(operand, df)`: the natural cubic spline basis of R's splines package."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
lazy from scipy.interpolate import BSpline

from regkit.design.summaries import QuantileSummary
from regkit.design.transforms.arguments import Argument, IntegerArgument, OperandArgument
from regkit.design.transforms.base import NumericTransform, State
from regkit.expressions import Expression
from regkit.messages import Message, _
from regkit.solvers import Array

MAX_DF = 100
DEGREE = 3


@dataclass(frozen=True)
class NaturalSpline(NumericTransform):
    """A cubic spline of `operand` with `df` columns, which is linear beyond the training range.

    The state holds the `df + 1` knots, both boundary knots included.
    """

    operand: Expression
    df: int

    function = "ns"
    arguments: ClassVar[Mapping[str, Argument[Any]]] = {
        "operand": OperandArgument(),
        "df": IntegerArgument(MAX_DF),
    }

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {cls(column, 4): _("Smooth curve"), cls(column, 6): _("Flexible smooth curve")}

    @property
    def output_names(self) -> list[str]:
        label = self.label
        return [f"{label}[{number}]" for number in range(1, self.df + 1)]

    @property
    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"knots": (self.df + 1,)}

    def summarize(self, values: Array) -> QuantileSummary:
        return QuantileSummary(values)

    def fit(self, summary: QuantileSummary) -> State:
        quantiles = summary.compute_quantiles(np.linspace(0, 1, self.df + 1))
        return {"knots": _separate_knots(quantiles).tolist()}

    def transform(self, values: Array, state: State) -> Array:
        # A state read from a file may have unsorted or tied knots.
        knots = _separate_knots(np.sort(state["knots"]))
        origin, width = knots[0], knots[-1] - knots[0]
        if not 0 < width < np.inf:
            return np.zeros((len(values), self.df))
        spline, positions = _build_basis((knots - origin) / width), (values - origin) / width
        clipped = positions.clip(0, 1)
        columns: Array = spline(clipped)
        if len(outside := np.flatnonzero(positions != clipped)):
            columns[outside] += spline(clipped[outside], 1) * (positions - clipped)[outside, None]
        return columns

    def format_r(self, format_operand: Callable[[Expression], str], state: State) -> str:
        low, *interior, high = map(repr, np.asarray(state["knots"]).tolist())
        knots = f"knots = c({', '.join(interior)}), Boundary.knots = c({low}, {high})"
        return f"splines::ns({format_operand(self.operand)}, {knots})"


def _separate_knots(knots: Array) -> Array:
    """Return the sorted `knots` with no interior knot on a boundary, by R's rule.

    Where that rule fails, or ties would make the curve discontinuous, return equally spaced knots.
    """
    if (knots[:-1] < knots[1:]).all():
        return knots
    low, high, interior = knots[0], knots[-1], knots[1:-1].copy()
    if (interior > low).any():
        interior[interior == low] += (interior[interior > low].min() - low) / 8
    if (interior < high).any():
        interior[interior == high] -= (high - interior[interior < high].max()) / 8
    if np.isin(interior, (low, high)).any() or (interior[DEGREE:] == interior[:-DEGREE]).any():
        return np.linspace(low, high, len(knots))
    return np.concatenate([[low], interior, [high]])


def _build_basis(knots: Array) -> BSpline:
    """Return the splines on `knots` that are 0 at the first knot and have no curvature at both ends."""
    padded_knots = knots.take(np.arange(-DEGREE, len(knots) + DEGREE), mode="clip")
    b_splines = np.eye(len(knots) + DEGREE - 1, len(knots) + DEGREE - 2, -1)
    curvatures = BSpline.construct_fast(padded_knots, b_splines, DEGREE)(knots[[0, -1]], 2)
    null_space = np.linalg.qr(curvatures.T, mode="complete").Q[:, 2:]
    return BSpline.construct_fast(padded_knots, b_splines @ null_space, DEGREE)
