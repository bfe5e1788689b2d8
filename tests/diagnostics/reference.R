# Writes reference.csv and reference.json. Run in this folder: Rscript reference.R
library(lmtest)
set.seed(1)
n <- 150
d <- data.frame(a = round(runif(n, 1, 10), 3), b = round(rnorm(n), 3), w = round(runif(n, 0.2, 5), 2),
                g = sample(c("p", "q", "r", "s"), n, TRUE), h = sample(c("u", "v"), n, TRUE))
d$c <- round(d$a + rnorm(n), 3)
d$y <- round(2 + d$a + 0.05 * d$a^2 + d$b + (d$g == "q") + arima.sim(list(ar = 0.15), n) * sqrt(d$a) / 2, 3)
write.csv(d, "reference.csv", row.names = FALSE, quote = FALSE)

pair <- function(test) list(statistic = unname(test$statistic), p_value = test$p.value)

case <- function(formula, rows = n, weights = NULL) {
  d <- head(d, rows)
  d$weight <- if (is.null(weights)) 1 else d$w
  fit <- lm(as.formula(formula), d, weights = weight)
  # lmtest counts aliased columns as estimated and mishandles weights, so it gets the equivalent plain model.
  x <- model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE]
  plain <- lm(I(sqrt(d$weight) * d$y) ~ 0 + I(sqrt(d$weight) * x))
  f <- fitted(fit)
  wider <- anova(fit, lm(y ~ 0 + x + I(f^2) + I(f^3), d, weights = weight))
  with_constant <- cbind(1, x)[, !is.na(coef(lm(d$y ~ x)))][, -1]
  checks <- list(
    linearity = list(statistic = wider$F[2], p_value = wider$`Pr(>F)`[2]),
    equal_variance = pair(bptest(plain, ~with_constant)),
    normality = pair(shapiro.test(residuals(plain))),
    independence = pair(dwtest(plain, iterations = 100)),
    influence = list(statistic = max(cooks.distance(fit), na.rm = TRUE)))
  if (is.null(weights) && !anyNA(coef(fit)) && wider$Df[2] == 2) checks$linearity <- pair(resettest(fit))
  if (formula %in% c("y ~ a + b + c", "y ~ a + c + g")) {
    v <- as.matrix(car::vif(fit))
    checks$collinearity <- list(statistic = max(if (ncol(v) == 1) v else v[, 3]^2))
  }
  shown <- seq_len(min(rows, 8))
  list(formula = formula, rows = rows, weights = weights, checks = checks,
       standardized = unname(rstandard(fit)[shown]), dfbetas = unname(dfbetas(fit)[shown, ncol(x)]),
       quantiles = qqnorm(rstandard(fit), plot.it = FALSE)$x[shown])
}

cases <- list(
  case("y ~ a"), case("y ~ a + b + c"), case("y ~ a + c + g"), case("y ~ a * g + log(w)"),
  case("y ~ poly(a, 3) + b"), case("y ~ g + h"), case("y ~ g"), case("y ~ h"),
  case("y ~ a + b + c", weights = "w"), case("y ~ a * h", weights = "w"), case("y ~ 0 + a + b", weights = "w"),
  case("y ~ 0 + a"), case("y ~ 0 + a + b"), case("y ~ 0 + g + a"), case("y ~ a + b + I(a + b) + w"),
  case("y ~ a + b + c", 60), case("y ~ a + b", 12), case("y ~ a", 5))
jsonlite::write_json(cases, "reference.json", auto_unbox = TRUE, digits = 12, null = "null", na = "null")
