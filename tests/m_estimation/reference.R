# Writes reference.json. Run in this directory: Rscript reference.R
data <- read.csv("../ols/panel.csv")
data$y <- data$y + ifelse(seq_len(nrow(data)) %% 11 == 0, 25, 0)
compute_loss <- function(fit) sum(data$case_weights * resid(fit) * (fit$tau - (resid(fit) < 0)))
cases <- list()
set.seed(1)
for (weights in c("none", "w")) {
  data$case_weights <- if (weights == "w") data$w else 1
  for (tau in c(0.25, 0.5, 0.8)) {
    fit <- quantreg::rq(y ~ x + z, tau, data, weights = case_weights)
    constant <- quantreg::rq(y ~ 1, tau, data, weights = case_weights)
    table <- unname(summary(fit, se = "nid")$coefficients[, c(1, 2, 4)])
    cases[[paste(tau, weights)]] <- list(table = table, r2 = 1 - compute_loss(fit) / compute_loss(constant))
  }
  fit <- robustbase::lmrob(y ~ x + z, data, weights = case_weights)
  table <- unname(summary(fit)$coefficients[, c(1, 2, 4)])
  cases[[paste("robust", weights)]] <- list(table = table, r2 = summary(fit)$r.squared, scale = fit$scale)
}
jsonlite::write_json(cases, "reference.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
