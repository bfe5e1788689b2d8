"""A summary of the held-out refits of an additive model."""

from collections.abc import Mapping
from typing import NamedTuple

from regkit.messages import Message, Note
from regkit.models.estimators.additive.model import AdditiveModel


class AccuracySummary(NamedTuple):
    """What a page shows of the refits. It holds no rows, so a cache can keep it longer than the model."""

    findings: list[Message]
    notes: tuple[Note, ...]
    statistics: Mapping[str, float]
    straight_mse: float | None
    validation: list[Message]


def summarize_accuracy(model: AdditiveModel) -> AccuracySummary:
    straight_mse = model.straight_held_out.mse if model.straight_held_out else None
    validation = [model.held_out.describe()] if model.held_out else []
    return AccuracySummary(model.findings(), model.notes, model.statistics, straight_mse, validation)
