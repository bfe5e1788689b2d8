from regkit.messages import _
from regkit.ui import shell, terms
from regkit.ui.paths import components, options, panels, spectra
from regkit.ui.paths.selection import render_tuning_controls, resolve_path_selection


def render_extra_controls() -> None:
    options.render_component_options()
    spectra.render_spectra_popover()


def render() -> None:
    terms.render_model_controls(render_extra_controls, intercept=False)
    path_selection = resolve_path_selection()
    panels.render_headline(path_selection)
    render_tuning_controls(path_selection, _("Number of components"))
    components.render_overview(path_selection)
    panels.render_statistics(path_selection)
    components.render_tabs(path_selection)


shell.run_page(render)
