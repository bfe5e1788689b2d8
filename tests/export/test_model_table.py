"""The table for a paper. Expected values are from R 4.5: `summary(lm(...))` on data/advertising.csv."""

import shutil
import subprocess

import docx
import lxml.html
import numpy as np
import openpyxl
import pandas as pd
import pytest

import regkit
from regkit.cli import main
from regkit.messages import use_language
from regkit.models.estimators.registry import ESTIMATORS
from regkit.models.model import to_model
from regkit.presentation.model_table import build_model_table
from regkit.tables import Filter
from regkit.ui.compare.save_model import save_named_model
from regkit.ui.runtime import session
from tests.pages.page import PageDriver

SPECIAL_NAMES = [
    r"\input{/x} %$&_^~# [1] *a* --b",
    "<script>x</script> | `y`",
    "=1+1",
    "λ ≤ « é » m² CO₂ € ° µ",
]
EXPECTED_ROWS = [
    ["", "small", "large"],
    ["Response", "Sales", "Sales"],
    ["Intercept", "7.03***", "2.94***"],
    ["", "(0.458)", "(0.312)"],
    ["TV", "0.0475***", "0.0458***"],
    ["", "(0.00269)", "(0.00139)"],
    ["Radio", "", "0.189***"],
    ["", "", "(0.00861)"],
    ["Newspaper", "", "−0.00104"],
    ["", "", "(0.00587)"],
    ["Standard errors", "Classical", "Classical"],
    ["Observations", "200", "200"],
    ["R²", "0.612", "0.897"],
    ["Adjusted R²", "0.610", "0.896"],
]


@pytest.fixture(scope="module")
def models():
    table = regkit.load_example("advertising")
    return {
        "small": regkit.ols("Sales ~ TV", table),
        "large": regkit.ols("Sales ~ TV + Radio + Newspaper", table),
    }


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, 3)), columns=["x", "z", "y"])
    return frame.assign(
        firm=np.repeat([f"f{n}" for n in range(20)], 6),
        year=np.tile(range(6), 20),
        city=rng.choice(list("abc"), 120),
    )


def read_rows(path):
    """Return the text of each cell of the table in the file `path`."""
    match path.suffix:
        case ".docx":
            return [[cell.text for cell in row.cells] for row in docx.Document(str(path)).tables[0].rows]
        case ".html":
            rows = lxml.html.fromstring(path.read_text("utf-8")).xpath("//tr[th]")
            return [[cell.text_content() for cell in row] for row in rows]
        case ".xlsx":
            return [[value or "" for value in row] for row in openpyxl.load_workbook(path).active.values]
    lines = path.read_text("utf-8").replace(r"\*", "*").splitlines()
    return [line[2:-2].split(" | ") for line in lines if line.startswith("|") and ":--" not in line]


def map_rows(models, **options):
    rows = build_model_table(models, **options).rows
    return {label.text: [cell.text + cell.stars for cell in cells] for label, *cells in rows if label.text}


@pytest.mark.parametrize("suffix", [".md", ".html", ".docx"])
def test_table_matches_r(models, tmp_path, suffix):
    regkit.write_tables(models, path := tmp_path / f"table{suffix}", stars=True)
    assert read_rows(path) == EXPECTED_ROWS


def test_workbook_stores_unrounded_numbers(models, tmp_path):
    regkit.write_tables(regkit.compare(models), path := tmp_path / "table.xlsx", stars=True)
    sheet = openpyxl.load_workbook(path).active
    assert [sheet["B5"].value, sheet["B6"].value] == pytest.approx([0.04753664, 0.002690607])
    assert [sheet["B5"].number_format, sheet["B6"].number_format] == [r"#,##0.0000\*\*\*", r"\(#,##0.00000\)"]


def test_fixed_effects_and_clusters_have_rows(panel):
    rows = map_rows(
        {
            "pooled": regkit.ols("y ~ x", panel),
            "firm": regkit.ols("y ~ x | firm", panel, covariance="cluster", cluster="firm"),
            "both": regkit.ols("y ~ x | firm + year", panel, cluster=["firm", "year"]),
        }
    )
    assert rows["Fixed effects (firm)"] == ["No", "Yes", "Yes"]
    assert rows["Fixed effects (year)"] == ["No", "No", "Yes"]
    assert (rows["Clusters (firm)"], rows["Clusters (year)"]) == (["", "20", "20"], ["", "", "6"])
    assert [bool(cell) for cell in rows["Within R²"]] == [False, True, True]


def test_terms_are_selected_ordered_and_labelled(panel):
    models = {"a": regkit.ols("y ~ x", panel), "b": regkit.ols("y ~ x + z + city", panel)}
    rows = map_rows(models, terms={"city": "Town", "x": "Dose"})
    assert list(rows)[1:5] == ["Town[b]", "Town[c]", "Dose", "Other terms"]
    assert rows["Other terms"] == ["No", "Yes"]


def test_stars_follow_the_thresholds(models):
    # The p-value of Newspaper is 0.86.
    assert map_rows(models, stars=[0.5, 0.9], digits=2)["Newspaper"] == ["", "−0.0010*"]
    assert map_rows(models)["TV"] == ["0.0475", "0.0458"]


@pytest.mark.parametrize("method", ESTIMATORS)
def test_every_estimator_has_a_column(panel, method):
    model = to_model(getattr(regkit, ESTIMATORS[method].function_name)("y ~ x + z + city", panel))
    rows = map_rows({"ols": regkit.ols("y ~ 0 + x", panel), "other": model}, stars=True)
    assert rows["Observations"] == ["120", "120"]
    assert bool(rows["x"][1]) == model.estimator.capabilities.linear
    assert rows["Uncentred R²"][1] == ""


def test_quantile_and_robust_fits_have_their_own_rows(panel):
    rows = map_rows(
        {"a": regkit.fit_quantile("y ~ x", panel, quantile=0.1), "b": regkit.fit_robust("y ~ x", panel)}
    )
    assert rows["Quantile"] == ["0.1", ""]
    assert rows["Standard errors"] == ["Sandwich (nid)", "Sandwich (MM)"]
    assert rows["Pseudo-R²"][0] and rows["Robust R²"][1] and "R²" not in rows


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"terms": ["radio"]}, "Did you mean Radio"),
        ({"stars": [5]}, r"stars.*\[5\]"),
        ({"digits": 0}, "digits.*0"),
    ],
)
def test_invalid_options_are_named(models, tmp_path, options, pattern):
    with pytest.raises(regkit.RegkitError, match=pattern):
        regkit.write_tables(models, tmp_path / "table.md", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".html", ".docx", ".xlsx"])
def test_user_text_stays_text(models, tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    regkit.write_tables(dict.fromkeys([*SPECIAL_NAMES, "a\x00b"], models["small"]), path, terms={"TV": "=A1"})
    rows = read_rows(path)
    assert rows[0][1:] == [*SPECIAL_NAMES, "a b"] and rows[2][0] == "=A1"
    if suffix == ".xlsx":
        assert all(cell.data_type != "f" for row in openpyxl.load_workbook(path).active for cell in row)


def test_markdown_quotes_special_names(models, tmp_path):
    regkit.write_tables({"<b>a|b": models["small"]}, path := tmp_path / "table.md")
    assert path.read_text("utf-8").startswith("|  | `<b>a\\|b` |")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_without_packages(models, panel, tmp_path):
    mixed_models = {
        "ridge": regkit.ridge("y ~ x + city", panel),
        "absorbed": regkit.ols("y ~ x | firm", panel, groups="firm", selected=True),
    }
    with use_language("fr"):
        regkit.write_tables(mixed_models, tmp_path / "french.tex", stars=True)
    regkit.write_tables(dict.fromkeys(SPECIAL_NAMES, models["large"]), tmp_path / "names.tex", stars=True)
    regkit.write_tables(models["large"], tmp_path / "single.tex")
    inputs = "".join(rf"\input{{{name}}}\newpage" for name in ("french", "names", "single"))
    (tmp_path / "main.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{inputs}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "main.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stdout
    assert "(3 pages" in process.stdout
    assert "Missing character" not in (tmp_path / "main.log").read_text("latin-1")


def test_command_writes_the_table(tmp_path):
    formulas, path = ["Sales ~ TV", "Sales ~ TV + Radio + Newspaper"], tmp_path / "table.docx"
    assert main(["table", "advertising", *formulas, "--stars", "--output", str(path)]) == 0
    assert read_rows(path) == [["", "(1)", "(2)"], *EXPECTED_ROWS[1:]]


def test_compare_page_previews_and_offers_the_table():
    page = PageDriver("multiple_regression", "advertising", formula="Sales ~ TV + Radio + Newspaper")
    settings = page.app.session_state["settings"]
    settings["compare", "view"], settings["compare", "kept-tab"] = "kept", ("Table for a paper",)
    page.navigate_to("compare").set_widget("multiselect", "Terms to show", ["Radio"])
    page.set_widget("selectbox", "Stars", "0.1 · 0.05 · 0.01")
    assert page.rows["Radio"] == ["0.189<sup>***</sup>"] and page.rows["Other terms"] == ["Yes"]
    page.click_control("Word")
    assert [name for name, _content in page.app.session_state["downloads"].files.values()] == ["models.docx"]


def test_compare_page_tabulates_models_that_share_no_rows(panel):
    page = PageDriver("multiple_regression", panel[["x", "z", "y"]], formula="y ~ x")
    page.run_action(session.edit_analysis, steps=(Filter("z > 0"),))
    page.run_action(save_named_model, page.spec, "positive")
    page.run_action(session.edit_analysis, steps=(Filter("z <= 0"),))
    page.run_action(session.edit_model, formula="y ~ x + z").navigate_to("compare")
    assert page.rows["Observations"] == [str((panel.z > 0).sum()), str((panel.z <= 0).sum())]
