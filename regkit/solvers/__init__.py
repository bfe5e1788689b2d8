"""Numerical solvers. They take and return arrays, and have no access to column names."""

from regkit.solvers.moments import Array, Moments
from regkit.solvers.threads import map_parallel

__all__ = ["Array", "Moments", "map_parallel"]
