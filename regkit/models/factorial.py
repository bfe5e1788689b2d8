"""The effects of a saturated two-level design, tested by Lenth's method (Technometrics 31, 1989)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr, stdtrit

from regkit.design import Data, Formula, ModelFrame, Term, Variable, build_model_frame, count_variable_columns
from regkit.design.formula import format_term_label, format_variable_label
from regkit.messages import Message, Note, RegkitError, _
from regkit.models.estimators.base import DEFAULT_LEVEL
from regkit.models.prediction.intervals import validate_level
from regkit.models.printing import Printable, Printout
from regkit.solvers import Array

MIN_RUN_COUNT = 4
MAX_LISTED_TERMS = 8
# Labels of a high level that sort before their low level, which would reverse the sign of the effect.
HIGH_LABELS = frozenset({"+", "h", "hi", "high", "haut", "haute", "élevé", "élevée"})


@dataclass(frozen=True, eq=False, repr=False)
class FactorialEffects(Printable):
    """The result of `estimate_factorial_effects`."""

    formula: Formula
    # By term, the mean response where the product of its ±1 codes is +1, less the mean where it is −1.
    effects: dict[Term, float]
    # By label, the signed labels of the formula's later terms that have the same contrast.
    aliases: dict[str, list[str]]
    # The low and the high level of each factor.
    levels: dict[str, tuple[str | float, str | float]]
    level: float
    notes: tuple[Note, ...]

    def with_level(self, level: float | None) -> FactorialEffects:
        """Return a copy whose margins have the confidence `level`; None keeps the current one."""
        return self if level is None else replace(self, level=validate_level(level))

    @property
    def df(self) -> float:
        return len(self.effects) / 3

    @cached_property
    def pseudo_standard_error(self) -> float:
        """Lenth's PSE; NaN if so many effects are zero that it would be zero."""
        magnitudes = np.abs(list(self.effects.values()))
        trimmed = magnitudes[magnitudes < 2.5 * 1.5 * np.median(magnitudes)]
        return (float(1.5 * np.median(trimmed)) if trimmed.size else 0.0) or np.nan

    @property
    def margin_of_error(self) -> float:
        """The half-width of one effect's interval at `level`."""
        return float(stdtrit(self.df, (1 + self.level) / 2)) * self.pseudo_standard_error

    @property
    def simultaneous_margin_of_error(self) -> float:
        """The half-width of intervals that hold for all effects together at `level`."""
        probability = (1 + self.level ** (1 / len(self.effects))) / 2
        return float(stdtrit(self.df, probability)) * self.pseudo_standard_error

    @cached_property
    def table(self) -> pd.DataFrame:
        """The effects in formula order, with the columns of `Fit.coefficients`."""
        estimates = np.array(list(self.effects.values()))
        t_values = estimates / self.pseudo_standard_error
        columns = {
            "estimate": estimates,
            "std_error": self.pseudo_standard_error,
            "t": t_values,
            "p_value": 2 * stdtr(self.df, -np.abs(t_values)),
            "ci_low": estimates - self.margin_of_error,
            "ci_high": estimates + self.margin_of_error,
        }
        return pd.DataFrame(columns, pd.Index(list(map(format_term_label, self.effects)), name="term"))

    @property
    def half_normal_points(self) -> pd.DataFrame:
        """Each effect's `magnitude` and half-normal `quantile`, in increasing order."""
        magnitudes = self.table["estimate"].abs().sort_values(kind="stable")
        probabilities = (np.arange(len(magnitudes)) + 0.5) / len(magnitudes)
        return magnitudes.to_frame("magnitude").assign(quantile=ndtri((1 + probabilities) / 2))

    def list_active_terms(self, margin: float | None = None) -> list[Term]:
        """Return the terms whose effect exceeds `margin`, by default `margin_of_error`, the largest first."""
        margin = self.margin_of_error if margin is None else margin
        active_terms = [term for term, effect in self.effects.items() if abs(effect) > margin]
        return sorted(active_terms, key=lambda term: -abs(self.effects[term]))

    def build_reduced_formula(self) -> str | None:
        """Return the formula of the active terms and their margins; None if it is empty or saturated."""
        active_terms = list(map(set, self.list_active_terms()))
        terms = [term for term in self.formula.terms if any(set(term) <= active for active in active_terms)]
        return str(replace(self.formula, terms=tuple(terms))) if 0 < len(terms) < len(self.effects) else None

    def findings(self) -> list[Message]:
        """Name the effects that exceed Lenth's margins.

        Returns
        -------
        list of Message
            The effects beyond the simultaneous margin, then those beyond the individual margin only.
        """
        if np.isnan(self.pseudo_standard_error):
            return [_("Too many effects are exactly zero to estimate the noise, so none can be tested.")]
        labels = list(map(format_term_label, self.list_active_terms()))
        if not labels:
            return [
                _(
                    "No effect stands out from the noise: all are within ±{margin}.",
                    margin=self.margin_of_error,
                )
            ]
        clear_count = len(self.list_active_terms(self.simultaneous_margin_of_error))
        findings = []
        if names := labels[:clear_count]:
            message = _(
                "Clearly active: {names} (beyond ±{margin}, which allows for testing {count} effects).",
                names=names,
                margin=self.simultaneous_margin_of_error,
                count=len(self.effects),
            )
            findings.append(message)
        if names := labels[clear_count:]:
            message = _(
                "Possibly active: {names} (beyond ±{margin}, the margin for one effect).",
                names=names,
                margin=self.margin_of_error,
            )
            findings.append(message)
        return findings

    def describe_method(self) -> list[Message]:
        """Return the definition of the effects and of their test, with each factor's direction."""
        directions = [
            _("{name} from {low} to {high}", name=name, low=low, high=high)
            for name, (low, high) in self.levels.items()
        ]
        return [
            _(
                "{count} runs leave no residual, so Lenth's test takes the noise from the smaller effects. "
                "It assumes that most effects are null. Margins: {level:%}.",
                level=self.level,
                count=len(self.effects) + 1,
            ),
            _(
                "An effect is the change in the mean response from the low level to the high one: "
                "{directions}.",
                directions=directions,
            ),
        ]

    def describe_aliases(self) -> list[Message]:
        return [
            _(
                "{name} cannot be told apart from {names}.",
                name=name,
                names=labels[:MAX_LISTED_TERMS] + ["…"] * (len(labels) > MAX_LISTED_TERMS),
            )
            for name, labels in self.aliases.items()
        ]

    def build_printout(self) -> Printout:
        lines = [*self.findings(), *self.describe_method(), *self.describe_aliases()]
        return Printout(_("Effects of a two-level design"), self.table, lines, self.notes)


class SaturatedDesignError(RegkitError):
    """Least squares has no residual degree of freedom, but the design's `effects` can be tested."""

    effects: FactorialEffects


def build_saturated_design_error(effects: FactorialEffects) -> SaturatedDesignError:
    message = _(
        "This two-level design is saturated: its {count} runs leave no residual for least squares. Its "
        "effects and Lenth's test are on Multiple regression, and in regkit.estimate_factorial_effects.",
        count=len(effects.effects) + 1,
    )
    error = SaturatedDesignError(message, "saturated_design")
    error.effects = effects
    return error


def _encode_factor(
    model_frame: ModelFrame, variable: Variable
) -> tuple[Array, tuple[str | float, str | float]] | None:
    """Return the ±1 codes of `variable` with its low and high levels; None unless it has two levels."""
    design, labels = model_frame.design, model_frame.design.levels.get(variable)
    if len(labels) != 2 if labels else count_variable_columns(variable) != 1:
        return None
    if labels and labels[0].casefold() in HIGH_LABELS:
        labels = labels[::-1]
    values = design.read_values(model_frame.frame)
    column = design.build_matrix(values, columns=[((variable, labels[1] if labels else 1),)])[:, 0]
    if len(distinct_values := np.unique(column).tolist()) != 2:
        return None
    low, high = labels or distinct_values
    return np.where(column == distinct_values[1], 1.0, -1.0), (low, high)


def find_factorial_effects(model_frame: ModelFrame) -> FactorialEffects | None:
    """Return the effects if the terms give `n − 1` orthogonal two-level contrasts; otherwise None."""
    formula, run_count = model_frame.design.formula, model_frame.n
    is_plain = formula.intercept and model_frame.holds_all_rows and not model_frame.design.incomplete_columns
    if not is_plain or model_frame.weights or not MIN_RUN_COUNT <= run_count <= len(formula.terms) + 1:
        return None
    codes, levels = {}, {}
    for variable in formula.variables:
        if (factor := _encode_factor(model_frame, variable)) is None:
            return None
        codes[variable], levels[format_variable_label(variable)] = factor
    # The first row is the constant, with which a word of a fraction's defining relation is aliased.
    contrasts, terms = np.ones((run_count, run_count)), list[Term]()
    aliases: dict[str, list[str]] = {}
    for term in formula.terms:
        contrast = np.prod([codes[variable] for variable in term], axis=0)
        products = contrasts[: len(terms) + 1] @ contrast
        match_index = int(np.abs(products).argmax())
        if not products.any():
            terms.append(term)
            contrasts[len(terms)] = contrast
        elif abs(products[match_index]) < run_count:
            return None
        elif match_index:
            label = "−" * bool(products[match_index] < 0) + format_term_label(term)
            aliases.setdefault(format_term_label(terms[match_index - 1]), []).append(label)
    if len(terms) < run_count - 1:
        return None
    y = model_frame.rows.y
    effects = contrasts[1:] @ (y - y.mean()) * 2 / run_count
    # Rounding error must not pass for the experiment's noise.
    effects[np.abs(effects) < 8 * np.finfo(float).eps * np.abs(y).max()] = 0
    effects_by_term = dict(zip(terms, effects.tolist(), strict=True))
    return FactorialEffects(formula, effects_by_term, aliases, levels, DEFAULT_LEVEL, model_frame.notes)


def estimate_factorial_effects(formula: str, data: Data, *, level: float = 0.95) -> FactorialEffects:
    """Estimate the effects of a saturated two-level design, and test them by Lenth's method.

    Parameters
    ----------
    formula : str
        A formula with one estimable term fewer than there are runs, such as `y ~ A * B * C * D` for 16.
    data : DataFrame or Table
        One row for each run. A factor's two levels may be numbers in any units, or labels.
    level : float, default 0.95
        The confidence level of the margins of error.

    Returns
    -------
    FactorialEffects
        The `table` of effects, their `aliases`, and the margins of error.
    """
    model_frame = build_model_frame(formula, data)
    if (effects := find_factorial_effects(model_frame)) is None:
        raise RegkitError(
            _(
                "Lenth's test needs at least 4 runs, factors with two levels, and orthogonal terms that "
                "number one fewer than the runs. The formula has {count} terms for {rows} runs. With fewer "
                "terms or with replicates, use least squares.",
                count=len(model_frame.design.formula.terms),
                rows=model_frame.n,
            )
        )
    return effects.with_level(level)
