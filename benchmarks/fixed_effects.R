# Times fixest, on all cores, for benchmarks/fixed_effects.py. Arguments: the data file, its row count, the formula, the
# cluster column, the seconds allowed for repeats, then the column names. Prints seconds, CPU seconds, the
# slopes and their standard errors.
suppressMessages(library(fixest))
arguments <- commandArgs(TRUE)
row_count <- as.integer(arguments[2])
names <- arguments[-(1:5)]
values <- readBin(arguments[1], "double", row_count * length(names))
data <- as.data.frame(matrix(values, row_count, dimnames = list(NULL, names)))
factors <- setdiff(names, c("y", "x1", "x2"))
data[factors] <- lapply(data[factors], as.integer)
setFixest_nthreads(0)
times <- NULL
while (is.null(times) || sum(times[, 1]) < as.numeric(arguments[5])) {
  time <- system.time({
    fit <- suppressWarnings(feols(as.formula(arguments[3]), data, cluster = arguments[4], notes = FALSE))
    table <- coeftable(fit)
  })
  times <- rbind(times, c(time[["elapsed"]], time[["user.self"]] + time[["sys.self"]]))
}
cat(sprintf("%.17g", c(apply(times, 2, min), table[, 1], table[, 2])))
