import pytest

pytest.importorskip("dask.dataframe")

from regkit.partitioned import engine, table


@pytest.fixture
def small_sample_limits(monkeypatch):
    """Lower the row limits, so that only a sample of a small table is held in memory."""
    monkeypatch.setattr(table, "MAX_DISPLAY_ROWS", 150)
    monkeypatch.setattr("regkit.models.estimators.paths.path_model.MAX_BIAS_CORRECTION_ROWS", 150)
    monkeypatch.setattr("regkit.design.partitioned.model_frame.MAX_INFLUENTIAL_ROWS", 5)
    monkeypatch.setattr("regkit.design.partitioned.model_frame.HEAD_ROW_COUNT", 40)


@pytest.fixture
def pass_log(monkeypatch):
    """Return a list that gains one element for each pass over the blocks."""
    calls, original_function = [], engine.reduce_partitions
    monkeypatch.setattr(
        engine, "reduce_partitions", lambda *arguments: calls.append(1) or original_function(*arguments)
    )
    return calls
