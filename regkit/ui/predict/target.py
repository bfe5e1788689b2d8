"""The panel that solves for the value of one predictor that gives a target prediction."""

import numpy as np
import pandas as pd
import streamlit as st

from regkit.figures.profiler import target_chart
from regkit.messages import RegkitError, _, get_language
from regkit.models.prediction.new_rows import RowRemarks, parse_numeric_column
from regkit.models.prediction.profiles import profile, to_original_units
from regkit.models.prediction.targets import reach
from regkit.models.printing import truncate_text
from regkit.tables import ColumnFormat
from regkit.ui import controls, show
from regkit.ui.predict.prediction_scenario import PredictionScenario
from regkit.ui.predict.profiler import list_profiled_columns


def render_target(scenario: PredictionScenario) -> None:
    """Render the target and predictor controls, the solutions and the profile chart."""
    predictor = scenario.predictor
    columns = [name for name in list_profiled_columns(scenario) if name in predictor.ranges.column_indices]
    if not columns:
        show.render_text(_("This needs a predictor that holds numbers or dates, and the model has none."))
        return
    left, right = st.columns(2)
    with right:
        column = controls.render_select(
            _("By changing"), columns, controls.bind_dataset_setting("solve-for", columns[0])
        )
    curve = profile(predictor, column, scenario.input_values, scenario.level)
    predictions = to_original_units(curve)["prediction"].dropna()
    default_target = float(f"{np.quantile(predictions, 0.75):.3g}") if len(predictions) else 0.0
    with left:
        label = _("Target for {name}", name=predictor.response)
        target_value = controls.render_decimal_input(
            label,
            controls.bind_dataset_setting(f"target-{predictor.response}", default_target),
        )
    solution = reach(
        predictor,
        column,
        default_target if target_value is None else target_value,
        scenario.input_values,
        scenario.level,
    )
    show.render_text(*solution.findings)
    response = truncate_text(predictor.response, 40)
    show.render_chart(
        target_chart(curve, solution, response, colour=scenario.get_colour(column), height=320), "target"
    )
    with show.display_errors():
        _render_many_targets(scenario, column)
    show.render_caption(
        _(
            "The model describes the data. It cannot promise that changing {name} will have this effect.",
            name=column,
        )
    )


def _render_many_targets(scenario: PredictionScenario, column: str) -> None:
    predictor = scenario.predictor
    text = controls.render_text_input(
        _("Several targets, such as the readings of unknown samples"),
        controls.bind_dataset_setting(f"targets-{predictor.response}", ""),
        help=_("Separate them by spaces or semicolons, or paste a column."),
    )
    if not (cells := text.replace(";", " ").replace(", ", " ").split()):
        return
    remarks = RowRemarks(len(cells))
    number_format = ColumnFormat(
        predictor.response, 0, "number", decimal="," if get_language() == "fr" else "."
    )
    targets = parse_numeric_column(pd.Series(cells), number_format, remarks)
    if remarks.rejected_mask.any():
        raise RegkitError(_("{statement}.", statement=remarks.texts[remarks.rejected_mask][0]))
    solution = reach(predictor, column, targets.tolist(), scenario.input_values, scenario.level)
    show.render_text(*solution.findings)
    table = solution.solutions.dropna(axis=1, how="all").rename(columns={"value": column})
    show.render_table(table.drop(columns="extrapolates", errors="ignore").rename_axis(predictor.response))
