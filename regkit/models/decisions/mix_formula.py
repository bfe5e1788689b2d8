"""The formula of a marketing mix: its channels, controls, trend and season, and a proposal for any table."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from regkit.design import Formula, Term, editing
from regkit.design.transforms import Adstock, Fourier, Saturate
from regkit.expressions import infer_kind, to_numbers
from regkit.messages import RegkitError, _
from regkit.tables import Table
from regkit.tables.lineage import find_linked_columns
from regkit.tables.structure import Structure, split_words

MAX_CHANNELS, MAX_SUGGESTED_COLUMNS = 20, 8
SEASON_ORDER = 2
# With fewer days, a yearly season cannot be told from the trend.
MIN_SEASON_DAYS = 540

_OUTCOME_NAME = re.compile(r"\b(sales|revenues?|turnover|conversions|orders|ventes?|ca|chiffre|commandes)\b")
_CHANNEL_NAME = re.compile(
    r"\b(spend|spent|budget|ads?|adwords|media|tv|radio|newspaper|press|print|search|social|display|video"
    r"|e?mail(ing)?|outdoor|ooh|sea|sem|affiliates?|google|facebook|meta|instagram|youtube|tiktok|cinema"
    r"|d[ée]penses?|pub|publicit[ée]|t[ée]l[ée](vision)?|presse|affichage|vid[ée]o|cin[ée]ma|r[ée]seaux)\b"
    # These match only as the whole name: "web sales" is an outcome.
    r"|^(web|digital|internet)$"
)
_CONTROL_NAME = re.compile(
    r"\b(price|prix|promo(tion)?s?|discount|remise|holidays?|f[ée]ri[ée]s?|vacances|temp[ée]rature|distribution"
    r"|competitors?|concurren(ts?|ce))\b"
)


def list_channels(formula: Formula) -> list[str]:
    """Return the columns that `formula` saturates or carries over."""
    variables = [variable for variable in formula.variables if isinstance(variable, Adstock | Saturate)]
    return list({name: None for variable in variables for name in variable.columns})


def list_controls(formula: Formula, time: str | None) -> list[str]:
    other_columns = {*list_channels(formula), time}
    return [name for name in formula.predictors if name not in other_columns]


def build_channel_term(name: str, time: str | None) -> Term:
    return (Saturate(Adstock(name) if time else name),)


def build_season_term(time: str) -> Term:
    return (Fourier(time, SEASON_ORDER),)


def with_channels(formula: Formula, names: Sequence[str], time: str | None) -> Formula:
    """Return `formula` with channels `names`. A retained one keeps its term; a control loses its own."""
    channels = list_channels(formula)
    terms = editing.without_columns(formula, set(channels).symmetric_difference(names)).terms
    return editing.with_terms(
        formula, [*(build_channel_term(name, time) for name in names if name not in channels), *terms]
    )


def with_controls(formula: Formula, names: Sequence[str], time: str | None) -> Formula:
    controls = list_controls(formula, time)
    terms = editing.without_columns(formula, set(controls).symmetric_difference(names)).terms
    return editing.with_terms(formula, [*terms, *((name,) for name in names if name not in controls)])


def with_structure(formula: Formula, frame: pd.DataFrame, old: Structure, new: Structure) -> Formula:
    """Return `formula` with the carry-over, trend and season of `new.time`, and a level for each group."""
    if new.time != old.time:
        channels = [name for name in list_channels(formula) if name != new.time]
        formula = editing.without_columns(formula, [*channels, *filter(None, (old.time, new.time))])
        time_terms = _suggest_time_terms(frame, new.time) if new.time else []
        formula = with_channels(
            editing.with_terms(formula, [*formula.terms, *time_terms]), channels, new.time
        )
    if new.groups != old.groups:
        factors = [factor for factor in formula.absorbed if factor != (old.groups,)]
        formula = editing.without_columns(formula, [new.groups] if new.groups else [])
        formula = editing.with_absorbed(formula, [*factors, *([(new.groups,)] if new.groups else [])])
    return formula


def _suggest_time_terms(frame: pd.DataFrame, time: str) -> list[Term]:
    days = pd.Series(to_numbers(frame[time]))
    has_season = infer_kind(frame[time]) == "date" and days.max() - days.min() >= MIN_SEASON_DAYS
    # With one row a year or a half-year, the harmonics are constant.
    has_season = has_season and days.nunique() > 2 * SEASON_ORDER * (days.max() - days.min()) / 365 + 2
    return [(time,), *([build_season_term(time)] if has_season else [])]


def suggest_mix_formula(table: Table, structure: Structure, response: str | None = None) -> Formula:
    """Propose the outcome, the channels and the controls of `table`, by their names and values.

    `response` is the outcome if no column is named like one. Without a column named like a channel, those
    that are non-negative and vary widely are taken.
    """
    skipped_columns = (table.label, structure.groups, structure.time)
    numbers = {
        str(name): values
        for name, column in table.frame.items()
        if name not in skipped_columns and infer_kind(column) == "number"
        if (values := pd.Series(to_numbers(column))).nunique() > 1
    }
    if not numbers:
        raise RegkitError(
            _("A regression explains a column of numbers, and this table has none that varies.")
        )
    if len(numbers) == 1:
        raise RegkitError(
            _("This table has no other column that could explain {name} here.", name=next(iter(numbers)))
        )
    words = {name: split_words(name) for name in numbers}
    controls = [name for name in numbers if _CONTROL_NAME.search(words[name]) or numbers[name].nunique() == 2]
    candidates = [name for name in numbers if name not in controls and numbers[name].min() >= 0]
    named_channels = [name for name in candidates if _CHANNEL_NAME.search(words[name])]
    outcomes = [
        name
        for name in numbers
        if _OUTCOME_NAME.search(words[name]) and name not in (*controls, *named_channels)
    ]
    if response not in (outcomes or numbers):
        response = (outcomes or [name for name in numbers if name not in named_channels] or list(numbers))[
            0 if outcomes else -1
        ]
    assert response is not None
    excluded_columns = {response, *outcomes, *find_linked_columns(table.steps, [response])}
    channels = named_channels or [
        name for name in candidates if numbers[name].min() < 0.5 * np.nanmean(numbers[name])
    ]
    channels, controls = (
        [name for name in names if name not in excluded_columns][:MAX_SUGGESTED_COLUMNS]
        for names in (channels, controls)
    )
    formula = with_channels(with_controls(Formula(response, ()), controls, None), channels, None)
    return with_structure(formula, table.frame, Structure(), structure)
