import sys

import pytest

pytest.register_assert_rewrite("tests.tables.files", "tests.partitioned.tables", "tests.export.analyses")

MAIN_MODULE = sys.modules["__main__"]


@pytest.fixture(scope="session", autouse=True)
def isolate_state_directory(tmp_path_factory):
    """Keep the recent analyses of every test and of its servers out of the home directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REGKIT_STATE_DIRECTORY", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def restore_main_module():
    """Streamlit installs the app's script as `__main__`, which a spawned process would then execute."""
    yield
    sys.modules["__main__"] = MAIN_MODULE
