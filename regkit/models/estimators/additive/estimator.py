"""The additive estimator and its public function."""

from dataclasses import dataclass
from typing import Literal

from regkit.messages import Message, _
from regkit.models.estimators.base import Capabilities, Estimator
from regkit.models.estimators.options import Boolean, Choice, Number, declare_option
from regkit.models.estimators.signs import TermSigns, declare_signs_option
lazy from regkit.design import Data, ModelFrame, build_model_frame
lazy from regkit.design.learning import build_row_requirements
lazy from regkit.models.estimators.additive.equation import AdditiveEquation
lazy from regkit.models.estimators.additive.features import FeatureMap
lazy from regkit.models.estimators.additive.fitting import fit_equation
lazy from regkit.models.estimators.additive.model import AdditiveModel
lazy from regkit.models.validation.cross_validation import CrossValidation, TrainingSet
lazy from regkit.partitioned import as_any_table

# With more columns than this, and than rows, the table is for the penalised and component methods.
MAX_WIDE_CONTEST_COLUMNS = 100
# A contest refits the model in every fold. Beyond these folds, or rows × terms, that takes minutes.
MAX_CONTEST_FOLDS, MAX_CONTEST_CELLS = 20, 500_000


@dataclass(frozen=True, kw_only=True)
class Additive(Estimator["AdditiveModel", "AdditiveModel"]):
    """See `fit_additive`."""

    name = "additive"
    label = _("Additive model")
    short_label = _("Additive")
    function_name = "fit_additive"
    page = "additive_model"
    capabilities = Capabilities(wide=True, linear=False, partitioned=True, compiled=True)

    missing: str = declare_option(
        "impute_mean",
        Choice({"impute_mean": _("Give them their own effect"), "drop": _("Leave the rows out")}),
        _("Missing values"),
    )
    interactions: bool = declare_option(
        True,
        Boolean(),
        _("Look for interactions"),
        help=_("look for interactions between pairs of columns (the default)"),
        tooltip=_("Without interactions the model is easier to read, and often a little less accurate."),
    )
    signs: TermSigns = declare_signs_option(
        _("The curve of such a column only rises, or only falls, and enters no interaction.")
    )
    seed: int = declare_option(
        0,
        Number(0, 2**64 - 1, integer=True),
        _("Seed"),
        help=_("for random draws, such as the folds (default: 0)"),
        tooltip=_("Another seed draws other folds."),
    )

    def build_model_frame(self, formula: str, data: Data) -> ModelFrame:
        if self.missing == "drop":
            return super().build_model_frame(formula, data)
        table = as_any_table(data)
        compact = build_row_requirements(
            formula, table, self.weights, self.groups, self.time
        ).formula.to_compact()
        return build_model_frame(compact, table, weights=self.weights, groups=self.groups, time=self.time)

    @property
    def _flexibility(self) -> Literal["curves", "pairs"]:
        return "pairs" if self.interactions else "curves"

    def fit(self, model_frame: ModelFrame) -> AdditiveModel:
        equation = fit_equation(model_frame, model_frame.reduce, self.signs, self._flexibility)
        return AdditiveModel(self, model_frame, equation)

    def fit_fold(self, training_set: TrainingSet) -> AdditiveEquation:
        return fit_equation(training_set.model_frame, training_set.reduce, self.signs, self._flexibility)

    def find_exclusion_reason(self, cross_validation: CrossValidation) -> Message | None:
        model_frame = cross_validation.model_frame
        term_count = len(FeatureMap(model_frame.design).features)
        if term_count > max(MAX_WIDE_CONTEST_COLUMNS, model_frame.n):
            return _("The additive model does not compete when there are more terms than rows.")
        if (
            cross_validation.folds.count > MAX_CONTEST_FOLDS + 1
            or model_frame.n * term_count > MAX_CONTEST_CELLS
        ):
            return _(
                "The additive model would take long on so many rows or folds: "
                "fit it separately, then compare."
            )
        return None


def fit_additive(
    formula: str,
    data: Data,
    *,
    weights: str | None = None,
    groups: str | None = None,
    time: str | None = None,
    missing: str = "impute_mean",
    interactions: bool = True,
    signs: TermSigns = None,
    seed: int = 0,
) -> AdditiveModel:
    """Fit a curve for each useful column, and the few pairwise interactions that help.

    Parameters
    ----------
    formula : str
        The response and the candidate columns, usually `y ~ .`. An interaction in it is tried first.
    data : DataFrame or Table
        The training data, in memory or read in blocks.
    weights : str, optional
        The name of a column of weights.
    groups : str, optional
        The column of the unit that rows repeat. Its rows count as one piece of evidence, and share a fold.
    time : str, optional
        The column that orders the rows, so that the held-out errors are those of forecasts.
    missing : {"impute_mean", "drop"}, default "impute_mean"
        Whether a missing predictor has an effect of its own, or its row is left out.
    interactions : bool, default True
        Whether to look for interactions between pairs of columns.
    signs : mapping, optional
        "+" for each numeric term whose curve must not fall, and "-" for each that must not rise.
    seed : int, default 0
        The seed of the folds behind the held-out errors and the intervals. The curves do not depend on it.

    Returns
    -------
    AdditiveModel
        The model, with each term's importance, curve and band.
    """
    estimator = Additive(
        weights=weights,
        groups=groups,
        time=time,
        missing=missing,
        interactions=interactions,
        signs=signs,
        seed=seed,
    )
    return estimator.fit_formula(formula, data)
