# Writes panel.csv (simulated) and structure.json: Rscript tests/ols/structure.R, from the project's root.
suppressMessages({library(clubSandwich); library(sandwich); library(jsonlite)})
set.seed(1)
d <- expand.grid(year = 2001:2012, id = 1:14)
d <- d[runif(nrow(d)) < ifelse(d$id > 10, 0.3, 0.9), ]
n <- nrow(d)
d <- transform(d, firm = sprintf("f%02d", id), x = round(rnorm(n) + id / 5, 3), z = round(rexp(n), 3),
               w = round(runif(n, 0.5, 3), 2), size = id %% 4, treated = as.integer(id <= 3 & year > 2006),
               grade = sample(c("a", "b", "c"), n, TRUE))
d$y <- round(d$x + rnorm(14)[d$id] + rnorm(n), 3)
d <- d[sample(n), names(d) != "id"]
write.csv(d, "tests/ols/panel.csv", row.names = FALSE, quote = FALSE)

cr2 <- function(formula, names, joint_names, weights = NULL) {
  x <- model.matrix(as.formula(formula), d)
  root <- if (is.null(weights)) 1 else sqrt(d[[weights]])
  fit <- lm(I(root * d$y) ~ 0 + I(root * x))
  v <- vcovCR(fit, d$firm, "CR2")
  tests <- coef_test(fit, v)[match(names, colnames(x)), ]
  joint <- Wald_test(fit, constrain_zero(match(joint_names, colnames(x))), v, test = "HTZ")
  list(formula = formula, weights = weights, std_error = tests$SE, p_value = tests$p_Satt,
       joint = c(joint$Fstat, joint$df_denom, joint$p_val))
}
names <- c("x", "treated", "gradeb")
joint_names <- c("gradeb", "gradec")
# vcovPL takes the number of units from the last row in time order, so the last unit must come last.
d <- d[order(d$firm), ]
unit <- replace(d$firm, d$firm == tail(d$firm[d$year == 2012], 1), "last")
fit <- lm(y ~ x + z, d)
pooled <- function(aggregate) {
  unname(sqrt(diag(vcovPL(fit, cluster = unit, order.by = d$year, lag = 3, aggregate = aggregate))))
}
absorbed <- drop1(lm(y ~ size + x + firm + grade, d), test = "F")[-1, ]
writeLines(toJSON(list(
  cr2 = list(cr2("y ~ x + treated + grade", names, joint_names),
             cr2("y ~ x + treated + grade", names, joint_names, "w"),
             cr2("y ~ x + treated + grade + firm", names, joint_names)),
  driscoll_kraay = pooled(TRUE), panel_newey_west = pooled(FALSE),
  absorbed = list(df = absorbed$Df, p_value = absorbed[["Pr(>F)"]])
), auto_unbox = TRUE, digits = I(12), null = "null", na = "null", pretty = TRUE), "tests/ols/structure.json")
