"""Describe the options that a model was fitted with."""

from collections.abc import Iterator, Mapping
from typing import Any

from regkit.messages import Message, _, format_number, format_percentage
from regkit.models.estimators.narrowing import (
    has_absorbed_effects,
    is_least_squares,
    is_m_estimate,
    is_path_model,
)
from regkit.models.estimators.paths.path_model import PathModel
from regkit.models.model import Model
from regkit.models.printing import format_cell

type Setting = tuple[Message, Message | str]

# The options that are described by the value that the fit resolved them to.
_LEAST_SQUARES_OPTIONS = {"covariance", "cluster", "lags", "level"}
_PATH_OPTIONS = {"tuning", "l1_ratio", "unpenalized", "standardize", "folds", "seed", "components"}


def generate_settings(model: Model, result: Any) -> Iterator[Setting]:
    """Yield the (label, value) pairs of the options of `model`, which was selected from `result`."""
    estimator, described_options = model.estimator, set()
    if is_least_squares(model) or has_absorbed_effects(model):
        described_options = _LEAST_SQUARES_OPTIONS
        yield _("Standard errors"), model.covariance.format_label(model.sample)
        yield _("Confidence level"), format_percentage(model.level)
    if is_m_estimate(model):
        described_options = _LEAST_SQUARES_OPTIONS
        yield _("Standard errors"), model.format_errors_label()
        yield _("Confidence level"), format_percentage(model.level)
    if is_path_model(model):
        described_options = _PATH_OPTIONS
        yield from _generate_path_settings(model, result)
    for name, option in estimator.get_options().items():
        value = getattr(estimator, name)
        is_unset = value is option.default and (value is None or value is False or value == ())
        if name not in described_options and estimator.is_active(option) and not is_unset:
            yield option.label, _format_option_value(value)


def _format_option_value(value: object) -> Message | str:
    if isinstance(value, bool):
        return _("yes") if value else _("no")
    if isinstance(value, Mapping):
        return ", ".join(f"{key} ({_format_option_value(item)})" for key, item in value.items())
    if isinstance(value, tuple | list):
        return ", ".join(str(_format_option_value(item)) for item in value)
    return format_cell(value)


def _generate_path_settings(model: PathModel, path: Any) -> Iterator[Setting]:
    yield _("Model chosen"), path.format_value(model.value)
    if 0 < getattr(path, "l1_ratio", 0) < 1:
        yield _("L1 ratio"), format_number(path.l1_ratio)
    unpenalized_columns = getattr(path.tuned.method, "unpenalized_columns", ())
    if terms := [
        label for label, span in model.design.term_columns.items() if span.start in unpenalized_columns
    ]:
        yield _("Unpenalised"), ", ".join(terms)
    yield _("Standardised predictors"), _("yes") if path.tuned.method.standardize else _("no")
    folds = path.folds
    if folds.count > 1:
        is_random = not folds.forward and folds.labels is None and folds.count < folds.unit_count
        seeded_label = _("{folds}, seed {seed}", folds=folds.format_label(), seed=str(folds.seed))
        yield _("Cross-validation"), seeded_label if is_random else folds.format_label()
