"""The cached hover labels of a chart's points."""

import gc
import weakref

import regkit
from regkit.figures.rows import build_row_identifiers
from regkit.messages import use_language


def test_labels_follow_the_language_and_the_rows_and_do_not_retain_the_table():
    table = regkit.read_table(b"x,y\n1,2\n2,3\n3,7\n4,8\n", name="rows.csv")
    fit = regkit.ols("y ~ x", table)
    assert build_row_identifiers(fit, [0, 1])["hovertext"] == ["line 2", "line 3"]
    assert build_row_identifiers(fit, [1, 3])["hovertext"] == ["line 3", "line 5"]
    with use_language("fr"):
        assert build_row_identifiers(fit, [0, 1])["hovertext"] == ["ligne 2", "ligne 3"]
    reference = weakref.ref(fit.sample.table)
    del table, fit
    gc.collect()
    assert reference() is None
