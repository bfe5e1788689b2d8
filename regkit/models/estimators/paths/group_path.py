"""The path of the group LASSO."""

from typing import Never

from regkit.messages import RegkitError, _
from regkit.models.estimators.paths.penalized import PenalizedPath
from regkit.models.estimators.paths.tuned_path import TuningChoice
from regkit.solvers.paths.group_lasso import GroupLassoMethod
from regkit.solvers.threads import limit_blas_threads


class GroupLassoPath(PenalizedPath):
    """Group LASSO models over a decreasing grid of penalties."""

    is_elastic_net = False

    def equivalents(self, value: TuningChoice = None) -> Never:
        raise _build_elastic_net_error("equivalents")

    def with_l1_ratio(self, l1_ratio: float) -> Never:
        raise _build_elastic_net_error("l1_ratio")

    def compute_complexity(self, step_index: int) -> dict[str, float]:
        tuned = self.tuned
        assert isinstance(tuned.method, GroupLassoMethod)
        slopes, penalty = tuned.solution.to_dense(step_index), tuned.values[step_index]
        with limit_blas_threads():
            return {"df": tuned.method.compute_degrees_of_freedom(tuned.problem, slopes, penalty)}


def _build_elastic_net_error(name: str) -> RegkitError:
    return RegkitError(_("{option} does not apply to {other}.", option=name, other="group_lasso"))
