"""Diagnostic checks of a least-squares fit, each with a finding, its consequence and remedies."""

from regkit.diagnostics.check import VERDICTS, Check, Diagnosis, Remedy
from regkit.diagnostics.run import diagnose

__all__ = ["VERDICTS", "Check", "Diagnosis", "Remedy", "diagnose"]
