from regkit.messages import _
from regkit.ui import controls, shell
from regkit.ui.compare import contest, saved_models, subsets
from regkit.ui.runtime import session

PANELS = {
    "contest": contest.render_contest,
    "kept": saved_models.render_saved_models,
    "subsets": subsets.render_subset_selection,
}


def render() -> None:
    named_model_count = len(session.get_analysis().kept)
    view_labels = {
        "contest": _("Contest of methods"),
        "kept": _("Kept models"),
        "subsets": _("Subset selection"),
    }
    selected_view = controls.bind_setting("view", "kept" if named_model_count else "contest")
    PANELS[
        controls.render_segmented_control(
            _("What to compare"), view_labels, selected_view, label_visibility="collapsed"
        )
    ]()


shell.run_page(render)
