"""`regkit fit` and `regkit predict` on a directory of files, and their exports."""

import json
import runpy
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

import regkit
from regkit.cli import main
from tests.partitioned.tables import assert_close, make_sales, write_partitions

FRAME = make_sales()
FORMULA = "log(y) ~ x + city"
IN_MEMORY_FIT = regkit.ols(FORMULA, FRAME)

pytestmark = pytest.mark.usefixtures("small_sample_limits")


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_fit_then_predict(tmp_path, capsys, suffix):
    write_partitions(FRAME.assign(code=2**60 + FRAME.index), tmp_path / "big", suffix)
    assert main(["fit", "big", FORMULA, "--json", "--save", "model.json"]) == 0
    printed, errors = capsys.readouterr()
    actual = pd.DataFrame(json.loads(printed)["coefficients"]).T
    assert_close(actual, IN_MEMORY_FIT.coefficients)
    assert errors == "Wrote model.json.\n"

    for name, read in (("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)):
        assert main(["predict", "model.json", f"big/*.{suffix}", "--output", name]) == 0
        scored, expected = read(name), IN_MEMORY_FIT.predict(FRAME)
        assert_close(scored[expected.select_dtypes("number").columns], expected)
        assert list(map(int, scored["code"])) == (2**60 + FRAME.index).tolist()
        assert f"{expected.prediction.count()} rows of 900 are predicted" in capsys.readouterr().err


def test_a_failure_leaves_no_output_and_preserves_the_input(tmp_path, capsys):
    last_file = write_partitions(FRAME, tmp_path / "big", "csv") / "part-11.csv"
    regkit.save(IN_MEMORY_FIT, "model.json")
    last_file.write_bytes(content := last_file.read_bytes()[:-30])
    assert main(["predict", "model.json", "big", "--output", "out.csv"]) == 2
    assert "part-11.csv: Line 301" in capsys.readouterr().err
    assert main(["predict", "model.json", "big", "--output", "big/part-11.csv"]) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["big", "model.json"]
    assert last_file.read_bytes() == content


@pytest.mark.parametrize("method", ["ols", "lasso"])
def test_exports_label_sampled_rows(tmp_path, capsys, method):
    write_partitions(FRAME, tmp_path / "big")
    exports = ["--report", "r.html", "--tables", "t.zip", "--tables", "t.xlsx", "--script", "s.py"]
    assert main(["fit", "big", FORMULA, "--method", method, "--filter", "z > 1992", *exports]) == 0
    in_memory_result = getattr(regkit, method)(FORMULA, FRAME[FRAME.z > 1992])
    report = (tmp_path / "r.html").read_text(encoding="utf-8")
    for expected_text in (
        "a random sample of 150",
        f"{in_memory_result.sample.n} of 900",
        "counted, but not listed",
    ):
        assert expected_text in report
    names = zipfile.ZipFile("t.zip").namelist()
    assert "sample_of_rows.csv" in names
    assert "rows.csv" not in names
    assert "rows.csv" not in (tmp_path / "s.py").read_text(encoding="utf-8")
    expected = in_memory_result if method == "ols" else in_memory_result.at()
    assert_close(runpy.run_path("s.py")["model"].coefficients, expected.coefficients)


def test_without_dask(tmp_path):
    write_partitions(FRAME, tmp_path / "big")
    script = (
        "import sys; sys.modules['dask'] = None; from regkit.cli import main;"
        "assert main(['fit', 'big/part-9.parquet', 'y ~ x']) == 0; sys.exit(main(['fit', 'big', 'y ~ x']))"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert process.returncode == 2
    assert 'pip install "dask[dataframe,distributed]"' in process.stderr
