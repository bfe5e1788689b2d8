"""The version 2 fixtures, the migration from version 1, and the schema's independence of runtime names."""

import ast
import json
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pytest

import regkit
from regkit import RegkitError
from regkit.models.prediction.scoring import score_file
from regkit.storage import version1
from regkit.storage.links import decode_link
from regkit.storage.migration import migrate_version1
from regkit.storage.saved import deserialize_analysis
from regkit.storage.validation import dump_dataclass, load_dataclass
from tests.export import test_version1
from tests.export.write_fixtures import DATA_PATH, FIXTURE_DIRECTORY, LINKED_ANALYSIS


@pytest.mark.parametrize("name", test_version1.SAVED_SPECS)
def test_a_file_loads_and_predicts_as_its_version_1_form(name):
    """The version 1 files are checked against statsmodels and scikit-learn."""
    saved, expected = (
        regkit.load(directory / f"{name}.json")
        for directory in (FIXTURE_DIRECTORY, test_version1.FIXTURE_DIRECTORY)
    )
    assert (saved.analysis, saved.row_keys) == (expected.analysis, expected.row_keys)
    table, columns = regkit.read_table(DATA_PATH), ["prediction", "ci_low", "ci_high"]
    pd.testing.assert_frame_equal(saved.predict(table)[columns], expected.predict(table)[columns])


def test_the_link_decodes():
    analysis = decode_link((FIXTURE_DIRECTORY / "link.txt").read_text().strip()).analysis
    assert (analysis.model, analysis.excluded) == (LINKED_ANALYSIS.model, LINKED_ANALYSIS.excluded)
    # The test analyses may have grown since the link was written.
    assert len(analysis.kept) >= 16 and set(analysis.kept) <= set(LINKED_ANALYSIS.kept)
    assert len(analysis.steps) >= 5 and set(analysis.steps) <= set(LINKED_ANALYSIS.steps)


@pytest.mark.parametrize(
    ("cells", "options", "new_cell", "expected"),
    [
        (["<2", "2", "3", "4", "5"], {"censored": "half"}, "<8", 4),
        (["1,0", "2,0", "3,0", "4,0", "5,0"], {"reader_version": 1}, "2,500", 2.5),
    ],
)
def test_a_saved_model_reads_new_rows_as_its_training_file(cells, options, new_cell, expected, tmp_path):
    content = "x;y\n" + "".join(f"{x};{y}\n" for y, x in enumerate(cells, 1))
    table = regkit.read_table(content.encode(), **options)
    regkit.save(regkit.ols("y ~ x", table), tmp_path / "model.json")
    predictor = regkit.load(tmp_path / "model.json").predictor
    assert predictor.reading.reader_version == table.decisions.reader_version
    scored = score_file(predictor, f"x;id\n{new_cell};a\n3;b\n".encode())
    assert scored.predictions["prediction"].tolist() == pytest.approx([expected, 3])


def read_version1_document():
    return json.loads((test_version1.FIXTURE_DIRECTORY / "ols.json").read_bytes())


def test_options_that_version_1_ignored_have_no_effect():
    document = read_version1_document()
    document["analysis"]["model"] |= {"groups": "city", "time": "sold", "cluster": "city", "lags": 3}
    analysis = deserialize_analysis(json.dumps(document).encode()).analysis
    assert analysis.model == test_version1.SAVED_SPECS["ols"]


@pytest.mark.parametrize(("name", "expected"), [("a.CSV", 2), ("Pasted cells", 2), ("a.xlsx", 1), ("", 1)])
def test_new_rows_are_read_in_the_units_of_the_training_file(name, expected):
    document = read_version1_document()
    document["analysis"]["source"]["name"] = name
    assert migrate_version1(document)["model"]["reading"]["reader_version"] == expected


def test_version_1_accepts_no_later_field():
    document = read_version1_document()
    document["analysis"]["reading"]["reader_version"] = 2
    with pytest.raises(RegkitError, match=r"damaged: analysis\.reading\.reader_version"):
        deserialize_analysis(json.dumps(document).encode())


def test_the_version_1_schema_imports_no_runtime_class():
    nodes = ast.walk(ast.parse(Path(version1.__file__).read_text()))
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {statement.split()[1] for statement in imports} == {"typing", "pydantic"}


@dataclass(frozen=True)
class RenamedStep:
    digit_count: int = field(metadata={"alias": "digits", "ge": 0})
    columns: tuple[str, ...] = ()


def test_a_renamed_field_keeps_its_stored_name():
    stored = {"digits": 2, "columns": ["a"]}
    assert dump_dataclass(RenamedStep(2, ("a",))) == stored
    assert load_dataclass(RenamedStep, stored, "steps") == RenamedStep(2, ("a",))


@pytest.mark.parametrize("stored", [{}, {"digits": -1}, {"digits": "2"}, {"digits": 2, "surprise": 1}])
def test_a_derived_schema_is_strict(stored):
    with pytest.raises(RegkitError, match=r"damaged: steps\.(digits|surprise)"):
        load_dataclass(RenamedStep, stored, "steps")
