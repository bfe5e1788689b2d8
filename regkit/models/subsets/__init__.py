"""Searches for the best subset of the terms of a formula."""
