"""Declarations of estimator options, from which validation, CLI flags and widgets are derived."""

import math
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal, cast

lazy import numpy as np

from regkit.messages import Message, RegkitError, _, build_unknown_name_error

MAX_COUNT = 2**31 - 1


class Domain(ABC):
    """The set of valid values of an option."""

    @abstractmethod
    def validate(self, name: str, value: Any) -> Any:
        """Return `value` in canonical form, or raise a `RegkitError` that names the option `name`."""

    def parse(self, text: str) -> Any:
        """Convert a command-line argument to a value, or raise `ValueError`."""
        return text


def _build_value_error(name: str, value: Any, expected: Message) -> RegkitError:
    return RegkitError(
        _(
            "{option} must be {expected}, not {value}.",
            option=name,
            expected=expected,
            value=reprlib.repr(value),
        )
    )


@dataclass(frozen=True)
class Boolean(Domain):
    def validate(self, name: str, value: Any) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise _build_value_error(name, value, _("True or False"))
        return bool(value)


@dataclass(frozen=True)
class Number(Domain):
    """A finite number from `minimum` to `maximum`, or one of `keywords`."""

    minimum: float = 0
    maximum: float = math.inf
    integer: bool = False
    # Whether the bounds themselves are invalid.
    exclusive: bool = False
    # Each keyword with its label.
    keywords: Mapping[str, Message] = field(default_factory=dict)
    # The numbers that a widget lists beside the keywords.
    suggestions: tuple[float, ...] = ()

    def validate(self, name: str, value: Any) -> float | str:
        if isinstance(value, str) and value in self.keywords:
            return value
        if isinstance(value, Integral if self.integer else Real) and not isinstance(value, bool):
            number = cast(float, value)
            is_in_range = self.minimum <= number <= self.maximum and abs(number) < 1e308
            if is_in_range and not (self.exclusive and number in (self.minimum, self.maximum)):
                return int(number) if self.integer else float(number)
        raise _build_value_error(name, value, self._describe())

    def parse(self, text: str) -> float | str:
        if (keyword := text.replace("-", "_")) in self.keywords:
            return keyword
        return int(text) if self.integer else float(text)

    def _describe(self) -> Message:
        bounds = {"low": str(self.minimum), "high": str(self.maximum)}
        if self.integer:
            description = _("a whole number from {low} to {high}", **bounds)
        elif self.exclusive:
            description = _("a number strictly between {low} and {high}", **bounds)
        elif self.maximum < math.inf:
            description = _("a number from {low} to {high}", **bounds)
        else:
            description = _("a number, {low} or more", low=bounds["low"])
        if not self.keywords:
            return description
        return _("{numbers}, or {keywords:or}", numbers=description, keywords=list(self.keywords))


@dataclass(frozen=True)
class Choice(Domain):
    """One of the keys of `labels`, in any letter case."""

    labels: Mapping[str, Message]

    def validate(self, name: str, value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in self.labels:
            message = _("There is no {option} named {name}.", option=name, name=str(value)[:80])
            raise build_unknown_name_error(message, str(value), self.labels)
        return value.lower()

    def parse(self, text: str) -> str:
        return text.lower().replace("-", "_")


@dataclass(frozen=True)
class Column(Domain):
    """The name of a column of one of `kinds`. A formula's `.` does not expand to it."""

    kinds: tuple[Literal["number", "date", "category"], ...] = ("number", "date", "category")

    def validate(self, name: str, value: Any) -> str:
        if not isinstance(value, str):
            raise _build_value_error(name, value, _("the name of a column"))
        return value


@dataclass(frozen=True)
class ColumnPair(Column):
    """The name of one column, or a list of two."""

    def validate(self, name: str, value: Any) -> Any:
        names = value if isinstance(value, list | tuple) else [value]
        if not all(isinstance(column, str) for column in names) or len(set(names)) not in (1, 2):
            raise _build_value_error(name, value, _("the name of a column, or a list of two"))
        return tuple(dict.fromkeys(names)) if len(set(names)) == 2 else names[0]


@dataclass(frozen=True)
class FormulaText(Domain):
    """The text of a formula, which is parsed when it is used."""

    def validate(self, name: str, value: Any) -> str:
        if not isinstance(value, str):
            raise _build_value_error(name, value, _("a formula"))
        return value


@dataclass(frozen=True)
class Terms(Domain):
    """Labels of terms of the formula."""

    def validate(self, name: str, value: Any) -> tuple[str, ...]:
        if not isinstance(value, list | tuple) or not all(isinstance(label, str) for label in value):
            raise _build_value_error(name, value, _("a list of terms"))
        return tuple(value)


@dataclass(frozen=True)
class Option:
    """One option of an estimator. None is a valid value if it is the default."""

    default: Any
    domain: Domain
    # The label of the widget, and the help of the CLI flag. An option without `help` has no flag.
    label: Message
    help: Message | None = None
    # The name of the CLI flag, if a reading option already has the name of this one.
    flag: str | None = None
    # The explanation beside the widget.
    tooltip: Message | None = None
    # The name of another option, and the values of it under which this one has an effect.
    requires: tuple[str, tuple[Any, ...]] | None = None
    # True if the value is a fact about the terms, which another formula resets.
    describes_terms: bool = False
    # False if `Estimator.select_model` applies the option to an existing result.
    refits: bool = True
    # False if the option is not a keyword of the estimator's public function.
    is_keyword: bool = True
    # True if `fit` validates the value against the data, and may accept more than `domain` does.
    validated_by_fit: bool = False

    def validate(self, name: str, value: Any) -> Any:
        return None if value is None and self.default is None else self.domain.validate(name, value)


def declare_option(default: Any, domain: Domain, label: Message, **settings: Any) -> Any:
    """Return the dataclass field of an `Option`. `settings` are its other attributes."""
    return field(default=default, metadata={Option: Option(default, domain, label, **settings)})
