"""Compare with converged glmnet and R's pls (reference.R) on tall, square and wide data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())


def format_case_id(case):
    options = [f"{key}={value}" for key, value in case["options"].items() if not isinstance(value, list)]
    return " ".join([case["frame"], case["call"], *options])


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=format_case_id)
def test_path(case):
    frame = pd.DataFrame(REFERENCE["frames"][case["frame"]])
    if case["formula"] != "y ~ . - w":
        frame = pd.get_dummies(frame, prefix_sep="", drop_first=True, dtype=float)
    path = getattr(regkit, case["call"])(case["formula"], frame, **case["options"])

    assert_allclose(path.estimates, case["estimates"], rtol=1e-6, atol=1e-7)
    assert_allclose(path.cv["mse"], case["mse"], rtol=1e-7)
    if "mse_se" in case:
        assert_allclose(path.cv["mse_se"], case["mse_se"], rtol=1e-6)
        return
    assert_allclose(path.variance_explained["x"], case["x_share"], rtol=1e-7)
    assert_allclose(path.variance_explained["y_cumulative"], path.errors["r2"])
    assert_allclose(path.vip(4), case["vip"], rtol=1e-6)
    sign = np.sign(path.loadings[2] @ case["loadings"])
    assert_allclose(sign * path.loadings[2], case["loadings"], rtol=1e-6)
    # R standardises with divisor n − 1.
    ddof_correction = np.sqrt(1 - 1 / len(frame)) if case["options"]["standardize"] else 1
    assert_allclose(sign * ddof_correction * path.scores()[2], case["scores"], rtol=1e-6)
