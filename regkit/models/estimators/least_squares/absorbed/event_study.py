"""The event study of a treatment that starts at one date."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from regkit.design import ModelFrame
from regkit.expressions import encode_labels
from regkit.limits import check_cell_count
from regkit.messages import Message, RegkitError, _
from regkit.models.estimators.least_squares.absorbed.covariance import estimate_within_covariance
from regkit.models.estimators.least_squares.absorbed.treatment import Treatment
from regkit.models.estimators.least_squares.absorbed.within import WithinRegression
from regkit.models.estimators.least_squares.covariance import Covariance
from regkit.models.inference.uncertainty import FTest
from regkit.models.printing import Printable, Printout

# Periods further than this from the start are pooled with the furthest one.
MAX_DISTANCE = 12


@dataclass(frozen=True, eq=False, repr=False)
class EventStudy(Printable):
    """The gap between treated and other units in each period, against that of the last untreated period."""

    treatment: str
    response: str
    time: str
    # The label of the first treated period.
    start: str
    # By period, the columns of `Fit.coefficients` and `relative_time`, which is 0 at the start.
    estimates: pd.DataFrame
    # The test that all gaps before the start are zero; its `df` is 0 with one untreated period.
    earlier_trends: FTest
    level: float

    def findings(self) -> list[Message]:
        """Return the conclusion of the test of earlier trends."""
        p_value = self.earlier_trends.p_value
        if not self.earlier_trends.df:
            message = _(
                "Earlier trends cannot be tested: that needs two periods before {start}.", start=self.start
            )
        elif np.isnan(p_value):
            message = _(
                "Earlier trends cannot be tested with these standard errors: too few clusters bear on them."
            )
        elif p_value < 1 - self.level:
            message = _(
                "The treated units were already drifting from the others before {start} ({p:p}), so the "
                "coefficient of {name} may reflect that trend rather than an effect.",
                start=self.start,
                p=p_value,
                name=self.treatment,
            )
        else:
            message = _(
                "The treated units show no clear drift from the others before {start} ({p:p}). This does not "
                "prove that they would have stayed parallel.",
                start=self.start,
                p=p_value,
            )
        return [message]

    def build_printout(self) -> Printout:
        title = _("Event study of {name}", name=self.treatment)
        return Printout(title, self.estimates.drop(columns="relative_time"), self.findings(), ())


def describe_staggered_start(treatment: Treatment) -> Message:
    return _(
        "{name} starts at different dates for different values of {unit}. Two-way fixed effects then use "
        "units already treated as controls, and can be biased, even in sign, if the effect changes with time "
        "or between units. Compare one start date at a time with the units never treated.",
        name=treatment.name,
        unit=treatment.unit,
    )


def estimate_event_study(
    model_frame: ModelFrame, treatment: Treatment, covariance: Covariance, level: float
) -> EventStudy:
    """Refit `model_frame` with one column for each period in place of the treatment."""
    if treatment.is_staggered:
        raise RegkitError(describe_staggered_start(treatment), "staggered")
    rows, exposed_mask, start = model_frame.rows, treatment.exposed_mask, treatment.start
    distances = np.clip(treatment.period_codes - start, -MAX_DISTANCE, MAX_DISTANCE)
    relative_times = np.unique(distances[exposed_mask])
    reference = relative_times[relative_times < 0].max()
    estimated_times = relative_times[relative_times != reference]
    check_cell_count(model_frame.n, rows.x.shape[1] + len(estimated_times))
    indicators = (distances == estimated_times[:, None]) & exposed_mask
    # The indicators come first, so that a control that they span is the one left out.
    x = np.vstack([indicators, np.delete(rows.x.T, treatment.column_index, axis=0)]).T
    event_frame = replace(model_frame, rows=replace(rows, x=x))
    within = WithinRegression.from_model_frame(event_frame, event_frame.compute_moments())
    if within.df_residual < 1:
        raise RegkitError(_("There are too few rows, for this many coefficients, to judge."))
    solution, uncertainty = within.solution, estimate_within_covariance(within, covariance).uncertainty
    count = len(estimated_times)
    combinations = solution.whitener[:count]
    estimates = np.where(solution.independent_mask[:count], solution.slopes[:count], np.nan)
    table = pd.DataFrame(uncertainty.test_combinations(combinations, estimates, level), estimated_times)
    table = table.where(table["estimate"].notna(), axis=0).reindex(relative_times)
    table.loc[reference, "estimate"] = 0.0
    earlier_mask = (estimated_times < 0) & ~np.isnan(estimates)

    label_codes, labels = encode_labels(pd.Series(treatment.periods[start + relative_times]))
    names = [labels[code] for code in label_codes]
    start_label = names[int(np.searchsorted(relative_times, 0))]
    names[0] = "≤ " * bool((treatment.period_codes[exposed_mask] < start - MAX_DISTANCE).any()) + names[0]
    names[-1] = "≥ " * bool((treatment.period_codes[exposed_mask] > start + MAX_DISTANCE).any()) + names[-1]
    return EventStudy(
        treatment.name,
        model_frame.design.response,
        treatment.time,
        start_label,
        table.assign(relative_time=relative_times).set_axis(pd.Index(names, name=treatment.time)),
        uncertainty.compute_f_test(combinations[earlier_mask], estimates[earlier_mask]),
        level,
    )
