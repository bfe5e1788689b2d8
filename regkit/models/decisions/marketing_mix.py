"""A marketing mix: each channel's return, its curves, and the best split of a budget."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from regkit.design import editing
from regkit.design.transforms import Adstock, Saturate
from regkit.expressions import to_numbers
from regkit.messages import Message, Note, RegkitError, _
from regkit.models.decisions.mix_formula import MAX_CHANNELS, list_channels
from regkit.models.decisions.optimization import Bounds, OptimalInputs, build_feasible_set, optimize_surface
from regkit.models.decisions.return_intervals import widen_returns
from regkit.models.decisions.surface import ResponseSurface
from regkit.models.estimators.base import DEFAULT_LEVEL
from regkit.models.inference.marginal.returns import compute_channel_contributions, compute_rois
from regkit.models.model import Model, to_model
from regkit.models.printing import Printable, Printout
from regkit.progress_bar import show_progress_bar

CURVE_POINT_COUNT, CARRY_OVER_PERIOD_COUNT = 41, 13
RETURN_QUANTITIES = ("contribution", "roi", "marginal_roi")


@dataclass(frozen=True, eq=False)
class Decomposition:
    """The outcome by period, summed over groups. Without a time column, by row in order of fitted value."""

    actual: pd.Series
    # The fitted outcome less the contributions.
    base: pd.Series
    contributions: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class MarketingMix(Printable):
    """The result of `analyze_marketing_mix`.

    `model` is `full_model` refitted without the channels in `held_at_zero`. `returns` has the columns of
    `Model.estimate_returns`, for every channel.
    """

    full_model: Model
    model: Model
    returns: pd.DataFrame
    held_at_zero: tuple[str, ...]
    non_negative: bool

    @property
    def channels(self) -> list[str]:
        return list(self.returns.index.tolist())

    @property
    def _is_undetermined(self) -> np.ndarray:
        return np.asarray(self.returns["roi"].isna())

    @property
    def active_channels(self) -> list[str]:
        """The channels that are in `model` and whose return the data determine."""
        return [
            name for name in compress(self.channels, ~self._is_undetermined) if name not in self.held_at_zero
        ]

    @property
    def undetermined_channels(self) -> list[str]:
        """The channels whose return is not estimable, such as two that always move together."""
        return list(compress(self.channels, self._is_undetermined))

    @property
    def established_channels(self) -> list[str]:
        """The channels whose return or marginal return differs from zero.

        A channel that never stops can have a clear marginal return, and an undetermined overall one.
        """
        return list(self.returns.index[self._is_nonzero("roi") | self._is_nonzero("marginal_roi")])

    @property
    def default_bounds(self) -> dict[str, tuple[float, float]]:
        """The range of each channel's spend. An undetermined channel is held at its mean."""
        held_names = self.undetermined_channels
        return {
            name: (mean, mean) if name in held_names else (low, high)
            for name, (mean, low, high) in zip(self.channels, self.spend.to_numpy(), strict=True)
        }

    @property
    def level(self) -> float:
        return _get_level(self.model)

    @property
    def response(self) -> str:
        return self.model.predictor.response

    @cached_property
    def spend(self) -> pd.DataFrame:
        """The `mean`, `min` and `max` of each channel's spend over the fitted rows."""
        sample = self.full_model.sample
        spends = (to_numbers(sample.table.frame[name])[sample.used_mask] for name in self.channels)
        rows = [(np.nanmean(spend), np.nanmin(spend), np.nanmax(spend)) for spend in spends]
        return pd.DataFrame(rows, self.channels, ["mean", "min", "max"])

    @property
    def notes(self) -> tuple[Note, ...]:
        # The note on dates is about the unit of the trend's coefficient, which no result here shows.
        notes = [note for note in self.model.notes if note.code != "date"]
        if names := self.undetermined_channels:
            message = _(
                "The data cannot isolate the effect of {names}, which the base includes and a plan leaves "
                "unchanged by default.",
                names=names,
            )
            notes.insert(0, Note(message, "undetermined_channels", warning=True))
        if names := list(self.held_at_zero):
            message = _("Held at zero, since the data give a negative effect: {names}.", names=names)
            notes.append(Note(message, "held_at_zero"))
        return tuple(notes)

    def findings(self) -> list[Message]:
        """Name the best and the worst channel, then those that the data cannot tell from no effect."""
        returns = self.returns.dropna(subset="roi").sort_values("roi", ascending=False)
        if returns.empty:
            return [_("The data cannot tell the return of any channel.")]
        best, worst = (self._describe_return(name) for name in returns.index[[0, -1]])
        values = {"name": returns.index[0], "response": self.response, "best": best}
        if not (returns["roi"] > 0).any():
            messages = [_("No channel goes with a higher {response}.", response=self.response)]
        elif len(returns) == 1:
            messages = [_("Each unit spent on {name} goes with {best} of {response}.", **values)]
        else:
            messages = [
                _("{name} returns the most: {best} of {response} for each unit spent.", **values),
                _("{name} returns the least: {worst}.", name=returns.index[-1], worst=worst),
            ]
            if returns["roi_ci_low"].iloc[0] <= returns["roi_ci_high"].iloc[1]:
                messages.append(_("The lead over {name} is not certain.", name=returns.index[1]))
        is_established = self.returns.index.isin(self.established_channels)
        if names := list(self.returns.index[is_established & ~self._is_nonzero("roi")]):
            messages.append(
                _(
                    "The data establish the marginal return of {names}, but not the overall return.",
                    names=names,
                )
            )
        if self.returns["roi_ci_low"].notna().any() and (names := list(self.returns.index[~is_established])):
            messages.append(_("The data do not establish an effect of {names:or}.", names=names))
        return messages

    def _is_nonzero(self, quantity: str) -> pd.Series:
        """Return, by channel, whether the interval of `quantity` excludes zero."""
        return (self.returns[f"{quantity}_ci_low"] > 0) | (self.returns[f"{quantity}_ci_high"] < 0)

    def _describe_return(self, name: str) -> Message:
        estimate, low, high = self.returns.loc[name, ["roi", "roi_ci_low", "roi_ci_high"]]
        if np.isnan(low) or low == high:
            return _("{value:3}", value=estimate)
        return _("{value} ({low} to {high})", value=estimate, low=low, high=high)

    def build_display_returns(self) -> pd.DataFrame:
        """Return the main columns of `returns`, with headings for display."""
        headings = {"spend": _("Spend"), "contribution": _("Contribution")}
        for name, heading in (("roi", _("Return")), ("marginal_roi", _("Marginal return"))):
            headings |= {name: heading, f"{name}_ci_low": _("From"), f"{name}_ci_high": _("To")}
        return self.returns[list(headings)].set_axis(list(headings.values()), axis=1)

    def build_printout(self) -> Printout:
        title = _("Marketing mix of {response}", response=self.response)
        return Printout(
            title, self.build_display_returns(), [*self.findings(), describe_causality()], self.notes
        )

    def decompose_outcome(self) -> Decomposition:
        """Split the fitted outcome into the channels' contributions and a base, in its own units."""
        return deepcopy(self._decomposition)

    @cached_property
    def _decomposition(self) -> Decomposition:
        sample, predictor, fitted = (
            self.model.sample,
            self.model.predictor,
            self.model.compute_fitted_values(),
        )
        contributions = pd.DataFrame(index=sample.index)
        if self.active_channels:
            contributions = compute_channel_contributions(self.model, self.active_channels)
        contributions = contributions.reset_index(drop=True)
        means = pd.Series(predictor.scale.estimate_mean(fitted, predictor.smearing))
        if sample.time:
            keys = pd.Index(sample.key_labels[sample.time][sample.rows.times], name=sample.time)
        else:
            keys = pd.Index(means.rank(method="first").astype(int))
        return Decomposition(
            pd.Series(predictor.scale.invert_values(sample.rows.y)).groupby(keys).sum(),
            (means - contributions.sum(axis=1)).groupby(keys).sum(),
            contributions.groupby(keys).sum(),
        )

    @cached_property
    def _surface(self) -> ResponseSurface:
        return ResponseSurface(self.model.predictor, self.channels, {})

    def compute_response_curves(self) -> dict[str, pd.DataFrame]:
        """Return, by channel, the outcome that each steady spend adds in a period, with its interval.

        The other channels are at their mean spend.
        """
        return deepcopy(self._response_curves)

    @cached_property
    def _response_curves(self) -> dict[str, pd.DataFrame]:
        curves = {}
        for name in self.active_channels:
            grid = np.linspace(0, self.spend.loc[name, "max"], CURVE_POINT_COUNT)
            points = np.tile(self.spend["mean"].to_numpy(), (len(grid), 1))
            points[:, self.channels.index(name)] = grid
            gains = self._surface.estimate_gains(points, points[0], self.level)
            curves[name] = gains.set_axis(pd.Index(grid, name=name))
        return curves

    def compute_carry_over(self) -> pd.DataFrame:
        """Return the share of a spend that is still at work after each number of periods, by channel."""
        design, periods, shares = self.model.design, np.arange(CARRY_OVER_PERIOD_COUNT), {}
        for variable in design.formula.variables:
            if not isinstance(variable, Adstock | Saturate):
                continue
            for call in variable.chain:
                if isinstance(call, Adstock) and call.columns[0] in self.channels:
                    decay = design.states[variable]["decay"] if call.decay is None else call.decay
                    shares[call.columns[0]] = np.power(decay, periods)
        return pd.DataFrame(shares, periods)

    def plan_budget(self, total: float | None = None, bounds: Bounds = None) -> OptimalInputs:
        """Split a steady budget among the channels so as to maximise the outcome.

        Parameters
        ----------
        total : float, optional
            The budget of one row: one period of one group. By default, the mean in the data.
        bounds : mapping, optional
            `(low, high)` by channel; by default, `default_bounds`.

        Returns
        -------
        OptimalInputs
            As for `optimize_inputs`. The current inputs are the mean spends, held steady.
        """
        current = self.spend["mean"].to_numpy()
        ranges = np.array(list(self.default_bounds.values()))
        feasible = build_feasible_set(
            self.channels, ranges, bounds, current.sum() if total is None else total
        )
        plan = optimize_surface(self._surface, feasible, current, "max", self.level)
        return replace(plan, inputs=plan.inputs.rename_axis("channel"))


def _get_level(model: Model) -> float:
    return float(model.estimator.option_values.get("level", DEFAULT_LEVEL))


def describe_causality() -> Message:
    return _(
        "These are associations. They are effects only if spend was varied independently of demand, as in an "
        "experiment."
    )


@show_progress_bar()
def analyze_marketing_mix(
    model: Model, channels: Sequence[str] | None = None, non_negative: bool = True
) -> MarketingMix:
    """Estimate the return of each channel of a fitted model, and prepare its curves and budget plans.

    Parameters
    ----------
    model : Model
        A fit such as `ols("sales ~ saturate(adstock(tv)) + price", data, time="week")`.
    channels : sequence of str, optional
        The columns of spend. By default, those inside `saturate` or `adstock`.
    non_negative : bool, default True
        While a channel's return is negative, hold the most negative at zero and refit. Intervals are then
        clipped at zero.

    Returns
    -------
    MarketingMix
        The `returns` and `findings`, with `plan_budget`, `decompose_outcome` and the curves.
    """
    full_model = to_model(model)
    if full_model.sample.source_table.is_large:
        raise RegkitError(_("{method} needs a table that fits in memory.", method=_("Marketing mix")))
    if channels is None:
        channels = list_channels(full_model.design.formula)
    names = list(dict.fromkeys([channels] if isinstance(channels, str) else channels))
    if not 0 < len(names) <= MAX_CHANNELS:
        raise RegkitError(
            _("Choose from 1 to {limit} channels, not {count}.", limit=MAX_CHANNELS, count=len(names))
        )
    model, held_models = fit_constrained(full_model, names, non_negative)
    level = _get_level(full_model)
    # A channel that is held at zero keeps the interval of the last fit that had it.
    parts = [
        widen_returns(last_model, last_model.estimate_returns(name), level).assign(
            **dict.fromkeys(RETURN_QUANTITIES, 0.0)
        )
        for name, last_model in held_models.items()
    ]
    if remaining_names := [name for name in names if name not in held_models]:
        parts.append(widen_returns(model, model.estimate_returns(remaining_names), level))
    returns = pd.concat(parts).loc[names]
    if non_negative:
        bound_columns = [f"{name}_ci_{side}" for name in RETURN_QUANTITIES for side in ("low", "high")]
        returns[bound_columns] = returns[bound_columns].clip(lower=0)
    held_names = tuple(name for name in names if name in held_models)
    return MarketingMix(full_model, model, returns, held_names, non_negative)


def fit_constrained(
    model: Model, channels: Sequence[str], non_negative: bool
) -> tuple[Model, dict[str, Model]]:
    """If `non_negative`, refit without the channel of the most negative return until there is none.

    Return the last fit and, by omitted channel, the last fit that had it.
    """
    held_models: dict[str, Model] = {}
    while non_negative and channels and ((rois := compute_rois(model, channels)) < 0).any():
        held_models[name := rois.idxmin()] = model
        channels = [channel for channel in channels if channel != name]
        formula = editing.without_columns(model.design.formula, [name])
        model = to_model(model.estimator.fit_formula(str(formula), model.sample.table))
    return model, held_models
