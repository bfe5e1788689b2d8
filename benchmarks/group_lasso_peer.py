"""Time adelie's cross-validated group LASSO on the problem in a .npz file, in a Python that can import it.

The file is overwritten with the times and the coefficients at the default tolerance and at a tight one. The
second time is the first, scaled by the cost of the tight tolerance in one fit.
"""

import sys
import time
import timeit
from functools import partial
from typing import Any

import adelie
import numpy as np

BUDGET_SECONDS = 1.0
# adelie's tolerance is on squared changes. This one gives an optimality error of 1e-6 to 1e-4.
DEFAULT_TOLERANCE, TIGHT_TOLERANCE = 1e-7, 1e-17


def main(path: str) -> None:
    with np.load(path) as job:
        x, y, folds = np.asfortranarray(job["x"]), job["y"], job["folds"]
        options = {"groups": job["starts"], "lmda_path": job["penalties"]}
    options |= {"progress_bar": False, "early_exit": False, "max_iters": 10**7}
    # `cv_grpnet` chooses its own penalties. This loop uses regkit's, and is given the training sets for free.
    splits = [
        (np.asfortranarray(x[folds != fold]), y[folds != fold], x[folds == fold], y[folds == fold])
        for fold in np.unique(folds)
    ]

    def fit_rows(
        x: np.ndarray, y: np.ndarray, thread_count: int, tolerance: float = DEFAULT_TOLERANCE
    ) -> Any:
        return adelie.grpnet(x, adelie.glm.gaussian(y), n_threads=thread_count, tol=tolerance, **options)

    def time_fit(thread_count: int, tolerance: float = DEFAULT_TOLERANCE) -> tuple[float, np.ndarray]:
        start = time.perf_counter()
        state = fit_rows(x, y, thread_count, tolerance)
        return time.perf_counter() - start, state.betas.toarray()

    def cross_validate(thread_count: int) -> list[np.ndarray]:
        fit_rows(x, y, thread_count)
        errors = []
        for training_x, training_y, test_x, test_y in splits:
            state = fit_rows(training_x, training_y, thread_count)
            errors.append(((state.betas @ test_x.T + state.intercepts[:, None] - test_y) ** 2).mean(axis=1))
        return errors

    slopes = time_fit(1)[1]
    fit_seconds, thread_count = min((time_fit(count)[0], count) for count in (1, 2))
    tight_seconds, tight_slopes = time_fit(thread_count, TIGHT_TOLERANCE)
    times: list[float] = []
    while sum(times) < BUDGET_SECONDS:
        times.append(timeit.timeit(partial(cross_validate, thread_count), number=1))
    np.savez(
        path, seconds=min(times) * np.array([1, tight_seconds / fit_seconds]), slopes=[slopes, tight_slopes]
    )


if __name__ == "__main__":
    main(sys.argv[1])
