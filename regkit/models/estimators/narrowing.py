"""Capability tests that also narrow a model's static type."""

from typing import TypeIs

from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.model import Model
lazy from regkit.models.estimators.least_squares.absorbed.fit import AbsorbedFit
lazy from regkit.models.estimators.m_estimation.fit import MFit
lazy from regkit.models.estimators.paths.path_model import PathModel


def is_least_squares(model: object) -> TypeIs[Fit]:
    return isinstance(model, Model) and model.estimator.capabilities.least_squares


def has_absorbed_effects(model: object) -> TypeIs[AbsorbedFit]:
    return isinstance(model, Model) and bool(model.design.formula.absorbed)


def is_path_model(model: object) -> TypeIs[PathModel]:
    return isinstance(model, Model) and model.estimator.capabilities.path


def is_m_estimate(model: object) -> TypeIs[MFit]:
    """Return whether `model` is a quantile or robust fit."""
    return isinstance(model, Model) and model.estimator.estimand != "mean"
