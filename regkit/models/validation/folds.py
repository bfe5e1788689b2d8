"""Assignment of rows to cross-validation folds, and the resulting split of a model frame."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.design import Block, Data, ModelFrame, build_model_frame
from regkit.design.formula import get_variable_columns
from regkit.limits import check_cell_count
from regkit.messages import Message, Note, RegkitError, _
from regkit.models.validation.unit_order import rank_groups
from regkit.solvers import Moments
from regkit.solvers.paths.partition import compute_fold_moments, permute_indices
from regkit.solvers.paths.splits import MomentSplit, RowSplit, Split

type FoldsOption = int | str | Iterable[Any] | None
# Random rows; whole groups; random rows within each group; stretches of time; the caller's labels.
type FoldScheme = Literal["rows", "groups", "within", "forward", "labels"]
FoldCodes = NDArray[np.intp]

# Each partition of a large table stores a cross-product matrix for every fold.
MAX_FOLDS, MAX_FOLD_CELLS = 1_000, 50_000_000
# With both groups and times, the minimum count of each for the folds to follow it.
MIN_GROUPS, MIN_TIMES = 5, 6
# The times in a forward fold of a panel. One time cannot separate the effects of units from the slopes.
MIN_PANEL_FOLD_TIMES = 2


@dataclass(frozen=True, eq=False)
class Folds:
    """A fold plan. A row's fold depends only on its position, group or time, not on the block boundaries."""

    count: int
    # The number of units that are assigned to folds: groups, times or rows.
    unit_count: int
    seed: int = 0
    scheme: FoldScheme = "rows"
    # The name of the column of groups or of times that `scheme` follows.
    column: str | None = None
    # The attribute of a `Block` that holds each row's unit, and a renumbering of those units.
    unit_attribute: Literal["positions", "groups", "times"] = "positions"
    unit_ranks: FoldCodes | None = None
    # If given, the fold of each row, whatever its unit.
    row_codes: FoldCodes | None = None
    notes: tuple[Note, ...] = ()

    @property
    def forward(self) -> bool:
        """Whether each fold is predicted from the earlier folds. The first is then for training only."""
        return self.scheme == "forward"

    @property
    def labels(self) -> FoldCodes | None:
        """The fold of each row, if the caller gave them."""
        return self.row_codes if self.scheme == "labels" else None

    def assign_rows(self, block: Block) -> FoldCodes:
        """Return the fold index of each row of `block`."""
        if self.row_codes is not None:
            return self.row_codes[block.positions]
        if self.count == 1:
            return np.zeros(len(block.y), np.intp)
        unit_indices: FoldCodes = getattr(block, self.unit_attribute).astype(np.intp, copy=False)
        if self.unit_ranks is not None:
            unit_indices = self.unit_ranks[unit_indices]
        if not self.forward and self.count < self.unit_count:
            unit_indices = permute_indices(unit_indices, self.unit_count, np.uint64(self.seed))
        return unit_indices * self.count // self.unit_count

    def to_random_shards(self, max_count: int) -> Folds:
        """Return a plan that assigns the same units at random to at most `max_count` folds."""
        return replace(self, count=min(max_count, self.unit_count), scheme="rows", row_codes=None)

    def compute_training_mask(self, fold: int, block: Block) -> NDArray[np.bool_]:
        """Return the mask of the rows of `block` that train the model for the test fold `fold`."""
        fold_codes = self.assign_rows(block)
        mask: NDArray[np.bool_] = fold_codes < fold if self.forward else fold_codes != fold
        return mask

    def compute_fold_moments(self, block: Block) -> dict[int, Moments]:
        return (
            compute_fold_moments(block.x, block.y, block.weights, self.assign_rows(block))
            if len(block.y)
            else {}
        )

    def build_split(self, model_frame: ModelFrame) -> Split:
        """Split `model_frame` into per-fold moments in one pass, or into rows if those use less memory."""
        n, p = model_frame.n, sum(model_frame.design.term_widths)
        if not model_frame.holds_all_rows and self.count > (
            max_folds := min(MAX_FOLDS, MAX_FOLD_CELLS // max(p, 1) ** 2)
        ):
            message = _(
                "On a table read in blocks, this model is limited to {limit} folds, and cannot leave out "
                "each row in turn.",
                limit=max_folds,
            )
            raise RegkitError(message)
        moments_are_smaller = self.count * p <= n or (p < min(n, 40) and self.count <= 20)
        if not model_frame.holds_all_rows or (n >= 3 * self.count and moments_are_smaller):
            moments_by_fold = model_frame.reduce(
                self.compute_fold_moments, merge_fold_moments, min_rows=max(25_000, 20 * self.count * p)
            )
            return MomentSplit([moments_by_fold[fold] for fold in range(self.count)], self.forward)
        check_cell_count(min(n, p), p)
        rows = model_frame.rows
        return RowSplit(rows.x, rows.y, rows.weights, self.assign_rows(rows), self.forward)

    def format_label(self, test_fold_count: int | None = None) -> Message:
        """Describe the folds that are predicted: by default, all that have training rows."""
        count, name = test_fold_count or self.count - self.forward, self.column
        match self.scheme:
            case "forward" if name:
                return _("{count} folds forward in time, by {name}", count=count, name=name)
            case "forward":
                return _("{count} folds forward in the order of the rows", count=count)
            case "groups":
                return _("{count} folds, keeping each {name} together", count=count, name=name)
            case "within":
                return _("{count} folds drawn within each {name}", count=count, name=name)
            case "rows" if self.count < self.unit_count:
                return _("{count} random folds", count=count)
        return _("{count} folds", count=count)

    def describe(self, row_count: int, held_out_count: int, test_fold_count: int | None = None) -> Message:
        """State the folds, and how many of the `row_count` rows they predict."""
        label = self.format_label(test_fold_count)
        if held_out_count == row_count:
            return _("{n} rows predicted, in {folds}.", n=row_count, folds=label)
        return _("{count} of {n} rows predicted, in {folds}.", count=held_out_count, n=row_count, folds=label)


def merge_fold_moments(first: dict[int, Moments], second: dict[int, Moments]) -> dict[int, Moments]:
    with np.errstate(over="ignore", invalid="ignore"):
        return first | {
            fold: first[fold] + moments if fold in first else moments for fold, moments in second.items()
        }


def is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def build_frame_and_folds(
    formula: str,
    data: Data,
    *,
    folds: FoldsOption = 10,
    groups: str | None = None,
    time: str | None = None,
    seed: int = 0,
    weights: str | None = None,
) -> tuple[ModelFrame, Folds]:
    """Build the model frame for `formula` and `data`, and its fold plan."""
    model_frame = build_model_frame(formula, data, weights=weights, groups=groups, time=time)
    return model_frame, plan_folds(model_frame, folds, seed)


def has_factor(model_frame: ModelFrame, column: str | None) -> bool:
    """Return whether a term of `model_frame` has one effect for each value of `column`."""
    design = model_frame.design
    is_term = any(get_variable_columns(variable) == (column,) for variable in design.levels)
    return is_term or column in design.formula.absorbed_columns


def are_fold_labels(folds: FoldsOption) -> TypeGuard[Iterable[Any]]:
    return isinstance(folds, Iterable) and not isinstance(folds, str | bytes)


def choose_scheme(model_frames: Sequence[ModelFrame], is_serial: bool = False) -> FoldScheme:
    """Return the scheme for `model_frames`, which have the same rows, groups and times.

    `is_serial` is true if a model treats the rows as a time series.
    """
    first = model_frames[0]
    if not first.groups:
        return "forward" if first.time or is_serial else "rows"
    # Whole groups leave the effect of each unit unknown, and forward folds that of each time.
    has_unit_effects, has_time_effects = (
        any(has_factor(model_frame, column) for model_frame in model_frames)
        for column in (first.groups, first.time)
    )
    prefers_time = is_serial or first.group_count < MIN_GROUPS
    if prefers_time and first.time_count >= MIN_TIMES and not has_time_effects:
        return "forward"
    return "within" if has_unit_effects else "groups"


def plan_folds(
    model_frame: ModelFrame,
    folds: FoldsOption,
    seed: int = 0,
    scheme: FoldScheme | None = None,
    group_order: str = "response",
) -> Folds:
    """Validate `folds` and `seed`, and return the fold plan for `model_frame`.

    `scheme` defaults to that of `choose_scheme`. Groups are drawn from a list in `group_order`: by their
    "response", which renaming them leaves unchanged, or by their "label".
    """
    if not is_integer(seed) or not 0 <= seed < 2**64:
        raise RegkitError(_("The seed must be a whole number, 0 or more."))
    scheme = scheme or choose_scheme([model_frame])
    plan = Folds(1, model_frame.n, seed, scheme, model_frame.groups)
    if scheme == "groups":
        unit_ranks = rank_groups(model_frame) if group_order == "response" else None
        plan = replace(
            plan, unit_count=model_frame.group_count, unit_attribute="groups", unit_ranks=unit_ranks
        )
    elif scheme == "forward" and model_frame.time:
        plan = replace(
            plan, unit_count=model_frame.time_count, column=model_frame.time, unit_attribute="times"
        )
    unit_count, forward = plan.unit_count, plan.forward
    if folds is None:
        return replace(plan, scheme="rows")
    if model_frame.n < 3:
        raise RegkitError(_("Cross-validation needs at least 3 rows, and there are {n}.", n=model_frame.n))
    if are_fold_labels(folds):
        return _build_labelled_folds(model_frame, folds, seed)
    if folds != "loo" and not (isinstance(folds, Integral) and int(folds) >= 2):
        raise RegkitError(
            _('folds must be a count of 2 or more, "loo", None, or one label for each row of the data.')
        )
    if forward and unit_count < 3:
        raise RegkitError(_("Folds forward in time need at least 3 different times."))
    if unit_count < 2:
        raise RegkitError(_("Cross-validation needs at least 2 groups, and all the rows are in one."))
    requested_count = unit_count if folds == "loo" else int(folds) + forward
    max_count = unit_count // MIN_PANEL_FOLD_TIMES if forward and model_frame.groups else unit_count
    fold_count, notes = min(requested_count, max_count), []
    if fold_count < requested_count:
        message = _(
            "The data allow only {count} folds, so {requested} could not be used.",
            count=fold_count - forward,
            requested=folds,
        )
        notes.append(Note(message, "fewer_folds"))
    if scheme == "within":
        message = _(
            "There is a term for each {name}, so the folds are drawn within each {name}: the errors hold for "
            "new rows of a known {name}, not for a new one.",
            name=model_frame.groups,
        )
        notes.append(Note(message, "within_units"))
        # On more rows than memory holds, random folds stand in: they too leave each unit in training.
        if model_frame.holds_all_rows:
            plan = replace(plan, row_codes=_assign_within_groups(model_frame, fold_count, seed))
    elif forward and model_frame.groups:
        message = _(
            "The folds run forward in time within each {name}: the errors hold for later rows of a known "
            "{name}, not for a new one.",
            name=model_frame.groups,
        )
        notes.append(Note(message, "within_units"))
    return replace(plan, count=fold_count, notes=tuple(notes))


def _assign_within_groups(model_frame: ModelFrame, fold_count: int, seed: int) -> FoldCodes:
    """Return the fold of each row, such that the rows of a group are spread evenly over the folds."""
    rows, n = model_frame.rows, model_frame.n
    group_ranks = rank_groups(model_frame)[rows.groups]
    row_ranks = (
        np.arange(n) if rows.times is None else np.argsort(np.lexsort((rows.y, rows.times, group_ranks)))
    )
    order = np.lexsort((permute_indices(row_ranks, n, np.uint64(seed)), group_ranks))
    return np.argsort(order) % fold_count


def _build_labelled_folds(model_frame: ModelFrame, folds: Iterable[Any], seed: int) -> Folds:
    """Return the fold plan defined by `folds`, which has one label for each source row."""
    if model_frame.groups or model_frame.time:
        raise RegkitError(_("Fold labels already say which rows stay together: leave out groups and time."))
    labels = np.asarray(folds) if hasattr(folds, "dtype") else np.fromiter(folds, object)
    if labels.shape != (used_mask := model_frame.source_used_mask).shape:
        raise RegkitError(
            _(
                "folds has {count} labels, but the data have {rows} rows.",
                count=labels.size,
                rows=len(used_mask),
            )
        )
    try:
        fold_codes, unique_labels = pd.factorize(labels[used_mask])
    except TypeError as error:
        raise RegkitError(_("Fold labels must be numbers or text.")) from error
    if fold_codes.min() < 0:
        raise RegkitError(_("Some rows have no label in folds."))
    if len(unique_labels) < 2:
        raise RegkitError(_("folds needs at least 2 different labels among the rows used."))
    return Folds(len(unique_labels), model_frame.n, seed, "labels", row_codes=fold_codes)
