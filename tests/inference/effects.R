# Writes effects.json. Run from the project's root: Rscript tests/inference/effects.R
library(marginaleffects)
data <- read.csv("data/credit.csv", stringsAsFactors = TRUE)
data$Married01 <- as.numeric(data$Married == "Yes")
tidy <- function(table) list(estimate = table$estimate, std_error = table$std.error)
results <- list()

fit <- lm(Limit ~ poly(Age, 2) * Student + log(Income) * Ethnicity + Cards, data, weights = Education)
covariance <- sandwich::vcovHC(fit, "HC3")
options <- list(fit, vcov = covariance, wts = "Education", newdata = data)
results$slopes <- tidy(do.call(avg_slopes, c(options, list(variables = c("Age", "Cards", "Income")))))
results$slopes_by <- tidy(do.call(avg_slopes, c(options, variables = "Income", by = "Ethnicity")))
results$means <- tidy(do.call(avg_predictions, c(options, variables = "Ethnicity")))
results$contrasts_by <- tidy(do.call(avg_comparisons, c(options, variables = "Student", by = "Ethnicity")))

# In the response's own units: averages of smeared predictions, differentiated numerically.
fit <- lm(log(Limit) ~ Income * Student + Married01, data)
smearing <- mean(exp(residuals(fit)))
average <- function(b, ...) mean(exp(model.matrix(fit, data = transform(data, ...)) %*% b)) * smearing
delta <- function(f) {
  gradient <- numDeriv::jacobian(f, coef(fit))
  list(estimate = f(coef(fit)), std_error = sqrt(diag(gradient %*% vcov(fit) %*% t(gradient))))
}
set_student <- function(level) factor(level, levels(data$Student))
results$response_slopes <- delta(function(b) c(
  (average(b, Income = Income + 0.01) - average(b, Income = Income - 0.01)) / 0.02,
  average(b, Married01 = 1) - average(b, Married01 = 0)
))
results$response_means <- delta(function(b) {
  c(average(b, Student = set_student("No")), average(b, Student = set_student("Yes")))
})

fit <- lm(Limit ~ Age + I(Age^2) + Income + Ethnicity, data)
pairs <- summary(emmeans::contrast(emmeans::emmeans(fit, "Ethnicity"), "revpairwise"), infer = TRUE)
results$tukey <- list(estimate = pairs$estimate, p_value = pairs$p.value, ci_low = pairs$lower.CL)
results$covariance <- unname(vcov(fit)[, "Age"])
expressions <- c("-b1 / (2 * b2)", "exp(b1 / 100) * sqrt(b3)", "b3^2 / log(b3)")
tests <- do.call(rbind, lapply(expressions, car::deltaMethod, object = fit, parameterNames = paste0("b", 0:5)))
results$delta <- list(estimate = tests$Estimate, std_error = tests$SE)

jsonlite::write_json(results, "tests/inference/effects.json", digits = 12)
