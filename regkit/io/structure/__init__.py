"""Locate the header, body, footer and summary rows of a table within a grid of cells."""
