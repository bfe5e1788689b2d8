"""Sphinx settings. The pages are plain Markdown, so the navigation and the reference are added here."""

import re
from functools import cached_property
from inspect import getdoc, isclass, isfunction, isroutine
from pathlib import Path
from pkgutil import resolve_name

import regkit

DOCS_DIRECTORY = Path(__file__).parent

project = html_title = "regkit"
release = regkit.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]
myst_heading_anchors = 3
default_role = "code"
add_module_names = False
autodoc_typehints = "none"
autodoc_member_order = "alphabetical"
napoleon_google_docstring = False
toc_object_entries_show_parents = "hide"
html_theme = "furo"
html_show_copyright = html_copy_source = False
copybutton_prompt_text, copybutton_prompt_is_regexp = r">>> |\.\.\. ", True

# The classes of results, which a program does not construct, with the page that explains each.
RESULT_CLASSES = {
    "regkit.models.model.Model": "predicting",
    "regkit.models.inference.inference_model.InferenceModel": "inference",
    "regkit.Fit": "least-squares",
    "regkit.models.estimators.least_squares.absorbed.fit.AbsorbedFit": "fixed-effects",
    "regkit.models.estimators.least_squares.absorbed.event_study.EventStudy": "fixed-effects",
    "regkit.models.estimators.m_estimation.quantile_fit.QuantileFit": "robust-and-quantile",
    "regkit.models.estimators.m_estimation.robust_fit.RobustFit": "robust-and-quantile",
    "regkit.models.estimators.additive.model.AdditiveModel": "additive",
    "regkit.Path": "paths",
    "regkit.models.estimators.paths.penalized.PenalizedPath": "paths",
    "regkit.models.estimators.paths.components.ComponentPath": "paths",
    "regkit.models.estimators.paths.path_model.PathModel": "paths",
    "regkit.models.inference.hypotheses.Hypothesis": "inference",
    "regkit.models.factorial.FactorialEffects": "experiments",
    "regkit.diagnostics.check.Diagnosis": "diagnostics",
    "regkit.diagnostics.check.Check": "diagnostics",
    "regkit.diagnostics.check.Remedy": "diagnostics",
    "regkit.diagnostics.lack_of_fit.LackOfFit": "experiments",
    "regkit.models.comparison.compare.Comparison": "comparing",
    "regkit.models.comparison.contest.Contest": "comparing",
    "regkit.models.comparison.selection.Selection": "comparing",
    "regkit.models.prediction.targets.InversePrediction": "predicting",
    "regkit.models.decisions.optimization.OptimalInputs": "predicting",
    "regkit.models.decisions.marketing_mix.MarketingMix": "marketing-mix",
    "regkit.models.decisions.backtest.Backtest": "marketing-mix",
    "regkit.storage.saved.SavedAnalysis": "exporting",
    "regkit.partitioned.table.PartitionedTable": "large-tables",
    "regkit.cli.embedded.AppServer": "python",
    "regkit.models.printing.Printable": "python",
}


def list_exported_names(module_name):
    """Return the qualified names of the functions and classes in the `__all__` of `module_name`."""
    names = [f"{module_name}.{name}" for name in resolve_name(module_name).__all__]
    return [name for name in names if callable(resolve_name(name))]


REFERENCE_PAGES = {
    "regkit": [
        name for name in list_exported_names("regkit") if name not in [*RESULT_CLASSES, "regkit.Table"]
    ],
    "Results": list(RESULT_CLASSES),
    "regkit.tables": [
        name for name in list_exported_names("regkit.tables") if name != "regkit.tables.prepare"
    ],
    "regkit.figures": list_exported_names("regkit.figures"),
    "regkit.sklearn": ["regkit.sklearn.base.Regressor", *list_exported_names("regkit.sklearn")],
    "Other modules": [
        "regkit.limits.Limits",
        "regkit.limits.limited",
        "regkit.progress.use_progress_callback",
        "regkit.messages.use_language",
        "regkit.models.prediction.scoring.score_file",
        "regkit.models.prediction.scoring.score_table",
    ],
}


def collect_manual_identifiers():
    """Return the identifiers in the code spans and blocks of the pages for users."""
    pages = [page for page in DOCS_DIRECTORY.rglob("*.md") if page.stem not in ("architecture", "formats")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    code = " ".join(re.findall(r"```.*?```|`[^`]*`", text, re.DOTALL))
    return set(re.findall(r"\b[a-z]\w*", code))


def list_attributes(class_):
    """Return the names of the fields of `class_`, and of the attributes that regkit defines on it."""
    owners = [owner for owner in class_.__mro__ if owner.__module__.startswith("regkit")]
    return {name for owner in owners for name in vars(owner)} | {*getattr(class_, "__dataclass_fields__", ())}


def has_docstring(class_, name):
    attribute = getattr(class_, name, None)
    is_code = isroutine(attribute) or isinstance(attribute, property | cached_property)
    return is_code and bool(attribute.__doc__)


def format_entry(name, class_names, identifiers):
    """Return the autodoc directive of `name`. A class lists the attributes that the manual mentions."""
    value = resolve_name(name)
    module_name, _, short_name = name.rpartition(".")
    if isfunction(value):
        return f".. autofunction:: {module_name}::{short_name}\n"
    base = next((base for base in value.__mro__[1:] if base in class_names), object)
    attributes = sorted((list_attributes(value) - list_attributes(base)) & identifiers)
    members = [attribute for attribute in attributes if has_docstring(value, attribute)]
    other_attributes = [f"`{attribute}`" for attribute in attributes if attribute not in members]
    lines = [f".. autoclass:: {module_name}::{short_name}{'()' * (name in RESULT_CLASSES)}"]
    lines += [f"   :members: {', '.join(members)}", ""] if members else [""]
    if name in RESULT_CLASSES:
        lines.append(f"   See :doc:`/{RESULT_CLASSES[name]}`.")
    if base is not object:
        lines.append(f"   Extends :class:`~{class_names[base]}`.")
    if other_attributes and "Parameters\n" not in getdoc(value):
        lines.append(f"   Attributes: {', '.join(other_attributes)}.")
    return "\n".join([*lines, ""])


def get_page_name(title):
    return "reference/" + re.sub(r"\W", "-", title.lower())


def write_reference(_app):
    names = [name for names in REFERENCE_PAGES.values() for name in names]
    class_names = {resolve_name(name): name for name in names if isclass(resolve_name(name))}
    identifiers = collect_manual_identifiers()
    (DOCS_DIRECTORY / "reference").mkdir(exist_ok=True)
    for title, names in REFERENCE_PAGES.items():
        entries = [format_entry(name, class_names, identifiers) for name in names]
        text = "\n".join([title, "=" * len(title), "", *entries])
        (DOCS_DIRECTORY / f"{get_page_name(title)}.rst").write_text(text, encoding="utf-8")


def format_toctree(options, entries):
    return "\n".join(["", "```{toctree}", *options, "", *entries, "```", ""])


def append_navigation(_app, page_name, source):
    """Make each section of the home page a group of the sidebar, and list the reference under api.md."""
    if page_name == "index":
        for section in source[0].split("\n## ")[1:]:
            links = re.findall(r"^- \[(.*?)\]\((.*?)\.md\)", section, re.MULTILINE)
            options = [":hidden:", f":caption: {section.splitlines()[0]}"]
            source[0] += format_toctree(options, [f"{title} <{target}>" for title, target in links])
    elif page_name == "api":
        source[0] += format_toctree([":maxdepth: 1"], map(get_page_name, REFERENCE_PAGES))


def declare_empty_type(_app, kind, _name, _value, _options, lines):
    """Stop napoleon from reading the words before a colon in a property's summary as its type."""
    if kind == "property" and lines:
        lines[0] = f": {lines[0]}"


def setup(app):
    app.connect("autodoc-process-docstring", declare_empty_type, priority=400)
    app.connect("builder-inited", write_reference)
    app.connect("source-read", append_navigation)
