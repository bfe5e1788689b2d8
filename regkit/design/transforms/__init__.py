"""Formula functions such as `poly` and `C`: one module for each, listed in `registry`."""

from regkit.design.transforms.base import CategoricalTransform, NumericTransform, State, TermTransform
from regkit.design.transforms.series import Adstock, Diff, Lag, Saturate, SeriesTransform
lazy from regkit.design.transforms.factor import Factor
lazy from regkit.design.transforms.missing_indicator import MissingIndicator
lazy from regkit.design.transforms.natural_spline import NaturalSpline
lazy from regkit.design.transforms.poly import Poly
lazy from regkit.design.transforms.registry import TRANSFORMS
lazy from regkit.design.transforms.seasons import CalendarFactor, Fourier, Month, Weekday

__all__ = [
    "TRANSFORMS",
    "Adstock",
    "CalendarFactor",
    "CategoricalTransform",
    "Diff",
    "Factor",
    "Fourier",
    "Lag",
    "MissingIndicator",
    "Month",
    "NaturalSpline",
    "NumericTransform",
    "Poly",
    "Saturate",
    "SeriesTransform",
    "State",
    "TermTransform",
    "Weekday",
]
