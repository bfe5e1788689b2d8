"""Render the report as one self-contained, printable HTML file."""

from dataclasses import dataclass
from datetime import date
from functools import cache
from html import escape
from pathlib import Path

from babel.dates import format_date
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup
from plotly.io import to_json
from plotly.offline import get_plotlyjs

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.figures.style import build_chart_config
from regkit.messages import _, get_language
from regkit.models.printing import truncate_text
from regkit.models.printing.elements import Chart
from regkit.models.printing.html import HtmlRenderer
from regkit.models.printing.terminal import render_text
from regkit.presentation.document import build_report_sections

MAX_TABLE_ROWS = 200
HALF_WIDTH_CHART_HEIGHT = 300


def _embed_chart(chart: Chart) -> str:
    """Return the figure of `chart` as JSON in a script element.

    Plotly's encoder escapes <, > and /, so user text cannot close the element.
    """
    figure = chart.build_figure()
    if chart.is_half_width:
        figure.update_layout(height=HALF_WIDTH_CHART_HEIGHT)
    figure_dict = figure.to_plotly().to_dict()
    # WebGL traces print blank or blurred.
    figure_dict["data"] = [
        trace | {"type": trace["type"].removesuffix("gl")} for trace in figure_dict["data"]
    ]
    figure_json = to_json(figure_dict, validate=False)
    return f'<div class="chart"><script type="application/json">{figure_json}</script></div>'


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.j2")


def render_report(fitted_analysis: FittedAnalysis, include_rows: bool = True) -> str:
    """Return the report as HTML. `include_rows=False` omits all row-level data."""
    model, language = fitted_analysis.model, get_language()
    sections = build_report_sections(fitted_analysis, include_rows)
    body = HtmlRenderer(MAX_TABLE_ROWS, _embed_chart).render_sections(sections, heading_level=2)
    redaction_notice = _("This version holds no row-level data: no points, no row names and no quoted cells.")
    return _load_template().render(
        language=language,
        title=_("{method}: {response}", method=model.estimator.label, response=model.design.response),
        formula=truncate_text(fitted_analysis.spec.formula, 300),
        data_name=fitted_analysis.raw_table.name,
        date=format_date(date.today(), "long", "en_GB" if language == "en" else language),
        redaction_notice=None if include_rows else redaction_notice,
        body=Markup(body),
        plotly=Markup(get_plotlyjs()) if "<figure" in body else None,
        chart_config=build_chart_config(),
    )


@dataclass(frozen=True, repr=False)
class Report:
    """A report that a notebook displays with its charts, and that a terminal prints as text."""

    fitted_analysis: FittedAnalysis
    include_rows: bool = True

    def __repr__(self) -> str:
        return render_text(build_report_sections(self.fitted_analysis, self.include_rows))

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and scripts apart from the notebook's.
        document = escape(render_report(self.fitted_analysis, self.include_rows))
        style = "width: 100%; height: 80vh; border: 0"
        return (
            f'<iframe sandbox="allow-scripts allow-downloads" style="{style}" srcdoc="{document}"></iframe>'
        )
