# Writes reference.json: Rscript tests/ols/reference.R, from the project's root.
suppressMessages({library(car); library(sandwich); library(lmtest); library(jsonlite)})
d <- read.csv("tests/data/textbook/carseats.csv", stringsAsFactors = TRUE)

case <- function(formula, r_formula = formula, options = list(), vcov = stats::vcov, df = NULL) {
  d$w <- if (is.null(options$weights)) 1 else d[[options$weights]]
  fit <- lm(as.formula(r_formula), d, weights = w)
  v <- vcov(fit)
  table <- coeftest(fit, v, df = df)
  tests <- Anova(fit, vcov. = v)
  inflation <- tryCatch(suppressMessages(suppressWarnings(vif(fit))), error = function(e) NULL)
  list(formula = formula, options = options, estimate = unname(table[, 1]), std_error = unname(table[, 2]),
       p_value = unname(table[, 4]), f = head(tests$F, -1), sum_sq = head(Anova(fit)$`Sum Sq`, -1),
       vif = unname(if (is.matrix(inflation)) inflation[, 1] else inflation), r2 = summary(fit)$r.squared,
       adj_r2 = summary(fit)$adj.r.squared)
}
robust <- function(type) function(fit) vcovHC(fit, type)

cases <- list(
  case("Sales ~ Price * ShelveLoc * US"),
  case("Sales ~ ShelveLoc + Price:ShelveLoc"),
  case("Sales ~ 0 + Price + ShelveLoc + US"),
  case("Sales ~ Price:US + Age:US"),
  case("Sales ~ (Price + Age + Urban)^2 - Age:Urban"),
  case("sqrt(Sales) ~ log10(Price) + log1p(Advertising) + I(Price/CompPrice) + abs(Age - 50) + exp(Education/10)"),
  case('Sales ~ Price + C(ShelveLoc, reference="Medium") + C(Education)',
       'Sales ~ Price + relevel(ShelveLoc, "Medium") + factor(Education)'),
  case("Sales ~ poly(Price, 3) + Age", "Sales ~ poly(Price, 3, raw = TRUE) + Age"),
  case("Sales ~ Price * ShelveLoc + Age", options = list(covariance = "hc0"), vcov = robust("HC0")),
  case("Sales ~ Price * ShelveLoc + Age", options = list(covariance = "hc2", weights = "Income"), vcov = robust("HC2")),
  case("Sales ~ Price * ShelveLoc + Age", options = list(covariance = "hc3", weights = "Income"), vcov = robust("HC3")),
  case("Sales ~ Price + ShelveLoc", options = list(covariance = "cluster", cluster = "Age", weights = "Income"),
       vcov = function(fit) vcovCL(fit, d$Age, type = "HC1"), df = length(unique(d$Age)) - 1),
  case("Sales ~ Price + ShelveLoc", options = list(covariance = "hac", lags = 7, weights = "Income"),
       vcov = function(fit) NeweyWest(fit, lag = 7, prewhite = FALSE, adjust = TRUE))
)
lines <- sapply(cases, toJSON, auto_unbox = TRUE, digits = I(12), null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "tests/ols/reference.json")
