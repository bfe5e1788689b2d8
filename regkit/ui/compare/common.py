"""Initial model spec, run confirmation and ranking display shared by the Compare page's panels."""

from functools import partial
from typing import Any

from regkit.analysis import ModelSpec
from regkit.analysis.suggest import suggest_formula, try_parse_formula
from regkit.expressions import find_columns, format_expression
from regkit.figures.ranking import standings_chart
from regkit.messages import Message, _
from regkit.ui import controls, show
from regkit.ui.runtime import results, session

# Computations within both limits start without a button click.
MAX_AUTORUN_TERMS, MAX_AUTORUN_CELLS = 60, 1_000_000


def select_initial_spec() -> ModelSpec:
    """Render the "Terms" control and return the current spec with its own terms or all columns."""
    spec, table = session.get_model_spec(), results.get_table()
    formula = results.get_or_compute(("parsed", spec.formula), lambda: try_parse_formula(spec.formula, table))
    scopes = {"own": _("Those of the current model"), "all": _("Every column")}
    default_scope = "own" if formula and len(formula.terms) > 1 else "all"
    if (
        controls.render_segmented_control(
            _("Terms"), scopes, controls.bind_dataset_setting("scope", default_scope)
        )
        == "all"
    ):
        response, source = (
            find_columns(formula.response)[0] if formula else None,
            session.get_analysis().source,
        )
        formula_text = results.get_or_compute(
            ("start", "all", response, spec.estimator.groups),
            lambda: suggest_formula(source, table, "all", response, spec.estimator.groups),
        )
        if (
            formula
            and (full_formula := try_parse_formula(formula_text, table))
            and find_columns(full_formula.response) == (response,)
        ):
            formula_text = (
                format_expression(formula.response)
                + formula_text[formula_text.index(" ~ ", len(format_expression(full_formula.response))) :]
            )
        spec = spec.with_changes(formula_text, **spec.estimator.filter_options({"selected": False}))
    return spec


def get_fold_options(spec: ModelSpec) -> dict[str, Any]:
    """Return the options of `spec` that determine the folds and the row weights."""
    options = spec.estimator.call_options
    fold_options: dict[str, Any] = {
        name: options[name] for name in ("weights", "groups", "time", "seed") if name in options
    }
    # Rows of one cluster must stay in the same fold.
    if "cluster" in options:
        cluster = options["cluster"]
        fold_options.setdefault("groups", cluster if isinstance(cluster, str) else cluster[0])
    if options.get("covariance") == "hac" and (time := results.get_model(spec).sample.time):
        fold_options["time"] = time
    return fold_options


def confirm_run(label: Message, spec: ModelSpec, *options: Any) -> bool:
    """Return whether to run the computation.

    A large problem renders a button named `label` and returns False until it has been clicked for the
    current `spec`, steps, excluded rows and `options`.
    """
    table, analysis = results.get_table(), session.get_analysis()
    formula = results.get_or_compute(("parsed", spec.formula), lambda: try_parse_formula(spec.formula, table))
    term_count = len(formula.terms) if formula else 0
    if term_count <= MAX_AUTORUN_TERMS and term_count * table.row_count <= MAX_AUTORUN_CELLS:
        return True
    request_key = (spec, analysis.steps, analysis.excluded, options)
    confirmed_request: controls.Binding[object] = controls.bind_dataset_setting(
        f"asked-{label.forms[0]}", None
    )
    if confirmed_request.value != request_key:
        controls.render_button(
            label, "start", partial(confirmed_request.on_change, request_key), type="primary"
        )
    return confirmed_request.value == request_key


def render_ranking(result: Any, response: str) -> None:
    """Render the findings, warnings and ranking chart of `result`, a contest or a comparison."""
    show.render_answer(*results.call_cached(result.findings))
    show.render_notes(note for note in result.notes if note.warning)
    show.render_chart(results.call_cached(standings_chart, result), "standings")
    show.render_caption(
        result.describe_validation(),
        _(
            "Errors in units of {name}. A bar is the {level:%} interval of the difference from the best "
            "model, fold by fold: one that crosses the dashed line may be chance.",
            name=response,
            level=result.ranking.level,
        ),
    )
