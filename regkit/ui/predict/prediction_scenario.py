"""The model selected on the Predict page and the predictor values set by the user."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from regkit.analysis import Analysis, ModelSpec
from regkit.figures.style import get_column_colour
from regkit.messages import Message, RegkitError, _, format_percentage
from regkit.models.estimators.base import DEFAULT_LEVEL
from regkit.models.model import Model
from regkit.models.prediction.predictor import Predictor
from regkit.ui import controls, fitting, show
from regkit.ui.compare.save_model import describe_spec
from regkit.ui.runtime import results, session

CONFIDENCE_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class PredictionScenario:
    """A fitted model, a confidence level and access to the user's predictor values."""

    spec: ModelSpec
    model: Model
    predictor: Predictor
    level: float
    # The analysis with the model's own steps and excluded rows.
    analysis: Analysis

    def get_or_compute[T](self, key: Any, compute: Callable[[], T], private: bool = False) -> T:
        """Return `compute()`, cached under `key` for this spec and confidence level."""
        return results.get_or_compute((key, self.spec, self.level), compute, self.analysis, private)

    @property
    def values_binding(self) -> controls.Binding[dict[str, Any]]:
        """The binding that holds every predictor value set on this data set, across all models."""
        return controls.bind_dataset_setting("values", {})

    @property
    def input_values(self) -> frozendict[str, Any]:
        """The stored values whose column and type or level are valid for this model."""
        ranges = self.predictor.ranges
        return frozendict(
            {
                name: value
                for name, value in self.values_binding.value.items()
                if (
                    name in ranges.column_indices
                    and isinstance(value, pd.Timestamp if name in ranges.dates else float)
                )
                or value in ranges.levels.get(name, ())
            }
        )

    def set_value(self, name: str, value: Any) -> None:
        binding = self.values_binding
        binding.on_change({**binding.value, name: value})

    def get_colour(self, name: str) -> str:
        return get_column_colour(self.model.sample.table.frame.columns, name)


def select_scenario() -> PredictionScenario:
    """Render the model and confidence level selectors, and return the resulting scenario."""
    current_spec, named_models = (
        session.get_model_spec(),
        {named_model.name: named_model for named_model in session.get_analysis().kept},
    )
    choices: dict[str | None, Message | str] = {
        None: describe_spec(current_spec),
        **{name: name for name in named_models},
    }
    left, right = st.columns([4, 1], vertical_alignment="bottom")
    with left:
        help = _("The model that you last looked at, or one that you kept.")
        model_setting: controls.Binding[str | None] = controls.bind_dataset_setting("model", None)
        name = controls.render_select(_("Model"), choices, model_setting, help=help)
    spec, analysis = current_spec, session.get_analysis()
    if name is not None:
        spec, analysis = named_models[name].model, analysis.select_named_model(named_models[name])
        session.set_displayed_analysis(analysis)
    with right:
        default_level = spec.options.get("level", DEFAULT_LEVEL)
        level_labels = {
            level: format_percentage(level) for level in sorted({*CONFIDENCE_LEVELS, default_level})
        }
        level = controls.render_select(
            _("Confidence"), level_labels, controls.bind_setting("level", default_level)
        )
    if name is not None:
        show.render_caption(describe_spec(spec, analysis))
    try:
        model = results.get_model(spec, analysis)
    except RegkitError as error:
        if error.code == "too_many_terms":
            fitting.render_alternative_methods(spec)
        raise
    return PredictionScenario(
        spec,
        model,
        results.get_predictor(spec, analysis),
        level,
        analysis,
    )
