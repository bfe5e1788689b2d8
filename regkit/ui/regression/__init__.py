"""The panels of the two least-squares pages."""
