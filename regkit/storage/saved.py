"""Save and load an analysis: its description and fitted model as JSON, without row-level data."""

from dataclasses import dataclass, field, replace

import pandas as pd

from regkit.analysis.fitted_analysis import FittedAnalysis, identify_source
from regkit.design import Data
from regkit.limits import MB, get_limits
from regkit.messages import RegkitError, _
from regkit.models.estimators.registry import ESTIMATORS
from regkit.models.model import Model
from regkit.models.prediction.predictor import Predictor
from regkit.models.printing import Printable, Printout, truncate_text
from regkit.partitioned import as_any_table
from regkit.progress_bar import show_progress_bar
from regkit.storage.documents import parse_document, serialize_document, translate_schema_errors
from regkit.storage.envelope import AnalysisDescription
from regkit.storage.files import FilePath, read_file, write_file
from regkit.storage.replay import build_description, transfer_analysis
from regkit.storage.validation import require_valid
from regkit.storage.version2 import SavedDocument
from regkit.storage.version2.model import StoredModel
from regkit.version import __version__

MAX_FILE_MB = 1_000
# Each parsed JSON value occupies about 60 bytes, regardless of its length in the file.
MAX_VALUES_PER_TERM = 60


@dataclass(frozen=True, repr=False, kw_only=True)
class SavedAnalysis(Printable, AnalysisDescription):
    """A loaded analysis, which can predict without the training data or be refitted."""

    predictor: Predictor = field(compare=False)
    # The point estimates and the model statistics at the time of saving.
    coefficients: pd.DataFrame = field(compare=False)
    statistics: dict[str, float] = field(compare=False)

    def predict(self, new: Data, level: float = 0.95) -> pd.DataFrame:
        """Predict new rows, as the fitted model's `predict` does.

        Parameters
        ----------
        new : DataFrame or Table
            The rows to predict.
        level : float, default 0.95
            Confidence level of the intervals.

        Returns
        -------
        DataFrame
            The prediction and its intervals for each row of `new`.
        """
        return self.predictor.predict(new, level)

    def refit(self, data: Data) -> Model:
        """Apply the saved steps, exclusions and model specification to other data.

        Parameters
        ----------
        data : DataFrame or Table
            The data as read, before any preparation step.

        Returns
        -------
        Model
            The refitted model. Its `notes` report any exclusions that were matched or dropped.
        """
        table = as_any_table(data)
        analysis, transfer_notes = transfer_analysis(self, identify_source(table), table, table.reading)
        model = FittedAnalysis.from_analysis(analysis, table).model
        vars(model)["notes"] = (*transfer_notes, *model.notes)
        return model

    def build_printout(self) -> Printout:
        formula = truncate_text(str(self.predictor.design.formula))
        title = _("{method}: {formula}", method=ESTIMATORS[self.predictor.method].label, formula=formula)
        return Printout(title, self.coefficients, [step.describe() for step in self.analysis.steps])


def _get_size_limit_mb() -> int:
    return min(MAX_FILE_MB, get_limits().file_mb)


def _validate_size(content: bytes) -> bytes:
    """Return `content`, or raise `RegkitError` if it exceeds the byte or JSON value limit."""
    if len(content) > _get_size_limit_mb() * MB:
        raise RegkitError(_("A saved analysis is limited to {limit} MB.", limit=_get_size_limit_mb()))
    max_values = MAX_VALUES_PER_TERM * max(get_limits().terms, 10_000)
    if sum(map(content.count, (b",", b"[", b"{"))) > max_values:
        raise RegkitError(_("A saved analysis is limited to {limit} values.", limit=max_values))
    return content


def serialize_analysis(fitted_analysis: FittedAnalysis) -> bytes:
    """Return the JSON content of a saved file, or raise `RegkitError` if `load` would refuse it."""
    refusal_message = _("This analysis cannot be saved.")
    description = build_description(fitted_analysis.analysis, fitted_analysis.raw_table)
    description = replace(description, view=fitted_analysis.view)
    try:
        with translate_schema_errors(_("It holds a value that the format cannot store.")):
            model = StoredModel.from_model(fitted_analysis.model)
            document = SavedDocument.from_description(description, written_by=__version__, model=model)
        deserialize_analysis(content := serialize_document(document, indent=1) + b"\n")
    except RegkitError as error:
        raise RegkitError(_("{first} {second}", first=refusal_message, second=error.message)) from None
    return content


def deserialize_analysis(content: bytes) -> SavedAnalysis:
    """Validate and parse the `content` of a saved file."""
    unreadable_message = _("This file is not an analysis saved by regkit, or it was cut short.")
    document = parse_document(
        SavedDocument, _validate_size(content).removeprefix(b"\xef\xbb\xbf"), unreadable_message
    )
    require_valid(document.analysis.model is not None, "analysis.model")
    description = document.to_description()
    estimates = pd.Series(dict(document.model.coefficients), dtype=float).rename_axis("term")
    return SavedAnalysis(
        description.analysis,
        description.row_keys,
        description.view,
        predictor=document.model.to_predictor(description.analysis.steps),
        coefficients=estimates.to_frame("estimate"),
        statistics={
            name: float("nan") if value is None else value
            for name, value in document.model.statistics.items()
        },
    )


@show_progress_bar()
def save(model: object, path: FilePath) -> None:
    """Save a model and its preparation steps as JSON, without row-level data.

    Parameters
    ----------
    model : Fit, Path or Model
        A fit, a path (taken at its best value) or one model of a path.
    path : str or path-like
        The output file. It must not be a file from which the model's data was read.
    """
    fitted_analysis = FittedAnalysis.from_result(model)
    write_file(path, serialize_analysis(fitted_analysis), fitted_analysis.raw_table.paths)


def load(path: FilePath) -> SavedAnalysis:
    """Load a saved analysis. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path-like
        A file written by `save`.

    Returns
    -------
    SavedAnalysis
        The analysis, with `predict` and `refit` methods.
    """
    return deserialize_analysis(read_file(path, _get_size_limit_mb() * MB + 1))
