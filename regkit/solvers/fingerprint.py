"""A digest of everything that determines a kernel's machine code, which keys its disk cache."""

from collections.abc import Iterator
from hashlib import sha256
from inspect import unwrap
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def compute_fingerprint(kernel: Any) -> str:
    """Return a digest of the bytecode and options of `kernel`, and of the globals that it reads, recursively.

    numba's own key is the kernel's file, which omits the kernels and constants imported from other files.
    """
    return sha256("\n".join(_describe_value(kernel, set())).encode()).hexdigest()


def _describe_value(value: Any, visited: set[FunctionType]) -> Iterator[str]:
    if isinstance(function := unwrap(value), FunctionType):
        yield f"{function.__module__}.{function.__qualname__}"
        if function not in visited:
            visited.add(function)
            yield from _describe_value(getattr(value, "targetoptions", None), visited)
            yield from _describe_value(function.__defaults__, visited)
            yield from _describe_code(function.__code__, function, visited)
    elif isinstance(value, dict | tuple):
        yield f"{type(value).__name__} {len(value)}"
        for item in value.items() if isinstance(value, dict) else value:
            yield from _describe_value(item, visited)
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(repr, value)))
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.tolist()))
    elif isinstance(value, ModuleType):
        yield value.__name__
    else:
        yield repr((value, getattr(value, "_fields", None)))


def _describe_code(code: CodeType, function: FunctionType, visited: set[FunctionType]) -> Iterator[str]:
    yield repr((code.co_code, code.co_names, code.co_varnames))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _describe_code(constant, function, visited)
        elif not (isinstance(constant, str) and constant == function.__doc__):
            yield from _describe_value(constant, visited)
    for name in code.co_names:
        yield from _describe_value(function.__globals__.get(name), visited)
