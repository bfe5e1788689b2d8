"""Judge the independence of the errors by the declared or detected structure, or else by the row order."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from regkit.design import Block, Factor
from regkit.design.editing import uses_dot, with_terms
from regkit.diagnostics.check import (
    VERDICTS,
    Check,
    Remedy,
    Verdict,
    classify_departure,
    join_messages,
    reduce_severity,
)
from regkit.diagnostics.dependence import Codes, RowDependence, UnitTest
from regkit.diagnostics.intervals import describe_interval_error, qualify_covariance_reason
from regkit.diagnostics.trials import refit_with_changes
from regkit.expressions import infer_kind
from regkit.messages import Message, _, ngettext
from regkit.models.estimators.least_squares.covariance import Covariance
from regkit.models.estimators.least_squares.covariance_kinds import NEWEY_WEST_KINDS
from regkit.models.estimators.least_squares.fit import Fit
from regkit.solvers import Array
from regkit.tables.structure import Structure

# Thresholds on the absolute correlation of the residuals.
CAUTION_THRESHOLD, PROBLEM_THRESHOLD = 0.15, 0.3
# With fewer units, clustered errors have too few degrees of freedom to be the first remedy.
MIN_CLUSTERS = 10
_PERSISTENCE_WARNING = _("The errors drift so slowly that intervals may remain too narrow.")


@dataclass(frozen=True, eq=False)
class _Departure:
    """The outcome of one test of dependence, and the structure that would allow for it."""

    dependence: RowDependence
    # Before any allowance for the covariance in use.
    raw_verdict: Verdict
    finding: Message
    structure: Structure
    # The unit column if the test is of units, and None if it is serial.
    unit: str | None = None

    @cached_property
    def is_allowed_for(self) -> bool:
        """Whether the covariance in use already allows for the dependence."""
        dependence, fit = self.dependence, self.dependence.fit
        if fit.covariance.kind == "classical":
            return False
        pairs = dependence.pair_unit_rows(self.unit) if self.unit else dependence.time_pairs
        if fit.sample.cluster is not None:
            return _compute_share_within_clusters(fit, pairs) >= (0.9 if self.unit else 0.5)
        if self.unit or fit.covariance.kind not in NEWEY_WEST_KINDS:
            return False
        if 2 * fit.covariance.resolve_lag_count(fit.sample) < dependence.required_lag_count:
            return False
        if pairs is None or (fit.covariance.kind == "hac" and fit.sample.time):
            return True
        return bool(np.mean(np.abs(pairs[1] - pairs[0]) == 1) >= 0.5)

    @property
    def verdict(self) -> Verdict:
        is_reduced = self.raw_verdict != "ok" and self.is_allowed_for
        return reduce_severity(self.raw_verdict) if is_reduced else self.raw_verdict

    @cached_property
    def has_few_units(self) -> bool:
        groups = self.structure.groups
        return groups is not None and int(self.dependence.units[groups].max()) + 1 < MIN_CLUSTERS

    @cached_property
    def changes(self) -> dict[str, Any]:
        """The options that declare `structure`, and let the covariance follow it."""
        formula, declared = self.dependence.fit.design.formula, vars(self.structure)
        is_serial = self.unit is None and (self.structure.groups is None or self.has_few_units)
        covariance = "hac" if is_serial and (self.structure.groups or not self.structure.time) else None
        changes = {name: column for name, column in declared.items() if column}
        # A dot skips the declared columns, which would change the terms.
        if uses_dot(formula) and not set(changes.values()).isdisjoint(formula.predictors):
            changes["formula"] = str(formula)
        return changes | {"covariance": covariance, "cluster": None, "lags": None}

    @cached_property
    def trial(self) -> tuple[dict[str, Any], Fit | None]:
        """The changes and the fit that they give. Newey-West gets more lags if its default has too few."""
        changes, dependence = self.changes, self.dependence
        fit = refit_with_changes(dependence.fit, changes)
        if (
            fit
            and fit.covariance.kind == "hac"
            and fit.covariance.resolve_lag_count(fit.sample) < dependence.required_lag_count
        ):
            longer_changes = changes | {"covariance": "hac", "lags": dependence.required_lag_count}
            if longer_fit := refit_with_changes(dependence.fit, longer_changes):
                return longer_changes, longer_fit
        return changes, fit


def _compute_share_within_clusters(fit: Fit, pairs: Codes | None) -> float:
    """Return the share of `pairs` of rows (by default, the table's neighbours) that are in one cluster."""
    if pairs is None:
        same_cluster_count, pair_count = fit.sample.reduce(_count_adjacent_pairs, operator.add)
        return float(same_cluster_count / max(pair_count, 1))
    clusters = fit.sample.rows.clusters
    assert clusters is not None
    return float(np.mean(clusters[pairs[0]] == clusters[pairs[1]]))


def _count_adjacent_pairs(block: Block) -> Array:
    """Return the number of adjacent row pairs in the same cluster, and the number of all adjacent pairs."""
    assert block.clusters is not None
    return np.array([np.count_nonzero(np.diff(block.clusters) == 0), len(block.y) - 1])


def _judge_units(dependence: RowDependence, test: UnitTest) -> _Departure:
    # A weak correlation matters in large units: it multiplies a variance by up to 1 + (size − 1) ρ.
    effect_size = test.correlation * max((test.mean_size - 1) / 2, 1)
    verdict = classify_departure(test.p_value, effect_size, CAUTION_THRESHOLD, PROBLEM_THRESHOLD)
    finding = _(
        "Rows with the same {name} have residuals with a correlation of {r:2}.",
        name=test.column,
        r=test.correlation,
    )
    if verdict == "ok":
        finding = _("Rows with the same {name} are little more alike than other rows.", name=test.column)
    return _Departure(
        dependence, verdict, finding, Structure(test.column, dependence.structure.time), test.column
    )


def _judge_neighbours(dependence: RowDependence) -> _Departure:
    test, structure = dependence.serial_test, dependence.structure
    p_value = 2 * min(test.p_value, 1 - test.p_value)
    verdict = classify_departure(p_value, abs(test.correlation), CAUTION_THRESHOLD, PROBLEM_THRESHOLD)
    order = dependence.row_orders[0]
    time = structure.time or (order.column if order.kind == "time" else None)
    finding = _("Each residual has a correlation of {r:2} with the next.", r=test.correlation)
    if verdict == "ok":
        finding = _("A row's residual says little or nothing about the next row's.")
    elif time:
        finding = _(
            "In the order of {name}, each residual has a correlation of {r:2} with the next.",
            name=time,
            r=test.correlation,
        )
    if not structure.time:
        is_in_runs = order.kind == "groups" and order.column in dependence.units
        structure = Structure(order.column if is_in_runs else None)
    return _Departure(dependence, verdict, finding, structure)


def _explain_meaningless_order(dependence: RowDependence) -> Message | None:
    """Return why neighbouring rows are not judged, or None if they are.

    If no column explains the table's order, they are judged only when the evidence is strong.
    """
    test, order = dependence.serial_test, dependence.row_orders[0]
    if dependence.structure.time or dependence.fit.covariance.kind in NEWEY_WEST_KINDS:
        return None
    if order.kind in ("response", "sorted"):
        return _("The rows are sorted by {name}, which makes neighbours alike by itself.", name=order.column)
    is_strong = min(test.p_value, 1 - test.p_value) <= 0.001 and abs(test.correlation) >= CAUTION_THRESHOLD
    if order.kind == "unknown" and not is_strong:
        return _("Nothing suggests that the order of the rows means anything, as a date would.")
    return None


def check_independence(dependence: RowDependence) -> Check:
    serial_test, unit_tests = dependence.serial_test, {test.column: test for test in dependence.unit_tests}
    smaller_tail = min(serial_test.p_value, 1 - serial_test.p_value)
    evidence = None
    if not np.isnan(smaller_tail):
        evidence = _("Durbin-Watson: d = {d}, one-sided {p:p}.", d=serial_test.d, p=smaller_tail)
    make_check = partial(
        Check, "independence", statistic=serial_test.d, p_value=serial_test.p_value, quotes_smaller_tail=True
    )
    departures = [_judge_units(dependence, test) for test in unit_tests.values()]
    if (reason := _explain_meaningless_order(dependence)) is None:
        departures.append(_judge_neighbours(dependence))
    elif not departures:
        return make_check("not_applicable", reason, evidence=evidence)
    severity = list(VERDICTS).index
    departure = min(departures, key=lambda d: (severity(d.verdict), severity(d.raw_verdict)))
    if departure.raw_verdict == "ok" and dependence.structure.time and evidence:
        departure = departures[-1]
    if departure.unit:
        test = unit_tests[departure.unit]
        unit_evidence = _(
            "Between values of {name}: F = {f}, {p:p}.", name=test.column, f=test.f, p=test.p_value
        )
        evidence = join_messages(unit_evidence, evidence) if evidence else unit_evidence
    make_check = partial(make_check, departure.verdict, departure.finding, evidence=evidence)
    if departure.raw_verdict == "ok":
        return make_check()
    if departure.is_allowed_for:
        consequence = _(
            "The chosen standard errors already allow for this, though forecasts could be sharper."
        )
        fit = dependence.fit
        is_newey_west = fit.covariance.kind in NEWEY_WEST_KINDS
        if is_newey_west and dependence.required_lag_count > Covariance("hac").resolve_lag_count(fit.sample):
            consequence = join_messages(consequence, _PERSISTENCE_WARNING)
        return make_check(consequence_source=consequence)
    return make_check(
        consequence_source=partial(_describe_consequence, departure),
        find_remedies=partial(_suggest_remedies, departure),
    )


def _describe_consequence(departure: _Departure) -> Message:
    fit, (_changes, trial_fit) = departure.dependence.fit, departure.trial
    message = _("The tests count each row as separate evidence.")
    if fit.sample.cluster or fit.covariance.kind in NEWEY_WEST_KINDS:
        message = _("The chosen standard errors do not fully allow for this.")
    return join_messages(message, describe_interval_error(fit, trial_fit)) if trial_fit else message


def _suggest_remedies(departure: _Departure) -> Iterator[Remedy]:
    fit, structure = departure.dependence.fit, departure.structure
    if departure.unit and departure.has_few_units:
        yield from _suggest_unit_term(fit, departure.unit)
    changes, trial_fit = departure.trial
    if trial_fit is None:
        return
    if trial_fit.sample.cluster:
        label = _("Declare that rows repeat each {name}", name=structure.groups)
        reason = _("Standard errors are then clustered by it, and its rows stay in the same fold.")
        if fit.sample.groups == structure.groups:
            label = _("Cluster the standard errors by {name}", name=structure.groups)
            reason = _("They allow for any resemblance within a group, and for unequal variance.")
    elif structure.time and fit.sample.time != structure.time:
        label = _("Declare {name} as the time", name=structure.time)
        reason = _("Standard errors are then Newey-West's, and folds run forward in time.")
    else:
        label = _("Use Newey-West standard errors")
        if changes["lags"]:
            label = _("Use Newey-West standard errors with {count} lags", count=changes["lags"])
        reason = _("They allow for resemblance between nearby rows, and for unequal variance.")
    if changes["lags"]:
        reason = join_messages(reason, _PERSISTENCE_WARNING)
    if dropped_count := fit.sample.n - trial_fit.sample.n:
        message = ngettext(
            "{n} row that lacks this value is left out.",
            "{n} rows that lack this value are left out.",
            dropped_count,
        )
        reason = join_messages(reason, message)
    if qualified_reason := qualify_covariance_reason(reason, trial_fit):
        yield Remedy(label, changes, reason=qualified_reason)


def _suggest_unit_term(fit: Fit, name: str) -> Iterator[Remedy]:
    """Yield the remedy that adds a factor for the unit `name`, if all other slopes remain estimable."""
    formula = fit.design.formula
    variable = name if infer_kind(fit.sample.table.frame[name]) == "category" else Factor(name)
    changes = {"formula": str(with_terms(formula, [*formula.terms, (variable,)]))}
    trial_fit = refit_with_changes(fit, changes)
    if (
        trial_fit
        and trial_fit.sample.n == fit.sample.n
        and len(trial_fit.solution.dependencies) == len(fit.solution.dependencies)
    ):
        share = 1 - trial_fit.solution.rss / fit.solution.rss
        reason = _("It removes {share:%} of the unexplained variation.", share=share)
        yield Remedy(_("Add a term for each {name}", name=name), changes, reason=reason)
