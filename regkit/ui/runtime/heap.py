"""Keep a long-running server's resident memory close to what it uses. Only glibc needs this."""

import ctypes
import platform

_M_ARENA_MAX = -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_arena() -> None:
    """Make later threads allocate from existing arenas. Each new arena would retain its own peak."""
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)


def trim_heap() -> None:
    """Return the free pages of the heap to the system."""
    if _glibc:
        _glibc.malloc_trim(0)
