"""`regkit fit --effects`. The expected slopes are those of R's lm(Balance ~ 0 + Student + Student:Income)."""

import json

import pytest

from regkit.cli import main

COMMAND = ("fit", "credit", "Balance ~ Income * Student")


def test_effects_by_group_as_json(capsys):
    assert main((*COMMAND, "--effects", "Income", "--effects-by", "Student", "--json")) == 0
    effects = json.loads(capsys.readouterr().out)["effects"]
    assert [effects[level]["estimate"] for level in ("No", "Yes")] == pytest.approx([6.218, 4.219], abs=1e-3)


@pytest.mark.parametrize("option", ["--effects", "--full"])
def test_the_effects_of_all_predictors_are_printed(option, capsys):
    assert main((*COMMAND, option)) == 0
    output = capsys.readouterr().out
    assert "Student: Yes - No" in output and "386.3" in output


def test_grouping_needs_a_predictor(capsys):
    assert main((*COMMAND, "--effects-by", "Student")) != 0
    assert "--effects COLUMN" in capsys.readouterr().err
