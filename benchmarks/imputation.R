# Times mice for imputation.py: Rscript imputation.R FILE ROWS COLUMNS IMPUTATIONS
# FILE holds doubles in column order, the response first. Prints the time in seconds.
arguments <- commandArgs(TRUE)
sizes <- as.integer(arguments[2:4])
values <- readBin(arguments[1], "double", sizes[1] * sizes[2])
data <- as.data.frame(matrix(replace(values, is.nan(values), NA), sizes[1]))
formula <- reformulate(names(data)[-1], "V1")

fit_model <- function(count, rounds) {
  imputed <- mice::mice(data, count, "norm", maxit = rounds, printFlag = FALSE, seed = 1)
  summary(mice::pool(lapply(mice::complete(imputed, "all"), lm, formula = formula)))$estimate
}

# The time is linear in the number of imputations, so two are timed, and all but the set-up is scaled.
invisible(fit_model(2, 0))
setup_seconds <- system.time(fit_model(2, 0))[["elapsed"]]
seconds <- system.time(fit_model(2, 10))[["elapsed"]]
cat(setup_seconds + (seconds - setup_seconds) * sizes[3] / 2)
