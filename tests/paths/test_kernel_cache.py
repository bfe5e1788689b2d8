"""A damaged or unwritable numba cache causes recompilation, never an error."""

import runpy
import shutil
from pathlib import Path

import numba
import pytest

from regkit.solvers.fingerprint import compute_fingerprint
from regkit.solvers.numba_internals import compile_cached


def add_one(value):
    return value + 1


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def count_cache_hits():
    """Compile and call `add_one` as a new process would, and return the number of cache hits."""
    kernel = compile_cached(add_one, allocates=False)
    assert kernel(41) == 42
    return kernel.stats.cache_hits.total()


def flip_middle_byte(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 0xFF]) + content[middle + 1 :]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda content: b"not a pickle"),
        ("*.nbi", lambda content: b""),
        ("*.nbc", lambda content: content[:100]),
        ("*.nbc", flip_middle_byte),
    ],
)
def test_damaged_cache_is_rebuilt(cache_directory, pattern, damage):
    assert count_cache_hits() == 0
    (path,) = cache_directory.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]


def test_cache_that_becomes_unwritable_is_skipped():
    kernel = compile_cached(add_one, allocates=False)
    shutil.rmtree(kernel.stats.cache_path)
    Path(kernel.stats.cache_path).touch()
    assert kernel(41) == 42


KERNEL_SOURCE = """
STEP, UNUSED = 1, 2
def increment(value):
    "Add the step."
    return value + STEP
def negate(value):
    return -value
def kernel(value):
    return increment(value) * 3
"""


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [
        ("* 3", "* 4", True),
        ("value + STEP", "value - STEP", True),
        ("1, 2", "5, 2", True),
        ("1, 2", "1, 5", False),
        ("-value", "0 - value", False),
        ("Add the step.", "Add STEP.", False),
        ("def kernel", "\n\ndef kernel", False),
    ],
)
def test_fingerprint_covers_only_dependencies(tmp_path, old, new, is_changed):
    fingerprints = set()
    for source in (KERNEL_SOURCE, KERNEL_SOURCE.replace(old, new)):
        (tmp_path / "kernels.py").write_text(source)
        fingerprints.add(compute_fingerprint(runpy.run_path(tmp_path / "kernels.py")["kernel"]))
    assert len(fingerprints) == 1 + is_changed
