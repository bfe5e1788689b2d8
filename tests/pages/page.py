"""A driver for dashboard pages, built on Streamlit's AppTest, which needs no browser."""

import json
import re
from functools import cache, partial
from html import unescape

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from streamlit.testing.v1 import AppTest

from regkit.analysis import Analysis, Source
from regkit.locations import DATA_DIRECTORY
from regkit.ui.runtime import session


class PageDriver:
    """One user session on the page `name`.

    `data` is an example name, or a DataFrame or bytes to upload. `fields` override fields of the model spec.
    """

    def __init__(self, name, data="hitters", **fields):
        self.name = name
        self.app = AppTest.from_file(str(DATA_DIRECTORY.parent / "app.py"), default_timeout=120).run()
        self.app.switch_page(f"pages/{name}.py")
        if isinstance(data, str):
            self.run_action(session.open_analysis, Analysis(Source("example", data)))
        else:
            content = data if isinstance(data, bytes) else data.to_csv(index=False).encode()
            self.run_action(session.open_upload, "mine.csv", content)
        if fields:
            self.run_action(session.edit_model, **fields)

    def run_action(self, action, *arguments, **options):
        """Queue `action` as a widget callback would, and rerun the app."""
        self.app.session_state["visitor"].pending_actions.append(partial(action, *arguments, **options))
        return self.rerun_app()

    def rerun_app(self):
        """Rerun the app, assert that it raised no exception, and validate every chart."""
        self.app.run()
        assert not self.app.exception
        for chart in self.app.get("plotly_chart"):
            validate_chart(chart.proto.spec)
        return self

    def find_widget(self, widget_type, label):
        return next(element for element in self.app.main.get(widget_type) if element.label == label)

    def set_widget(self, widget_type, label, value):
        self.find_widget(widget_type, label).set_value(value)
        return self.rerun_app()

    def click_control(self, label):
        self.find_widget("button", label).click()
        return self.rerun_app()

    def navigate_to(self, name):
        self.name = name
        self.app.switch_page(f"pages/{name}.py")
        return self.rerun_app()

    def open_tab(self, label, view=None):
        if view:
            self.app.session_state["settings"][self.name, f"{label.lower()}-view"] = view
        self.app.session_state["settings"][self.name, "details-tab"] = (label,)
        return self.rerun_app()

    def open_options(self):
        self.app.session_state[f"{self.name}-options-popover-en"] = True
        return self.rerun_app()

    @property
    def analysis(self):
        return self.app.session_state["visitor"].state.analysis

    @property
    def spec(self):
        return self.analysis.model

    @property
    def text(self):
        main = self.app.main
        return re.sub(
            "` | `", "", " ".join(element.value for element in [*main.markdown, *main.caption, *main.warning])
        )

    @property
    def errors(self):
        return [element.value for element in self.app.error]

    @property
    def metrics(self):
        return {element.label: element.value for element in self.app.metric}

    @property
    def rows(self):
        """The rows of the page's HTML tables, keyed by their first cell."""
        tables = "".join(element.proto.body for element in self.app.get("html"))
        rows = [re.findall("<t[hd][^>]*>(.*?)</t[hd]>", row) for row in re.findall("<tr>(.*?)</tr>", tables)]
        return {unescape(first_cell): other_cells for first_cell, *other_cells in rows}

    @property
    def charts(self):
        return [json.loads(element.proto.spec) for element in self.app.get("plotly_chart")]


@cache
def validate_chart(spec):
    """Assert that Plotly accepts the JSON `spec` and renames no property. The dashboard skips this
    validation.
    """
    chart = json.loads(spec)
    validated_chart = go.Figure(chart).to_dict()
    del validated_chart["layout"]["template"]
    assert collect_property_paths(chart) == collect_property_paths(validated_chart)


def collect_property_paths(node, path=()):
    """Return the key paths of all leaves of `node` that are not None."""
    if isinstance(node, list) and all(isinstance(child, dict) for child in node):
        node = dict(enumerate(node))
    if isinstance(node, dict):
        return {
            leaf_path
            for key, value in node.items()
            for leaf_path in collect_property_paths(value, (*path, key))
        }
    return set() if node is None else {path}


def simulate_data(row_count, column_count, effect_count, seed=0):
    """Simulate standard normal predictors, and `y` as the sum of the first `effect_count` plus noise."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")
    return frame.assign(y=frame.iloc[:, :effect_count].sum(axis=1) + rng.normal(size=row_count)).round(4)
