from regkit.figures.paths import describe_omitted_lines, path_chart
from regkit.messages import _
from regkit.ui import shell, terms
from regkit.ui.paths import options, panels, penalties
from regkit.ui.paths.selection import render_tuning_chart, render_tuning_controls, resolve_path_selection
from regkit.ui.runtime import results


def render() -> None:
    terms.render_model_controls(options.render_penalty_options)
    path_selection = resolve_path_selection()
    panels.render_headline(path_selection)
    render_tuning_controls(
        path_selection, _("Penalty λ"), lambda: penalties.render_relaxed_toggle(path_selection)
    )
    render_tuning_chart(
        path_selection, results.call_cached(path_chart, path_selection.path, path_selection.model)
    )
    panels.render_statistics(path_selection, *describe_omitted_lines(path_selection.path))
    penalties.render_tabs(path_selection)


shell.run_page(render)
