"""Expected values come from R's leaps (reference.R), or from fitting every subset."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.analysis import ModelSpec, fit_spec

R = json.loads(Path(__file__).with_name("reference.json").read_text())
COMPLETE_HITTERS = regkit.load_example("hitters").frame.dropna()
CARSEATS = pd.read_csv(Path(__file__).parents[1] / "data/textbook/carseats.csv")
SEARCHES = ["best", "forward", "backward"]


@pytest.mark.parametrize("search", SEARCHES)
def test_each_size_matches_leaps(search):
    assert_allclose(
        regkit.select("Salary ~ .", COMPLETE_HITTERS, search=search).table["r2"], [0, *R[search]], rtol=1e-10
    )


def test_weights_and_criteria():
    selection = regkit.select("Salary ~ . + Years", COMPLETE_HITTERS, weights="Years", criterion="aic")
    assert_allclose(selection.table["r2"][1:], R["weighted_best"], rtol=1e-10)
    assert selection.table["aic"].min() == pytest.approx(selection.fit.statistics["aic"])
    assert selection.table["bic"][selection.size] == pytest.approx(selection.fit.statistics["bic"])


def test_cross_validation_repeats_the_search_in_each_fold():
    selection = regkit.select(
        "Salary ~ .", COMPLETE_HITTERS, criterion="cv", folds=np.arange(len(COMPLETE_HITTERS)) % 5
    )
    assert_allclose(selection.table["cv_rmse"][1:], R["cv_rmse"], rtol=1e-9)
    assert selection.size == np.argmin(R["cv_rmse"]) + 1


PARENT_TERMS = {"Price:ShelveLoc": {"Price", "ShelveLoc"}, "I(Age^2)": {"Age"}, "Age:US": {"Age", "US"}}
TERMS = ["I(Age^2)", "Price", "ShelveLoc", "Age", "US", "poly(Income, 2)", "Price:ShelveLoc", "Age:US"]


def is_hierarchical(terms):
    return all(PARENT_TERMS.get(term, set()) <= set(terms) for term in terms)


@pytest.mark.parametrize("extra", [[], ["I(Price + Age)"]], ids=["independent", "aliased"])
def test_hierarchical_search_matches_exhaustive_enumeration(extra):
    terms, best_r2_by_size = TERMS + extra, {}
    for term_count in range(len(terms) + 1):
        for subset in filter(is_hierarchical, combinations(terms, term_count)):
            statistics = regkit.ols("Sales ~ " + " + ".join(["1", *subset]), CARSEATS).statistics
            best_r2_by_size[statistics["df_model"]] = max(
                best_r2_by_size.get(statistics["df_model"], 0), statistics["r2"]
            )
    for search in SEARCHES:
        selection = regkit.select("Sales ~ " + " + ".join(terms), CARSEATS, search=search)
        assert all(map(is_hierarchical, selection.table["terms"]))
        for size, r2 in selection.table["r2"].items():
            refitted = selection.at(size).statistics
            assert (refitted["df_model"], refitted["r2"]) == pytest.approx((size, r2))
        if search == "best":
            assert selection.table["r2"].to_dict() == pytest.approx(best_r2_by_size)


def make_sparse_signal_frame(n, p):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(n, p + 1))).add_prefix("x")
    return frame.assign(x0=frame["x0"] + 4 * frame["x3"] - 3 * frame["x17"])


def test_wide_data_uses_forward_search():
    selection = regkit.select("x0 ~ .", make_sparse_signal_frame(60, 500), criterion="cv")
    assert (selection.search, selection.formula) == ("forward", "x0 ~ x3 + x17")
    assert "too_wide" in [
        note.code for note in regkit.select("x0 ~ .", make_sparse_signal_frame(60, 500)).notes
    ]
    assert regkit.select("x0 ~ .", make_sparse_signal_frame(500, 35), search="best").table["terms"][2] == (
        "x3",
        "x17",
    )
    for search in ("best", "backward"):
        with pytest.raises(regkit.RegkitError, match="Choose forward"):
            regkit.select("x0 ~ .", make_sparse_signal_frame(60, 500), search=search)


def test_selected_model_has_a_selection_bias_note():
    selection = regkit.select("Salary ~ .", COMPLETE_HITTERS)
    from_spec = fit_spec(ModelSpec.from_options(selection.formula, selected=True), COMPLETE_HITTERS)
    comparison = regkit.compare(
        {"a": selection.fit, "b": regkit.ols("Salary ~ Hits", COMPLETE_HITTERS[:200])}
    )
    for result in (
        selection,
        selection.fit,
        selection.fit.with_level(0.9),
        from_spec,
        comparison,
        comparison.models["a"],
    ):
        assert "optimistic" in " ".join(map(str, result.notes))


def test_costly_best_subset_cross_validation_is_refused_before_any_fold(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 40))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x.sum(axis=1) + rng.normal(size=200))
    monkeypatch.setattr("regkit.models.validation.cross_validation.CrossValidation.map_folds", None)
    with pytest.raises(regkit.RegkitError, match=r"too many terms \(40\)"):
        regkit.select("y ~ .", frame, search="best", criterion="cv")
