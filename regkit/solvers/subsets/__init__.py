"""Kernels of the subset searches. Term t holds the columns `starts[t]` to `starts[t + 1]`."""
