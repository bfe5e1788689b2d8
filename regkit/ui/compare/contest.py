"""The contest panel: cross-validate every method on the same terms and folds."""

from functools import partial
from typing import Any

from regkit.analysis import ModelSpec
from regkit.messages import _
from regkit.models.printing import truncate_text
from regkit.ui import controls, show
from regkit.ui.compare import common
from regkit.ui.runtime import results, session
lazy from regkit.models.comparison.contest import contest as run_contest

SEARCH_OPTIONS = ("search", "candidates", "criterion")


def render_contest() -> None:
    """Render the ranking of all methods and a button that opens the recommended model."""
    spec = common.select_initial_spec()
    show.render_caption(truncate_text(spec.formula, 200))
    if not common.confirm_run(_("Run the contest"), spec):
        show.render_text(
            _("The mean alone, least squares, ridge, LASSO, elastic net, PCR and PLS, on the same folds.")
        )
        return
    options: dict[str, Any] = common.get_fold_options(spec) | {
        "standardize": spec.options.get("standardize", True)
    }
    if spec.options.get("search"):
        options |= {name: spec.options[name] for name in SEARCH_OPTIONS}
    elif spec.options["missing"] != "drop" or results.has_missing_values():
        options["missing"] = "impute_mean"
    contest = results.get_or_compute(
        ("contest", spec.formula, *options.items()),
        lambda: results.offload(partial(run_contest, spec.formula, results.get_table(), **options)),
    )
    common.render_ranking(contest, contest.sample.design.response)
    show.render_table(contest.ranking.to_display_table().assign(slopes=contest.slopes.to_numpy()))
    show.render_caption(
        _(
            "Each penalty or number of components is chosen without the fold that it is scored on. The "
            "simplest model is the one with the fewest effective degrees of freedom."
        )
    )
    show.render_notes(note for note in contest.notes if not note.warning)
    if estimator := contest.estimators.get(contest.recommended):
        recommended_spec = ModelSpec(spec.formula, estimator)
        # The current model keeps the options that leave its predictions unchanged, such as its covariance.
        if contest.recommended == spec.method and estimator.capabilities.least_squares:
            recommended_spec = spec.with_changes(time=estimator.time, missing=estimator.missing)
        controls.render_button(
            _("Open the recommended model"),
            "open",
            partial(session.open_model, recommended_spec),
            type="primary",
        )
