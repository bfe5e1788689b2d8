import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.design import INTERCEPT
from regkit.export.r_code import generate_r_code
from regkit.export.rows import ROWS_FILE, build_used_rows_table
from regkit.export.spreadsheets import to_csv_bytes
from regkit.messages import RegkitError, use_language
from tests.export.analyses import SPECS, fit_houses, fit_injection_data, make_houses
from tests.pages.page import PageDriver

requires_r = pytest.mark.skipif(
    not shutil.which("Rscript"), reason="needs R with glmnet, sandwich and lmtest"
)


def run_r(code, directory):
    (directory / "call.R").write_text(code, encoding="utf-8")
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    process = subprocess.run(
        ["Rscript", "call.R"], cwd=directory, capture_output=True, text=True, env=environment
    )
    assert process.returncode == 0, process.stderr
    assert "deprecated" not in process.stderr and "overflow" not in process.stderr


def fit_awkward_numbers(formula, **options):
    rng, row_count = np.random.default_rng(0), 120
    frame = pd.DataFrame(
        {
            "income": rng.integers(20_000, 90_000, row_count),
            "pop": rng.integers(10_000, 60_000, row_count),
            "dose": rng.choice([0.0001, 0.001, 0.25, 100_000], row_count),
            "size": rng.choice([100_000, 200_000, 1_500_000], row_count),
            "account": 2**60 + rng.integers(0, 12, row_count),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 3, row_count), "D"),
            "y": rng.normal(size=row_count),
        }
    )
    return FittedAnalysis.from_result(regkit.ols(formula, frame, **options))


def fit_example_path(fit_path, name, formula, penalty):
    return FittedAnalysis.from_result(fit_path(formula, regkit.load_example(name)).at(penalty))


R_CASES = {
    key: lambda key=key: fit_houses(key)
    for key, spec in SPECS.items()
    # tests/absorbed runs the code that calls fixest.
    if spec.method not in ("group_lasso", "pcr", "pls", "additive") and key != "absorbed"
} | {
    "hostile": fit_injection_data,
    "hostile lasso": lambda: fit_injection_data("lasso"),
    "wide": lambda: fit_example_path(regkit.lasso, "gasoline", "octane ~ .", 0.05),
    "hitters": lambda: fit_example_path(regkit.ridge, "hitters", "Salary ~ .", "best"),
    "integer overflow": lambda: fit_awkward_numbers("y ~ income + I(income * pop)"),
    "numeric levels": lambda: fit_awkward_numbers("y ~ C(dose) + C(size) + C(day)"),
    "long integers": lambda: fit_awkward_numbers("y ~ C(account)"),
    "long clusters": lambda: fit_awkward_numbers("y ~ pop", covariance="cluster", cluster="account"),
}


def match_terms(model, r_design):
    """Return the index in `r_design` of each coefficient's column.

    R spells terms differently and may order levels differently, so columns are matched by their values.
    """
    design = np.column_stack([np.ones(model.sample.n), model.sample.rows.x])
    if model.sample.centred and (uncentring_matrix := model.design.compute_uncentring_matrix()) is not None:
        design = design @ np.linalg.inv(uncentring_matrix)
    columns, indices = dict(zip([INTERCEPT, *model.design.names], design.T, strict=True)), []
    for term in model.coefficients.index:
        (index,) = np.flatnonzero(np.isclose(r_design.T, columns[term], rtol=1e-9, atol=1e-9).all(axis=1))
        indices.append(index)
    return indices


@requires_r
@pytest.mark.parametrize(
    ("key", "language"),
    [*((key, "en") for key in R_CASES), ("terms", "fr"), ("free", "fr"), ("numeric levels", "fr")],
)
def test_r_code_reproduces_the_coefficients(key, language, tmp_path):
    fitted_analysis = R_CASES[key]()
    model = fitted_analysis.model
    if isinstance(model, regkit.Fit):
        extraction = """
            design <- model.matrix(fit)
            table <- if (exists("tests")) unclass(tests) else coef(summary(fit))
            table <- table[match(colnames(design), rownames(table)), , drop = FALSE]"""
    else:
        extraction = """
            design <- cbind("(Intercept)" = 1, x)
            table <- cbind(as.vector(coef(fit)))
            if (exists("kept")) {
                positions <- c(1, 1 + match(colnames(kept), colnames(x)))
                table <- cbind(replace(numeric(ncol(design)), positions, table))
            }"""
    with use_language(language):
        (tmp_path / ROWS_FILE).write_bytes(to_csv_bytes(build_used_rows_table(fitted_analysis)))
        code = generate_r_code(fitted_analysis)
    output = 'write.csv(unname(design), "design.csv"); write.csv(unname(table), "table.csv")'
    run_r(f"{code}{extraction}\n{output}", tmp_path)
    r_design, r_table = (
        pd.read_csv(tmp_path / name, index_col=0).to_numpy(float) for name in ("design.csv", "table.csv")
    )
    expected = r_table[match_terms(model, r_design)]
    np.testing.assert_allclose(
        model.coefficients.iloc[:, : expected.shape[1]], expected, rtol=1e-5, atol=1e-12
    )


@requires_r
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("price ~ area + age + rooms", {"method": "lasso"}),
        ("price ~ area + age + rooms", {"method": "ridge", "weights": "rooms"}),
        ("price ~ 0 + area + age + rooms", {"method": "elastic_net", "l1_ratio": 0.3, "standardize": False}),
    ],
)
def test_the_glmnet_call_on_the_page_reproduces_the_coefficients(formula, options, tmp_path):
    frame = make_houses()[["price", "area", "age", "rooms"]].iloc[10:]
    page = PageDriver("regularization", frame, formula=formula, tuning=2.0, **options)
    (call,) = [block.value for block in page.open_tab("λ in other tools").app.code if "glmnet" in block.value]
    frame.to_csv(tmp_path / "data.csv", index=False)
    setup = 'library(glmnet); data <- read.csv("data.csv"); x <- as.matrix(data[-1]); y <- data$price'
    run_r(f'{setup}; w <- data$rooms; write.csv(as.matrix(coef({call})), "table.csv")', tmp_path)
    expected = pd.read_csv(tmp_path / "table.csv", index_col=0).iloc[1:, 0]
    options = dict(options)
    estimates = getattr(regkit, options.pop("method"))(formula, frame, **options).at(2.0).coefficients
    assert estimates["estimate"][expected.index].to_dict() == pytest.approx(expected.to_dict(), rel=1e-6)


def test_r_code_is_idiomatic():
    assert generate_r_code(fit_houses("robust")).splitlines()[2:] == [
        'data <- rapply(data, as.numeric, "integer", how = "replace")',
        "fit <- lm(sqrt(price) ~ area + age, data = data, weights = rooms)",
        'covariance <- sandwich::vcovHC(fit, type = "HC3")',
        "tests <- lmtest::coeftest(fit, covariance)",
        "tests",
        "confint(tests, level = 0.9)",
    ]
    assert "glmnet(x, y, alpha = 1, lambda = 2.5, control = list(" in generate_r_code(fit_houses("one_term"))
    with pytest.raises(RegkitError, match="least squares"):
        generate_r_code(fit_houses("pls"))


def test_group_lasso_is_not_exported_as_glmnet():
    with pytest.raises(RegkitError, match="The R call is given for"):
        generate_r_code(fit_houses("group_lasso"))
