"""Detection of held-out errors that are too small because random folds ignore an undeclared structure."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from regkit.design import ModelFrame
from regkit.design.editing import without_columns
from regkit.expressions import find_columns
from regkit.messages import Note, RegkitError, _
from regkit.models.validation.cross_validation import CrossValidation
from regkit.models.validation.folds import Folds, has_factor, plan_folds
from regkit.models.validation.refit import get_used_rows, rebuild_model_frame
from regkit.tables.structure import Structure, detect_structure

# A loss is reported if it exceeds both: a difference in held-out R², and a ratio of unexplained variance.
MIN_R2_LOSS, MIN_ERROR_RATIO = 0.1, 1.25

type R2Function = Callable[[CrossValidation], float]


def build_optimism_notes(
    model_frame: ModelFrame, folds: Folds, r2: float, compute_r2: R2Function
) -> list[Note]:
    """Return a warning if folds that follow a detected structure give much less than the held-out `r2`.

    `compute_r2` returns the model's held-out R² under another fold plan. It is called only if `folds` are
    random and the table, which must be in memory, shows repeated units or a time column.
    """
    if folds.scheme != "rows" or not r2 > MIN_R2_LOSS or model_frame.source_table.is_large:
        return []
    formula = model_frame.design.formula
    excluded = [*find_columns(formula.response), *filter(None, [model_frame.weights])]
    detected = detect_structure(model_frame.table, excluded=excluded)
    structures = [Structure(time=detected.time)]
    # A model that names the unit as a factor is meant for the units that it has seen.
    if not (detected.groups in formula.explicit_columns and has_factor(model_frame, detected.groups)):
        structures.insert(0, Structure(groups=detected.groups))
    for structure in filter(None, structures):
        # The structure may leave too few rows or folds for the model.
        with suppress(RegkitError):
            if note := _check_structure(model_frame, structure, folds.seed, r2, compute_r2):
                return [note]
    return []


def _is_much_lower(r2: float, reference_r2: float) -> bool:
    return reference_r2 - r2 > MIN_R2_LOSS and 1 - r2 > MIN_ERROR_RATIO * (1 - reference_r2)


def _check_structure(
    model_frame: ModelFrame, structure: Structure, seed: int, r2: float, compute_r2: R2Function
) -> Note | None:
    """Return the warning for `structure`, which has one column, or None if it costs little."""
    formula = model_frame.design.formula
    if structure.groups and structure.groups not in formula.explicit_columns:
        formula = without_columns(formula, [structure.groups])
    model_frame = rebuild_model_frame(model_frame, get_used_rows(model_frame), structure, formula)
    folds = plan_folds(model_frame, 10, seed)
    structured_r2 = compute_r2(CrossValidation(model_frame, folds))
    if not _is_much_lower(structured_r2, r2):
        return None
    if structure.groups:
        message = _(
            "Random folds flatter this model, because rows of the same {name} are both fitted and predicted. "
            "Its held-out R² is {r2} with them, but {structured_r2} for a {name} that it has not seen. "
            "Declare {name} as the groups.",
            name=structure.groups,
            r2=r2,
            structured_r2=structured_r2,
        )
        return Note(message, "optimistic_folds", warning=True)
    # Forward folds also train on fewer rows. Shuffled folds of the same sizes measure that loss alone.
    shuffled_codes = np.random.default_rng(seed).permutation(folds.assign_rows(model_frame.rows))
    control_r2 = compute_r2(CrossValidation(model_frame, replace(folds, row_codes=shuffled_codes)))
    if not _is_much_lower(structured_r2, control_r2):
        return None
    message = _(
        "Random folds flatter this model, because later rows help to predict earlier ones. Its held-out R² "
        "is {r2} with them, but {structured_r2} forward along {name}. Declare {name} as the time.",
        name=structure.time,
        r2=r2,
        structured_r2=structured_r2,
    )
    return Note(message, "optimistic_folds", warning=True)
