"""The section that shows the return on each channel's spend."""

import pandas as pd

from regkit.messages import _
from regkit.models.printing.elements import Element, Paragraph, ResultTable, Section


def build_returns_section(returns: pd.DataFrame) -> Section:
    """Return the section of `returns`, a result of `Model.estimate_returns`."""
    totals = returns[["spend", "contribution"]].set_axis([_("Spend"), _("Contribution")], axis=1)
    elements: list[Element] = [ResultTable(totals.rename_axis("predictor"))]
    captions = {
        "roi": _("The return for each unit spent:"),
        "marginal_roi": _("The return for each further unit:"),
    }
    for name, caption in captions.items():
        columns = {name: "estimate"} | {f"{name}_{key}": key for key in ("std_error", "ci_low", "ci_high")}
        table = returns[list(columns)].rename(columns=columns).rename_axis("predictor")
        elements += [Paragraph((caption,)), ResultTable(table)]
    return Section("returns", _("Returns"), lambda: elements)
