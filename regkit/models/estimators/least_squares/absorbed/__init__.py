"""Least squares with absorbed fixed effects: `y ~ x | firm + year`."""
