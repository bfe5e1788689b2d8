# Times quantreg and robustbase for robust.py: Rscript robust.R FILE ROWS COLUMNS METHOD BUDGET_SECONDS
# FILE holds doubles in column order, the response first. Prints the best time, then the coefficients.
arguments <- commandArgs(TRUE)
shape <- as.integer(arguments[2:3])
data <- as.data.frame(matrix(readBin(arguments[1], "double", prod(shape)), shape[1]))
method <- arguments[4]
invisible(loadNamespace(if (method == "lmrob") "robustbase" else "quantreg"))

fit_model <- function() {
  if (method == "lmrob") {
    return(coef(summary(robustbase::lmrob(V1 ~ ., data)))[, 1])
  }
  coef(summary(quantreg::rq(V1 ~ ., 0.5, data, method = method), se = "nid"))[, 1]
}

set.seed(1)
times <- c()
while (sum(times) < as.numeric(arguments[5])) {
  start <- Sys.time()
  estimates <- suppressWarnings(fit_model())
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(format(c(min(times), estimates), digits = 12))
