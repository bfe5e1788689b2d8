# Rscript tests/compare/reference.R, from the project's root, writes reference.json.
suppressMessages({library(leaps); library(glmnet); library(pls); library(lmtest); library(sandwich)})
hitters <- na.omit(read.csv("data/hitters.csv"))
hitters <- hitters[sapply(hitters, function(column) is.numeric(column) || length(unique(column)) == 2)]
seats <- read.csv("tests/data/textbook/carseats.csv")
fold <- (seq_len(nrow(hitters)) - 1) %% 5 + 1
x <- model.matrix(Salary ~ ., hitters)[, -1]
y <- hitters$Salary

searched <- function(method, ...) summary(regsubsets(x, y, nvmax = 19, method = method, ...))$rsq
scores <- function(predict_fold) {
  predicted <- y
  for (k in 1:5) predicted[fold == k] <- predict_fold(fold != k)
  e <- y - predicted
  list(rmse = sqrt(mean(e^2)), mae = mean(abs(e)), held_out_r2 = 1 - sum(e^2) / sum((y - mean(y))^2),
       fold_mse = as.vector(tapply(e^2, fold, mean)))
}
by_lm <- function(formula) scores(function(train) predict(lm(formula, hitters[train, ]), hitters[!train, ]))
by_lasso <- function(train) {
  grid <- glmnet(x[train, ], y[train])$lambda[1] * 10^seq(0, -4, length.out = 100)
  inner <- cv.glmnet(x[train, ], y[train], lambda = grid, foldid = as.integer(factor(fold[train])),
                     thresh = 1e-15, maxit = 1e8)
  predict(inner, x[!train, ], s = "lambda.min")
}
by_components <- function(method) function(train) {
  fit <- method(y ~ x, subset = train, scale = TRUE, validation = "CV",
                segments = split(seq_len(sum(train)), fold[train]))
  predict(fit, x[!train, ], ncomp = which.min(fit$validation$PRESS))
}
size_errors <- rowSums(sapply(1:5, function(k) {
  found <- regsubsets(x[fold != k, ], y[fold != k], nvmax = 19)
  sapply(1:19, function(size) {
    b <- coef(found, size)
    sum((y - cbind(1, x[, names(b)[-1], drop = FALSE]) %*% b)[fold == k]^2)
  })
}))
tested <- function(small, large) as.list(anova(small, large)[2, c("Df", "Sum of Sq", "F", "Pr(>F)")])
small <- lm(Sales ~ Price, seats)
large <- lm(Sales ~ poly(Price, 2) + Urban + US, seats)
logged <- lm(log(Salary) ~ Hits + Years, hitters)

jsonlite::write_json(list(
  best = searched("exhaustive"), forward = searched("forward"), backward = searched("backward"),
  weighted_best = searched("exhaustive", weights = hitters$Years),
  cv_rmse = sqrt(size_errors / length(y)),
  anova = tested(small, large),
  weighted_anova = tested(update(small, weights = Age), update(large, weights = Age)),
  hc3_f = waldtest(lm(Sales ~ Price + I(Price^2) + Urban + US, seats), small, vcov = function(fit) vcovHC(fit, "HC3"))$F[2],
  contest = list(
    mean = by_lm(Salary ~ 1), ols = by_lm(Salary ~ .), lasso = scores(by_lasso),
    pcr = scores(by_components(pcr)), pls = scores(by_components(plsr))),
  plain = by_lm(Salary ~ Hits + Years),
  logged = scores(function(train) {
    fit <- update(logged, data = hitters[train, ])
    exp(predict(fit, hitters[!train, ])) * mean(exp(resid(fit)))
  }),
  # R counts the variance as a parameter, and statsmodels does not.
  lognormal_aic = -2 * sum(dlnorm(y, fitted(logged), sqrt(mean(resid(logged)^2)), log = TRUE)) + 2 * 3
), "tests/compare/reference.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)
