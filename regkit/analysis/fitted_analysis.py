"""An analysis with its fitted result: the input of every exporter."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from regkit.analysis import (
    Analysis,
    ModelSpec,
    Source,
    View,
    build_prepared_table,
    compute_digest,
    fit_spec,
)
from regkit.io import EXAMPLES, get_example_path
from regkit.messages import Note
from regkit.models.model import Model, to_model
from regkit.tables import ReadOptions, Table, as_table


@dataclass(frozen=True, eq=False)
class FittedAnalysis:
    """An `Analysis` with its input table, fitted result and selected model."""

    analysis: Analysis
    # The table as read. For a model fitted through the library, the table passed by the caller.
    raw_table: Table
    # The `Fit` or the `Path`.
    result: Any
    model: Model
    # Notes produced by transferring the analysis to this file.
    transfer_notes: tuple[Note, ...] = ()
    # The dashboard's screen, which a saved file restores.
    view: View | None = None

    @classmethod
    def from_analysis(
        cls, analysis: Analysis, raw_table: Table, transfer_notes: tuple[Note, ...] = ()
    ) -> FittedAnalysis:
        """Prepare `raw_table` and fit `analysis.model` to it."""
        assert analysis.model is not None
        result = fit_spec(analysis.model, build_prepared_table(raw_table, analysis.steps, analysis.excluded))
        return cls(analysis, raw_table, result, analysis.model.estimator.select_model(result), transfer_notes)

    @classmethod
    def from_result(cls, result: Any) -> FittedAnalysis:
        """Build from a `Fit`, a `Path` (at its best value) or one model of a path."""
        if isinstance(result, FittedAnalysis):
            return result
        model = to_model(result)
        table = model.sample.source_table
        analysis = Analysis(
            identify_source(table),
            table.reading or ReadOptions(),
            table.steps,
            (),
            ModelSpec(str(model.design.formula), model.estimator),
        )
        return cls(analysis, table, model.result, model)

    @property
    def spec(self) -> ModelSpec:
        assert self.analysis.model is not None
        return self.analysis.model

    @property
    def table(self) -> Table:
        """The table after the preparation steps and exclusions."""
        return self.model.sample.table

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        return tuple(
            dict.fromkeys(
                [*self.transfer_notes, *as_table(self.model.sample.source_table).notes, *self.model.notes]
            )
        )


def identify_source(table: Table) -> Source:
    """Return the `Source` of `table`: an example if its name and digest match one, else a file."""
    name = table.name.lower()
    if name in EXAMPLES and table.digest == compute_digest(get_example_path(name).read_bytes()):
        return Source("example", name)
    return Source("file", table.name, table.digest)
