"""regkit: linear regression with R's answers, in plain words."""

# Lazy imports keep the start of the command line and of the first page quick.
lazy from regkit import figures, limits, tables
lazy from regkit.cli.embedded import launch_app
lazy from regkit.diagnostics import diagnose
lazy from regkit.diagnostics.lack_of_fit import compute_lack_of_fit
lazy from regkit.export.files import report, write_tables
lazy from regkit.io import load_example, read_table
lazy from regkit.messages import RegkitError
lazy from regkit.models.comparison.compare import compare
lazy from regkit.models.comparison.contest import contest
lazy from regkit.models.comparison.selection import select
lazy from regkit.models.decisions.backtest import backtest_marketing_mix
lazy from regkit.models.decisions.marketing_mix import analyze_marketing_mix
lazy from regkit.models.decisions.optimization import optimize_inputs
lazy from regkit.models.estimators.additive.estimator import fit_additive
lazy from regkit.models.estimators.least_squares.estimator import ols
lazy from regkit.models.estimators.least_squares.fit import Fit
lazy from regkit.models.estimators.m_estimation.estimators import fit_quantile, fit_robust
lazy from regkit.models.estimators.paths.component_estimators import pcr, pls
lazy from regkit.models.estimators.paths.group_lasso_estimator import fit_group_lasso
lazy from regkit.models.estimators.paths.path import Path
lazy from regkit.models.estimators.paths.penalized_estimators import elastic_net, lasso, ridge
lazy from regkit.models.estimators.paths.warm_up import warm_up
lazy from regkit.models.factorial import estimate_factorial_effects
lazy from regkit.models.prediction.profiles import profile
lazy from regkit.models.prediction.targets import reach
lazy from regkit.partitioned.table import read_blocks
lazy from regkit.storage.replay import leave_out
lazy from regkit.storage.saved import load, save
lazy from regkit.tables import Table, prepare
lazy from regkit.version import __version__

__all__ = [
    "Fit",
    "Path",
    "RegkitError",
    "Table",
    "__version__",
    "analyze_marketing_mix",
    "backtest_marketing_mix",
    "compare",
    "compute_lack_of_fit",
    "contest",
    "diagnose",
    "elastic_net",
    "estimate_factorial_effects",
    "figures",
    "fit_additive",
    "fit_group_lasso",
    "fit_quantile",
    "fit_robust",
    "lasso",
    "launch_app",
    "leave_out",
    "limits",
    "load",
    "load_example",
    "ols",
    "optimize_inputs",
    "pcr",
    "pls",
    "prepare",
    "profile",
    "reach",
    "read_blocks",
    "read_table",
    "report",
    "ridge",
    "save",
    "select",
    "tables",
    "warm_up",
    "write_tables",
]
