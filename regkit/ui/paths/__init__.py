"""The panels of the Regularization page and of the PCR and PLS page."""
