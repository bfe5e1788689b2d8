"""Integers past 2^53 keep every digit, from every source, through clustering and into scored files."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statsmodels.formula.api as smf

import regkit
from regkit.cli import main
from regkit.models.printing.cells import format_columns
from regkit.tables import Filter, prepare
from tests.tables.files import list_values, read_column, read_content

RNG = np.random.default_rng(2)
GROUPS = np.arange(61) // 3
# The first accounts are short and the last is missing, so that no first row or block tells the whole story.
ACCOUNTS = [*(int(group) + 91 * 10**15 * (group > 1).item() for group in GROUPS[:-1]), None]
FRAME = pd.DataFrame(
    {
        "account": pd.array(ACCOUNTS, "Int64"),
        "x": RNG.normal(size=61).round(3),
        "y": RNG.normal(size=61).round(3),
    }
)
EXPECTED_ERRORS = (
    smf.ols("y ~ x", FRAME[["x", "y"]][:-1])
    .fit(cov_type="cluster", cov_kwds={"groups": GROUPS[:-1]})
    .bse.tolist()
)
SOURCES = ["a.csv", "a.parquet", "decimal.parquet", "a.json", "a.html", "parquet", "csv"]


def write_source(path):
    match path.name:
        case "a.csv":
            FRAME.to_csv(path, index=False)
        case "a.parquet":
            FRAME.to_parquet(path)
        case "decimal.parquet":
            decimals = pa.array([account and Decimal(account) for account in ACCOUNTS], pa.decimal128(38, 0))
            pq.write_table(pa.table({"account": decimals, "x": FRAME.x, "y": FRAME.y}), path)
        case "a.json":
            path.write_text(json.dumps(FRAME.to_dict("records")))
        case "a.html":
            FRAME.astype("str").to_html(path, index=False, na_rep="")
        case "parquet":
            path.mkdir()
            FRAME[:6].to_parquet(path / "1.parquet")
            FRAME[6:].to_parquet(path / "2.parquet")
        case "csv":
            path.mkdir()
            FRAME[:30].to_csv(path / "1.csv", index=False)
            FRAME[30:].to_csv(path / "2.csv", index=False)
    return path


def assert_clusters_stay_apart(data):
    fit = regkit.ols("y ~ x", data, covariance="cluster", cluster="account")
    assert fit.coefficients["std_error"].tolist() == pytest.approx(EXPECTED_ERRORS)


@pytest.mark.parametrize("name", SOURCES)
def test_clusters_from_files(name, tmp_path):
    path = write_source(tmp_path / name)
    assert_clusters_stay_apart(regkit.read_blocks(path) if path.is_dir() else regkit.read_table(path))


@pytest.mark.parametrize("dtype", ["Int64", "UInt64", "int64[pyarrow]", object])
def test_clusters_from_a_dataframe(dtype):
    assert_clusters_stay_apart(FRAME.assign(account=pd.Series(ACCOUNTS, dtype=dtype)))


@pytest.mark.parametrize("name", SOURCES)
def test_scored_files(name, tmp_path):
    regkit.save(regkit.ols("y ~ x", FRAME), model_path := tmp_path / "model.json")
    path = write_source(tmp_path / name)
    readers = {
        "csv": lambda output: pd.read_csv(output, dtype="str").account,
        "parquet": lambda output: pq.read_table(output)["account"].cast(pa.string()).to_pylist(),
        "xlsx": lambda output: pd.read_excel(output, dtype="str", engine="openpyxl").account,
    }
    for suffix, read_accounts in list(readers.items())[: 2 if path.is_dir() else 3]:
        output_path = tmp_path / f"scored.{suffix}"
        assert main(["predict", str(model_path), str(path), "--output", str(output_path)]) == 0
        assert list(read_accounts(output_path))[:-1] == list(map(str, ACCOUNTS[:-1])), suffix


def test_printed_tables_show_every_digit():
    assert format_columns(FRAME.iloc[[9, -1]])[1] == ["account", "91000000000000003", ""]


def test_a_filter_compares_every_digit():
    table = read_content(FRAME.to_csv(index=False))
    assert prepare(table, [Filter('account == "91000000000000003"')]).frame.index.tolist() == [9, 10, 11]


def test_long_integers_remain_a_numeric_predictor():
    nanoseconds = 1_700_000_000 * 10**9 + np.arange(20) * 10**12
    table = read_content(pd.DataFrame({"t": nanoseconds, "y": np.arange(20) * 2.5}).to_csv(index=False))
    assert regkit.ols("y ~ t", table).coefficients["estimate"]["t"] == pytest.approx(2.5e-12)


def test_the_widest_codes():
    assert list_values(read_column(str(2**64 - 1), "", "3").frame.x) == [2**64 - 1, None, 3]
    codes = [str(10**22 + digit) for digit in (1, 2, 3)]
    assert read_column(*codes).frame.x.tolist() == codes
    assert read_column(f"{1e23:.0f}", str(10**30), "2").frame.x.tolist() == [1e23, 1e30, 2]
