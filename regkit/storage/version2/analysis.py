"""Schema for the description of an analysis, which saved files and links share.

Reading options, steps and estimator options are plain JSON objects here. Their own classes validate them.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Final, Literal, Self

from pydantic import Field

from regkit.analysis import Analysis, ModelSpec, NamedModelSpec, Source, View
from regkit.io import EXAMPLES
from regkit.messages import RegkitError, _
from regkit.storage.envelope import AnalysisDescription
from regkit.storage.validation import (
    JsonObject,
    StrictSchema,
    dump_dataclass,
    load_dataclass,
    report_invalid_field,
    require_valid,
)
from regkit.tables import ReadOptions, Step
from regkit.tables.steps import STEP_TYPES

VERSION: Final = 2
MAX_STEPS = 200
MAX_NAMED_MODELS = 100
MAX_PAGES = 100


class StoredSource(StrictSchema):
    kind: Literal["example", "published", "file"]
    name: Annotated[str, Field(max_length=1000)]
    digest: Annotated[str, Field(pattern="^([0-9a-f]{64})?$")]

    def to_source(self) -> Source:
        require_valid(self.kind != "example" or self.name in EXAMPLES, "source.name")
        return Source(self.kind, self.name, self.digest)


class StoredModelSpec(StrictSchema):
    formula: str
    method: str
    options: JsonObject

    @classmethod
    def from_spec(cls, spec: ModelSpec) -> Self:
        options = {name: _to_json_value(value) for name, value in spec.options.items()}
        return cls(formula=spec.formula, method=spec.method, options=options)

    def to_spec(self) -> ModelSpec:
        with report_invalid_field("method"):
            stored_names = ModelSpec.from_options(self.formula, self.method).options.keys()
        for name in self.options:
            require_valid(name in stored_names, f"options.{name}")
        with report_invalid_field("options"):
            spec = ModelSpec.from_options(self.formula, self.method, **self.options)
            return ModelSpec(self.formula, spec.estimator.validate())


def _to_json_value(value: Any) -> Any:
    """Convert the mappings, tuples and NumPy values in `value` to dicts, lists and Python values."""
    if isinstance(value, Mapping):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_to_json_value(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


type StoredSteps = Annotated[list[JsonObject], Field(fail_fast=True)]
type StoredRows = Annotated[list[Annotated[int, Field(ge=0, lt=2**63)]], Field(fail_fast=True)]


class StoredNamedModel(StrictSchema):
    name: str
    model: StoredModelSpec
    steps: StoredSteps
    excluded: StoredRows

    @classmethod
    def from_named_model(cls, named: NamedModelSpec) -> Self:
        _check_counts(len(named.steps), 0)
        return cls(
            name=named.name,
            model=StoredModelSpec.from_spec(named.model),
            steps=list(map(_dump_step, named.steps)),
            excluded=list(map(int, named.excluded)),
        )

    def to_named_model(self) -> NamedModelSpec:
        _check_counts(len(self.steps), 0)
        steps = tuple(map(_load_step, self.steps))
        return NamedModelSpec(self.name, self.model.to_spec(), steps, tuple(self.excluded))


class StoredView(StrictSchema):
    page: str | None
    models: Annotated[dict[str, StoredModelSpec], Field(max_length=MAX_PAGES)]
    settings: Annotated[dict[str, JsonObject], Field(max_length=MAX_PAGES)]
    working_model: str | None

    @classmethod
    def from_view(cls, view: View) -> Self:
        models = {page: StoredModelSpec.from_spec(spec) for page, spec in view.models.items()}
        return cls(page=view.page, models=models, settings=view.settings, working_model=view.working_model)

    def to_view(self) -> View:
        models = {page: spec.to_spec() for page, spec in self.models.items()}
        return View(self.page, models, self.settings, self.working_model)


def _dump_step(step: Step) -> JsonObject:
    return dump_dataclass(step) | {"kind": step.kind}


def _load_step(stored: JsonObject) -> Step:
    require_valid(isinstance(kind := stored.get("kind"), str) and kind in STEP_TYPES, "steps.kind")
    fields = {name: value for name, value in stored.items() if name != "kind"}
    return load_dataclass(STEP_TYPES[str(kind)], fields, "steps")


def _check_counts(step_count: int, named_model_count: int) -> None:
    if step_count > MAX_STEPS:
        message = _(
            "The analysis has {count} steps, past the limit of {limit} for a file or a link.",
            count=step_count,
            limit=MAX_STEPS,
        )
        raise RegkitError(message)
    if named_model_count > MAX_NAMED_MODELS:
        message = _(
            "The analysis has {count} kept models, past the limit of {limit} for a file or a link.",
            count=named_model_count,
            limit=MAX_NAMED_MODELS,
        )
        raise RegkitError(message)


class StoredAnalysis(StrictSchema):
    source: StoredSource
    reading: JsonObject
    steps: StoredSteps
    excluded: StoredRows
    model: StoredModelSpec | None
    kept: Annotated[list[StoredNamedModel], Field(fail_fast=True)]
    groups: str | None = None
    time: str | None = None

    @classmethod
    def from_analysis(cls, analysis: Analysis) -> Self:
        _check_counts(len(analysis.steps), len(analysis.kept))
        source = analysis.source
        return cls(
            source=StoredSource(kind=source.kind, name=source.name, digest=source.digest),
            reading=dump_dataclass(analysis.reading),
            steps=list(map(_dump_step, analysis.steps)),
            excluded=[int(row) for row in analysis.excluded],
            model=StoredModelSpec.from_spec(analysis.model) if analysis.model else None,
            kept=list(map(StoredNamedModel.from_named_model, analysis.kept)),
            groups=analysis.groups,
            time=analysis.time,
        )

    def to_analysis(self) -> Analysis:
        _check_counts(len(self.steps), len(self.kept))
        require_valid(len({named.name for named in self.kept}) == len(self.kept), "kept")
        return Analysis(
            source=self.source.to_source(),
            reading=load_dataclass(ReadOptions, self.reading, "reading"),
            steps=tuple(map(_load_step, self.steps)),
            excluded=tuple(self.excluded),
            model=self.model.to_spec() if self.model else None,
            kept=tuple(named.to_named_model() for named in self.kept),
            groups=self.groups,
            time=self.time,
        )


class LinkDocument(StrictSchema):
    """The content of a link. A saved file adds the fitted model to it."""

    format: Literal["regkit"]
    version: Literal[2]
    analysis: StoredAnalysis
    row_keys: Annotated[list[Annotated[str, Field(pattern="^[0-9a-f]{16}$")]], Field(fail_fast=True)]
    view: StoredView | None = None

    @classmethod
    def from_description(cls, description: AnalysisDescription, **extra_fields: Any) -> Self:
        analysis, row_keys = StoredAnalysis.from_analysis(description.analysis), list(description.row_keys)
        view = StoredView.from_view(description.view) if description.view else None
        return cls(
            format="regkit", version=VERSION, analysis=analysis, row_keys=row_keys, view=view, **extra_fields
        )

    def to_description(self) -> AnalysisDescription:
        analysis = self.analysis.to_analysis()
        key_counts = (0, len(analysis.excluded), len(analysis.all_excluded))
        require_valid(len(self.row_keys) in key_counts, "row_keys")
        return AnalysisDescription(analysis, tuple(self.row_keys), self.view.to_view() if self.view else None)
