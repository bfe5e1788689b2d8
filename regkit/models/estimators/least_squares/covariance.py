"""Classical and sandwich covariance estimators. In orthonormal coordinates the bread is the identity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import cast

import numpy as np

from regkit.design import Block, ModelFrame
from regkit.expressions import infer_kind
from regkit.limits import get_limits
from regkit.messages import Message, RegkitError, _, build_unknown_name_error, ngettext
from regkit.models.estimators.least_squares.bootstrap import REPLICATE_COUNT
from regkit.models.estimators.least_squares.covariance_kinds import (
    CLUSTERED_KINDS,
    COVARIANCES,
    NEWEY_WEST_KINDS,
)
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.models.estimators.options import ColumnPair
from regkit.models.inference.uncertainty import VARIANCE_RTOL, CoefficientUncertainty
from regkit.solvers import Array
from regkit.solvers.least_squares import LeastSquaresSolution
from regkit.solvers.threads import limit_blas_threads
from regkit.tables import Table
lazy from regkit.design.partitioned.scan import MAX_GROUPS
lazy from regkit.models.estimators.least_squares.clusters import (
    compute_cluster_sums,
    count_spectrum_rows,
    find_single_cluster_directions,
)
lazy from regkit.models.estimators.least_squares.cr2 import CR2Uncertainty, compute_cr2_meat
lazy from regkit.models.estimators.least_squares.newey_west import compute_hac_meat
lazy from regkit.models.estimators.least_squares.two_way import estimate_two_way_uncertainty
lazy from regkit.models.estimators.least_squares.weight_types import validate_frequencies

MAX_LAGS = 1000
# With fewer effective clusters, a test on G − 1 degrees of freedom rejects well above its level.
MIN_RELIABLE_CLUSTERS = 20


def find_date_columns(table: Table) -> list[str]:
    frame = table.frame
    return [
        name
        for name, dtype in frame.dtypes.items()
        if dtype.kind != "f" and infer_kind(frame[name]) == "date"
    ]


def infer_time_column(table: Table) -> str | None:
    """Return the only date column of `table`, unless it may have too many values to be read in blocks."""
    date_columns = find_date_columns(table)
    if len(date_columns) != 1 or (table.is_large and table.row_count > MAX_GROUPS):
        return None
    return date_columns[0]


@dataclass(frozen=True)
class Covariance:
    """A validated choice of covariance estimator, with its `cluster` column or number of `lags`."""

    kind: str = "classical"
    cluster: str | None = None
    lags: int | None = None
    # Whether "cluster" becomes "cr2" where few clusters carry a slope.
    is_adaptive: bool = False
    second_cluster: str | None = None
    # If set, the covariance is that of wild bootstrap replicates of the scores that `kind` sums.
    bootstrap_seed: int | None = None
    # Whether a row of weight w stands for w identical rows.
    counts_rows: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.kind, str) or self.kind not in COVARIANCES:
            kind = str(self.kind)
            raise build_unknown_name_error(
                _("There is no covariance named {name}.", name=kind), kind, COVARIANCES
            )
        if (self.kind in CLUSTERED_KINDS) != (self.cluster is not None):
            raise RegkitError(
                _(
                    "Clustered errors need both {kind} and a {column} column.",
                    kind=f'covariance="{self.kind if self.cluster is None else "cluster"}"',
                    column="cluster",
                )
            )
        if self.second_cluster is not None and self.kind != "cluster":
            raise RegkitError(
                _("Two cluster columns need {kind}: CR2 takes one.", kind='covariance="cluster"')
            )
        if self.lags is not None and self.kind not in NEWEY_WEST_KINDS:
            raise RegkitError(_("Lags apply to Newey-West errors only: add {kind}.", kind='covariance="hac"'))

    @classmethod
    def from_options(
        cls,
        kind: str | None,
        cluster: str | Sequence[str] | None,
        lags: int | None,
        groups: str | None,
        time: str | None,
    ) -> Covariance:
        """Return the estimator for the options of `ols`. If `kind` is None, it follows the structure."""
        if isinstance(cluster, list | tuple):
            cluster = ColumnPair().validate("cluster", cluster)
        if isinstance(cluster, tuple):
            return cls(kind or "cluster", cluster[0], lags, second_cluster=cluster[1])
        cluster = cast(str | None, cluster)
        if kind is not None:
            return cls(kind, cluster or groups if kind in CLUSTERED_KINDS else cluster, lags)
        if cluster is None and time is not None and (groups is None or lags is not None):
            return cls("hac", lags=lags)
        if cluster is None and groups is None:
            return cls("classical", lags=lags)
        return cls("cluster", groups if cluster is None else cluster, lags, is_adaptive=True)

    def resolve_kind(self, uncertainty: CoefficientUncertainty) -> Covariance:
        """Return the non-adaptive estimator that gave `uncertainty`."""
        kind = "cr2" if isinstance(uncertainty, CR2Uncertainty) else self.kind
        return replace(self, kind=kind, is_adaptive=False)

    def get_cluster_column(self, model_frame: ModelFrame) -> str | None:
        """Return the column within whose values the scores are summed, if there is one."""
        if self.kind == "hac" and not model_frame.groups and 0 < model_frame.time_count < model_frame.n:
            return model_frame.time
        return self.cluster

    def validate_rows(self, model_frame: ModelFrame) -> None:
        """Raise `RegkitError` if `model_frame` has too few clusters or periods."""
        for name in filter(None, (self.cluster, self.second_cluster)):
            if len(model_frame.key_labels[name]) < 2:
                raise RegkitError(
                    _("Clustered errors need at least two groups, and {name} has one.", name=name)
                )
        if self.kind == "hac" and model_frame.time_count == 1 and not model_frame.groups:
            raise RegkitError(
                _("Newey-West errors need at least two periods, and {name} has one.", name=model_frame.time)
            )
        self.resolve_lag_count(model_frame)
        if self.counts_rows:
            validate_frequencies(model_frame)
            # Without a time, the copies of a row have no defined order.
            if self.kind == "hac_rows" or (self.kind == "hac" and not model_frame.time):
                raise RegkitError(_("{option} needs {other}.", option=COVARIANCES[self.kind], other="time"))

    def count_observations(self, model_frame: ModelFrame, solution: LeastSquaresSolution) -> int:
        return round(solution.total_weight) if self.counts_rows else model_frame.n

    def resolve_lag_count(self, model_frame: ModelFrame) -> int:
        """Return the validated `lags`, by default Newey and West's (1994) rule on the number of periods."""
        period_count = max_period_count = model_frame.n
        if self.kind == "hac" and model_frame.time:
            period_count = max_period_count = model_frame.time_count
        elif self.kind == "hac" and model_frame.groups:
            period_count //= model_frame.group_count
        max_lags = min(max_period_count - 1, MAX_LAGS)
        lags = min(int(4 * (period_count / 100) ** (2 / 9)), max_lags) if self.lags is None else self.lags
        if not isinstance(lags, Integral) or not 0 <= lags <= max_lags:
            raise RegkitError(_("The number of lags must be a whole number from 0 to {most}.", most=max_lags))
        return int(lags)

    def format_label(self, model_frame: ModelFrame) -> Message:
        """Return the estimator's display label, with its clusters, or its lags and their order."""
        if self.bootstrap_seed is not None:
            label = replace(self, bootstrap_seed=None).format_label(model_frame)
            return _("Wild bootstrap of {count} replicates; {label}", count=REPLICATE_COUNT, label=label)
        if self.second_cluster:
            return _(
                "Clustered by {name} ({count} groups) and by {other} ({other_count} groups)",
                name=self.cluster,
                count=model_frame.cluster_count,
                other=self.second_cluster,
                other_count=len(model_frame.key_labels[self.second_cluster]),
            )
        if self.kind in CLUSTERED_KINDS:
            label = _(
                "Clustered by {name} ({count} groups)", name=self.cluster, count=model_frame.cluster_count
            )
            return _("{label}, with the CR2 correction", label=label) if self.kind == "cr2" else label
        if self.kind not in NEWEY_WEST_KINDS:
            return COVARIANCES[self.kind]
        label = ngettext(
            "Newey-West with {n} lag", "Newey-West with {n} lags", self.resolve_lag_count(model_frame)
        )
        if self.kind == "hac" and model_frame.time:
            label = _("{label} along {name}", label=label, name=model_frame.time)
        if self.kind == "hac" and model_frame.groups:
            label = _("{label}, within each {name}", label=label, name=model_frame.groups)
        return label

    def estimate_uncertainty(
        self, model_frame: ModelFrame, solution: LeastSquaresSolution, is_exact: bool, absorbed_count: int = 0
    ) -> CoefficientUncertainty:
        """Estimate the covariance of `solution` in orthonormal coordinates.

        `is_exact` marks a fit whose residuals are rounding error, for which test statistics are NaN.
        `absorbed_count` is the number of parameters that were projected out of the rows.
        """
        n = self.count_observations(model_frame, solution)
        df = n - solution.rank - absorbed_count
        no_directions = np.empty((0, solution.rank))
        min_variance = 0.0 if is_exact else VARIANCE_RTOL * solution.rss / n
        classical = CoefficientUncertainty(
            np.eye(solution.rank) * (solution.rss / df), df, no_directions, is_exact, min_variance
        )
        if self.kind == "classical":
            return classical
        return self._estimate_sandwich(model_frame, solution, classical)

    @limit_blas_threads()
    def _estimate_sandwich(
        self, model_frame: ModelFrame, solution: LeastSquaresSolution, classical: CoefficientUncertainty
    ) -> CoefficientUncertainty:
        n, df = self.count_observations(model_frame, solution), classical.df
        if self.second_cluster:
            return estimate_two_way_uncertainty(model_frame, solution, classical, n)
        if self.kind in CLUSTERED_KINDS:
            return self._estimate_clustered(model_frame, solution, classical)
        if self.kind in NEWEY_WEST_KINDS:
            lags = self.resolve_lag_count(model_frame)
            meat, undefined_directions = compute_hac_meat(
                model_frame, solution, lags, self.kind == "hac_rows"
            )
        else:
            power = {"hc2": 0.5, "hc3": 1.0}.get(self.kind, 0.0)
            meat, undefined_directions = model_frame.reduce(
                partial(_compute_white_meat, solution, power, self.counts_rows), _merge_white_meat
            )
        covariance = meat if self.kind in ("hc0", "hc2", "hc3") else meat * (n / df)
        if self.get_cluster_column(model_frame):
            sums = compute_cluster_sums(model_frame, solution, "times", np.empty((0, solution.rank)))
            undefined_directions = find_single_cluster_directions(model_frame, solution, "times", sums)
            df = min(df, model_frame.time_count - 1)
        return replace(classical, covariance=covariance, df=df, undefined_directions=undefined_directions)

    def _estimate_clustered(
        self, model_frame: ModelFrame, solution: LeastSquaresSolution, classical: CoefficientUncertainty
    ) -> CoefficientUncertainty:
        n, rank, cluster_count = model_frame.n, solution.rank, model_frame.cluster_count
        slopes = np.empty((0, rank))
        if self.is_adaptive and count_spectrum_rows(n, cluster_count, rank) * rank <= get_limits().cells:
            slopes = solution.whitener[solution.independent_mask] if rank > solution.intercept else np.eye(1)
            slopes = slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
        sums = compute_cluster_sums(model_frame, solution, "clusters", slopes)
        correction = (
            cluster_count
            / (cluster_count - 1)
            * (self.count_observations(model_frame, solution) - 1)
            / classical.df
        )
        uncertainty = replace(
            classical,
            covariance=sums.scores.T @ sums.scores * correction,
            df=cluster_count - 1,
            undefined_directions=find_single_cluster_directions(model_frame, solution, "clusters", sums),
        )
        effective_counts = sums.effective_counts[~uncertainty.is_undefined(slopes)]
        if self.kind == "cr2" or (effective_counts < MIN_RELIABLE_CLUSTERS - 1e-6).any():
            meat, spectra = compute_cr2_meat(model_frame, solution, sums)
            return CR2Uncertainty(**vars(replace(uncertainty, covariance=meat)), spectra=spectra)
        return uncertainty


def _compute_white_meat(
    solution: LeastSquaresSolution, power: float, counts_rows: bool, block: Block
) -> tuple[Array, Array]:
    """Return White's meat matrix for `block`, and the coordinates of its rows with leverage 1.

    Residuals are divided by (1 − leverage) ** `power`: 0 for HC0 and HC1, 0.5 for HC2, 1 for HC3.
    """
    residuals = BlockResiduals.from_solution(solution, block)
    if counts_rows:
        assert block.weights is not None
        # Each copy of a row has the score and the leverage of an unweighted row.
        leverage = residuals.leverage / block.weights
        complement = np.where(leverage < 1, 1 - leverage, np.inf)
        scores = residuals.coordinates * (residuals.raw / complement**power)[:, None]
        return scores.T @ scores, residuals.coordinates[leverage == 1]
    scaled_residuals = residuals.weighted
    if power:
        scaled_residuals = np.nan_to_num(scaled_residuals / residuals.leverage_complement**power)
    scores = residuals.coordinates * scaled_residuals[:, None]
    return scores.T @ scores, residuals.unit_leverage_rows


def _merge_white_meat(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return first[0] + second[0], np.vstack([first[1], second[1]])
