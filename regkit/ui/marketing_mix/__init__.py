"""The controls and panels of the Marketing mix page."""
