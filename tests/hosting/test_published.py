"""The files and analyses that the launcher publishes."""

import pandas as pd
import pytest

import regkit
from regkit.messages import RegkitError
from regkit.tables import ReadOptions
from regkit.ui.runtime.published import PublishedDatasets

CELLS = "x,y\n1,2\n2,3\n3,7\n4,8\n"


def publish_paths(*paths, reading=()):
    (datasets := PublishedDatasets(reading)).add_paths(list(map(str, paths)))
    return datasets


def save_analysis(path):
    path.parent.mkdir(exist_ok=True)
    regkit.save(regkit.ols("y ~ x", regkit.read_table(CELLS.encode(), name="data.csv")), path)
    return path


def test_replacing_a_file_changes_nothing_under_any_read_options(tmp_path):
    (path := tmp_path / "data.csv").write_text(CELLS)
    datasets = publish_paths(path)
    path.write_text("x,y\n9,9\n8,7\n")
    assert datasets.read_dataset("data.csv", ReadOptions(decimal=".")).frame["y"].tolist() == [2, 3, 7, 8]


def test_read_options_apply_to_published_files(tmp_path):
    (path := tmp_path / "data.csv").write_text("day,y\n01/02/2024,1\n03/04/2024,2\n")
    datasets = publish_paths(path, reading=(("date_order", "mdy"),))
    table = datasets.tables["data.csv", datasets.default_analysis.reading]
    assert table.frame["day"].iloc[0] == pd.Timestamp("2024-01-02")


def test_an_analysis_that_fits_no_file_is_refused(tmp_path):
    (path := tmp_path / "data.csv").write_text(CELLS.replace("x,", "other,"))
    with pytest.raises(RegkitError, match=r"a\.json does not fit data\.csv"):
        publish_paths(path, save_analysis(tmp_path / "a.json"))


def test_two_analyses_of_one_name_are_refused(tmp_path):
    (path := tmp_path / "data.csv").write_text(CELLS)
    with pytest.raises(RegkitError, match=r"named a\.json"):
        publish_paths(path, save_analysis(tmp_path / "a.json"), save_analysis(tmp_path / "old" / "a.json"))
