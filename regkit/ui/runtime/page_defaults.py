"""The model with which each page starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from regkit.analysis import Analysis, ModelSpec
from regkit.analysis.suggest import FormulaSize, suggest_formula
from regkit.models.estimators.additive.estimator import Additive
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.least_squares.estimator import LeastSquares
from regkit.models.estimators.paths.component_estimators import PLS
from regkit.models.estimators.paths.penalized_estimators import Lasso
from regkit.tables.structure import detect_structure
from regkit.ui.runtime import results
lazy from regkit.models.decisions.mix_formula import suggest_mix_formula

# Above this column count, the column most correlated with the response may well be significant by chance.
SELECTION_BIAS_COLUMN_COUNT = 20


@dataclass(frozen=True)
class PageDefault:
    """A page's estimator, and the function that builds its first model, for a response if one is given."""

    estimator_type: type[Estimator]
    build_spec: Callable[[type[Estimator], Analysis, str | None], ModelSpec]


def _build_suggested_spec(
    size: FormulaSize, estimator_type: type[Estimator], analysis: Analysis, response: str | None
) -> ModelSpec:
    table, source, structure = results.get_table(analysis), analysis.source, analysis.structure
    formula_text = results.get_or_compute(
        ("start", size, response, structure.groups),
        lambda: suggest_formula(source, table, size, response, structure.groups),
    )
    is_data_selected = source.kind != "example" and table.frame.shape[1] > SELECTION_BIAS_COLUMN_COUNT
    options: dict[str, Any] = {"selected": is_data_selected}
    # A page whose models have no standard errors is for prediction.
    if not estimator_type.capabilities.standard_errors and results.has_missing_values():
        options["missing"] = "impute_mean"
    estimator = estimator_type(**estimator_type.filter_options(options))
    return ModelSpec(formula_text, estimator).with_structure(structure)


def _build_mix_spec(estimator_type: type[Estimator], analysis: Analysis, response: str | None) -> ModelSpec:
    table = results.get_table(analysis)
    structure = detect_structure(table, analysis.structure, [response or ""])
    formula = suggest_mix_formula(table, structure, response)
    return ModelSpec(str(formula), estimator_type()).with_structure(structure)


PAGE_DEFAULTS = {
    "simple_regression": PageDefault(LeastSquares, partial(_build_suggested_spec, "one")),
    "multiple_regression": PageDefault(LeastSquares, partial(_build_suggested_spec, "few")),
    "regularization": PageDefault(Lasso, partial(_build_suggested_spec, "all")),
    "pcr_pls": PageDefault(PLS, partial(_build_suggested_spec, "all")),
    "additive_model": PageDefault(Additive, partial(_build_suggested_spec, "all")),
    "marketing_mix": PageDefault(LeastSquares, _build_mix_spec),
}
