"""Cross-validation: folds, refitting and held-out errors."""
