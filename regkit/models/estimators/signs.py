"""The `signs` option: the terms whose effect is constrained to be positive or negative."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from regkit.messages import Message, RegkitError, _
from regkit.models.estimators.options import Domain, declare_option

type TermSigns = Mapping[str, str] | None

SIGN_VALUES = frozendict({"+": 1, "-": -1})
# Word processors replace the hyphen with a minus sign or an en dash.
_HYPHEN_TRANSLATION = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")


@dataclass(frozen=True)
class Signs(Domain):
    """A mapping of term labels to "+" or "-". Its canonical form is a `frozendict`, or None if empty."""

    def validate(self, name: str, value: Any) -> TermSigns:
        pairs = list(value.items()) if isinstance(value, Mapping) else value
        if not isinstance(pairs, list | tuple) or not all(map(_is_labelled_pair, pairs)):
            message = _(
                "{option} must map terms to signs, as in {example}, not {value}.",
                option=name,
                example='{"price": "-"}',
                value=reprlib.repr(value),
            )
            raise RegkitError(message)
        signs: dict[str, str] = {}
        for label, text in pairs:
            sign = text.strip().translate(_HYPHEN_TRANSLATION) if isinstance(text, str) else None
            if sign is None or sign not in SIGN_VALUES:
                message = _(
                    'In {option}, the sign of {name} must be "+" or "-", not {value}.',
                    option=name,
                    name=label[:80],
                    value=reprlib.repr(text),
                )
                raise RegkitError(message)
            if signs.setdefault(label, sign) != sign:
                raise build_sign_conflict_error(label)
        return frozendict(signs) or None

    def parse(self, text: str) -> tuple[str, str]:
        """Split the argument "TERM=SIGN" at its last equals sign."""
        label, separator, sign = text.rpartition("=")
        if not separator:
            raise ValueError(text)
        return label.strip(), sign


def _is_labelled_pair(pair: Any) -> bool:
    return isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)


def build_sign_conflict_error(label: str) -> RegkitError:
    return RegkitError(_('signs gives {name} both "+" and "-". Choose one.', name=label[:80]))


def declare_signs_option(tooltip: Message) -> Any:
    """Return the dataclass field of a `signs` option. `tooltip` says what a sign means for the estimator."""
    return declare_option(
        None,
        Signs(),
        _("Signs"),
        help=_("constrain the sign of a term's effect, as in tv=+ or price=-"),
        tooltip=tooltip,
    )
