"""The findings and figures of a path, outside the dashboard."""

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit import figures
from regkit.figures import paths
from regkit.models.estimators.paths.path_findings import build_path_findings
from regkit.models.estimators.paths.path_tables import build_coefficient_table, fit_least_squares_baseline


@pytest.fixture(scope="module")
def gasoline():
    return regkit.load_example("gasoline")


def test_findings_report_underfitting_and_overfitting(gasoline):
    path = regkit.lasso("octane ~ .", gasoline)
    assert "keeps no term" in str(build_path_findings(path, path.at(path.values[0]))[0])
    assert "too simple" in str(build_path_findings(path, path.at(path.values[5]))[1])
    assert "overfits" in str(build_path_findings(path, path.at(path.values[-1]))[1])
    pls_path = regkit.pls("octane ~ .", gasoline)
    assert "too simple" in str(build_path_findings(pls_path, pls_path.at(1))[1])
    assert "overfits" in str(build_path_findings(pls_path, pls_path.at(50))[1])


@pytest.mark.parametrize("penalties", [[0.5], [1, 0.1, 0], [0]])
def test_path_without_folds_or_with_few_penalties_renders(penalties):
    path = regkit.lasso("Sales ~ .", regkit.load_example("advertising"), penalties=penalties, folds=None)
    model = path.at(penalties[-1])
    assert "on the rows it was fitted to" in str(build_path_findings(path, model)[0])
    for figure in (figures.path_chart(path), figures.path_chart(path, model)):
        assert np.isfinite(figure.layout.xaxis.range).all()
        assert {"TV", "Radio"} <= {trace.name for trace in figure.data}


def test_many_terms_use_few_traces_and_labels_do_not_overlap(gasoline):
    path = regkit.ridge("octane ~ .", gasoline)
    figure = figures.path_chart(path)
    assert len(figure.data) < 25
    assert str(paths.describe_omitted_lines(path)[0]) == "The 120 main lines of 401 are drawn."
    low, high = figure.layout.yaxis2.range
    panel_height = np.ptp(figure.layout.yaxis2.domain) * (
        paths.HEIGHT - paths.TOP_MARGIN - paths.BOTTOM_MARGIN
    )
    (label_trace,) = figure.select_traces({"mode": "markers+text"})
    label_positions = np.sort(label_trace.y) / (high - low) * panel_height
    assert len(label_positions) == paths.MAX_LABELS
    assert np.diff(label_positions).min() > 12


def test_least_squares_uses_the_paths_own_rows_and_weights():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b", "y"])
    frame = frame.assign(w=rng.uniform(1, 5, 40), shop=[None] * 10 + [*"pqrst"] * 6)
    path = regkit.ridge("y ~ .", frame, weights="w", groups="shop", folds=5)
    complete_rows = frame[10:].assign(one=1.0)
    sqrt_weights = complete_rows[["w"]].to_numpy() ** 0.5
    expected = np.linalg.lstsq(
        complete_rows[["one", "a", "b"]] * sqrt_weights, complete_rows[["y"]] * sqrt_weights
    )[0].ravel()
    table = build_coefficient_table(path.at(), fit_least_squares_baseline(path))
    assert table.loc[["Intercept", "a", "b"], "least_squares"].to_numpy() == pytest.approx(expected)
