"""3D chart of the fitted surface over two numeric predictors, with residual stems."""

from typing import TYPE_CHECKING

import numpy as np

from regkit.figures import style
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.line import join_segments
from regkit.figures.rows import (
    MarkedRows,
    build_marked_mask,
    build_row_identifiers,
    describe_downsampling,
    select_visible_rows,
)
from regkit.messages import RegkitError, _
from regkit.models.inference.effects import get_training_values, predict_at_values, restore_dates

if TYPE_CHECKING:
    from regkit.models.estimators.least_squares.fit import Fit

MESH_SIZE = 21


def list_plane_columns(fit: Fit) -> list[str]:
    """Return the numeric predictors that are not linearly dependent on the others."""
    eligible_columns = set(fit.predictor.ranges.names) - set(fit.predictor.dependent_columns)
    return [name for name in fit.design.formula.predictors if name in eligible_columns]


def plane_plot(fit: Fit, x: str | None = None, y: str | None = None, marked: MarkedRows = ()) -> FigureSpec:
    """Plot the fitted surface over two numeric predictors.

    Other predictors are fixed at typical values, and each point is offset from the surface by its residual.

    Parameters
    ----------
    fit : Fit
        A least-squares fit.
    x, y : str, optional
        Two different numeric predictors. Default to the first eligible ones.
    marked : collection, optional
        Index labels of the rows to highlight.

    Returns
    -------
    Figure
        The surface, the points and their residual stems.
    """
    eligible_columns = list_plane_columns(fit)
    x = x or next((name for name in eligible_columns if name != y), None)
    y = y or next((name for name in eligible_columns if name != x), None)
    if x is None or y is None or x == y or x not in eligible_columns or y not in eligible_columns:
        raise RegkitError(_("The plane needs two different numeric predictors of the model."))
    predictor_values, residuals = (
        [get_training_values(fit, x), get_training_values(fit, y)],
        fit.observations["residual"].to_numpy(),
    )
    visible_rows = select_visible_rows(fit, *predictor_values, residuals, marked=marked)
    x_values, y_values = (
        restore_dates(fit, x, predictor_values[0][visible_rows]),
        restore_dates(fit, y, predictor_values[1][visible_rows]),
    )
    mesh_x, mesh_y = np.meshgrid(
        *(
            restore_dates(fit, name, np.linspace(*fit.predictor.ranges.get_bounds(name), MESH_SIZE))
            for name in (x, y)
        )
    )
    prediction_inputs = {x: np.append(mesh_x, x_values), y: np.append(mesh_y, y_values)}
    surface, fitted_z = np.split(
        predict_at_values(fit, prediction_inputs)["prediction"].to_numpy(), [MESH_SIZE**2]
    )
    point_z, above_mask = fitted_z + residuals[visible_rows], residuals[visible_rows] > 0

    response = fit.design.response
    is_adjusted = len(fit.design.formula.predictors) > 2
    titles = x, y, _("{name}, adjusted", name=response) if is_adjusted else response
    # CSS does not apply to WebGL, so these colours must suit both the light and the dark theme.
    axis_style = {
        "color": style.GREY,
        "gridcolor": style.to_rgba(style.GREY, 0.7),
        "zeroline": False,
        # When the pointer is over the surface, Plotly draws spike lines far outside the axes.
        "showspikes": False,
        **style.AXIS_NUMBER_FORMAT,
    }
    scene = {
        f"{axis}axis": {"title": style.build_scene_title(name), **axis_style}
        for axis, name in zip("xyz", titles, strict=True)
    }
    note = describe_downsampling(fit, visible_rows)
    camera = {"eye": {"x": 0.88, "y": -2.0, "z": 0.41}, "center": {"x": -0.1, "z": -0.18}}
    figure = style.create_figure(
        height=580,
        margin={"l": 0, "r": 0, "b": 0},
        scene={**scene, "camera": camera, "aspectratio": {"x": 1.1, "y": 1.1, "z": 0.8}},
        legend={"title": {"text": note and style.escape_text(note)}, "itemsizing": "constant"},
        uirevision="plane",
    )
    figure.add_trace(
        type="surface",
        x=mesh_x[0],
        y=mesh_y[:, 0],
        z=surface.reshape(MESH_SIZE, MESH_SIZE),
        colorscale=[[0, style.SKY], [1, style.SKY]],
        opacity=0.45,
        showscale=False,
        hoverinfo="skip",
    )
    figure.add_trace(
        type="scatter3d",
        x=join_segments(x_values, x_values),
        y=join_segments(y_values, y_values),
        z=join_segments(fitted_z, point_z),
        mode="lines",
        line={"color": style.GREY, "width": 2},
        hoverinfo="skip",
        showlegend=False,
    )
    for name, row_mask, colour, size in (
        (_("Above the fit"), above_mask, style.RED, 3),
        (_("Below the fit"), ~above_mask, style.BLUE, 3),
        (_("Selected"), build_marked_mask(fit, marked)[visible_rows], style.MARKED_COLOUR, 7),
    ):
        if row_mask.any():
            figure.add_trace(
                type="scatter3d",
                x=x_values[row_mask],
                y=y_values[row_mask],
                z=point_z[row_mask],
                mode="markers",
                marker={"color": colour, "size": size},
                name=style.escape_text(name),
                hovertemplate="<b>%{hovertext}</b><br>%{x}, %{y}, %{z:,.4~r}<extra></extra>",
                **build_row_identifiers(fit, visible_rows[row_mask]),
            )
    return figure
