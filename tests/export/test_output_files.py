"""The atomic writer, the rows of a scored file, and the files that enter the Docker image."""

import errno
import os
import stat
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit import RegkitError
from regkit.export.scored_blocks import save_predictions
from regkit.io import EXAMPLES, get_example_path
from regkit.models.prediction.scoring import build_training_decisions, score_file
from regkit.storage.files import open_output, write_file

ROOT = Path(__file__).parents[2]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def test_a_failed_write_keeps_the_previous_file(tmp_path):
    (path := tmp_path / "model.json").write_bytes(b"old")
    with pytest.raises(RegkitError, match=r"Cannot write .*model.json: No space"), open_output(path) as file:
        file.write(b"new")
        raise OSError(errno.ENOSPC, "No space")
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


def test_concurrent_writers_do_not_mix(tmp_path):
    with open_output(path := tmp_path / ("n" * 250)) as first:
        first.write(b"first")
        write_file(path, b"the second")
        first.write(b" file")
        assert path.read_bytes() == b"the second"
    assert path.read_bytes() == b"first file"


@posix_only
def test_permissions_and_symbolic_links_are_kept(tmp_path):
    (target := tmp_path / "target").write_bytes(b"old")
    write_file(new_path := tmp_path / "new", b"")
    assert new_path.stat().st_mode == target.stat().st_mode
    target.chmod(0o660)
    (link := tmp_path / "link").symlink_to("target")
    write_file(link, b"new")
    assert link.is_symlink() and target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o660
    (cycle := tmp_path / "cycle").symlink_to("cycle")
    with pytest.raises(RegkitError, match="Cannot write"):
        write_file(cycle, b"")


@posix_only
def test_a_descriptor_and_a_pipe_are_written_directly(tmp_path, capfd):
    os.write(1, b"before ")
    write_file("/dev/stdout", b"content")
    assert capfd.readouterr().out == "before content"
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe, b"content")
        assert reader.read() == b"content" and pipe.is_fifo()


@pytest.mark.parametrize("write", [regkit.save, regkit.report, regkit.write_tables])
@pytest.mark.parametrize("output_name", ["data.csv", "hard_link.csv"])
def test_the_library_does_not_overwrite_the_data(write, output_name, tmp_path, monkeypatch):
    (path := tmp_path / "data.csv").write_bytes(content := b"x,y\n1,2\n2,3\n3,7\n4,8\n5,9\n")
    (tmp_path / "hard_link.csv").hardlink_to(path)
    monkeypatch.chdir(tmp_path)
    with path.open("rb") as file:
        tables = [regkit.read_table("data.csv"), regkit.read_table(file)]
    monkeypatch.chdir(tmp_path.parent)
    for table in tables:
        with pytest.raises(RegkitError, match="would overwrite the data"):
            write(regkit.ols("y ~ x", regkit.leave_out(table, [0])), tmp_path / output_name)
    assert path.read_bytes() == content


@pytest.fixture(scope="module")
def predictor():
    return regkit.ols("y ~ x", pd.DataFrame({"x": [1, 2, 3, 4], "y": [11, 19, 29, 41]})).predictor


SCORED_FILES = [
    (b"x\n\n1\n2\n", [None, 1, 2]),
    (b'x\r\n""\r\n""\r\n1\r\n2\r\n""\r\n', [None, None, 1, 2, None]),
    (b"x\n1\n\n\n\n\n2\n\n", [1, None, None, None, None, 2, None]),
    (b"x,note\n,\n1,a\n2,b\n,\n\n", [None, 1, 2, None]),
    (b'x,note\n1,"two\nlines"\n,\n2,b\n3,c', [1, None, 2, 3]),
    (b"x,note\n1,a\n2,b\n\n\n", [1, 2]),
]


@pytest.mark.parametrize(("content", "x"), SCORED_FILES)
def test_a_scored_file_has_one_row_for_each_input_row(predictor, content, x, tmp_path):
    expected = 10 * np.array(x, dtype=float)
    np.testing.assert_allclose(score_file(predictor, content).frame()["prediction"], expected)
    pytest.importorskip("dask")
    (input_path := tmp_path / "rows.csv").write_bytes(content)
    table = regkit.read_blocks(input_path, like=build_training_decisions(predictor), keep_totals=True)
    for name, read in (("scored.csv", pd.read_csv), ("scored.parquet", pd.read_parquet)):
        save_predictions(predictor, table, 0.95, tmp_path / name)
        np.testing.assert_allclose(read(tmp_path / name)["prediction"], expected)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_a_scored_binary_file_keeps_its_empty_rows(predictor, suffix, tmp_path):
    frame, path = pd.DataFrame({"x": [None, 1, None, 2.5]}), tmp_path / f"rows{suffix}"
    (frame.to_excel if suffix == ".xlsx" else frame.to_parquet)(path, index=False)
    np.testing.assert_allclose(score_file(predictor, path).frame()["prediction"], 10 * frame["x"])


def test_a_pipe_can_be_scored(predictor):
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(write_descriptor, "wb") as pipe:
        pipe.write(b"x\n1\n2\n")
    with os.fdopen(read_descriptor, "rb") as pipe:
        np.testing.assert_allclose(score_file(predictor, pipe).frame()["prediction"], [10, 20])


def test_an_empty_first_row_of_one_file_drops_no_row_of_another(tmp_path):
    pytest.importorskip("dask")
    (tmp_path / "a.csv").write_text("x,y\n,\n1,2\n3,4\n")
    (tmp_path / "b.csv").write_text("x,y\n5,6\n7,8\n")
    assert regkit.read_blocks(tmp_path).row_count == 4


def is_copied_to_image(path):
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert rules[0] == "*" and all(rule.startswith("!") for rule in rules[1:])
    return any(PurePosixPath(path).full_match(rule[1:]) for rule in rules[1:])


def test_the_docker_image_holds_the_package_and_no_other_file():
    package_paths = [
        path
        for directory in ("regkit", "pages")
        for path in (ROOT / directory).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    ]
    for path in [*package_paths, *(ROOT / "data" / get_example_path(name).name for name in EXAMPLES)]:
        assert is_copied_to_image(path.relative_to(ROOT).as_posix()), f"Add {path} to .dockerignore"
    for name in ("data/salaries.csv", ".streamlit/secrets.toml", ".env", "shared/sales.xlsx", "regkit/a.csv"):
        assert not is_copied_to_image(name)
