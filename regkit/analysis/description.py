"""The immutable `Analysis` that controls edit, and the source of cache keys, undo, links, files and scripts.

Links and saved files store these fields: see docs/formats.md before renaming or removing one.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from regkit.io import DEFAULT_EXAMPLE
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.least_squares.estimator import LeastSquares
from regkit.models.estimators.registry import get_estimator_type
from regkit.tables import ReadOptions, Step
from regkit.tables.structure import Structure
lazy from regkit.tables.steps.files import TableFile, list_step_files


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Source:
    """A data source: a bundled example, a data set published by the host, or an upload. Never a file path."""

    kind: Literal["example", "published", "file"] = "example"
    name: str = DEFAULT_EXAMPLE
    digest: str = ""


@dataclass(frozen=True)
class ModelSpec:
    """A formula, and the estimator to fit it with."""

    formula: str
    estimator: Estimator = field(default_factory=LeastSquares)

    @classmethod
    def from_options(cls, formula: str, method: str = LeastSquares.name, **options: Any) -> ModelSpec:
        """Build the spec of the estimator named `method`, without validating the values of `options`."""
        return cls(formula, get_estimator_type(method)().with_options(**options))

    @property
    def method(self) -> str:
        return self.estimator.name

    @property
    def options(self) -> dict[str, Any]:
        return self.estimator.option_values

    @property
    def structure(self) -> Structure:
        return Structure(self.estimator.groups, self.estimator.time)

    def with_structure(self, structure: Structure) -> ModelSpec:
        if structure == self.structure:
            return self
        return replace(self, estimator=replace(self.estimator, groups=structure.groups, time=structure.time))

    def with_changes(
        self, formula: str | None = None, method: str | None = None, **options: Any
    ) -> ModelSpec:
        """Return a copy with the given changes. A new method keeps the options that it shares."""
        estimator_type = type(self.estimator) if method is None else get_estimator_type(method)
        shared_options = estimator_type.filter_options(self.options)
        # Dropping rows is most methods' default, so it yields to that of a method that needs no imputation.
        if shared_options["missing"] == "drop" and estimator_type is not type(self.estimator):
            shared_options["missing"] = estimator_type.get_options()["missing"].default
        if shared_options["missing"] == "impute_multiple" and not estimator_type.capabilities.least_squares:
            shared_options["missing"] = "impute_mean"
        if formula not in (None, self.formula):
            declared_options = estimator_type.get_options()
            shared_options = {
                n: v for n, v in shared_options.items() if not declared_options[n].describes_terms
            }
        estimator = estimator_type().with_options(**shared_options | options)
        return ModelSpec(self.formula if formula is None else formula, estimator)


@dataclass(frozen=True)
class NamedModelSpec:
    """A model kept for comparison, with the steps and the excluded rows that it was fitted on."""

    name: str
    model: ModelSpec
    steps: tuple[Step, ...] = ()
    excluded: tuple[int, ...] = ()


@dataclass(frozen=True)
class Analysis:
    """The complete specification of an analysis: source, read options, steps, excluded rows and models.

    `groups` and `time` are the declared structure. Each model has a copy, so that a `ModelSpec` alone
    determines its fit: change them with `with_structure`. If both are None, they are those of `model`.
    """

    source: Source = Source()
    reading: ReadOptions = field(default_factory=ReadOptions)
    steps: tuple[Step, ...] = ()
    # Manually excluded rows, by the index assigned at read time. Valid only for `source.digest`.
    excluded: tuple[int, ...] = ()
    model: ModelSpec | None = None
    # Named models saved for comparison.
    kept: tuple[NamedModelSpec, ...] = ()
    groups: str | None = None
    time: str | None = None

    def __post_init__(self) -> None:
        if self.model is not None and not self.structure:
            object.__setattr__(self, "groups", self.model.estimator.groups)
            object.__setattr__(self, "time", self.model.estimator.time)

    @property
    def structure(self) -> Structure:
        return Structure(self.groups, self.time)

    @property
    def files(self) -> list[TableFile]:
        """The second files of the steps, then those of the named models' steps."""
        return list_step_files([*self.steps, *(step for entry in self.kept for step in entry.steps)])

    @property
    def all_excluded(self) -> tuple[int, ...]:
        """`excluded`, followed by the other rows that a named model excludes."""
        other_rows = {row for entry in self.kept for row in entry.excluded}.difference(self.excluded)
        return (*self.excluded, *sorted(other_rows))

    def renumber_excluded(self, new_rows: Mapping[int, int]) -> Analysis:
        """Return a copy whose exclusions are mapped by `new_rows`, without those that it lacks."""

        def renumber_rows(rows: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(sorted({new_rows[row] for row in rows if row in new_rows}))

        kept = tuple(replace(entry, excluded=renumber_rows(entry.excluded)) for entry in self.kept)
        return replace(self, excluded=renumber_rows(self.excluded), kept=kept)

    def to_named_model(self, name: str, spec: ModelSpec) -> NamedModelSpec:
        """Return `spec` with this analysis's steps and excluded rows."""
        return NamedModelSpec(name, spec, self.steps, self.excluded)

    def select_named_model(self, entry: NamedModelSpec) -> Analysis:
        """Return a copy with the model, the steps and the excluded rows of `entry`."""
        return replace(self, model=entry.model, steps=entry.steps, excluded=entry.excluded)

    def with_structure(self, structure: Structure) -> Analysis:
        """Return a copy in which `structure` is declared, for the model and for the named models."""
        if structure == self.structure:
            return self
        return replace(
            self,
            groups=structure.groups,
            time=structure.time,
            model=self.model and self.model.with_structure(structure),
            kept=tuple(replace(entry, model=entry.model.with_structure(structure)) for entry in self.kept),
        )
