import json
import runpy
import sys
from dataclasses import fields
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

import regkit
from regkit.cli import main
from regkit.storage.saved import serialize_analysis
from regkit.tables import ReadOptions
from tests.export.analyses import fit_houses, make_houses

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    """Return a function that runs the CLI and returns stdout, or stderr if `status` is nonzero."""
    monkeypatch.chdir(tmp_path)
    make_houses().to_csv("houses.csv", index=False)

    def run_command(*arguments, status=0):
        assert main(arguments) == status
        captured = capsys.readouterr()
        assert not (status and captured.out)
        return captured.err if status else captured.out

    return run_command


def test_fit_prints_the_textbooks_numbers(run_cli):
    # An Introduction to Statistical Learning, table 3.1.
    output = json.loads(run_cli("fit", "advertising", "Sales ~ TV", "--json"))
    assert output["coefficients"]["TV"]["estimate"] == pytest.approx(0.0475, abs=5e-5)
    assert output["coefficients"]["Intercept"]["std_error"] == pytest.approx(0.4578, abs=5e-5)
    assert (output["statistics"]["n"], output["notes"]) == (200, [])
    assert "0.04754" in run_cli("fit", "Advertising", "Sales ~ TV")


def test_files_are_written_after_a_broken_pipe(run_cli, monkeypatch):
    def raise_broken_pipe(_message):
        raise BrokenPipeError

    monkeypatch.setattr("regkit.cli.fit.print_message", raise_broken_pipe)
    monkeypatch.setattr("regkit.cli.os", Mock())
    monkeypatch.setattr(sys.stdout, "fileno", Mock(), raising=False)
    run_cli("fit", "advertising", "Sales ~ TV", "--save", "model.json", status=141)
    assert regkit.load("model.json").analysis.model.formula == "Sales ~ TV"


def test_an_output_named_parquet_is_parquet(run_cli):
    run_cli("fit", "advertising", "Sales ~ TV", "--save", "model.json")
    run_cli("predict", "model.json", "advertising", "--output", "scored.parquet")
    scored = pd.read_parquet("scored.parquet")
    assert scored.prediction.tolist() == pytest.approx(7.0326 + 0.047537 * scored.TV, abs=1e-3)


def test_json_has_null_for_what_is_undefined_and_every_note(run_cli):
    output = json.loads(
        run_cli("fit", "houses.csv", "price ~ area + I(2 * area)", "--json"), parse_constant=pytest.fail
    )
    assert set(output["coefficients"]["I(2 * area)"].values()) == {None}
    assert "leading zeros" in str(output["notes"]) and "price is missing" in str(output["notes"])


@pytest.mark.parametrize(
    ("flags", "fit"),
    [
        (
            "--cluster city --level 0.9",
            lambda formula_text, table: regkit.ols(formula_text, table, cluster="city", level=0.9),
        ),
        (
            "--lags 2 --weights rooms",
            lambda formula_text, table: regkit.ols(
                formula_text, table, covariance="hac", lags=2, weights="rooms"
            ),
        ),
        (
            "--method ridge --folds loo",
            lambda formula_text, table: regkit.ridge(formula_text, table, folds="loo").at(),
        ),
        (
            "--method lasso --tuning one-se --seed 4",
            lambda formula_text, table: regkit.lasso(formula_text, table, seed=4).at("one_se"),
        ),
        (
            "--method elastic-net --l1-ratio 0.2 --tuning 3 --no-standardize --unpenalized age",
            lambda formula_text, table: regkit.elastic_net(
                formula_text, table, l1_ratio=0.2, standardize=False, unpenalized="age"
            ).at(3),
        ),
        ("--method pcr --tuning 2", lambda formula_text, table: regkit.pcr(formula_text, table).at(2)),
        (
            "--method pls --components 1",
            lambda formula_text, table: regkit.pls(formula_text, table, components=1).at(),
        ),
    ],
)
def test_options_are_passed_to_the_model(run_cli, flags, fit):
    formula = "price ~ area + age + garden"
    flags += " --missing=-999"
    output = json.loads(run_cli("fit", "houses.csv", formula, "--json", *flags.split()))["coefficients"]
    expected = fit(formula, regkit.read_table("houses.csv", missing=["-999"])).coefficients
    assert pd.DataFrame(output, dtype=float).T.to_numpy() == pytest.approx(expected.to_numpy(), nan_ok=True)


def test_reading_options_and_filters(run_cli):
    arguments = ["--missing=-999", "--kinds", "rooms=category", "--last-line", "41", "--filter", "area > 30"]
    output = json.loads(run_cli("fit", "houses.csv", "price ~ age + rooms", "--json", *arguments))
    assert "rooms[2]" in output["coefficients"]
    assert output["statistics"]["n"] == len(make_houses()[:40].query("age >= 0 and area > 30").dropna())


def test_every_reading_option_has_a_flag(capsys):
    with pytest.raises(SystemExit):
        main(["fit", "--help"])
    printed = capsys.readouterr().out
    assert all(f"--{field.name.replace('_', '-')}" in printed for field in fields(ReadOptions))


def test_an_ambiguity_error_names_the_flags_that_resolve_it(run_cli):
    Path("doubt.txt").write_text("x\ty\n1,250\t1\n2,500\t2\n3,750\t4\n")
    assert '--decimal ","' in run_cli("fit", "doubt.txt", "y ~ x", status=2)


@pytest.mark.parametrize("flag_position", [0, 3])
def test_french(run_cli, flag_position):
    arguments = ["fit", "advertising", "Sales ~ TV"]
    assert "0,04754" in run_cli(*arguments[:flag_position], "--lang", "fr", *arguments[flag_position:])
    assert "aucun fichier" in run_cli("fit", "absent.csv", "y ~ x", "--lang=fr", status=2)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--help"], "afficher cette aide"),
        ([], "il manque"),
        (["advertising", "Sales ~ TV", "--method", "laso"], "'laso' ne fait pas partie des choix"),
        (["advertising", "Sales ~ TV", "--seed", "un"], "valeur incorrecte"),
        (["advertising", "Sales ~ TV", "--sed"], "inconnus"),
    ],
)
def test_help_and_usage_errors_are_translated(capsys, arguments, expected_message):
    with pytest.raises(SystemExit):
        main(["fit", "--lang", "fr", *arguments])
    printed = "".join(capsys.readouterr())
    assert printed.startswith("utilisation")
    assert expected_message in printed


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["fit", "advertising", "Sales ~ Tv"], "Did you mean TV"),
        (["fit", "advertising", "Sales"], "A formula reads"),
        (["fit", "absent.csv", "y ~ x"], "no file named"),
        (["fit", "x" * 5000, "y ~ x"], "xxx"),
        (["fit", "advertising", "absent.json"], "Cannot read"),
        (["fit", "advertising", "Sales ~ TV", "--folds", "5"], "--folds does not apply"),
        (["fit", "advertising", "Sales ~ TV", "--covariance", "hc1", "--lags", "2"], "--lags does not apply"),
        (["fit", "advertising", "Sales ~ TV", "--covariance", "cluster"], "--cluster"),
        (["fit", "advertising", "Sales ~ TV", "--level", "nan"], "between 0 and 1"),
        (["fit", "advertising", "Sales ~ TV", "--decimal", "x"], "decimal"),
        (["fit", "advertising", "Sales ~ TV", "--report", "absent/r.html"], "folder"),
        (["fit", "advertising", "Sales ~ TV", "--report", "x" * 5000], "xxx"),
        (["fit", "advertising", "Sales ~ TV", "--report", "a", "--save", "a"], "overwrite"),
        (["fit", "houses.csv", "price ~ area", "--tables", "./houses.csv"], "overwrite"),
        (["predict", "houses.csv", "advertising"], "not an analysis"),
    ],
    ids=range(15),
)
def test_a_user_error_prints_one_message_and_writes_nothing(run_cli, arguments, expected_message):
    original_content = Path("houses.csv").read_bytes()
    message = run_cli(*arguments, status=2)
    assert expected_message in message and message.count("\n") == 1
    assert [path.read_bytes() for path in Path().iterdir()] == [original_content]


def test_control_characters_in_names_are_not_printed(run_cli):
    make_houses().rename(columns={"area": "a\x1b[2Jb"}).to_csv("odd.csv", index=False)
    assert "\x1b" not in run_cli("fit", "odd.csv", "price ~ .", "--missing=-999")


@pytest.mark.parametrize("method", ["ols", "lasso", "pls"])
def test_from_fit_to_prediction(run_cli, method, tmp_path, monkeypatch):
    outputs = ["--report", "r.html", "--script", "s.py", "--save", "m.json", "--tables", "t.xlsx"]
    printed = json.loads(
        run_cli("fit", "houses.csv", "log(price) ~ area + city", "--method", method, "--json", *outputs)
    )
    assert Path("r.html").stat().st_size > 1_000_000 and Path("t.xlsx").read_bytes().startswith(b"PK")
    Path("new.csv").write_text("ref,city,area\n007,Nice,50\n=1+1,Brest,60\n009,Lyon,\n")
    run_cli("predict", "m.json", "new.csv", "--output", "out.csv")
    assert run_cli("predict", "m.json", "new.csv").encode() == Path("out.csv").read_bytes()
    scored = pd.read_csv("out.csv", dtype={"ref": str})
    estimates = {term: row["estimate"] for term, row in printed["coefficients"].items()}
    assert scored["prediction"][0] == pytest.approx(
        estimates["Intercept"] + 50 * estimates["area"] + estimates["city[Nice]"]
    )
    assert scored["ref"].tolist() == ["007", "'=1+1", "009"]
    assert scored["prediction"][1:].isna().tolist() == [method == "ols", True]
    assert "Brest" in scored["remark"][1]
    monkeypatch.chdir(ROOT)
    replayed = runpy.run_path(str(tmp_path / "s.py"))["model"]
    assert replayed.coefficients["estimate"].to_dict() == pytest.approx(estimates)


def test_a_saved_analysis_replays_on_a_newer_file(run_cli):
    Path("m.json").write_bytes(serialize_analysis(fit_houses("robust")))
    newer_frame = make_houses(200)[::-1]
    newer_frame.to_csv("newer.csv", index=False)
    output = json.loads(run_cli("fit", "newer.csv", "m.json", "--json", "--save", "m.json"))
    retained_rows = newer_frame.drop(index=[2, 11, 30]).query("area > 25 and age >= 0").dropna()
    expected = regkit.ols(
        "sqrt(price) ~ area + age", retained_rows, weights="rooms", covariance="hc3", level=0.9
    )
    assert output["coefficients"]["age"] == pytest.approx(expected.coefficients.loc["age"].to_dict())
    assert "found again" in output["notes"][0]
    assert regkit.load("m.json").analysis.source.name == "newer.csv"


def test_app_is_the_default_command(run_cli, monkeypatch):
    calls = []
    monkeypatch.setattr("regkit.cli.app.launch_dashboard", lambda *arguments: calls.append(arguments))
    run_cli()
    run_cli("app", "a.csv", "--port", "9", "b.csv", "--no-browser", "--public", "--decimal", ",")
    assert calls == [
        ([], "127.0.0.1", None, True, False, ()),
        (["a.csv", "b.csv"], "127.0.0.1", 9, False, True, (("decimal", ","),)),
    ]
