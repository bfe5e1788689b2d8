"""Learn a design from the rows: the usable terms, the factor levels and the states of transforms."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from regkit.design.encoding import Design
from regkit.design.formula import Formula, Variable, get_variable_columns
from regkit.design.formula_parser import parse_formula
from regkit.design.row_validation import RowCounts, RowRequirements
from regkit.design.screening import build_imputation_note, drop_unusable_columns
from regkit.design.transforms.fitting import TransformSummaries
from regkit.design.values import MISSING_LEVEL
from regkit.expressions.syntax import reads_as_number
from regkit.limits import check_term_count
from regkit.messages import Note, RegkitError, _
from regkit.tables import Table
from regkit.tables.pandas_internals import list_column_names
from regkit.tables.parsing.labels import is_identifier_like
from regkit.tables.unresolved import require_resolved_cells
lazy from regkit.design.imputation import learn_imputation
lazy from regkit.design.series_validation import build_timeline, validate_series
lazy from regkit.design.transforms import CategoricalTransform, Fourier, TermTransform
lazy from regkit.design.transforms.factor import Factor
lazy from regkit.expressions import build_unknown_column_error, infer_kind, order_for_display


@dataclass(frozen=True, eq=False)
class DesignStatistics:
    """Statistics of all rows of a table, whether it is in memory or partitioned."""

    row_counts: RowCounts
    # Each factor's levels in the rows used, in order.
    levels: dict[Variable, list[str]]
    # For each factor, its number of distinct labels over all rows and its number of non-missing rows.
    label_counts: dict[Variable, tuple[int, int]]
    # The predictor columns that hold dates.
    date_columns: tuple[str, ...]
    transform_summaries: TransformSummaries


def build_row_requirements(
    formula: str | Formula,
    table: Table,
    weights: str | None,
    groups: str | None,
    time: str | None = None,
    cluster: str | None = None,
    second_cluster: str | None = None,
) -> RowRequirements:
    """Validate the column names, and parse `formula` against `table`."""
    columns = list_column_names(table.frame)
    reserved_columns = (weights, groups, time, cluster, second_cluster)
    for name in reserved_columns:
        if not isinstance(name, str | None):
            raise RegkitError(_("Give weights, clusters, groups or times as the name of one column."))
        if name is not None and name not in columns:
            raise build_unknown_column_error(name[:80], columns)
    if time is not None:
        times = table.frame[time]
        if infer_kind(times) == "category" and not getattr(times.dtype, "ordered", False):
            raise RegkitError(_("{name} must hold dates or numbers to put the rows in order.", name=time))
    if not isinstance(formula, Formula):
        formula = parse_formula(formula, columns, (*reserved_columns, table.label), table.steps)
    return RowRequirements(formula, weights, groups, time, cluster, second_cluster)


def build_no_rows_error() -> RegkitError:
    return RegkitError(_("The table has no rows."))


def require_resolved_variables(requirements: RowRequirements, table: Table) -> None:
    """Raise if the model reads cells of `table` that await a treatment, such as <8 or -999."""
    variables = [
        requirements.formula.response,
        *requirements.formula.variables,
        *filter(None, [requirements.weights]),
    ]
    require_resolved_cells(
        table.with_code_notes(requirements.columns),
        (name for v in variables if not isinstance(v, Factor) for name in get_variable_columns(v)),
        (name for v in variables if isinstance(v, Factor) for name in get_variable_columns(v)),
    )


def learn_design[T](
    requirements: RowRequirements,
    table: Table,
    scan_rows: Callable[[RowRequirements], tuple[DesignStatistics, T]],
) -> tuple[Design, tuple[Note, ...], T]:
    """Return the design, its notes and the second result of the last call to `scan_rows`.

    `scan_rows` makes one pass over the rows. It is called again if identifier or empty columns are found.
    """
    require_resolved_variables(requirements, table)
    if requirements.formula.imputes:
        requirements = learn_imputation(requirements, table)
    if requirements.formula.series_variables:
        timeline = requirements.timeline or build_timeline(
            requirements.formula, table, requirements.time, requirements.groups
        )
        requirements = replace(requirements, timeline=timeline)
        validate_series(requirements.formula, table, timeline, requirements.means)
    statistics, scan_result = scan_rows(requirements)
    identifiers = {
        variable: counts[0]
        for variable, counts in statistics.label_counts.items()
        if isinstance(variable, str) and is_identifier_like(*counts)
    }
    notes: list[Note] = []
    # Under imputation, an empty factor shows only once no empty numeric column drops every row.
    while (empty_columns := statistics.row_counts.find_empty_columns(requirements)) or identifiers:
        formula, skipped_notes = drop_unusable_columns(requirements.formula, identifiers, empty_columns)
        if formula == requirements.formula:
            break
        requirements, notes, identifiers = replace(requirements, formula=formula), notes + skipped_notes, {}
        statistics, scan_result = scan_rows(requirements)
    notes += statistics.row_counts.validate_rows(requirements, table)
    design = _build_design(requirements, statistics, table)
    if design.formula.imputes and design.incomplete_columns:
        notes.append(build_imputation_note(design.formula, +statistics.row_counts.missing_counts))
    notes += [
        Note(_("{name} is used as a number of days since 1970-01-01.", name=date_column), "date")
        for date_column in design.dates
        if any(
            date_column in get_variable_columns(variable)
            and not isinstance(variable, Fourier)
            and (isinstance(variable, TermTransform) or reads_as_number(variable, date_column))
            for variable in design.formula.variables
            if variable not in design.levels
        )
    ]
    check_term_count(design.column_count)
    return design, tuple(notes), scan_result


def _build_design(requirements: RowRequirements, statistics: DesignStatistics, table: Table) -> Design:
    formula, row_counts = requirements.formula, statistics.row_counts
    levels, level_shares = {}, {}
    for variable, labels in statistics.levels.items():
        ordered = (
            variable.order_levels(labels) if isinstance(variable, CategoricalTransform) else tuple(labels)
        )
        (name,) = get_variable_columns(variable)
        if len(labels) > 2 and isinstance(variable, str | Factor):
            # The reference stays the first level in sorted order, as in R.
            displayed = order_for_display(table.frame[name], labels)
            ordered = (*ordered[:1], *(label for label in displayed if label != ordered[0]))
        if formula.missing == "impute_mean" and row_counts.missing_counts[name]:
            ordered = tuple(dict.fromkeys([*ordered, MISSING_LEVEL]))
        if not ordered and formula.imputes:
            raise RegkitError(_("{name} is missing in every row.", name=name))
        weights = {level: row_counts.level_weights[variable][level] for level in ordered}
        total_weight, levels[variable] = sum(weights.values()), ordered
        level_shares[variable] = {level: weight / total_weight for level, weight in weights.items()}
    return Design(
        formula,
        levels,
        statistics.transform_summaries.fit_states(),
        statistics.date_columns,
        tuple(filter(row_counts.missing_counts.get, formula.predictors)),
        frozendict(
            {name: requirements.means[name] for name in formula.predictors if name in requirements.means}
        ),
        {} if formula.is_compact else level_shares,
        requirements.timeline,
    )
