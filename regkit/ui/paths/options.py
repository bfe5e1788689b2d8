"""Controls for the method and the options of a path."""

from regkit.messages import Message, _
from regkit.ui.estimator_options import render_method_control, render_option, render_options_popover
from regkit.ui.runtime import session

# Shown beside the method, outside the popover.
_INLINE_OPTIONS = ("l1_ratio",)
# Shown above the chart, by `render_tuning_controls`.
_SELECTION_OPTIONS = ("tuning", "relaxed")


def render_penalty_options() -> None:
    _render_path_options(
        _(
            "Ridge shrinks every coefficient. The LASSO also sets some to zero. The elastic net mixes the "
            "two, and tends to keep correlated terms together. The group LASSO keeps or drops each "
            "factor or spline whole."
        )
    )


def render_component_options() -> None:
    _render_path_options(
        _(
            "PCR takes the directions along which the predictors vary most. PLS takes those that vary most "
            "with the response, and usually needs fewer."
        )
    )


def _render_path_options(method_help: Message) -> None:
    render_method_control(method_help)
    for name in _INLINE_OPTIONS:
        if name in session.get_model_spec().options:
            render_option(name, width=130)
    render_options_popover((*_INLINE_OPTIONS, *_SELECTION_OPTIONS))
