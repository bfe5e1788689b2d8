"""The table of estimated transform parameters, and the notes on those that the data do not determine."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from regkit.design.estimation import compute_parameter_bounds
from regkit.design.linearization import list_parameter_names
from regkit.design.transforms import SeriesTransform
from regkit.messages import Note, _
from regkit.models.estimators.least_squares.fit import Fit
from regkit.solvers import Array

# Under no effect, a search over a variable's parameters can explain about this many residual variances.
MIN_EXPLAINED_VARIANCES = 8.0
# Wider intervals are reported as undetermined: a width for a decay, a ratio for a half-saturation point.
MAX_DECAY_WIDTH, MAX_SATURATION_RATIO = 0.6, 30.0
MAX_CORRELATION = 0.95
# An operand is constant if its standard deviation is below this fraction of its mean.
MIN_VARIATION = 0.02
BOUND_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class ParameterEstimates:
    """The estimated parameters of `fit`, whose linearisation is `tangent`."""

    fit: Fit
    tangent: Fit

    @cached_property
    def estimates(self) -> Array:
        design = self.fit.design
        return np.array([design.states[variable][name] for variable, name in design.free_parameters])

    @cached_property
    def is_decay(self) -> np.ndarray:
        return np.array([name == "decay" for _variable, name in self.fit.design.free_parameters])

    @cached_property
    def bound_masks(self) -> np.ndarray:
        """Shape (2, parameters): whether each estimate is at its lower bound, then at its upper bound."""
        sample = self.fit.sample
        bounds = compute_parameter_bounds(sample.design, sample.table.frame, sample.used_mask)
        return np.abs(self.estimates - bounds) < BOUND_TOLERANCE * np.where(self.is_decay, 1, bounds)

    @cached_property
    def operand_values(self) -> dict[SeriesTransform, Array]:
        frame = self.fit.sample.frame
        return {variable: variable.evaluate(frame) for variable, _name in self.fit.design.free_parameters}

    def is_constant(self, variable: SeriesTransform) -> bool:
        values = self.operand_values[variable]
        return bool(np.nanstd(values) <= MIN_VARIATION * abs(np.nanmean(values)))

    def has_effect(self, variable: SeriesTransform) -> bool:
        """Return whether the terms with `variable` explain more than noise would."""
        fit = self.fit
        term_mask = [variable in term for term in fit.design.formula.terms]
        sum_sq = np.nansum(fit.terms["sum_sq"].to_numpy()[term_mask])
        return bool(sum_sq > MIN_EXPLAINED_VARIANCES * fit.solution.rss / fit.df_residual)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Wald intervals, on the logarithm for a half-saturation point.

        Where the linearisation does not hold, an interval extends to the end of the parameter's range.
        """
        design, estimates, is_decay = self.fit.design, self.estimates, self.is_decay
        combinations = self.tangent.coefficient_combinations[-len(estimates) :]
        columns = self.tangent.uncertainty.test_combinations(combinations, estimates, self.tangent.level)
        half_widths = columns["ci_high"] - estimates
        is_unknown = [self.is_constant(v) or not self.has_effect(v) for v, _name in design.free_parameters]
        half_widths[np.isnan(half_widths) | is_unknown] = np.inf
        with np.errstate(all="ignore"):
            # Beyond 1e100, a bound is as good as none.
            ratios = np.where(half_widths < 230 * estimates, np.exp(half_widths / estimates), np.inf)
            low = np.where(is_decay, np.maximum(estimates - half_widths, 0), estimates / ratios)
            high = np.where(is_decay, np.minimum(estimates + half_widths, 1), estimates * ratios)
        columns["ci_low"] = np.where(self.bound_masks[0], 0, low)
        columns["ci_high"] = np.where(self.bound_masks[1], np.where(is_decay, 1, np.inf), high)
        return pd.DataFrame(columns, pd.Index(list_parameter_names(design), name="term"))

    def generate_notes(self) -> Iterator[Note]:
        """Yield a warning for each variable, or pair of variables, that the data cannot resolve."""
        low, high = self.table[["ci_low", "ci_high"]].to_numpy().T
        wide_mask = np.where(self.is_decay, high - low > MAX_DECAY_WIDTH, high > MAX_SATURATION_RATIO * low)
        labels = {"decay": _("the decay"), "half_saturation": _("the half-saturation point")}
        parameters, at_bound_mask = self.fit.design.free_parameters, self.bound_masks.any(axis=0)
        for variable in self.operand_values:
            wide_names, bound_names = (
                [
                    labels[name]
                    for (v, name), flag in zip(parameters, mask, strict=True)
                    if flag and v == variable
                ]
                for mask in (wide_mask, at_bound_mask & ~wide_mask)
            )
            if self.is_constant(variable):
                message = _(
                    "{columns} barely varies, so the data cannot tell the effect of {name} or its shape.",
                    columns=variable.columns,
                    name=variable.label,
                )
                yield Note(message, "undetermined", warning=True)
            elif wide_names:
                message = _(
                    "The data cannot tell {parameters} of {name}: rely on the interval, not on the estimate.",
                    parameters=wide_names,
                    name=variable.label,
                )
                yield Note(message, "undetermined", warning=True)
            if bound_names:
                message = _(
                    "In {name}, the search for {parameters} stopped at the end of its range, so the interval "
                    "is approximate.",
                    parameters=bound_names,
                    name=variable.label,
                )
                yield Note(message, "undetermined", warning=True)
        correlations = pd.DataFrame(np.column_stack(list(self.operand_values.values()))).corr().to_numpy()
        for (index, first), (other_index, second) in combinations(enumerate(self.operand_values), 2):
            if first.columns != second.columns and abs(correlations[index, other_index]) > MAX_CORRELATION:
                message = _(
                    "{first} and {second} move together, so the data cannot tell their effects apart.",
                    first=first.columns,
                    second=second.columns,
                )
                yield Note(message, "undetermined", warning=True)
