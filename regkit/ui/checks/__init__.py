"""Diagnostic panels for a fitted model: checks, residual charts and row selection."""

from regkit.ui.checks.card import render_check_summary, render_report_card
from regkit.ui.checks.charts import render_residual_charts
from regkit.ui.checks.selection import get_selected_rows, render_selectable_chart, render_selection_panel

__all__ = [
    "get_selected_rows",
    "render_check_summary",
    "render_report_card",
    "render_residual_charts",
    "render_selectable_chart",
    "render_selection_panel",
]
