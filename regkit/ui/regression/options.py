"""Controls for the covariance type and confidence level on the least-squares pages."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from regkit.analysis import ModelSpec
from regkit.messages import Message, RegkitError, _
from regkit.models.estimators.base import DEFAULT_LEVEL
from regkit.models.estimators.least_squares.covariance import MAX_LAGS
from regkit.models.estimators.least_squares.covariance_kinds import (
    CLUSTERED_KINDS,
    COVARIANCES,
    NEWEY_WEST_KINDS,
)
from regkit.models.estimators.least_squares.fit import Fit
from regkit.ui import controls, estimator_options, formula_draft
from regkit.ui.controls import Binding
from regkit.ui.runtime import session
from regkit.ui.text import to_markdown


def render_inference_options() -> None:
    """Render the standard-error and confidence-level controls. Call inside a horizontal container."""
    spec = session.get_model_spec()
    _render_covariance_options(spec)
    render_level_input(spec)


def render_level_input(spec: ModelSpec) -> None:
    controls.render_decimal_input(
        _("Level (%)"),
        Binding("level", 100 * spec.options["level"], _set_level),
        unit="%",
        width=100,
        help=_(
            "The confidence of every interval. At 95%, a test is significant when its p-value is under 0.05."
        ),
    )


def _set_level(number: float | None) -> None:
    """Set the level from a percentage or, below 1, a fraction. None restores the default."""
    level = DEFAULT_LEVEL if number is None else round(number if number < 1 else number / 100, 10)
    # 1 could mean 1% or 100%.
    if number == 1 or not 0 < level < 1:
        raise RegkitError(_("The level must be between 1% and 100%, such as 95, not {value}.", value=number))
    session.edit_model(level=level)


def _render_covariance_options(spec: ModelSpec) -> None:
    options, pending_kind = spec.options, _get_pending_kind(spec)
    kind = pending_kind or options["covariance"]
    controls.render_select(
        _("Standard errors"),
        {None: _("Automatic")} | COVARIANCES,
        Binding("covariance", kind, partial(_set_covariance, spec)),
        width=165,
        help=_(
            "They drive every test and interval. Automatic errors follow the groups or the time, and are "
            "classical without either. Robust errors allow for unequal spread (HC3 is the usual choice), "
            "clustered errors for rows that come in groups (CR2 if they are few), Newey-West for rows in "
            "time order."
        ),
    )
    if kind in CLUSTERED_KINDS or (kind is None and options["cluster"]) or kind == "bootstrap":
        render_cluster_selects(
            spec,
            partial(_set_cluster, kind),
            _("Automatic") if kind == "bootstrap" else _("Choose a column"),
            kind != "cr2",
        )
    if kind == "bootstrap":
        estimator_options.render_option("seed", width=110)
    if kind in NEWEY_WEST_KINDS:
        lags = options["lags"] if options["lags"] in range(MAX_LAGS + 1) else None
        controls.render_number_input(
            _("Lags"),
            Binding("lags", lags, lambda lag_count: session.edit_model(lags=lag_count)),
            min_value=0,
            max_value=MAX_LAGS,
            step=1,
            placeholder=str(_("Auto")),
            width=130,
        )


def render_cluster_selects(
    spec: ModelSpec, on_change: Callable[..., object], empty_label: Message, offers_second: bool = True
) -> None:
    """Render the cluster columns. `on_change` takes the new option as the keyword `cluster`."""
    column_kinds, (first, second) = formula_draft.get_column_kinds(), _get_cluster_columns(spec)

    def set_columns(column: str | None, other: str | None) -> None:
        on_change(cluster=(column, other) if column and other not in (None, column) else column)

    columns = {None: empty_label} | {name: name for name in column_kinds}
    binding = Binding("cluster", first, partial(set_columns, other=second))
    controls.render_select(_("Clustered by"), columns, binding, width=165)
    if first and (offers_second or second):
        columns = {None: _("None")} | {name: name for name in column_kinds if name != first}
        binding = Binding("second-cluster", second, partial(set_columns, first))
        controls.render_select(_("And by"), columns, binding, width=140)


def _bind_pending_choice() -> Binding[tuple[ModelSpec, str] | None]:
    """Return a binding to the spec and the kind of clustered errors that await a cluster column.

    Clustered errors take effect only once the column is selected.
    """
    return controls.bind_dataset_setting("clustering", None)


def _get_pending_kind(spec: ModelSpec) -> str | None:
    choice = _bind_pending_choice().value
    return choice[1] if choice and choice[0] == spec else None


def _get_cluster_columns(spec: ModelSpec) -> tuple[str | None, str | None]:
    cluster = spec.options["cluster"] or spec.options["groups"]
    return cluster if isinstance(cluster, tuple) else (cluster, None)


def _set_covariance(spec: ModelSpec, kind: str | None) -> None:
    cluster = _get_cluster_columns(spec)[0]
    if kind in CLUSTERED_KINDS and cluster not in formula_draft.get_column_kinds():
        _bind_pending_choice().on_change((spec, kind))
        return
    _bind_pending_choice().on_change(None)
    # A remembered cluster column or lag count would override the structure.
    session.edit_model(covariance=kind, **({} if kind else {"cluster": None, "lags": None}))


def _set_cluster(kind: str | None, cluster: str | tuple[str, str] | None) -> None:
    _bind_pending_choice().on_change(None)
    session.edit_model(
        cluster=cluster, covariance=kind if cluster or kind == "bootstrap" else None, lags=None
    )


def render_cluster_reminder(spec: ModelSpec, fit: Fit) -> None:
    if _get_pending_kind(spec):
        label = fit.covariance.format_label(fit.sample)
        st.warning(to_markdown(_("Until you choose the column, the errors are: {errors}.", errors=label)))
