# Rscript tests/predict/reference.R, from the project's root, writes reference.json.
library(sandwich)
auto <- read.csv("data/auto.csv")
ads <- read.csv("data/advertising.csv")
new <- data.frame(horsepower = c(60, 150), weight = c(2000, 4100), cylinders = c(4, 8))

sandwiched <- function(covariance, df) {
  fit <- lm(mpg ~ horsepower + log(weight), auto)
  x <- model.matrix(~ horsepower + log(weight), new)
  variance <- rowSums(x %*% covariance(fit) * x)
  list(ci_high = predict(fit, new) + qt(0.95, df) * sqrt(variance),
       pi_low = predict(fit, new) - qt(0.95, df) * sqrt(variance + sigma(fit)^2))
}
weighted <- lm(mpg ~ horsepower, auto, weights = cylinders)
own <- function(formula, undo) {
  fit <- lm(formula, auto)
  ends <- undo(predict(fit, new, interval = "prediction"))
  list(formula = deparse(formula), prediction = predict(fit, new), median = ends[, 1],
       own_pi_low = pmin(ends[, 2], ends[, 3]), own_pi_high = pmax(ends[, 2], ends[, 3]),
       mean = sapply(predict(fit, new), function(z) mean(undo(z + resid(fit)))))
}
crossing <- function(formula, target, within) {
  fit <- lm(formula, ads)
  at <- function(column, interval) uniroot(function(tv) {
    predict(fit, data.frame(TV = tv, Radio = 30), interval = interval)[, column] - target
  }, within, tol = 1e-11)$root
  list(value = at("fit", "confidence"), ci_low = at("upr", "confidence"), ci_high = at("lwr", "confidence"),
       pi_low = at("upr", "prediction"), pi_high = at("lwr", "prediction"))
}

jsonlite::write_json(list(
  hc3 = sandwiched(function(fit) vcovHC(fit, "HC3"), 389),
  cluster = sandwiched(function(fit) vcovCL(fit, auto$year, type = "HC1"), 12),
  weighted = predict(weighted, new, interval = "prediction", weights = new$cylinders)[, "upr"],
  unweighted = predict(weighted, new, interval = "prediction", weights = 1 / mean(1 / auto$cylinders))[, "upr"],
  transformed = list(
    own(log(mpg) ~ horsepower, exp), own(log10(mpg + 1) ~ horsepower, function(z) 10^z - 1),
    own(sqrt(mpg) ~ horsepower, function(z) z^2), own(I(100 / mpg) ~ horsepower, function(z) 100 / z)),
  target = crossing(Sales ~ TV * Radio, 20, c(0, 1000)),
  curved_target = crossing(log(Sales) ~ log(TV) + Radio, log(15), c(1, 1000))
), "tests/predict/reference.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)
