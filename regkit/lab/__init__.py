"""Simulated data with known parameters, fitted through the same API as any other data."""
