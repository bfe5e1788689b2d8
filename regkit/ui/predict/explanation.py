"""The panel "Why this prediction?"."""

from dataclasses import replace

import pandas as pd

from regkit.analysis import ModelSpec
from regkit.figures.waterfall import build_waterfall_chart
from regkit.messages import _
from regkit.models.inference.marginal.explanation import explain_prediction
from regkit.models.model import Model
from regkit.ui import controls, show
from regkit.ui.predict.prediction_scenario import PredictionScenario
from regkit.ui.runtime import results

# With more rows, a list is too slow to send, and a row is chosen by its number.
MAX_LISTED_ROWS = 3_000


def render_scenario_explanation(scenario: PredictionScenario) -> None:
    """Explain the prediction for the values that are set on the Predict page."""
    _render_explanation(scenario.model, pd.DataFrame([scenario.predictor.typical() | scenario.input_values]))


def render_row_explanation(spec: ModelSpec, model: Model) -> None:
    """Render a choice among the fitted rows, and explain the prediction for that row."""
    model_frame, binding = model.sample, controls.bind_dataset_setting("explained row", 1)
    row_count = len(model_frame.index)
    if row_count <= MAX_LISTED_ROWS:
        labels = results.get_or_compute(
            ("row labels", spec), lambda: model_frame.table.build_row_labels(model_frame.index)
        )
        number = controls.render_select(_("Row"), dict(enumerate(labels, 1)), binding, width=320)
    else:
        binding = replace(binding, value=min(max(binding.value, 1), row_count))
        number = controls.render_number_input(_("Row"), binding, min_value=1, max_value=row_count, width=320)
    row = model_frame.frame.iloc[[number - 1]]
    _render_explanation(model, row)
    (label,) = model_frame.table.build_row_labels(row.index)
    show.render_caption(
        _("The observed value at {row} is {value:4}.", row=label, value=model_frame.rows.y[number - 1])
    )


def _render_explanation(model: Model, prepared_row: pd.DataFrame) -> None:
    explanation = explain_prediction(model, prepared_row)
    show.render_text(*explanation.describe())
    if len(explanation.contributions):
        show.render_chart(build_waterfall_chart(explanation), "waterfall")
        show.render_caption(
            _(
                "Each bar is what a value adds to the average prediction. An interaction is shared between "
                "its columns. This describes the model, and not what a change would cause."
            )
        )
