"""Version 1 of the stored format. Frozen: never edit it, and import nothing from regkit here.

It checks names and types. `migration` then converts the document, and the current schema checks its values.
Defaults apply to hand-written documents only, since regkit wrote every field.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

type _ColumnKind = Literal["number", "date", "category"]
type _Format = Literal[".", ",", "dmy", "mdy", "ymd"]
type _Method = Literal["ols", "ridge", "lasso", "elastic_net", "pcr", "pls"]
type _List[T] = Annotated[list[T], Field(fail_fast=True)]


class _Schema(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)


class _Source(_Schema):
    kind: Literal["example", "published", "file"] = "example"
    name: str = "advertising"
    digest: str = ""


class _ReadOptions(_Schema):
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None
    first_line: int | None = None
    last_line: int | None = None
    keep_totals: bool = False
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    exact_labels: bool = False
    kinds: tuple[tuple[str, _ColumnKind], ...] = ()
    formats: tuple[tuple[str, _Format], ...] = ()
    label: str | None = None


class _SetKind(_Schema):
    column: str
    to: _ColumnKind
    format: _Format = "."
    kind: Literal["set_kind"] = "set_kind"


class _MarkMissing(_Schema):
    column: str
    codes: _List[str]
    kind: Literal["mark_missing"] = "mark_missing"


class _MergeLevels(_Schema):
    column: str
    levels: _List[str]
    into: str = "Other"
    kind: Literal["merge_levels"] = "merge_levels"


class _Compute(_Schema):
    column: str
    expression: str
    kind: Literal["compute"] = "compute"


class _Filter(_Schema):
    condition: str
    kind: Literal["filter"] = "filter"


class _ModelSpec(_Schema):
    formula: str
    method: _Method = "ols"
    weights: str | None = None
    level: float = 0.95
    covariance: Literal["classical", "hc0", "hc1", "hc2", "hc3", "cluster", "hac"] = "classical"
    cluster: str | None = None
    lags: int | None = None
    selected: bool = False
    folds: int | Literal["loo"] = 10
    groups: str | None = None
    time: str | None = None
    seed: int = 0
    standardize: bool = True
    l1_ratio: float = 0.5
    unpenalized: tuple[str, ...] = ()
    components: int | None = None
    tuning: float | Literal["best", "one_se"] = "best"
    relaxed: bool = False


class _NamedModelSpec(_Schema):
    name: str
    model: _ModelSpec


class _Analysis(_Schema):
    source: _Source = Field(default_factory=_Source)
    reading: _ReadOptions = Field(default_factory=_ReadOptions)
    steps: tuple[_SetKind | _MarkMissing | _MergeLevels | _Compute | _Filter, ...] = ()
    excluded: tuple[int, ...] = ()
    model: _ModelSpec | None = None
    kept: tuple[_NamedModelSpec, ...] = ()


class _Matrix(_Schema):
    rows: int
    columns: int
    float64: str


class _Variable(_Schema):
    text: str
    columns: _List[str]
    levels: _List[str] | None
    centre: float | None


class _Design(_Schema):
    response: str
    response_columns: _List[str]
    intercept: bool
    variables: _List[str | _Variable]
    terms: _List[_List[int]]
    dates: _List[str]


class _Ranges(_Schema):
    names: _List[str]
    dates: _List[str]
    low: _List[float]
    median: _List[float]
    high: _List[float]
    whole: _List[bool]
    slack: float
    levels: dict[str, _List[str]]
    modes: dict[str, str]


class _Region(_Schema):
    centre: _List[float]
    scale: _List[float]
    axes: _Matrix
    variances: _List[float]
    limit: float
    off_axes: float | None


class _Aliases(_Schema):
    columns: _List[int]
    recipes: _Matrix
    tolerances: _List[float]


class _StudentIntervals(_Schema):
    kind: Literal["student"]
    factor: _Matrix
    blind: _Matrix
    sigma: float
    df: int


class _HeldOutIntervals(_Schema):
    kind: Literal["held_out"]
    chances: _List[float]
    sizes: _List[float]
    rmse: float
    count: int


class _Column(_Schema):
    name: str
    kind: _ColumnKind
    decimal: Literal[".", ",", ".,"]
    date_order: Literal["", "dmy", "mdy", "ymd"]
    missing: _List[str]
    levels: _List[str]


class _Reading(_Schema):
    decimal: Literal["", ".", ","]
    date_order: Literal["", "dmy", "mdy", "ymd"]
    columns: _List[_Column]


class _Model(_Schema):
    method: _Method
    coefficients: _List[tuple[str, float | None]]
    statistics: dict[str, int | float | None]
    design: _Design
    centred: bool
    centre: _List[float]
    height: float
    slopes: _List[float]
    ranges: _Ranges
    region: _Region
    aliases: _Aliases | None
    intervals: Annotated[_StudentIntervals | _HeldOutIntervals, Field(discriminator="kind")] | None
    weights: str | None
    usual_weight: float
    positive: bool
    smearing: _List[float]
    reading: _Reading


class LinkDocument(_Schema):
    format: Literal["regkit"]
    version: Literal[1]
    analysis: _Analysis
    row_keys: _List[str]


class SavedDocument(LinkDocument):
    written_by: str
    model: _Model
