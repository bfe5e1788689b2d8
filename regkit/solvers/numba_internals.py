"""Every use of numba's private API: a disk cache that tolerates damage, cache misses, and the `_nrt` option.

numba has no public hook on its cache. tests/paths/test_kernel_cache.py fails if these names move.
"""

import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, cast
from zlib import crc32

from numba import typeof, types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.dispatcher import OmittedArg
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from regkit.solvers.fingerprint import compute_fingerprint
from regkit.solvers.interpreter import kernel_interpreter


class _VerifiedCacheFile(IndexDataCacheFile):
    """Cache files in which an unreadable index is empty, and an entry with a wrong checksum is absent."""

    def _load_index(self) -> dict[Any, str]:
        # Unpickling damaged bytes can raise an exception of any type.
        with suppress(Exception):
            return dict(super()._load_index())
        return {}

    def save(self, key: Any, data: Any) -> None:
        content = dumps((key, data))
        super().save(key, (crc32(content), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            checksum, content = super().load(key)
            # Damaged machine code would unpickle without error, and then crash the process.
            if crc32(content) == checksum:
                stored_key, data = pickle.loads(content)
                # A rebuilt index reuses file names, which may still hold another signature's code.
                return data if stored_key == key else None
        return None


class _TolerantCache(FunctionCache):
    """A function's disk cache, for which any failure to read or write is a cache miss."""

    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel.py_func)
        self._kernel = kernel

    @cached_property
    def _fingerprint(self) -> str:
        # Computed at first use, when the kernels that this one calls are all defined.
        return compute_fingerprint(self._kernel)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # Omit the line number from the file name, so that a kernel that moves keeps its cache.
        filename_base = re.sub(r"-\d+\.", ".", self._impl.filename_base)
        self._cache_file = _VerifiedCacheFile(self.cache_path, filename_base, self._fingerprint)
        return sig, codegen.magic_tuple(), self._fingerprint

    def has_overload(self, sig: Any, target_context: Any) -> bool:
        key = self._index_key(sig, target_context.codegen())
        return key in self._cache_file._load_index()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base class first imports the whole compiler, whereas cached code needs only the allocator.
        rtsys.initialize(target_context)
        key = self._index_key(sig, target_context.codegen())
        data = self._cache_file.load(key)
        if data is None:
            target_context.refresh()
            return None
        return self._impl.rebuild(target_context, data)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _TieredDispatcher(CPUDispatcher):
    """A dispatcher that offers a cache miss to `kernel_interpreter` before it compiles."""

    def _compile_for_args(self, *arguments: Any) -> Any:
        if kernel_interpreter.accepts_arguments(arguments) and not self._is_cached(arguments):
            return partial(kernel_interpreter.run_kernel, self)
        return super()._compile_for_args(*arguments)

    def _is_cached(self, arguments: tuple[Any, ...]) -> bool:
        signature = tuple(
            types.Omitted(argument.value) if isinstance(argument, OmittedArg) else typeof(argument)
            for argument in arguments
        )
        return isinstance(self._cache, _TolerantCache) and self._cache.has_overload(signature, self.targetctx)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # numba would compile a callee again for each integer or Boolean constant that it is passed.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


def compile_cached(function: Callable[..., Any], *, allocates: bool, **options: Any) -> Callable[..., Any]:
    """Return `njit(**options)(function)`, cached on disk if a cache directory is writable.

    Unless `allocates`, numba's runtime is disabled, which avoids reference counting on every slice.
    """
    options = {"_nrt": allocates, "no_cfunc_wrapper": True, **options, "nopython": True, "boundscheck": None}
    dispatcher = _TieredDispatcher(function, targetoptions=options)
    # numba raises RuntimeError if no cache directory is writable.
    with suppress(RuntimeError):
        dispatcher._cache = _TolerantCache(dispatcher)
    return cast("Callable[..., Any]", dispatcher)
