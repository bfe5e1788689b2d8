"""Time scikit-learn or adelie on the jobs that paths.py writes to a directory, and write each result there.

It imports only NumPy and the peer, so that it runs in adelie's environment. The inputs are standardised.
Each line of the standard input starts a job in a forked process, which prints its id and then "done".
"""

import importlib
import json
import os
import sys
import timeit
import traceback
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

Action = Callable[[], Any]


def prepare_sklearn(job: SimpleNamespace, x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> Action:
    from sklearn import cross_decomposition, decomposition, linear_model, model_selection
    from threadpoolctl import threadpool_limits

    splits = list(model_selection.PredefinedSplit(folds).split())
    options = {"l1_ratio": job.l1_ratio, "alphas": job.penalties, "precompute": "auto"}

    def cross_validate_elastic_net() -> np.ndarray:
        # One fold per core is faster than multithreaded matrix products.
        with threadpool_limits(1) if x.size > 1e5 else nullcontext():
            linear_model.ElasticNetCV(cv=splits, n_jobs=2 if x.size > 1e5 else 1, **options).fit(x, y)
        return np.empty(0)

    def cross_validate_components() -> np.ndarray:
        for train, test in [*splits, (slice(None), slice(1))]:
            if job.method == "pcr":
                model = decomposition.PCA(job.components)
            else:
                model = cross_decomposition.PLSRegression(job.components, scale=False)
            scores = model.fit(x[train], y[train]).transform(x[train])
            np.cumsum(model.transform(x[test]) * (y[train] @ scores / (scores**2).sum(axis=0)), axis=1)
        return np.empty(0)

    def cross_validate_ridge() -> np.ndarray:
        # Repeating the response once per penalty lets one SVD serve all penalties.
        for train, test in [*splits, (slice(None), slice(1))]:
            responses = np.tile(y[train, None], len(job.penalties))
            model = linear_model.Ridge(np.multiply(job.penalties, len(responses)), solver="svd")
            model.fit(x[train], responses).predict(x[test])
        return np.empty(0)

    if job.method in ("pcr", "pls", "ridge"):
        return cross_validate_ridge if job.method == "ridge" else cross_validate_components
    return (
        cross_validate_elastic_net if job.validated else lambda: linear_model.enet_path(x, y, **options)[1].T
    )


def prepare_adelie(job: SimpleNamespace, x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> Action:
    import adelie

    glm, penalties = adelie.glm.gaussian(y), np.array(job.penalties)
    options = {
        "alpha": job.l1_ratio,
        "progress_bar": False,
        "early_exit": False,
        "n_threads": 1 + (x.size > 1e6),
    }

    def fit_path() -> np.ndarray:
        if job.validated:
            adelie.cv_grpnet(x, glm, n_folds=10, seed=0, min_ratio=penalties[-1] / penalties[0], **options)
        return cast("np.ndarray", adelie.grpnet(x, glm, lmda_path=penalties, **options).betas.toarray())

    return fit_path


def run_job(peer: str, job_directory: Path) -> None:
    job = SimpleNamespace(**json.loads((job_directory / "job.json").read_text()))
    x = np.fromfile(job_directory / "x.bin").reshape(job.p, job.n).T
    y, folds = np.fromfile(job_directory / "y.bin"), np.fromfile(job_directory / "folds.bin")
    action = (prepare_adelie if peer == "adelie" else prepare_sklearn)(job, x, y, folds)
    results, times = [], [0.0]
    print(os.getpid(), flush=True)
    while sum(times) < job.budget and len(times) <= 30:
        times.append(timeit.timeit(lambda: results.append(action()), number=1))
    np.append(min(times[1:]), results[0]).tofile(job_directory / "answer.bin")


def main(peer: str, job_directory: Path) -> None:
    warnings.simplefilter("ignore")
    # For multiprocessing's resource tracker, which reports the semaphores of each forked job as leaked.
    os.environ["PYTHONWARNINGS"] = "ignore"
    sklearn_modules = ["sklearn.cross_decomposition", "sklearn.decomposition", "sklearn.linear_model"]
    for module in ["adelie"] if peer == "adelie" else sklearn_modules:
        importlib.import_module(module)
    print("ready", flush=True)
    for _line in sys.stdin:
        if not os.fork():
            try:
                run_job(peer, job_directory)
            except Exception:
                traceback.print_exc()
            os._exit(0)
        os.wait()
        print("done", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
