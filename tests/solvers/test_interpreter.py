"""Without cached machine code, a command's small fit is interpreted, and any other work is compiled."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.solvers import interpreter, numba_internals
from regkit.solvers.compiled import compile_strict


def compute_predictions():
    """Return the predictions of each method that uses a kernel."""
    rng = np.random.default_rng(1)
    wide = pd.DataFrame(rng.normal(size=(16, 41))).add_prefix("x")
    wide["x0"] += 3 * wide["x1"]
    tall = pd.DataFrame(rng.normal(size=(60, 4))).add_prefix("x")
    tall = tall.assign(x0=tall.sum(axis=1), a=rng.choice([*"abcdefgh"], 60), b=rng.choice([*"pqrs"], 60))
    predictions = {}
    for name in ("lasso", "elastic_net", "ridge", "pcr", "pls", "fit_group_lasso"):
        for frame in (tall.drop(columns="a"), wide):
            path = getattr(regkit, name)("x0 ~ . - x2 + poly(x2, 2)", frame, folds=2)
            predictions[name, frame.shape] = path.predict(frame)
    models = {
        "loo": regkit.ridge("x0 ~ x1 + x2", tall, folds="loo"),
        "additive": regkit.fit_additive("x0 ~ x1 + x2 + b", tall),
        "quantile": regkit.fit_quantile("x0 ~ x1 + x2", tall, quantile=0.31),
        "robust": regkit.fit_robust("x0 ~ x1 + x2", tall),
        "absorbed": regkit.ols("x0 ~ x1 | a + b", tall),
    }
    for search in ("best", "forward", "backward"):
        predictions[search] = regkit.select("x0 ~ . + b:x1", tall, search=search).table
    for search in ("best", "backward"):
        models[search] = regkit.ols("x0 ~ x1", tall, selected=True, search=search, candidates="x0 ~ x1 + x2")
    # Each level is linked only to the next, which needs the preconditioner.
    chain = pd.DataFrame({"x": rng.normal(size=800), "y": rng.normal(size=800)})
    chain = chain.assign(a=chain.index // 4, b=(chain.index + 2) // 4)
    predictions["chain"] = regkit.ols("y ~ x | a + b", chain).coefficients
    return predictions | {name: model.predict(tall) for name, model in models.items()}


def test_interpreted_solvers_agree_with_compiled_ones(tmp_path):
    script = (
        f"import pickle, runpy, sys; module = runpy.run_path({__file__!r});"
        "kernel_interpreter = module['interpreter'].kernel_interpreter;"
        "kernel_interpreter.remaining_seconds = 1e9;"
        "pickle.dump(module['compute_predictions'](), sys.stdout.buffer)"
    )
    process = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", script],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        check=True,
    )
    assert not list(tmp_path.rglob("*.nbc"))
    interpreted = pickle.loads(process.stdout)
    for name, expected in compute_predictions().items():
        pd.testing.assert_frame_equal(interpreted[name], expected, rtol=1e-7, atol=1e-9, obj=str(name))


@pytest.fixture
def kernel_interpreter(tmp_path, monkeypatch):
    """The interpreter of a new command, with an empty cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba_internals, "kernel_interpreter", interpreter.KernelInterpreter())
    numba_internals.kernel_interpreter.enable()
    return numba_internals.kernel_interpreter


def invert_sum(values):
    total = 0.0
    for value in values:
        total += value
    return 1.0 / total


def test_interpreter_has_the_arithmetic_of_compiled_code(kernel_interpreter):
    kernel = compile_strict(invert_sum)
    assert kernel(np.empty(0)) == np.inf
    result = kernel(np.array([2**24, 1], np.float32))
    assert type(result) is float and result == 1 / (2**24 + 1)
    assert not kernel.signatures


def test_library_call_is_compiled(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel = compile_strict(invert_sum)
    assert kernel(np.ones(4)) == 0.25 and kernel.signatures


def test_first_lasso_from_the_command_line_compiles_nothing(tmp_path):
    process = subprocess.run(
        [sys.executable, "-m", "regkit", "fit", "advertising", "Sales ~ .", "--method", "lasso"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "Radio" in process.stdout
    assert not list(tmp_path.rglob("*.nbc"))


def test_large_argument_is_compiled_and_cached_code_is_preferred(kernel_interpreter):
    kernel = compile_strict(invert_sum)
    assert kernel(np.ones(2**18)) == 2**-18 and kernel.signatures
    kernel_interpreter.enable()
    kernel = compile_strict(invert_sum)
    assert kernel(np.ones(4)) == 0.25 and kernel.stats.cache_hits


def add_inverses(values):
    return invert_sum(values) + invert_sum(values)


def test_callee_is_compiled_once_the_budget_is_spent(kernel_interpreter, monkeypatch):
    monkeypatch.setitem(globals(), "invert_sum", compile_strict(invert_sum))
    monkeypatch.setattr(interpreter, "thread_time", iter(range(0, 1000, 10)).__next__)
    kernel = compile_strict(add_inverses)
    assert kernel(np.ones(4)) == 0.5
    assert invert_sum.signatures and not kernel.signatures
    assert kernel(np.ones(4)) == 0.5 and kernel.signatures
