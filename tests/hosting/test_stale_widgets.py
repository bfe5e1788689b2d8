import gc
import weakref

from regkit.models.estimators.paths.path import Path
from regkit.ui.runtime import results, session
from tests.pages.page import PageDriver, simulate_data


def test_stale_widget_releases_its_model():
    page = PageDriver("regularization", simulate_data(40, 4, 2))
    path_references = [
        weakref.ref(entry.value)
        for (owner, _key), entry in results.store.entries.items()
        if owner == page.app.session_state["visitor"].id and isinstance(entry.value, Path)
    ]
    assert path_references
    page.navigate_to("data")
    # A user session retains the results of two data sets, so these evict the first.
    for seed in (1, 2):
        page.run_action(
            session.open_upload, "other.csv", simulate_data(40, 4, 2, seed).to_csv(index=False).encode()
        )
    gc.collect()
    assert not any(reference() for reference in path_references)
