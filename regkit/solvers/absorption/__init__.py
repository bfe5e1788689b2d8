"""Projection of columns off the indicators of factors with many levels."""
