"""Test the type checks of expressions, ranges and dates."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import regkit
from regkit import RegkitError, prepare
from regkit.storage.version1_expressions import migrate_expression, migrate_formula
from regkit.tables import Compute, Filter, SetKind
from regkit.tables.profiles import gaps
from tests.tables.files import read_content

DAYS = ["2024-01-05 09:30", "2024-01-31 00:00", "2024-01-31 09:30", "2024-02-01 00:00", "2025-03-01 12:00"]
FRAME = pd.DataFrame(
    {
        "x": [10.5, 107, 150, 339, 200],
        "region": ["Nord", "Sud", "Île de France", "Nord", "Sud"],
        "code": ["01", "2", "2", "01", "01"],
        "flag": [True, False, True, False, False],
        "day": pd.to_datetime(DAYS),
        "id": 2**53 + np.arange(5),
    }
)


def select_rows(condition, data=FRAME, **options):
    return prepare(data, [Filter(condition, **options)]).frame.index.tolist()


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("100 < x < 200", [1, 2]),
        ("200 >= x > 107 or x < 11", [0, 2, 4]),
        ("0 < 10 < x <= 107", [0, 1]),
        ("!(100 < x < 200)", [0, 3, 4]),
        ("(100 < x) < 1", [0]),
        ('day <= "2024-01-31"', [0, 1, 2]),
        ('day < "2024-01-31"', [0]),
        ('day > "2024-01-31"', [3, 4]),
        ('day >= "2024-01-31"', [1, 2, 3, 4]),
        ('day == "2024-01-05"', [0]),
        ('day != "2024-01-31"', [0, 3, 4]),
        ('day <= "9999-12-31"', [0, 1, 2, 3, 4]),
        ('day == "2024-01"', [0, 1, 2]),
        ('day <= "2024"', [0, 1, 2, 3]),
        ('day <= "2024-01-31 09:00"', [0, 1]),
        ('"2024-01-06" <= day <= "2024-01-31"', [1, 2]),
        ('day - "2024-01-31" >= 1', [3, 4]),
        ("flag and x > 100", [2]),
        ("flag == 1", [0, 2]),
        ('x == "107"', [1]),
        ("x == 339 or 107 == x", [1, 3]),
        ("x > 2 * (50 + 50)", [3]),
        ("x > sqrt(40000)", [3]),
    ],
)
def test_selected_rows(condition, expected):
    assert select_rows(condition) == expected


@pytest.mark.parametrize(
    ("condition", "corrected", "expected"),
    [
        ("x == 339 or 107", "x == 339 or x == 107", [1, 3]),
        ("x == 339 | 107 | -1", "x == 339 | x == 107 | x == -1", [1, 3]),
        ("x == 339 or 150 and flag", "(x == 339 or x == 150) and flag", [2]),
        ("flag and x == 150 or 107 or 1", "flag and (x == 150 or x == 107 or x == 1)", [2]),
        ("x != 339 or 107", "x != 339 and x != 107", [0, 2, 4]),
        ("flag and (abs(x) == 150 or 107)", "flag and (abs(x) == 150 or abs(x) == 107)", [2]),
        ("day >= 2024-02-01", 'day >= "2024-02-01"', [3, 4]),
        ("day >= 01/02/2024", 'day >= "2024-02-01"', [3, 4]),
        ('day > "31/01/2024"', 'day > "2024-01-31"', [3, 4]),
        ("day >= 2025", 'day >= "2025"', [4]),
        ("2024-01-06 <= day <= 2024-01-31 09:00", '"2024-01-06" <= day <= "2024-01-31 09:00"', [1]),
        ('region != "nord"', 'region != "Nord"', [1, 2, 4]),
        ('"nord" == region', '"Nord" == region', [0, 3]),
        ("region == Nord", 'region == "Nord"', [0, 3]),
        ("region = ile de france", 'region = "Île de France"', [2]),
        ("region == Nord or sud", 'region == "Nord" or region == "Sud"', [0, 1, 3, 4]),
        ("code == 2", 'code == "2"', [1, 2]),
        ("flag == TRUE", 'flag == "True"', [0, 2]),
        ("x > 10,5", "x > 10.5", [1, 2, 3, 4]),
        ("x == 10,5 or 107", "x == 10.5 or x == 107", [0, 1]),
        ("x < 10,000", "x < 10000", [0, 1, 2, 3, 4]),
        ('x > "200"', "x > 200", [3]),
        ("x and id > 0", "x > 0 and id > 0", [0, 1, 2, 3, 4]),
        ("id == 9007199254740993", 'id == "9007199254740993"', [1]),
    ],
)
def test_a_refusal_shows_corrected_text_that_selects_the_intended_rows(condition, corrected, expected):
    for step in (Filter(condition), Compute("z", condition)):
        with pytest.raises(RegkitError) as error:
            prepare(FRAME, [step])
        assert str(error.value).endswith(f"Write: {corrected}")
    assert select_rows(corrected) == expected


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ('region != "Bretagne"', "No row has region equal to Bretagne. Choose from"),
        ("day > 15", "day holds dates"),
        ("day > 2024-13-45", "arithmetic"),
        ("x > 1 or flg", "Did you mean flag"),
        ("x > 1 or", "ends"),
        ("x and id <", "ends"),
        ("0 < (0 < x < 1) < 1", "middle of a range"),
    ],
)
def test_refusals_without_a_correction(condition, message):
    with pytest.raises(RegkitError, match=message):
        select_rows(condition)


def test_a_day_is_that_of_the_columns_time_zone():
    frame = FRAME.assign(day=FRAME.day.dt.tz_localize("Europe/Paris"))
    assert select_rows('day == "2024-01-31"', frame) == [1, 2]
    assert len(select_rows('"0001" <= day <= "9999-12-31"', frame)) == 5


def test_a_level_is_searched_in_every_partition():
    data = regkit.read_blocks(dd.from_pandas(FRAME, 5))
    assert prepare(data, [Filter('region != "Île de France"')]).row_count == 4
    with pytest.raises(RegkitError, match="No row has region"):
        prepare(data, [Filter('region != "nord"')])


def test_a_filter_that_is_not_strict_warns():
    table = prepare(FRAME, [Filter('region != "nord"', strict=False)])
    assert len(table.frame) == 5 and table.notes[0].warning and '"Nord"' in str(table.notes[0])


def test_formulas_have_ranges_and_refuse_misread_text():
    fit = regkit.ols('x ~ I("2024-01-06" <= day <= "2024-01-31")', FRAME)
    assert fit.coefficients["estimate"].sum() == pytest.approx((107 + 150) / 2)
    with pytest.raises(RegkitError, match=r'Write: x ~ I\(day >= "2024-02-01"\)'):
        regkit.ols("x ~ I(day >= 2024-02-01)", FRAME)


# The expected rows follow from version 1's rules, such as (100 < x) < 200 and 2024 - 2 - 1 days.
@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("100 < x < 200", [0, 1, 2, 3, 4]),
        ("x == 339 or 107", [0, 1, 2, 3, 4]),
        ("day >= 2024-02-01", [0, 1, 2, 3, 4]),
        ('region != "nord"', [0, 1, 2, 3, 4]),
        ('day <= "2024-01-31"', [0, 1]),
        ('day > "2024-02"', [4]),
        ('day == "2024-01-31"', [1]),
    ],
)
def test_version1_expressions_keep_their_rows(condition, expected):
    assert select_rows(migrate_expression(condition), strict=False) == expected
    formula = migrate_formula(f"x ~ C(code) + I({condition})")
    x = regkit.design.build_model_frame(formula, FRAME).rows.x
    assert np.flatnonzero(x[:, 1]).tolist() == expected


def test_migration_keeps_other_text_as_typed():
    assert migrate_expression("x>1 and region='Nord'") == "x>1 and region='Nord'"
    assert migrate_formula("log(y)~.+poly( x,2 )") == "log(y)~.+poly( x,2 )"


def test_the_label_column_becomes_a_predictor_when_it_is_set_to_numbers():
    rows = "".join(f"{'?x' if index == 3 else index**2},{index % 3},{2 * index**2}\n" for index in range(20))
    table = read_content("size,z,y\n" + rows, label="size")
    assert gaps(table).complete_row_count == 20
    prepared = prepare(table, [SetKind("size", "number")])
    assert gaps(prepared).complete_row_count == 19
    assert regkit.ols("y ~ .", prepared).coefficients["estimate"]["size"] == pytest.approx(2)
    assert prepare(table, [SetKind("size", "number", keep_label=True)]).label == "size"
