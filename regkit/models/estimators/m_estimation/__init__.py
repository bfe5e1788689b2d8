"""Linear models that minimise another loss than squared error: quantile and robust regression."""
