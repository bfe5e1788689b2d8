"""Fitted models, with their inference, prediction and comparison."""
