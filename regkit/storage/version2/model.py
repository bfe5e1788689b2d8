"""Schema for the fitted state that prediction requires."""

from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field

from regkit.design import Design
from regkit.design.weights import build_weights_step
from regkit.models.estimators.registry import ESTIMATORS
from regkit.models.model import Model, list_coefficient_names
from regkit.models.prediction.equation import Equation, LinearPredictor
from regkit.models.prediction.error_scale import ErrorScale
from regkit.models.prediction.extrapolation import AliasRelations, TrainingRegion
from regkit.models.prediction.intervals import EmpiricalIntervals, HeldOutIntervals, StudentIntervals
from regkit.models.prediction.predictor import Predictor
from regkit.models.prediction.ranges import PredictorRanges
from regkit.storage.envelope import to_json_numbers
from regkit.storage.validation import JsonObject, StrictSchema, dump_dataclass, load_dataclass, require_valid
from regkit.storage.version2.absorbed import StoredAbsorbedEffects
from regkit.storage.version2.additive import StoredAdditive
from regkit.storage.version2.analysis import LinkDocument
from regkit.storage.version2.arrays import (
    Count,
    FloatList,
    Levels,
    Magnitude,
    Positive,
    StoredMatrix,
    extract_attributes,
    to_vector,
)
from regkit.storage.version2.design import StoredDesign
from regkit.tables import ColumnFormat, Decisions, Step
from regkit.tables.options import DateOrder, DecimalMark


class StoredRanges(StrictSchema):
    names: list[str]
    dates: list[str]
    low: FloatList
    median: FloatList
    high: FloatList
    whole: list[bool]
    slack: Magnitude
    levels: dict[str, Levels]
    modes: dict[str, str]

    @classmethod
    def from_ranges(cls, ranges: PredictorRanges) -> Self:
        attributes = extract_attributes(
            ranges, "names", "dates", "low", "median", "high", "whole", "slack", "modes"
        )
        return cls(**attributes, levels={name: list(levels) for name, levels in ranges.levels.items()})

    def to_ranges(self, design: Design) -> PredictorRanges:
        require_valid(
            sorted([*self.names, *self.levels]) == sorted(design.formula.predictors), "ranges.names"
        )
        require_valid(set(self.dates) <= set(self.names), "ranges.dates")
        require_valid(
            all(self.modes.get(name) in levels for name, levels in self.levels.items()), "ranges.modes"
        )
        stored_vectors = (self.low, self.median, self.high, self.whole)
        low, median, high, integer_flags = (
            to_vector(values, len(self.names), "ranges") for values in stored_vectors
        )
        require_valid(((low <= median) & (median <= high)).all(), "ranges")
        levels = {name: tuple(column_levels) for name, column_levels in self.levels.items()}
        names, dates = tuple(self.names), tuple(self.dates)
        return PredictorRanges(
            names, dates, low, median, high, integer_flags == 1, self.slack, levels, self.modes
        )


class StoredRegion(StrictSchema):
    centre: FloatList
    scale: list[Positive]
    axes: StoredMatrix
    variances: list[Positive]
    limit: float
    off_axes: float | None

    @classmethod
    def from_region(cls, region: TrainingRegion) -> Self:
        attributes = extract_attributes(region, "centre", "scale", "variances", "limit", "off_axes")
        return cls(**attributes, axes=StoredMatrix.from_array(region.axes))

    def to_region(self, column_count: int) -> TrainingRegion:
        centre, scale = (to_vector(values, column_count, "region") for values in (self.centre, self.scale))
        axes = self.axes.to_array(column_count, "region.axes")
        variances = to_vector(self.variances, axes.shape[1], "region.variances")
        return TrainingRegion(centre, scale, axes, variances, self.limit, self.off_axes)


class StoredAliases(StrictSchema):
    columns: list[Count]
    recipes: StoredMatrix
    tolerances: list[Magnitude]

    @classmethod
    def from_aliases(cls, aliases: AliasRelations) -> Self:
        return cls(
            **extract_attributes(aliases, "columns", "tolerances"),
            recipes=StoredMatrix.from_array(aliases.recipes),
        )

    def to_aliases(self, column_count: int) -> AliasRelations:
        alias_count = len(self.columns)
        require_valid(
            len(set(self.columns) & set(range(column_count))) == alias_count == self.recipes.columns,
            "aliases",
        )
        combinations = self.recipes.to_array(column_count, "aliases.recipes")
        return AliasRelations(
            tuple(self.columns), combinations, to_vector(self.tolerances, alias_count, "aliases.tolerances")
        )


class StoredErrorScale(StrictSchema):
    knots: Annotated[FloatList, Field(min_length=2, max_length=100)]
    sizes: list[Positive]

    @classmethod
    def from_error_scale(cls, error_scale: ErrorScale | None) -> Self | None:
        return cls(**extract_attributes(error_scale, "knots", "sizes")) if error_scale else None

    def to_error_scale(self) -> ErrorScale:
        knots = np.array(self.knots)
        require_valid((knots[1:] > knots[:-1]).all(), "intervals.error_scale.knots")
        return ErrorScale(knots, to_vector(self.sizes, len(knots), "intervals.error_scale.sizes"))


class StoredStudentIntervals(StrictSchema):
    kind: Literal["student"]
    factor: StoredMatrix
    blind: StoredMatrix
    sigma: Magnitude
    df: Annotated[Count, Field(ge=1)]
    error_scale: StoredErrorScale | None = None

    @classmethod
    def from_intervals(cls, intervals: StudentIntervals) -> Self:
        matrices: dict[str, Any] = {
            "factor": StoredMatrix.from_array(intervals.factor),
            "blind": StoredMatrix.from_array(intervals.undefined_directions),
        }
        error_scale = StoredErrorScale.from_error_scale(intervals.error_scale)
        return cls(
            **extract_attributes(intervals, "kind", "sigma", "df"), **matrices, error_scale=error_scale
        )

    def to_intervals(self, column_count: int) -> StudentIntervals:
        factor, null_directions = (
            matrix.to_array(column_count + 1, "intervals") for matrix in (self.factor, self.blind)
        )
        error_scale = self.error_scale.to_error_scale() if self.error_scale else None
        return StudentIntervals(factor, null_directions, self.sigma, self.df, error_scale)


class StoredHeldOutIntervals(StrictSchema):
    kind: Literal["held_out"]
    chances: Annotated[FloatList, Field(min_length=2)]
    sizes: list[Magnitude]
    rmse: Magnitude
    count: Annotated[Count, Field(ge=1)]
    error_scale: StoredErrorScale | None = None

    @classmethod
    def from_intervals(cls, intervals: HeldOutIntervals) -> Self:
        return cls(
            **extract_attributes(intervals, "kind", "chances", "sizes", "rmse", "count"),
            error_scale=StoredErrorScale.from_error_scale(intervals.error_scale),
        )

    def to_intervals(self, _column_count: int) -> HeldOutIntervals:
        probabilities, error_quantiles = (
            np.array(self.chances),
            to_vector(self.sizes, len(self.chances), "intervals.sizes"),
        )
        require_valid(
            probabilities[0] == 0
            and (probabilities[1:] > probabilities[:-1]).all()
            and probabilities[-1] < 1,
            "intervals.chances",
        )
        require_valid((error_quantiles[1:] >= error_quantiles[:-1]).all(), "intervals.sizes")
        error_scale = self.error_scale.to_error_scale() if self.error_scale else None
        return HeldOutIntervals(probabilities, error_quantiles, self.rmse, self.count, error_scale)


class StoredEmpiricalIntervals(StrictSchema):
    kind: Literal["empirical"]
    estimand: Literal["typical"] | Annotated[float, Field(gt=0, lt=1)]
    confidence: StoredStudentIntervals
    median: float
    below: StoredHeldOutIntervals
    above: StoredHeldOutIntervals
    error_scale: StoredErrorScale | None = None

    @classmethod
    def from_intervals(cls, intervals: EmpiricalIntervals) -> Self:
        return cls(
            **extract_attributes(intervals, "kind", "estimand", "median"),
            confidence=StoredStudentIntervals.from_intervals(intervals.confidence),
            below=StoredHeldOutIntervals.from_intervals(intervals.below),
            above=StoredHeldOutIntervals.from_intervals(intervals.above),
            error_scale=StoredErrorScale.from_error_scale(intervals.error_scale),
        )

    def to_intervals(self, column_count: int) -> EmpiricalIntervals:
        return EmpiricalIntervals(
            self.estimand,
            self.confidence.to_intervals(column_count),
            self.median,
            self.below.to_intervals(column_count),
            self.above.to_intervals(column_count),
            self.error_scale.to_error_scale() if self.error_scale else None,
        )


_INTERVAL_SCHEMAS: dict[str, Any] = {
    "student": StoredStudentIntervals,
    "held_out": StoredHeldOutIntervals,
    "empirical": StoredEmpiricalIntervals,
}


def _load_column_format(stored: JsonObject) -> ColumnFormat:
    """Validate `stored` as a `ColumnFormat`, and the fields that its annotations leave unconstrained."""
    column_format = load_dataclass(ColumnFormat, stored | {"place": 0}, "reading.columns")
    require_valid(
        column_format.decimal in (".", ",", ".,")
        and column_format.date_order in ("", *get_args(DateOrder))
        and column_format.date_system in (1900, 1904)
        and column_format.integer_dtype in ("", "Int64", "UInt64"),
        "reading.columns",
    )
    return column_format


class StoredReading(StrictSchema):
    decimal: Literal["", DecimalMark]
    date_order: Literal["", DateOrder]
    columns: Annotated[list[JsonObject], Field(fail_fast=True)]
    reader_version: Literal[1, 2]

    @classmethod
    def from_decisions(cls, decisions: Decisions) -> Self:
        columns = [
            {name: value for name, value in dump_dataclass(column_format).items() if name != "place"}
            for column_format in decisions.columns
        ]
        return cls(
            **extract_attributes(decisions, "decimal", "date_order", "reader_version"), columns=columns
        )

    def to_decisions(self) -> Decisions:
        columns = tuple(map(_load_column_format, self.columns))
        return Decisions(
            decimal=self.decimal,
            date_order=self.date_order,
            columns=columns,
            reader_version=self.reader_version,
        )


def _dump_equation(equation: Any) -> dict[str, Any]:
    if isinstance(equation, LinearPredictor):
        return {**extract_attributes(equation, "centre", "slopes"), "height": equation.value_at_center}
    additive = StoredAdditive.from_equation(equation)
    return {"centre": [], "slopes": [], "height": equation.intercept, "additive": additive}


class StoredModel(StrictSchema):
    method: str
    # Informational, with null for undefined values. Predictions use only the fields below.
    coefficients: list[tuple[str, float | None]]
    statistics: dict[str, int | float | None]
    design: StoredDesign
    centred: bool
    centre: FloatList
    height: float
    slopes: FloatList
    # The terms of an additive model, whose intercept is `height`, and which has no `centre` or `slopes`.
    additive: StoredAdditive | None = None
    ranges: StoredRanges
    region: StoredRegion
    aliases: StoredAliases | None
    intervals: (
        Annotated[
            StoredStudentIntervals | StoredHeldOutIntervals | StoredEmpiricalIntervals,
            Field(discriminator="kind"),
        ]
        | None
    )
    weights: str | None
    usual_weight: Positive
    is_weight_expression: bool = False
    positive: bool
    smearing: Annotated[FloatList, Field(min_length=1, max_length=1000)]
    reading: StoredReading
    absorbed: StoredAbsorbedEffects | None = None

    @classmethod
    def from_model(cls, model: Model) -> Self:
        predictor = model.predictor
        intervals: Any = predictor.intervals
        return cls(
            **extract_attributes(
                predictor, "method", "centred", "weights", "usual_weight", "positive", "smearing"
            ),
            **_dump_equation(predictor.equation),
            coefficients=list(to_json_numbers(model.coefficients["estimate"]).items()),
            statistics=to_json_numbers(model.statistics),
            is_weight_expression=build_weights_step(predictor.weights or "") in predictor.steps,
            design=StoredDesign.from_design(predictor.design),
            reading=StoredReading.from_decisions(predictor.reading),
            absorbed=StoredAbsorbedEffects.from_effects(predictor.absorbed) if predictor.absorbed else None,
            ranges=StoredRanges.from_ranges(predictor.ranges),
            region=StoredRegion.from_region(predictor.region),
            aliases=StoredAliases.from_aliases(predictor.aliases) if predictor.aliases else None,
            intervals=intervals and _INTERVAL_SCHEMAS[intervals.kind].from_intervals(intervals),
        )

    def _to_equation(self, design: Design) -> Equation:
        if self.additive:
            return self.additive.to_equation(design, self.height)
        require_valid(not design.formula.is_compact, "design.is_compact")
        column_count = design.column_count
        equation = LinearPredictor(
            to_vector(self.centre, column_count, "centre"),
            self.height,
            to_vector(self.slopes, column_count, "slopes"),
        )
        # The names verify that each slope corresponds to its design column.
        require_valid(
            [name for name, _estimate in self.coefficients] == list_coefficient_names(design), "coefficients"
        )
        require_valid(bool(design.formula.absorbed) == (self.absorbed is not None), "absorbed")
        return equation

    def to_predictor(self, steps: tuple[Step, ...]) -> Predictor:
        """Validate all shapes against the design and rebuild the `Predictor`."""
        require_valid(self.method in ESTIMATORS, "method")
        if self.is_weight_expression and self.weights and build_weights_step(self.weights) not in steps:
            steps = (*steps, build_weights_step(self.weights))
        design = self.design.to_design()
        column_count = sum(design.term_widths)
        require_valid(not (design.free_parameters and self.additive), "design")
        return Predictor(
            method=self.method,
            design=design,
            centred=self.centred,
            equation=self._to_equation(design),
            steps=steps,
            ranges=self.ranges.to_ranges(design),
            region=self.region.to_region(column_count),
            aliases=self.aliases.to_aliases(column_count) if self.aliases else None,
            intervals=self.intervals.to_intervals(column_count + len(design.free_parameters))
            if self.intervals
            else None,
            weights=self.weights,
            usual_weight=self.usual_weight,
            positive=self.positive,
            smearing=np.array(self.smearing),
            reading=self.reading.to_decisions(),
            absorbed=self.absorbed.to_effects(design.formula) if self.absorbed else None,
        )


class SavedDocument(LinkDocument):
    written_by: str
    model: StoredModel
