"""Marginal effects: slopes, adjusted means, contrasts and contributions, for any model."""
