"""The registry of formula functions. The parser, the term builder and the contract test read it."""

from regkit.design.transforms.base import TermTransform
from regkit.design.transforms.factor import Factor
from regkit.design.transforms.missing_indicator import MissingIndicator
from regkit.design.transforms.natural_spline import NaturalSpline
from regkit.design.transforms.poly import Poly
from regkit.design.transforms.seasons import Fourier, Month, Weekday
from regkit.design.transforms.series import Adstock, Diff, Lag, Saturate
from regkit.design.transforms.spectra import SavitzkyGolay, StandardNormalVariate

# By function name, in the order in which the term builder offers them.
TRANSFORMS: dict[str, type[TermTransform]] = {
    transform_type.function: transform_type
    for transform_type in (
        NaturalSpline,
        Poly,
        Factor,
        Fourier,
        Month,
        Weekday,
        Lag,
        Diff,
        Adstock,
        Saturate,
        StandardNormalVariate,
        SavitzkyGolay,
        MissingIndicator,
    )
}
