"""Model comparison: fitted models on shared folds, all methods on one formula, and subset selection."""
