import runpy
from ast import Call, parse, unparse, walk

import pandas as pd
import pytest

from regkit.analysis import ModelSpec
from regkit.export.script import generate_python_script
from tests.export import analyses
from tests.export.analyses import SPECS, encode_csv, fit_houses, make_houses


def run_exported_script(fitted_analysis, content, directory):
    (directory / "data.csv").write_bytes(content)
    (directory / "replay.py").write_text(
        generate_python_script(fitted_analysis, "data.csv", relative_to_script=True), encoding="utf-8"
    )
    return runpy.run_path(str(directory / "replay.py"))


@pytest.mark.parametrize("key", SPECS)
def test_the_script_gives_the_same_numbers(key, tmp_path):
    fitted_analysis = fit_houses(key)
    model = run_exported_script(fitted_analysis, encode_csv(make_houses()), tmp_path)["model"]
    pd.testing.assert_frame_equal(model.coefficients, fitted_analysis.model.coefficients)
    assert model.statistics == pytest.approx(fitted_analysis.model.statistics, nan_ok=True)
    assert not {2, 30} & set(model.observations.index)


def test_the_script_keeps_the_reading_options(tmp_path):
    content = b"x;y\n1,000;2\n2,000;5\n3,000;5\n4,000;9\n"
    fitted_analysis = analyses.fit_file(content, ModelSpec("y ~ x"), decimal=".")
    assert run_exported_script(fitted_analysis, content, tmp_path)["table"].frame["x"].tolist() == [
        1000,
        2000,
        3000,
        4000,
    ]


def test_on_a_newer_file_the_script_excludes_by_name(tmp_path, capsys):
    newer_frame = make_houses(90)[::-1]
    table = run_exported_script(fit_houses("ols"), encode_csv(newer_frame), tmp_path)["table"]
    assert {"Owner 002", "Owner 030"}.isdisjoint(table.frame["owner"])
    assert {"Owner 087", "Owner 059"} <= set(table.frame["owner"])
    assert "found again by their names" in capsys.readouterr().out


def test_on_a_newer_file_without_names_the_script_excludes_nothing(tmp_path, capsys):
    fitted_analysis = analyses.fit_file(
        encode_csv(make_houses().drop(columns="owner")), SPECS["ols"], excluded=(2,)
    )
    assert (
        len(
            run_exported_script(fitted_analysis, encode_csv(make_houses(90).drop(columns="owner")), tmp_path)[
                "table"
            ].frame
        )
        == 90
    )
    assert "exclusion was dropped" in capsys.readouterr().out


def test_injection_strings_stay_inside_literals(tmp_path):
    fitted_analysis = analyses.fit_injection_data()
    script = generate_python_script(fitted_analysis, "\n".join(analyses.INJECTION_STRINGS))
    calls = {unparse(node.func) for node in walk(parse(script)) if isinstance(node, Call)}
    assert calls == {
        "regkit.read_table",
        "Filter",
        "regkit.prepare",
        "regkit.leave_out",
        "regkit.ols",
        "print",
    }
    model = run_exported_script(fitted_analysis, analyses.make_injection_csv(), tmp_path)["model"]
    pd.testing.assert_frame_equal(model.coefficients, fitted_analysis.model.coefficients)


def test_an_examples_script_is_short():
    script = generate_python_script(
        analyses.fit_example("gasoline", ModelSpec.from_options("octane ~ .", "pls"))
    )
    assert 'regkit.load_example("gasoline")' in script and len(script.splitlines()) < 15
