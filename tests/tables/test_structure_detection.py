"""Detection of repeated units and of a time column."""

import numpy as np
import pandas as pd
import pytest

from regkit import load_example
from regkit.io import EXAMPLES
from regkit.tables import Table
from regkit.tables.structure import Structure, detect_structure

RNG = np.random.default_rng(0)
UNITS, PERIODS = np.divmod(np.arange(240), 8)


def detect_shuffled(declared=None, **columns):
    frame = pd.DataFrame(columns).assign(y=lambda frame: RNG.normal(size=len(frame)))
    return detect_structure(Table(frame.sample(frac=1, random_state=1)), declared)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"who": UNITS * 37 + 5, "year": PERIODS + 2000}, Structure("who", "year")),
        ({"PatientID": RNG.integers(0, 40, 240)}, Structure("PatientID")),
        ({"g": [f"S{unit}" for unit in RNG.integers(0, 12, 240)]}, Structure("g")),
        ({"g": UNITS}, Structure("g")),
        ({"when": pd.date_range("2020-01-01", periods=240)}, Structure(time="when")),
        ({"semaine": np.arange(240)}, Structure(time="semaine")),
        (
            {"outlet": np.tile(list("abc"), 80), "d": pd.date_range("2020-01-01", periods=80).repeat(3)},
            Structure("outlet", "d"),
        ),
    ],
)
def test_structure_is_detected_in_any_row_order(columns, expected):
    assert detect_shuffled(**columns) == expected


def test_ordinary_columns_are_not_structure():
    assert not detect_shuffled(
        region=RNG.choice(list("abcdefgh"), 240),
        age=RNG.integers(18, 70, 240),
        dose=PERIODS,
        years=np.arange(240),
        year=RNG.integers(1990, 2000, 240),
        time=RNG.exponential(size=240),
        id=np.arange(240),
        birth_date=pd.date_range("1970-01-01", periods=240),
    )


@pytest.mark.parametrize("name", sorted(EXAMPLES.keys() - {"weekly", "gapminder"}))
def test_cross_section_examples_have_no_structure(name):
    assert not detect_structure(load_example(name))


def test_panel_example_has_units_and_time():
    assert detect_structure(load_example("gapminder")) == Structure("country", "year")


def test_declared_unit_is_kept_and_gives_the_time():
    assert detect_shuffled(Structure("dose"), dose=PERIODS, day=UNITS) == Structure("dose", "day")
