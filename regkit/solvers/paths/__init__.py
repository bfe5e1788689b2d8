"""The path solvers and their cross-validation."""
