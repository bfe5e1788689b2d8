"""Stability selection: how often each term is selected on subsamples (Meinshausen and Bühlmann, 2010)."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from regkit.messages import RegkitError, _
from regkit.models.estimators.paths.path_model import PathModel
from regkit.models.validation.folds import is_integer
from regkit.solvers import map_parallel
from regkit.solvers.paths.methods import PenalizedMethod
from regkit.solvers.paths.splits import RowSplit, Split
from regkit.solvers.threads import limit_blas_threads

MAX_SUBSAMPLES = 1_000
# Minimum absolute correlation at which one column counts as a substitute for another.
MIN_SUBSTITUTE_CORRELATION = 0.7
MAX_SUBSTITUTES = 5
# Above this row count, half-samples are pooled from random shards whose moments are computed once.
MAX_UNSHARDED_ROWS = 5_000
SHARD_COUNT = 40


def compute_selection_frequency(model: PathModel, subsamples: int) -> pd.DataFrame:
    """Return one row for each term that is ever selected, in decreasing order of frequency.

    `frequency` is the fraction of half-samples that select the term at the penalty of `model`, and `kept`
    is whether `model` selects it. `stand_ins` lists correlated terms, and `with_stand_ins` is the
    fraction of half-samples that select the term or one of those.
    """
    if not is_integer(subsamples) or not 2 <= subsamples <= MAX_SUBSAMPLES:
        raise RegkitError(_("subsamples must be a whole number from 2 to {limit}.", limit=MAX_SUBSAMPLES))
    path = model.path
    method, unit_count = path.tuned.method, path.folds.unit_count
    assert isinstance(method, PenalizedMethod)
    if unit_count < 4:
        raise RegkitError(_("There are too few rows or groups to draw halves from."))
    method, penalty = replace(method, relaxed=False), np.array([model.value])

    with limit_blas_threads():
        shards = _build_shards(model)
        rng, half_size = np.random.default_rng(path.folds.seed), shards.fold_count // 2
        permutations = [rng.permutation(shards.fold_count) for _pair in range((subsamples + 1) // 2)]
        # Complementary halves lower the variance of the frequencies (Shah and Samworth, 2013).
        half_samples = [
            indices
            for permutation in permutations
            for indices in (permutation[:half_size], permutation[-half_size:])
        ][:subsamples]

        def select_columns(shard_indices: np.ndarray) -> np.ndarray:
            return cast(
                "np.ndarray",
                method.solve_path(
                    shards.pool_folds(shard_indices).build_problem(None, method.intercept), penalty
                ).to_dense(0)
                != 0,
            )

        selection_masks = np.array(list(map_parallel(select_columns, half_samples)))
        frequency, model_mask = selection_masks.mean(axis=0), model.equation.slopes != 0
        reported_columns = np.flatnonzero((frequency > 0) | model_mask)
        reported_columns = reported_columns[
            np.lexsort((~model_mask[reported_columns], -frequency[reported_columns]))
        ]
        problem, substitute_columns = path.split.build_problem(None, True), []
        for indices in np.array_split(reported_columns, 1 + len(reported_columns) // 200):
            for j, correlations in zip(indices, np.abs(problem.compute_gram_rows(indices)), strict=True):
                substitutes = np.setdiff1d(np.flatnonzero(correlations >= MIN_SUBSTITUTE_CORRELATION), j)
                substitute_columns.append(
                    substitutes[np.lexsort((-correlations[substitutes], -frequency[substitutes]))][
                        :MAX_SUBSTITUTES
                    ]
                )

    names = path.design.names
    substitute_names = [tuple(names[j] for j in substitutes) for substitutes in substitute_columns]
    joint_frequency = [
        selection_masks[:, [j, *substitutes]].any(axis=1).mean()
        for j, substitutes in zip(reported_columns, substitute_columns, strict=True)
    ]
    table = {
        "frequency": frequency[reported_columns],
        "kept": model_mask[reported_columns],
        "stand_ins": substitute_names,
        "with_stand_ins": joint_frequency,
    }
    return pd.DataFrame(table, pd.Index([names[j] for j in reported_columns], name="term"))


def _build_shards(model: PathModel) -> Split:
    """Split the rows into the units that are resampled: single rows or groups, or shards of a large table."""
    model_frame, folds = model.sample, model.path.folds
    if model_frame.n > MAX_UNSHARDED_ROWS:
        return cast("Split", folds.to_random_shards(SHARD_COUNT).build_split(model_frame))
    rows = model_frame.rows
    return RowSplit(rows.x, rows.y, rows.weights, folds.to_random_shards(folds.unit_count).assign_rows(rows))
