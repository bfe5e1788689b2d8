"""Sign constraints and the group LASSO give the in-memory results on a partitioned table."""

import pytest

import regkit
from tests.partitioned.tables import assert_close, make_sales, partition_frame


@pytest.mark.usefixtures("small_sample_limits")
@pytest.mark.parametrize(
    ("function_name", "options"),
    [("ridge", {"signs": {"x": "-", "city": "+"}}), ("fit_group_lasso", {"unpenalized": "z"})],
)
def test_partitioned_path_equals_in_memory_path(function_name, options):
    frame = make_sales()
    expected, path = (
        getattr(regkit, function_name)("y ~ x + city + z", data, weights="w", **options)
        for data in (frame, partition_frame(frame, 5, 300, 899))
    )
    assert_close(path.estimates.to_numpy(), expected.estimates.to_numpy())
    assert_close(path.cv.to_numpy(), expected.cv.to_numpy())
