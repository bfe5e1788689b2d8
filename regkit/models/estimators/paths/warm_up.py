"""Compilation of the solvers ahead of their first use."""

import numpy as np
import pandas as pd

from regkit.models.estimators.additive.estimator import fit_additive
from regkit.models.estimators.least_squares.estimator import ols
from regkit.models.estimators.m_estimation.estimators import fit_quantile
from regkit.models.estimators.paths.component_estimators import pls
from regkit.models.estimators.paths.group_lasso_estimator import fit_group_lasso
from regkit.models.estimators.paths.penalized_estimators import lasso, ridge
from regkit.progress_bar import show_progress_bar
from regkit.solvers.interpreter import kernel_interpreter


@show_progress_bar()
def warm_up() -> None:
    """Compile every solver, or load it from numba's cache, by solving tiny problems."""
    kernel_interpreter.disable()
    random_values = np.random.default_rng(0).normal(size=(30, 60))
    wide_frame = pd.DataFrame(random_values).add_prefix("x")
    # The most used solvers come first, since another process may already be reading the cache.
    for fit_path in (lasso, ridge, pls, fit_group_lasso):
        for frame in (wide_frame.iloc[:, :3], wide_frame):
            # Without a term of several columns, the group LASSO is solved as a LASSO.
            fit_path("x0 ~ . - x1 + poly(x1, 2)", frame, folds=2)
    ridge("x0 ~ x1", wide_frame, folds="loo")
    fit_additive("x0 ~ x1", wide_frame)
    fit_quantile("x0 ~ x1", wide_frame)
    # The prediction intervals of a selected model repeat its search.
    for search in ("best", "backward"):
        ols("x0 ~ x1", wide_frame, selected=True, search=search, candidates="x0 ~ x1 + x2").predict(
            wide_frame
        )
    # Each unit shares a period only with the next, which also needs the preconditioner.
    panel = pd.DataFrame(random_values.reshape(-1, 2)).add_prefix("x")
    panel = panel.assign(unit=panel.index // 4, period=(panel.index + 2) // 4)
    for factors in ("unit", "unit + period"):
        ols(f"x0 ~ x1 | {factors}", panel)
