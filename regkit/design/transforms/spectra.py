"""`snv(.)` and `savgol(., window, degree, derivative)`, which process each row's spectrum on its own."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
lazy from scipy.signal import savgol_filter

from regkit.design.transforms.arguments import Argument, IntegerArgument, TermParser
from regkit.design.transforms.base import NumericTransform, State
from regkit.expressions import Expression, quote_name, to_numbers
from regkit.messages import Message, RegkitError, _
from regkit.solvers import Array

MAX_WINDOW = 1001
MAX_DEGREE = 6
MIN_COLUMNS = 3

# The columns of a spectrum in wavelength order, or the transform that processes them first.
type Spectrum = tuple[str, ...] | SpectralTransform


class SpectrumArgument(Argument[Spectrum]):
    """A sum of columns such as `. - water` or `a + b + c`, or a call to a spectral function."""

    def parse(self, parser: TermParser) -> Spectrum:
        if parser.is_at_call():
            if not isinstance(transform := parser.parse_transform(), SpectralTransform):
                raise RegkitError(_("A spectrum is a list of columns, as in snv(.) or snv(. - water)."))
            return transform
        columns: dict[str, None] = {}
        is_adding = True
        while True:
            for name in parser.list_dot_columns() if parser.try_symbol(".") else [parser.parse_column()]:
                if is_adding:
                    columns[name] = None
                else:
                    columns.pop(name, None)
            if not (is_adding := parser.try_symbol("+")) and not parser.try_symbol("-"):
                return tuple(columns)

    def format(self, value: Spectrum, format_name: Callable[[str], str]) -> str:
        return " + ".join(map(format_name, value)) if isinstance(value, tuple) else value.format(format_name)


@dataclass(frozen=True)
class SpectralTransform(NumericTransform):
    """A stateless function of each row's `spectrum`. Its outputs keep the names of the spectrum's columns."""

    spectrum: Spectrum

    def __post_init__(self) -> None:
        if len(self.columns) < MIN_COLUMNS:
            raise RegkitError(
                _(
                    "{function} needs a spectrum of at least {count} columns, and has {actual}.",
                    function=self.function,
                    count=MIN_COLUMNS,
                    actual=len(self.columns),
                )
            )

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {}

    @property
    def columns(self) -> tuple[str, ...]:
        return self.spectrum if isinstance(self.spectrum, tuple) else self.spectrum.columns

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.columns

    @property
    def output_names(self) -> list[str]:
        return list(self.columns)

    @property
    def label(self) -> str:
        return self.format_with_dot(self.columns)

    def format_with_dot(self, dot_columns: Sequence[str]) -> str:
        """Return the call with `. - a` notation where that is shorter. `.` expands to `dot_columns`."""
        text, columns = self.format(), set(self.columns)
        removed = [quote_name(name) for name in dot_columns if name not in columns]
        if len(removed) >= len(columns) or self.columns != tuple(filter(columns.__contains__, dot_columns)):
            return text
        return text.replace(" + ".join(map(quote_name, self.columns)), " - ".join([".", *removed]), 1)

    def with_columns(self, columns: tuple[str, ...]) -> Self:
        """Return the same processing of the spectrum `columns`."""
        inner = self.spectrum
        return replace(self, spectrum=columns if isinstance(inner, tuple) else inner.with_columns(columns))

    def evaluate(self, frame: pd.DataFrame) -> Array:
        if not isinstance(self.spectrum, tuple):
            spectra = self.spectrum.evaluate(frame)
        elif (subframe := frame[list(self.spectrum)]).dtypes.map(lambda dtype: dtype.kind in "fiu").all():
            spectra = subframe.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            spectra = np.column_stack([to_numbers(frame[name]) for name in self.spectrum])
        processed = np.full(spectra.shape, np.nan)
        if (finite_mask := np.isfinite(spectra).all(axis=1)).any():
            with np.errstate(all="ignore"):
                processed[finite_mask] = self.process_spectra(spectra[finite_mask])
        return processed

    def transform(self, values: Array, state: State) -> Array:
        return values

    def format_r(self, format_operand: Callable[[Expression], str], state: State) -> str:
        if isinstance(self.spectrum, tuple):
            return self.format_r_call(f"cbind({', '.join(map(format_operand, self.spectrum))})")
        return self.format_r_call(self.spectrum.format_r(format_operand, state))

    @abstractmethod
    def process_spectra(self, spectra: Array) -> Array:
        """Return the processed `spectra`, which are finite and have shape (rows, wavelengths)."""

    @abstractmethod
    def format_r_call(self, matrix: str) -> str:
        """Return the R call that processes the rows of the R expression `matrix`."""


@dataclass(frozen=True)
class StandardNormalVariate(SpectralTransform):
    """Each spectrum less its mean, divided by its standard deviation."""

    function = "snv"
    arguments: ClassVar[Mapping[str, Argument[Any]]] = {"spectrum": SpectrumArgument()}

    def process_spectra(self, spectra: Array) -> Array:
        # Subtracting the first value makes a flat spectrum exactly 0, and so undefined rather than noise.
        centred = spectra - spectra[:, :1]
        centred -= centred.mean(axis=1, keepdims=True)
        return np.asarray(centred / centred.std(axis=1, ddof=1, keepdims=True))

    def format_r_call(self, matrix: str) -> str:
        return f"t(scale(t({matrix})))"


@dataclass(frozen=True)
class SavitzkyGolay(SpectralTransform):
    """The `derivative` of a polynomial of `degree` fitted to each `window` of equally spaced wavelengths.

    The first and last windows' polynomials give the ends, so that no column is lost.
    """

    window: int
    degree: int = 2
    derivative: int = 0

    function = "savgol"
    arguments: ClassVar[Mapping[str, Argument[Any]]] = {
        "spectrum": SpectrumArgument(),
        "window": IntegerArgument(MAX_WINDOW, minimum=3),
        "degree": IntegerArgument(MAX_DEGREE, minimum=0),
        "derivative": IntegerArgument(MAX_DEGREE, minimum=0),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window % 2 == 0 or not self.degree < self.window <= len(self.columns):
            message = _(
                "In savgol, window must be odd, above degree ({degree}) and at most the number of columns "
                "({count}), not {window}.",
                degree=self.degree,
                count=len(self.columns),
                window=self.window,
            )
            raise RegkitError(message)
        if self.derivative > self.degree:
            message = _(
                "In savgol, derivative must be at most degree ({degree}), not {derivative}.",
                degree=self.degree,
                derivative=self.derivative,
            )
            raise RegkitError(message)

    def process_spectra(self, spectra: Array) -> Array:
        return np.asarray(savgol_filter(spectra, self.window, self.degree, self.derivative, axis=1))

    def format_r_call(self, matrix: str) -> str:
        options = f"p = {self.degree}, n = {self.window}, m = {self.derivative}"
        return f"t(apply({matrix}, 1, signal::sgolayfilt, {options}))"
