"""Predictions for new rows, from a model of any kind."""
