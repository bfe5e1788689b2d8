"""A file from regkit 0.2.0 whose expressions have another meaning in version 2. Never regenerate it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regkit

FIXTURE_DIRECTORY = Path(__file__).with_name("version1_expressions")


@pytest.fixture(scope="module")
def expected_rows():
    """The rows that version 1 keeps: a date is an instant, and the other filters hold for every row."""
    frame = pd.read_csv(FIXTURE_DIRECTORY / "visits.csv", parse_dates=["visit day"])
    day = frame["visit day"]
    instants = pd.DatetimeIndex(["2024-01-30", "2024-01-31", "2024-02-01"])
    rows = frame[
        (day <= "2024-02-05") & ~day.isin(instants) & (frame.batch != "2023-12") & (frame.dose != "<8")
    ]
    day = rows["visit day"]
    is_after = day > "2024-01-29"
    columns = [rows.x**0, rows.dose, day > "2024-02-01", rows.x, is_after, rows.x <= 100, rows.x * is_after]
    matrix = np.column_stack(columns).astype(float)
    return rows.assign(fitted=matrix @ np.linalg.lstsq(matrix, rows.y)[0])


def test_stored_model_and_refit_keep_their_meaning(expected_rows):
    saved = regkit.load(FIXTURE_DIRECTORY / "visits.json")
    table = regkit.read_table(
        FIXTURE_DIRECTORY / "visits.csv", kinds={"dose": "category", "batch": "category"}
    )
    refitted = saved.refit(table)
    assert refitted.observations.index.tolist() == expected_rows.index.tolist()
    for model in (saved, refitted):
        np.testing.assert_allclose(model.predict(table).prediction[expected_rows.index], expected_rows.fitted)
