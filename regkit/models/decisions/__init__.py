"""Decisions from a fitted model: the best inputs, and the marketing mix."""
