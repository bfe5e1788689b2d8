"""The panels of the Export menu."""
