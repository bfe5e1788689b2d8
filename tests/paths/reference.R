# Writes reference.json: Rscript reference.R, from this folder. The data are in the file, beside the answers.
suppressMessages({library(glmnet); library(pls)})
set.seed(11)

simulate <- function(n, p) {
  x <- matrix(rnorm(n * p), n) + rnorm(n)
  y <- 3 + drop(x[, 1:4] %*% c(2, -1, 1, 0.5)) + rnorm(n)
  x <- sweep(x + 2, 2, rep(c(1, 6, 0.2), length.out = p), "*")
  g <- sample(c("a", "b", "c"), n, TRUE)
  # The level d occurs once, so it is constant in one fold's training rows.
  g[5] <- "d"
  data.frame(y = round(y + (g == "b"), 2), x = round(x, 2), g, w = sample(1:4, n, TRUE))
}
frames <- list(tall = simulate(60, 6), square = simulate(30, 28), wide = simulate(20, 60))
cases <- list()

for (name in names(frames)) {
  frame <- frames[[name]]
  x <- model.matrix(y ~ . - w, frame)[, -1]
  for (count in c(4, nrow(x) / 2)) for (weighted in c(FALSE, TRUE)) {
    folds <- sample(rep(1:count, length.out = nrow(x)))
    standardize <- weighted == (count > 4)
    intercept <- !(weighted && count > 4)
    for (l1_ratio in c(0, 0.4, 1)) {
      penalties <- c(0.9, 0.2, 0.03)
      fit <- suppressWarnings(cv.glmnet(
        x, frame$y, weights = if (weighted) frame$w, alpha = l1_ratio, lambda = penalties, foldid = folds,
        standardize = standardize, intercept = intercept, thresh = 1e-26, maxit = 1e9
      ))
      cases[[length(cases) + 1]] <- list(
        frame = name, call = "elastic_net", formula = if (intercept) "y ~ . - w" else "y ~ 0 + .",
        options = c(list(l1_ratio = l1_ratio, penalties = penalties, folds = folds, standardize = standardize),
                    if (weighted) list(weights = "w")),
        estimates = t(as.matrix(coef(fit$glmnet.fit)))[, (2 - intercept):(ncol(x) + 1)],
        mse = fit$cvm, mse_se = fit$cvsd
      )
    }
  }
  # pls cannot scale a column that is constant in a fold.
  x <- x[, colnames(x) != "gd"]
  folds <- sample(rep(1:4, length.out = nrow(x)))
  for (call in c("pcr", "pls")) for (standardize in c(TRUE, FALSE)) {
    fit <- mvr(frame$y ~ x, ncomp = 4, method = c(pcr = "svdpc", pls = "oscorespls")[[call]], scale = standardize,
               validation = "CV", segments = split(seq_along(folds), folds))
    slopes <- coef(fit, 1:4)[, 1, ] / if (standardize) fit$scale else 1
    explained <- drop(fit$Yloadings)^2 * colSums(fit$scores^2)
    weights <- unclass(if (call == "pls") fit$loading.weights else fit$loadings)
    cases[[length(cases) + 1]] <- list(
      frame = name, call = call, formula = "y ~ . - w - gd",
      options = list(components = 4, folds = folds, standardize = standardize),
      estimates = t(rbind(mean(frame$y) - colMeans(x) %*% slopes, slopes)),
      mse = drop(fit$validation$PRESS) / nrow(x), x_share = unname(explvar(fit)) / 100,
      loadings = unclass(fit$loadings)[, 2], scores = unclass(fit$scores)[, 2],
      vip = sqrt(ncol(x) * drop(weights^2 %*% explained) / sum(explained))
    )
  }
}
jsonlite::write_json(list(frames = frames, cases = cases), "reference.json", dataframe = "columns",
                     auto_unbox = TRUE, digits = I(9))
