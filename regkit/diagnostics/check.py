"""The result types of the diagnostic checks: verdicts, checks and remedies."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from math import nan
from typing import Any, Literal

import pandas as pd

from regkit.messages import Message, _
from regkit.models.printing import Printable, Printout
from regkit.tables import Step

Verdict = Literal["problem", "caution", "ok", "not_applicable"]

# Worst first.
VERDICTS: dict[Verdict, Message] = {
    "problem": _("Problem"),
    "caution": _("Caution"),
    "ok": _("Passed"),
    "not_applicable": _("Not judged"),
}
TITLES = {
    "linearity": _("Linearity"),
    "equal_variance": _("Equal variance"),
    "independence": _("Independence"),
    "influence": _("Influential rows"),
    "collinearity": _("Collinearity"),
    "normality": _("Normality"),
}


def classify_departure(
    p_value: float, effect_size: float, caution_threshold: float, problem_threshold: float
) -> Verdict:
    """Return the verdict for a departure, which must be both significant and large enough to be flagged.

    "problem" needs `p_value` < 0.01 and `effect_size` >= `problem_threshold`; "caution" needs `p_value` <
    0.05 and `effect_size` >= `caution_threshold`.
    """
    if p_value < 0.01 and effect_size >= problem_threshold:
        return "problem"
    return "caution" if p_value < 0.05 and effect_size >= caution_threshold else "ok"


def select_worst_verdict(*verdicts: Verdict) -> Verdict:
    return min(verdicts, key=list(VERDICTS).index)


def reduce_severity(verdict: Verdict) -> Verdict:
    """Lower `verdict` one level, for a departure that standard errors allow for but prediction intervals do
    not.
    """
    return "caution" if verdict == "problem" else "ok"


@dataclass(frozen=True)
class Remedy:
    """A suggested change to the model.

    `changes` maps option names, including `formula` and `method`, to new values. `excluded` holds the
    index labels of rows to exclude. `steps` are preparation steps that add the columns named in `changes`.
    """

    label: Message
    changes: Mapping[str, Any] = field(default_factory=dict)
    excluded: tuple[Any, ...] = ()
    reason: Message | None = None
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Check(Printable):
    """The result of one diagnostic check. docs/diagnostics.md describes its attributes."""

    name: str
    verdict: Verdict
    finding: Message
    statistic: float = nan
    p_value: float = nan
    # The name of the test, with its statistic and p-value.
    evidence: Message | None = None
    # Whether `evidence` quotes the smaller tail of the one-sided `p_value`.
    quotes_smaller_tail: bool = field(default=False, kw_only=True)
    # Whether this check is ranked before others with the same verdict.
    has_priority: bool = False
    # The summary needs only the verdict, so the consequence and the remedies are computed on first access.
    consequence_source: Callable[[], Message | None] | Message | None = None
    find_remedies: Callable[[], Iterable[Remedy]] = tuple

    @property
    def title(self) -> Message:
        return TITLES[self.name]

    @property
    def is_flagged(self) -> bool:
        return self.verdict in ("problem", "caution")

    @property
    def displayed_p_value(self) -> float:
        """The p-value that `evidence` quotes, which every table shows."""
        return min(self.p_value, 1 - self.p_value) if self.quotes_smaller_tail else self.p_value

    @cached_property
    def consequence(self) -> Message | None:
        """The effect of the finding on the model's conclusions."""
        return self.consequence_source() if callable(self.consequence_source) else self.consequence_source

    @cached_property
    def remedies(self) -> tuple[Remedy, ...]:
        """The remedies, best first. Empty unless the check is flagged."""
        return tuple(self.find_remedies()) if self.is_flagged else ()

    def sentences(self) -> list[Message]:
        remedy_messages = [_("Remedy: {remedy}.", remedy=remedy.label) for remedy in self.remedies]
        return [
            message
            for message in (self.finding, self.consequence, self.evidence, *remedy_messages)
            if message
        ]

    def build_printout(self) -> Printout:
        return Printout(self.title, _build_verdict_table([self]), self.sentences())


class Diagnosis(Printable, Mapping[str, Check]):
    """A mapping of name to check, worst first. Ties put first the checks whose remedy may resolve the
    others.
    """

    def __init__(self, checks: Iterable[Check]) -> None:
        verdicts, names = list(VERDICTS), list(TITLES)
        ranked = sorted(
            checks, key=lambda c: (verdicts.index(c.verdict), not c.has_priority, names.index(c.name))
        )
        self._checks = {check.name: check for check in ranked}

    def __getitem__(self, name: str) -> Check:
        return self._checks[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._checks)

    def __len__(self) -> int:
        return len(self._checks)

    def build_headline(self) -> Message:
        worst_check = next(iter(self.values()))
        if worst_check.is_flagged:
            return _("{title}: {finding}", title=worst_check.title, finding=worst_check.finding)
        if sum(check.verdict == "ok" for check in self.values()) < 3:
            return _("Most of the checks cannot be made on this model.")
        return _("The checks found nothing that would change the conclusions.")

    def build_printout(self) -> Printout:
        lines = [
            _("{title}: {finding}", title=check.title, finding=reduce(join_messages, check.sentences()))
            for check in self.values()
        ]
        return Printout(_("Checks of the model, worst first"), _build_verdict_table(self.values()), lines)


def join_messages(first: Message, second: Message) -> Message:
    return _("{first} {second}", first=first, second=second)


def _build_verdict_table(checks: Iterable[Check]) -> pd.DataFrame:
    rows = {
        check.title: (VERDICTS[check.verdict], check.statistic, check.displayed_p_value) for check in checks
    }
    return pd.DataFrame(list(rows.values()), list(rows), [_("Verdict"), _("Statistic"), "p_value"])
