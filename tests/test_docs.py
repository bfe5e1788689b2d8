"""Run the code blocks of the README and of docs/, in order, each page in an empty directory.

A block runs unless its language is `text`, which is not code, or its fence ends in `untested`.
"""

import doctest
import shlex
import subprocess
from pathlib import Path

import plotly.graph_objects as go
import pytest
from markdown_it import MarkdownIt

from regkit.cli import COMMANDS, main

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md"))


def list_runnable_blocks(page):
    tokens = MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8"))
    blocks = [token for token in tokens if token.type in ("fence", "code_block")]
    return [block for block in blocks if block.info != "text" and not block.info.endswith(" untested")]


def run_session(source, namespace, page, line_index):
    session = doctest.DocTestParser().get_doctest(source, namespace, page, page, line_index)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    report = []
    result = runner.run(session, out=report.append, clear_globs=False)
    assert result.attempted and not result.failed, "".join(report)
    namespace.update(session.globs)


def run_commands(source):
    for line in filter(None, source.replace("\\\n", "").splitlines()):
        program, *arguments = shlex.split(line, comments=True)
        if program == "regkit" and arguments and arguments[0] in COMMANDS.keys() - {"app"}:
            # In this process, which saves a start-up for each command.
            assert main(arguments) == 0, line
        else:
            assert program == "printf", f"Fence this block as `sh untested`: {line}"
            subprocess.run(["sh", "-c", line], check=True)


@pytest.mark.parametrize("page", [page for page in ["README.md", *PAGES] if list_runnable_blocks(page)])
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(go.Figure, "show", lambda figure: None)
    namespace = {}
    for block in list_runnable_blocks(page):
        line_index = block.map[0] + 1
        match block.info:
            case "python":
                exec(compile("\n" * line_index + block.content, ROOT / page, "exec"), namespace)  # noqa: S102
            case "pycon":
                run_session(block.content, namespace, page, line_index)
            case "sh":
                run_commands(block.content)
            case language:
                pytest.fail(f"{page}:{line_index}: a block of language {language!r} cannot be run")


def test_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page for page in PAGES if f"]({page})" not in readme] == []
