"""The state of a fitted model that prediction needs, without the training rows.

Saved analyses store these dataclasses field by field: see docs/formats.md before changing one.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from regkit.design import Block, Data, Design, ModelFrame
from regkit.design.formula import get_variable_columns
from regkit.design.values import Mask, VariableValues, read_values
from regkit.expressions import format_expression
from regkit.limits import check_cell_count
from regkit.messages import RegkitError, _
from regkit.models.estimand import Estimand
from regkit.models.prediction.absorbed_effects import AbsorbedEffects
from regkit.models.prediction.equation import Equation
from regkit.models.prediction.extrapolation import AliasRelations, TrainingRegion
from regkit.models.prediction.intervals import EmpiricalIntervals, Intervals, validate_level
from regkit.models.prediction.new_rows import (
    RowRemarks,
    apply_preparation_steps,
    build_input_formats,
    coerce_predictors,
    parse_numeric_column,
    require_columns,
    screen_rows,
)
from regkit.models.prediction.ranges import PredictorRanges
from regkit.models.prediction.response_scale import ResponseScale, has_nonnegative_power_bases
from regkit.partitioned import is_dask_frame, map_partitions
from regkit.solvers import Array
from regkit.tables import ColumnFormat, Decisions, Step, find_filtered_rows, replay_steps, wrap_table
from regkit.tables.step_replay import find_added_columns, find_ancestor_columns, list_replayed_steps
from regkit.tables.steps import ColumnStep


def _sum_inverse_weights(block: Block) -> float:
    assert block.weights is not None
    return float(np.sum(1 / block.weights))


@dataclass(frozen=True, eq=False)
class Predictor:
    """Predicts new rows with intervals, extrapolation flags and remarks."""

    method: str
    design: Design
    centred: bool
    equation: Equation
    steps: tuple[Step, ...]
    ranges: PredictorRanges
    region: TrainingRegion
    # None for a penalised or component model, for which every row is estimable.
    aliases: AliasRelations | None
    # None for a path fitted without cross-validation.
    intervals: Intervals | None
    # The weight column, and the default for a row without a weight: the harmonic mean of the training
    # weights.
    weights: str | None
    usual_weight: float
    # Whether every base of a power in the response is non-negative, and the errors for the smearing estimate.
    positive: bool
    smearing: Array
    # The reader's decisions, without the columns that are unused or have the default numeric format.
    reading: Decisions
    # The effects of the factors in `design.formula.absorbed`.
    absorbed: AbsorbedEffects | None = None

    @classmethod
    def from_parts(
        cls,
        method: str,
        model_frame: ModelFrame,
        equation: Equation,
        intervals: Intervals | None,
        aliases: AliasRelations | None,
        compute_errors: Callable[[], Array],
    ) -> Predictor:
        """Combine a model's parts with what prediction needs from its training rows.

        `compute_errors` returns the weighted errors for smearing. It is called for a nonlinear scale only.
        """
        is_weighted = model_frame.weights is not None
        scale, smearing = ResponseScale.from_model_frame(model_frame), np.zeros(1)
        if scale.is_nonlinear:
            smearing = scale.compute_smearing_errors(compute_errors(), is_weighted)
        return cls(
            method,
            model_frame.design,
            model_frame.centred,
            equation,
            model_frame.table.steps,
            PredictorRanges.from_model_frame(model_frame, joint_modes=bool(aliases and aliases.columns)),
            TrainingRegion.from_model_frame(model_frame),
            aliases,
            intervals,
            model_frame.weights,
            model_frame.n / model_frame.reduce(_sum_inverse_weights, float.__add__) if is_weighted else 1.0,
            has_nonnegative_power_bases(model_frame),
            smearing,
            build_input_formats(model_frame),
        )

    @cached_property
    def scale(self) -> ResponseScale:
        return ResponseScale.from_expression(self.design.formula.response, self.positive)

    @property
    def response(self) -> str:
        """The name of the untransformed response: price for log(price)."""
        return (
            format_expression(self.scale.base_expression, str)
            if self.scale.inverse_steps
            else self.design.response
        )

    @property
    def estimand(self) -> Estimand:
        return self.intervals.estimand if isinstance(self.intervals, EmpiricalIntervals) else "mean"

    @property
    def own_unit_estimates(self) -> list[str]:
        """The columns of estimates in a transformed response's own units; first, the inverted prediction."""
        if isinstance(self.estimand, str):
            return ["median", "mean"]
        return ["median" if self.estimand == 0.5 else "quantile"]

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that new rows need: the predictors, with a computed one replaced by its sources."""
        predictors = list(dict.fromkeys([*self.design.formula.predictors, *self.design.key_columns]))
        computed = find_added_columns(self.steps)
        sources = sorted(map(str, find_ancestor_columns(self.steps, predictors).difference(predictors)))
        return [name for name in (*predictors, *sources) if name not in computed]

    @cached_property
    def _weight_sources(self) -> set[str | None]:
        return find_ancestor_columns(self.steps, [self.weights])

    @cached_property
    def has_computed_weights(self) -> bool:
        """Whether the weights are a function of the predictors and the response, such as 1 / x²."""
        known_columns = {*self.design.formula.predictors, self.response}
        for step in list_replayed_steps(self.steps):
            if isinstance(step, ColumnStep) and known_columns.issuperset(step.input_columns):
                known_columns.add(step.column)
        return self.weights in known_columns

    @cached_property
    def dependent_columns(self) -> list[str]:
        """The columns whose terms are all aliased, so that the other columns determine them."""
        if not self.aliases or not self.aliases.columns:
            return []
        aliased = set(self.aliases.columns)
        independent_columns = set().union(
            *(column_names for j, column_names in enumerate(self.source_columns) if j not in aliased)
        )
        return [name for name in self.design.formula.predictors if name not in independent_columns]

    @cached_property
    def source_columns(self) -> list[set[str]]:
        """For each design column, the names of the table columns from which it is computed."""
        return [
            {c for part in column for c in get_variable_columns(part[0])} for column in self.design.columns
        ]

    @cached_property
    def _without_timeline(self) -> Predictor:
        return replace(self, design=replace(self.design, timeline=None))

    @property
    def steady_state(self) -> Predictor:
        """The predictor for which each row stands alone, and has had the same inputs in every period."""
        return self._without_timeline if self.design.timeline else self

    def typical(self) -> dict[str, Any]:
        """Return a typical value of each predictor column.

        Returns
        -------
        dict
            The median or the most frequent level, by column name.
        """
        typical_values = self.ranges.get_typical_values()
        return {name: typical_values[name] for name in self.design.formula.predictors}

    def predict(self, new: Data, level: float = 0.95) -> pd.DataFrame:
        """Predict new rows.

        Parameters
        ----------
        new : DataFrame, Table or Dask DataFrame
            The rows as they are before any preparation step.
        level : float
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            One row for each row of `new`: `prediction`, `ci_low`, `ci_high`, `pi_low`, `pi_high`,
            `extrapolates` and `remark`. A transformed response adds columns in its original units.
        """
        if is_dask_frame(new):
            return map_partitions(partial(self.predict, level=level), new)
        if (table := wrap_table(new, self.reading)).is_large:
            raise RegkitError(
                _(
                    "The predictions for a table read in blocks go to a file: use {command}.",
                    command="regkit predict",
                )
            )
        frame = table.frame
        remarks = RowRemarks(len(frame))
        required_columns = [
            *self.design.formula.predictors,
            *self.design.key_columns,
            *filter(frame.columns.__contains__, [self.weights]),
        ]
        if self.weights is not None and self.weights not in required_columns:
            with suppress(RegkitError):
                frame = replay_steps(self.steps, frame, [self.weights])
        frame = apply_preparation_steps(frame, self.steps, required_columns, self.reading, remarks)
        require_columns(self.design.formula.absorbed_columns, frame)
        return self._build_predictions(frame, level, False, remarks, find_filtered_rows(self.steps, frame))

    def read_rows(self, new: Data) -> tuple[pd.Index, VariableValues, Mask]:
        """Prepare `new` as `predict` does. Return its index, its variables and the mask of its valid rows."""
        if is_dask_frame(new) or (table := wrap_table(new, self.reading)).is_large:
            raise RegkitError(_("The new rows must be in memory."))
        frame, remarks = table.frame, RowRemarks(len(table.frame))
        check_cell_count(len(frame), len(self.equation.centre))
        columns = [
            *self.design.formula.predictors,
            *(self.design.timeline.columns if self.design.timeline else ()),
        ]
        frame = apply_preparation_steps(frame, self.steps, columns, self.reading, remarks)
        frame = coerce_predictors(frame, self.design, self.ranges, self.reading, remarks)
        values = screen_rows(frame, self.design, remarks, self.aliases is None)
        return frame.index, values, ~remarks.rejected_mask

    def predict_prepared(
        self, frame: pd.DataFrame, level: float = 0.95, derive_dependents: bool = False
    ) -> pd.DataFrame:
        """Predict `frame`, to which the preparation steps have already been applied.

        With `derive_dependents`, the terms of `dependent_columns` are computed from the other columns.
        Without the absorbed columns, rows are predicted at the average fixed effect. Window variables are in
        steady state.
        """
        return self.steady_state._build_predictions(
            frame, level, derive_dependents, RowRemarks(len(frame)), np.zeros(len(frame), dtype=bool)
        )

    def _build_predictions(
        self,
        frame: pd.DataFrame,
        level: float,
        derive_dependents: bool,
        remarks: RowRemarks,
        filtered_mask: Mask,
    ) -> pd.DataFrame:
        level, frame = (
            validate_level(level),
            coerce_predictors(frame, self.design, self.ranges, self.reading, remarks),
        )
        check_cell_count(len(frame), len(self.equation.centre))
        values = screen_rows(frame, self.design, remarks, self.aliases is None)
        x = self.design.build_matrix(values, self.centred)
        sensitivities = self.design.compute_sensitivities(values, self.equation, self.centred)
        weights = self._read_row_weights(frame, x)
        offsets, precisions = None, weights
        if self.absorbed and set(self.design.formula.absorbed_columns) <= set(frame.columns):
            offsets, effect_variances = self.absorbed.evaluate_rows(frame, remarks)
            precisions = 1 / (1 / weights + effect_variances)
        block_results = Block(x, precisions, None, None).reduce(
            partial(self._predict_block, level, derive_dependents, sensitivities), list.__add__
        )
        prediction, ci_half_width, pi_half_width, pi_offset, outlier_mask, non_estimable_mask = map(
            np.concatenate, zip(*block_results, strict=True)
        )
        if offsets is not None:
            # The effects have no standard errors, so neither has a row's mean.
            prediction, ci_half_width = prediction + offsets, np.full(len(x), np.nan)

        remarks.reject_rows(
            ~np.isfinite(prediction) & ~remarks.rejected_mask, _("the values are too large to compute with")
        )
        remarks.reject_rows(
            non_estimable_mask & ~remarks.rejected_mask,
            _("the data hold no such combination of values, and the model cannot estimate it"),
        )
        prediction[remarks.rejected_mask] = np.nan
        out_of_range_mask = self._flag_out_of_range(frame, remarks)
        filtered_mask &= ~remarks.rejected_mask
        remarks.add_remark(filtered_mask, _("rows like this one were filtered out before fitting"))
        out_of_range_mask |= filtered_mask
        outlier_mask &= ~out_of_range_mask & ~remarks.rejected_mask
        remarks.add_remark(outlier_mask, _("each value is in range, but their combination is unusual"))
        remarks.add_remark(
            np.isnan(pi_half_width) & ~remarks.rejected_mask,
            _("no interval: the model was not cross-validated")
            if self.intervals is None
            else _(
                "no interval: robust errors are undefined for a row that rests on one observation or cluster"
            ),
        )
        with np.errstate(invalid="ignore"):
            columns = {
                "prediction": prediction,
                "ci_low": prediction - ci_half_width,
                "ci_high": prediction + ci_half_width,
                "pi_low": prediction + pi_offset - pi_half_width,
                "pi_high": prediction + pi_offset + pi_half_width,
            }
        flags = {"extrapolates": out_of_range_mask | outlier_mask, "remark": remarks.to_array()}
        return pd.DataFrame(
            columns | flags | self._compute_original_scale_columns(columns, weights), frame.index, copy=False
        )

    def _read_row_weights(self, frame: pd.DataFrame, x: Array) -> Array:
        """Return the weight of each row of the prepared `frame`, whose design matrix is `x`."""
        if self.has_computed_weights and self.weights not in frame.columns:
            if self.response in self._weight_sources and self.response not in frame.columns:
                frame = frame.assign(**{self.response: self.scale.invert_values(self.equation(x))})
            steps = [
                step
                for step in list_replayed_steps(self.steps)
                if isinstance(step, ColumnStep) and step.column not in frame.columns
            ]
            with suppress(RegkitError):
                frame = replay_steps(steps, frame, [str(self.weights)])
        if self.weights is None or self.weights not in frame.columns:
            return np.full(len(frame), self.usual_weight)
        parsed_weights = np.asarray(
            parse_numeric_column(
                frame[self.weights], ColumnFormat(self.weights, 0, "number"), RowRemarks(len(frame))
            )
        )
        return np.where(np.isfinite(parsed_weights) & (parsed_weights > 0), parsed_weights, self.usual_weight)

    def _predict_block(
        self, level: float, derive_dependents: bool, sensitivities: Array, block: Block
    ) -> list[tuple[np.ndarray, ...]]:
        """Return the predictions, both half-widths, the interval offsets and the two masks of `block`.

        `block.y` holds the row weights.
        """
        x, centre, aliases = block.x, self.equation.centre, self.aliases
        non_estimable_mask, half_widths = np.zeros(len(x), dtype=bool), (np.full(len(x), np.nan),) * 2
        with np.errstate(all="ignore"):
            # With absorbed factors, the relations hold only within their levels.
            if aliases and aliases.columns and not self.absorbed:
                if derive_dependents and self.dependent_columns:
                    is_dependent = [
                        not self.source_columns[j].isdisjoint(self.dependent_columns) for j in aliases.columns
                    ]
                    x = x.copy()
                    x[:, list(aliases.columns)] -= aliases.compute_deviations(x - centre) * is_dependent
                non_estimable_mask[:] = aliases.flag_violations(x, centre).any(axis=1)
            centred = x - centre
            prediction = self.equation.evaluate_centred(centred)
            offsets = np.zeros(len(x))
            if self.intervals:
                error_scale = self.intervals.error_scale
                precisions = block.y / error_scale.evaluate(prediction) ** 2 if error_scale else block.y
                if sensitivities.size:
                    centred = np.hstack([centred, sensitivities[block.positions]])
                half_widths = self.intervals.compute_half_widths(centred, precisions, level)
                if isinstance(self.intervals, EmpiricalIntervals):
                    offsets = self.intervals.compute_offsets(centred, precisions, level)
            return [(prediction, *half_widths, offsets, self.region.flag_outliers(x), non_estimable_mask)]

    def _flag_out_of_range(self, frame: pd.DataFrame, remarks: RowRemarks) -> np.ndarray:
        """Return the mask of the rows with a value outside its training range, and add their remarks."""
        ranges = self.ranges
        values = read_values(ranges.names, frame, ())
        names = [*values.numeric_names, *map(str, values.computed)]
        numbers = (
            np.column_stack([values.numeric_matrix, *values.computed.values()])
            if values.computed
            else values.numeric_matrix
        )
        if tuple(names) != ranges.names:
            numbers = numbers[:, np.argsort([ranges.column_indices[name] for name in names])]
        cell_mask = ranges.flag_out_of_range(numbers) & ~remarks.rejected_mask[:, None]
        for column_index in np.flatnonzero(cell_mask.any(axis=0)):
            name = ranges.names[column_index]
            low, high = (ranges.format_value(name, bound) for bound in ranges.get_bounds(name))
            message = _("{name} is outside the data's range, {low} to {high}", name=name, low=low, high=high)
            remarks.add_remark(cell_mask[:, column_index], message)
        return np.asarray(cell_mask.any(axis=1))

    def _compute_original_scale_columns(self, columns: dict[str, Array], weights: Array) -> dict[str, Array]:
        scale = self.scale
        if not scale.inverse_steps:
            return {}
        name, original_scale_columns = self.own_unit_estimates[0], {}
        if "mean" in self.own_unit_estimates:
            original_scale_columns["mean"] = scale.estimate_mean(
                columns["prediction"], self.smearing, weights**-0.5
            )
        original_scale_columns[name] = scale.invert_values(columns["prediction"])
        original_scale_columns[f"{name}_ci_low"], original_scale_columns[f"{name}_ci_high"] = (
            scale.invert_bounds(columns["ci_low"], columns["ci_high"])
        )
        original_scale_columns["own_pi_low"], original_scale_columns["own_pi_high"] = scale.invert_bounds(
            columns["pi_low"], columns["pi_high"]
        )
        return original_scale_columns
