# Writes reference.json: Rscript tests/inference/reference.R, from the project's root.
suppressMessages({library(car); library(sandwich); library(lmtest); library(jsonlite)})
d <- read.csv("tests/data/textbook/carseats.csv", stringsAsFactors = TRUE)
pdf(NULL)

covariances <- list(
  classical = list(options = list(covariance = "classical"), vcov = stats::vcov),
  hc3 = list(options = list(covariance = "hc3", weights = "Income"), vcov = function(f) vcovHC(f, "HC3")),
  cluster = list(options = list(covariance = "cluster", cluster = "Education"), df = length(unique(d$Education)) - 1,
                 vcov = function(f) vcovCL(f, d$Education, type = "HC1")),
  hac = list(options = list(covariance = "hac", lags = 4),
             vcov = function(f) NeweyWest(f, lag = 4, prewhite = FALSE, adjust = TRUE))
)

under <- function(choice) {
  d$w <- if (is.null(choice$options$weights)) 1 else d$Income
  model <- function(formula, data = d) lm(as.formula(formula), data, weights = w)
  left <- function(f) if (is.null(choice$df)) df.residual(f) else choice$df
  tested <- function(f, equations) {
    found <- linearHypothesis(f, equations, vcov. = choice$vcov(f))
    list(f = found$F[2], df = found$Df[2], p_value = pf(found$F[2], found$Df[2], left(f), lower.tail = FALSE))
  }
  interval <- function(f, rows) {
    margin <- qt(0.975, left(f)) * sqrt(diag(rows %*% choice$vcov(f) %*% t(rows)))
    unname(cbind(rows %*% coef(f), rows %*% coef(f) - margin, rows %*% coef(f) + margin))
  }
  fit <- model("Sales ~ Price + CompPrice + ShelveLoc + poly(Age, 2, raw = TRUE)")
  alone <- lapply(attr(terms(fit), "term.labels"), function(term) {
    f <- model(paste("Sales ~", term))
    coeftest(f, choice$vcov(f), df = left(f))[-1, c(1, 2, 4), drop = FALSE]
  })
  spread <- sqrt(diag(cov.wt(cbind(model.matrix(fit)[, -1], d$Sales), d$w)$cov))
  missed <- sapply(seq_len(nrow(d)), function(i) d$Sales[i] - predict(model(formula(fit), d[-i, ]), d[i, ]))
  lines <- model("Sales ~ Price * ShelveLoc")
  list(
    options = choice$options,
    single = tested(fit, "Price + CompPrice = 0"),
    joint = tested(fit, c("ShelveLocGood = 2*ShelveLocMedium + 0.5", "Price = -0.1")),
    alone = unname(do.call(rbind, alone)),
    standardized = unname(coef(fit)[-1] * head(spread, -1) / tail(spread, 1)),
    loo_r2 = 1 - sum(d$w * missed^2) / sum(d$w * (d$Sales - weighted.mean(d$Sales, d$w))^2),
    equal_slopes = tested(lines, c("Price:ShelveLocGood", "Price:ShelveLocMedium")),
    group_slopes = interval(lines, rbind(c(0, 1, 0, 0, 0, 0), c(0, 1, 0, 0, 1, 0), c(0, 1, 0, 0, 0, 1))),
    # At the lowest price, on a good shelf.
    effect = interval(lines, rbind(c(1, 24, 1, 0, 24, 0)))[1, ]
  )
}

# By brute force: every order of the terms in which an interaction follows its main effects.
orders <- function(x) if (length(x) < 2) list(x) else
  do.call(c, lapply(seq_along(x), function(i) lapply(orders(x[-i]), function(rest) c(x[i], rest))))
shares <- function(labels) {
  allowed <- Filter(function(o) all(sapply(seq_along(o), function(i) all(strsplit(o[i], ":")[[1]] %in% o[1:i]))), orders(labels))
  r2 <- function(some) summary(lm(reformulate(some, "Sales"), d))$r.squared
  gains <- sapply(allowed, function(o) setNames(diff(c(0, sapply(seq_along(o), function(i) r2(o[1:i])))), o)[labels])
  list(formula = paste("Sales ~", paste(labels, collapse = " + ")), shares = unname(rowMeans(gains)))
}

fit <- lm(Sales ~ Price + CompPrice + ShelveLoc, d)
curve <- lm(Sales ~ Price + I(Price^2), d)
step <- c(0, 10, 110^2 - 100^2)
reference <- list(
  covariances = lapply(covariances, under),
  shares = list(
    shares(c("Price", "CompPrice", "ShelveLoc", "Age", "US")),
    shares(c("Price", "CompPrice", "ShelveLoc", "Price:ShelveLoc", "Price:CompPrice")),
    shares(c("Price", "CompPrice", "I(Price + CompPrice)", "Age", "US"))
  ),
  added_variable = unname(avPlot(fit, "Price", id = FALSE)[1:5, ]),
  partial_residuals = unname(residuals(fit, "partial")[1:5, "Price"]),
  partial_errors = unname(predict(fit, type = "terms", se.fit = TRUE)$se.fit[1:5, "Price"]),
  curve_step = sum(step * coef(curve)) + c(0, -1, 1) * qt(0.975, 397) * sqrt(c(step %*% vcov(curve) %*% step))
)
writeLines(toJSON(reference, auto_unbox = TRUE, digits = I(12)), "tests/inference/reference.json")
