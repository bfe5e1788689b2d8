"""The first pass over files finds what their first rows lack: other levels, and missing-value codes."""

import numpy as np
import pytest

import regkit
from regkit.tables import Ambiguous, Compute, Filter, MarkMissing
from tests.partitioned.tables import assert_close, make_sales, write_partitions

FRAME = make_sales()
# The level Agen is in the last 12 rows only.
COMMON_ROWS = FRAME[:-12]
LATE_CODES = COMMON_ROWS.assign(z=COMMON_ROWS.z.mask(COMMON_ROWS.index.isin([700, 850]), -999))

pytestmark = pytest.mark.usefixtures("small_sample_limits")


@pytest.fixture(autouse=True)
def small_head(monkeypatch):
    monkeypatch.setattr("regkit.partitioned.parquet.HEAD_ROWS", 100)
    monkeypatch.setattr("regkit.partitioned.delimited.HEAD_BYTES", 5000)


@pytest.mark.parametrize(
    ("frame", "formula", "pass_count"),
    [
        (COMMON_ROWS, "y ~ x * city + z", 1),
        (COMMON_ROWS, "y ~ 0 + city + x:city", 1),
        (COMMON_ROWS, 'y ~ x + C(city, reference="Paris")', 1),
        # The reference level of the first rows is in no row used.
        (COMMON_ROWS.assign(x=COMMON_ROWS.x.mask(COMMON_ROWS.city == "Lyon")), "y ~ x + city", 1),
        (FRAME, "y ~ x * city + z", 2),
        (FRAME, 'y ~ x + C(city, reference="Agen")', 2),
    ],
)
def test_least_squares_with_a_factor(frame, formula, pass_count, tmp_path, pass_log, monkeypatch):
    monkeypatch.setattr("regkit.solvers.least_squares.MAX_REFINEMENT_CELLS", 0)
    fit = regkit.ols(formula, regkit.read_blocks(write_partitions(frame, tmp_path)), weights="w")
    assert_close(fit.coefficients, regkit.ols(formula, frame, weights="w").coefficients)
    assert len(pass_log) == pass_count


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_late_code_stops_a_model_until_it_is_treated(suffix, tmp_path):
    directory = write_partitions(LATE_CODES, tmp_path, suffix)
    with pytest.raises(Ambiguous, match="In z, -999 lies far"):
        regkit.lasso("y ~ x + z", regkit.read_blocks(directory))
    for treatment, frame in (("missing", LATE_CODES.replace(-999, np.nan)), ("keep", LATE_CODES)):
        fit = regkit.ols("y ~ x + z", regkit.read_blocks(directory, codes={"z": treatment}))
        assert_close(fit.coefficients, regkit.ols("y ~ x + z", regkit.tables.Table(frame)).coefficients)


def test_late_code_follows_the_steps(tmp_path):
    table = regkit.read_blocks(write_partitions(LATE_CODES, tmp_path))
    with pytest.raises(Ambiguous, match="-999"):
        regkit.ols("y ~ half", regkit.prepare(table, [Compute("half", "z / 2")]))
    for step in (Filter("z > 0"), MarkMissing("z", ["-999"])):
        assert regkit.ols("y ~ z", regkit.prepare(table, [step])).statistics["n"] == len(LATE_CODES) - 2
