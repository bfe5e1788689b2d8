# Times glmnet or pls on the jobs that benchmarks/paths.py writes to a directory, and writes each result there.
# Each line of the standard input starts a job, which prints the process id and then "done". Jobs are not
# forked, because copy-on-write faults would slow R's allocations.
suppressMessages({library(glmnet); library(pls); library(jsonlite)})
job_directory <- commandArgs(trailingOnly = TRUE)[1]

run_job <- function() {
  job <- fromJSON(file.path(job_directory, "job.json"))
  x <- matrix(readBin(file.path(job_directory, "x.bin"), "double", job$n * job$p), job$n)
  y <- readBin(file.path(job_directory, "y.bin"), "double", job$n)
  folds <- readBin(file.path(job_directory, "folds.bin"), "double", job$n) + 1
  action <- if (job$method %in% c("pcr", "pls")) {
    function() {
      mvr(y ~ x, ncomp = job$components, method = c(pcr = "svdpc", pls = "kernelpls")[[job$method]],
          scale = TRUE, validation = "CV", segments = split(seq_along(y), folds))
    }
  } else if (job$validated) {
    function() cv.glmnet(x, y, alpha = job$l1_ratio, lambda = job$penalties, foldid = folds)$glmnet.fit
  } else {
    function() glmnet(x, y, alpha = job$l1_ratio, lambda = job$penalties)
  }
  cat(Sys.getpid(), "\n")
  flush(stdout())
  times <- numeric()
  while (sum(times) < job$budget && length(times) < 30) {
    start <- Sys.time()
    fit <- action()
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  slopes <- if (is.null(fit$beta)) numeric() else as.vector(as.matrix(fit$beta))
  writeBin(c(min(times), slopes), file.path(job_directory, "answer.bin"))
}

# The first calls load more code, which is not to be timed.
warm_up_data <- list(x = matrix(rnorm(300), 100), y = rnorm(100))
invisible(cv.glmnet(warm_up_data$x, warm_up_data$y))
invisible(plsr(y ~ x, data = warm_up_data, validation = "CV"))
cat("ready\n")
flush(stdout())
input <- file("stdin", "r")
while (length(readLines(input, 1))) {
  run_job()
  cat("done\n")
  flush(stdout())
}
