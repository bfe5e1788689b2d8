"""`--signs` and `--method group-lasso`."""

import json

import regkit
from regkit.cli import main
from regkit.io import get_example_path


def fit_hitters(capsys, *arguments):
    main(["fit", str(get_example_path("hitters")), "Salary ~ Hits + Walks + Division", "--json", *arguments])
    return {
        term: row["estimate"] for term, row in json.loads(capsys.readouterr().out)["coefficients"].items()
    }


def test_signs_are_applied_and_saved(capsys, tmp_path):
    flags = [
        "--method",
        "ridge",
        "--signs",
        "Walks=-",
        "--signs",
        "Hits=+",
        "--save",
        str(tmp_path / "m.json"),
    ]
    estimates = fit_hitters(capsys, *flags)
    assert estimates["Walks"] == 0 < estimates["Hits"]
    assert regkit.load(tmp_path / "m.json").analysis.model.options["signs"] == {"Walks": "-", "Hits": "+"}


def test_group_lasso_keeps_an_unpenalized_term(capsys):
    estimates = fit_hitters(
        capsys, "--method", "group-lasso", "--unpenalized", "Division", "--tuning", "1000"
    )
    assert estimates["Division[W]"] < estimates["Hits"] == 0
