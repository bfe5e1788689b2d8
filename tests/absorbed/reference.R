# Writes workers.csv (simulated) and reference.json: Rscript tests/absorbed/reference.R, from the project's root.
suppressMessages({library(fixest); library(sandwich); library(jsonlite)})
setFixest_notes(FALSE)
set.seed(1)
d <- expand.grid(year = 2001:2008, worker = 1:70)
d <- d[runif(nrow(d)) < ifelse(d$worker > 55, 0.18, 0.8), ]
n <- nrow(d)
d <- transform(d, firm = sprintf("f%02d", (worker + rbinom(n, 2, 0.2) + ifelse(runif(n) < 0.06, 1:n, 0)) %/% 3 %% 60),
               region = worker %% 6, x = round(rnorm(n) + worker / 20, 3), z = round(rexp(n), 3),
               w = round(runif(n, 0.5, 3), 2), grade = sample(c("a", "b", "c"), n, TRUE),
               school = 8 + worker %% 9, age = year - 1950 - worker %% 17,
               treated = as.integer(worker <= 25 & year >= 2005), rare = as.integer(worker <= 3 & year >= 2005),
               staggered = as.integer(worker <= 40 & year >= 2003 + worker %% 4))
d$y <- round(d$x + d$treated + rnorm(70)[d$worker] + (d$year - 2000) / 4 + rnorm(n) * (1 + d$z / 3), 3)
d$z[c(5, 90)] <- NA
d <- d[sample(n), ]
write.csv(d, "tests/absorbed/workers.csv", row.names = FALSE, quote = FALSE, na = "")

fit <- function(formula, ...) feols(as.formula(formula), d, fixef.tol = 1e-11, ...)
describe <- function(formula, options, ..., r_formula = formula) {
  model <- suppressWarnings(fit(r_formula, ...))
  list(formula = formula, options = options, estimate = unname(coef(model)), std_error = unname(se(model)),
       p_value = unname(pvalue(model)),
       statistics = c(list(n = nobs(model), r2 = r2(model, "r2")[[1]], adj_r2 = r2(model, "ar2")[[1]]),
                      if (!is.null(model$fixef_id)) list(r2_within = r2(model, "wr2")[[1]]),
                      if (is.null(model$weights)) list(aic = AIC(model), bic = BIC(model))))
}
classical <- list(covariance = "classical")
clustered <- function(...) list(covariance = "cluster", cluster = c(...))
fixest_cases <- list(
  describe("y ~ x + z | worker", classical),
  describe("y ~ x + z | worker + firm + year", classical),
  describe("y ~ x * grade | worker + firm", list(weights = "w"), weights = ~w),
  describe("y ~ poly(x, 2) + z | worker + region^year", classical, r_formula = "y ~ x + I(x^2) + z | worker + region^year"),
  describe("y ~ x + z | worker + year", list(covariance = "hc1"), vcov = "hetero"),
  describe("y ~ x + z | worker + firm + year", clustered("worker"), cluster = ~worker),
  describe("y ~ x + z | worker + year", c(clustered("region"), weights = "w"), cluster = ~region, weights = ~w),
  describe("y ~ x + z | worker + year", clustered("firm"), cluster = ~firm),
  describe("y ~ x + z | worker + year", clustered("worker", "year"), cluster = ~worker + year),
  describe("y ~ x + z | worker", c(clustered("firm", "region"), weights = "w"), cluster = ~firm + region, weights = ~w),
  describe("y ~ x + z", clustered("worker", "year"), cluster = ~worker + year),
  describe("y ~ x + z + C(year)", clustered("region", "grade"), cluster = ~region + grade, r_formula = "y ~ x + z + factor(year)")
)

two_way <- fit("y ~ x + rare | worker + year")
used <- d[obs(two_way), ]
dummies <- lm(y ~ x + rare + factor(worker) + factor(year), used)
# CR2 with Bell and McCaffrey's degrees of freedom, from their definitions on the whole hat matrix.
design <- model.matrix(dummies)
annihilator <- diag(nrow(used)) - design %*% solve(crossprod(design), t(design))
cr2 <- sapply(2:3, function(j) {
  loadings <- solve(crossprod(design), t(design))[j, ]
  g <- sapply(split(seq_len(nrow(used)), used$worker), function(rows) {
    e <- eigen(annihilator[rows, rows], TRUE)
    root <- e$vectors %*% (ifelse(e$values > 1e-8, 1 / sqrt(abs(e$values)), 0) * t(e$vectors))
    annihilator[, rows] %*% root %*% loadings[rows]
  })
  error <- sqrt(sum(crossprod(g, used$y)^2))
  c(error, 2 * pt(-abs(coef(dummies)[[j]] / error), sum(g^2)^2 / sum(crossprod(g)^2)))
})
event <- fit("y ~ i(year, worker <= 25, ref = 2004) + x | worker + year", cluster = ~worker)
write_json(list(
  fixest = fixest_cases,
  hc2 = unname(sqrt(diag(vcovHC(dummies, "HC2")))[2:3]), hc3 = unname(sqrt(diag(vcovHC(dummies, "HC3")))[2:3]),
  cr2 = list(std_error = cr2[1, ], p_value = cr2[2, ]),
  fitted = unname(fitted(dummies)), year_effects = c(0, unname(tail(coef(dummies), 7))),
  event = list(estimate = unname(coef(event))[1:7], std_error = unname(se(event))[1:7],
               f = wald(event, "200[123]", print = FALSE)$stat)
), "tests/absorbed/reference.json", digits = NA, auto_unbox = TRUE)
