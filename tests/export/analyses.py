"""Test analyses that together cover every method, option and kind of term."""

import numpy as np
import pandas as pd

from regkit import load_example, read_table
from regkit.analysis import Analysis, ModelSpec, Source
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.expressions import quote_name
from regkit.tables import Compute, Filter, MarkMissing, MergeLevels, ReadOptions, SetKind

SPECS = {
    "ols": ModelSpec("price ~ area + city"),
    "terms": ModelSpec.from_options(
        'log(price) ~ poly(area, 2) + C(rooms, reference="3") * city + sold + I(age^2 / 10) + garden '
        '+ I(area > 80 & city != "Nice") + I(sold >= "2023-06-01") + C(code)'
    ),
    "crossed": ModelSpec("price ~ city:C(rooms) + C(rooms) + city + rooms:area"),
    "aliased": ModelSpec("price ~ area + age + I(area + age) + 0"),
    "mean": ModelSpec("price ~ 1"),
    "robust": ModelSpec.from_options(
        "sqrt(price) ~ area + age", weights="rooms", covariance="hc3", level=0.9
    ),
    "cluster": ModelSpec.from_options("price ~ area", covariance="cluster", cluster="city"),
    "absorbed": ModelSpec.from_options("log(price) ~ area + age | city + rooms", cluster=("rooms", "city")),
    "hac": ModelSpec.from_options("price ~ area + age", covariance="hac"),
    "ridge": ModelSpec.from_options("price ~ area + age + city", "ridge", weights="rooms", folds=5),
    "lasso": ModelSpec.from_options("log(price) ~ .", "lasso", tuning="one_se", seed=3),
    "one_term": ModelSpec.from_options("price ~ area", "lasso", tuning=2.5, time="sold", folds=3),
    "no_intercept": ModelSpec.from_options("price ~ 0 + area + age + rooms", "elastic_net", tuning=3.0),
    "free": ModelSpec.from_options(
        "price ~ area + age + city", "elastic_net", l1_ratio=0.3, unpenalized=("city",), tuning=4.0
    ),
    "relaxed": ModelSpec.from_options(
        "price ~ area * age + rooms", "lasso", relaxed=True, tuning=9.0, standardize=False
    ),
    "signs": ModelSpec.from_options(
        "price ~ area + age + rooms", "ridge", signs=frozendict(area="+", age="+", rooms="-"), tuning=2.0
    ),
    "relaxed_signs": ModelSpec.from_options(
        "price ~ area + age + rooms", "lasso", signs=frozendict(age="+"), relaxed=True, tuning=2.0
    ),
    "group_lasso": ModelSpec.from_options("price ~ poly(area, 2) + city", "group_lasso", folds=3),
    "pcr": ModelSpec.from_options("price ~ area + age + rooms", "pcr", tuning=2.0, groups="city", folds=3),
    "additive": ModelSpec.from_options("price ~ . + area:city", "additive", signs=frozendict(age="-")),
    "pls": ModelSpec.from_options("price ~ area + age + city", "pls", components=3),
}
STEPS = (
    SetKind("code", "category"),
    MarkMissing("age", ("-999",)),
    MergeLevels("city", ("Metz", "Pau"), "Other"),
    Compute("density", "area / rooms"),
    Filter('area > 25 & owner != "Owner 011"'),
)
INJECTION_STRINGS = [
    "=1+1",
    "+SUM(A1)",
    "-2+3",
    "@cmd|' /C x'!A0",
    "{=1+1}",
    "<r><t>x</t></r>",
    "</script><script>window.hit=1</script>",
    '<img src=x onerror="window.hit=1">',
    "\\input{/x}%$&_^~#",
    "![a](b) | *c* `d` www.e.test",
    '"; print("hit"); "\'',
    "{{ 7*7 }} %{x}",
    "a\\",
    "if",
    "é\u202e",
]


def make_houses(row_count=80, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "owner": [f"Owner {row:03}" for row in range(row_count)],
            "area": rng.uniform(20, 140, row_count).round(1),
            "age": rng.integers(0, 60, row_count).astype(float),
            "rooms": rng.integers(1, 4, row_count),
            "city": rng.choice(["Lyon", "Nice", "Évry", "Metz", "Pau"], row_count),
            "code": rng.choice(["01", "02", "10"], row_count),
            "garden": rng.random(row_count) < 0.4,
            "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 365, row_count), "D"),
        }
    )
    noise = rng.normal(0, 15, row_count) + 30 * (frame["city"] == "Nice")
    frame["price"] = (90 + 3 * frame["area"] - frame["age"] + noise).round(2)
    frame.loc[4, "age"], frame.loc[9, "price"] = -999, np.nan
    return frame


def fit_file(content, spec, steps=(), excluded=(), name="houses.csv", **options):
    raw_table = read_table(content, name=name, **options)
    analysis = Analysis(Source("file", name, raw_table.digest), ReadOptions(**options), steps, excluded, spec)
    return FittedAnalysis.from_analysis(analysis, raw_table)


def encode_csv(frame):
    return frame.to_csv(index=False).encode()


def fit_houses(key):
    return fit_file(encode_csv(make_houses()), SPECS[key], STEPS, (2, 30))


def fit_example(name, spec):
    return FittedAnalysis.from_analysis(Analysis(Source("example", name), model=spec), load_example(name))


def make_injection_csv():
    """Return a CSV file with injection strings as column names, levels and row names."""
    rng, row_count = np.random.default_rng(1), 6 * len(INJECTION_STRINGS)
    frame = pd.DataFrame(
        rng.normal(size=(row_count, len(INJECTION_STRINGS))).round(3), columns=INJECTION_STRINGS
    )
    frame.insert(0, "who", [f"{text} {row}" for row, text in enumerate(INJECTION_STRINGS * 6)])
    frame["level"] = INJECTION_STRINGS * 6
    frame.loc[6, INJECTION_STRINGS[1]] = np.nan
    return encode_csv(frame)


def fit_injection_data(method="ols"):
    formula = f"{quote_name(INJECTION_STRINGS[6])} ~ . "
    steps = (Filter(f"{quote_name(INJECTION_STRINGS[7])} < 2.2"),)
    spec = ModelSpec.from_options(formula, method, **({"tuning": 0.01} if method == "lasso" else {}))
    return fit_file(
        make_injection_csv(),
        spec,
        steps,
        (7, 10),
        name=f"{INJECTION_STRINGS[7]}.csv",
        label="who",
        exact_labels=True,
    )
