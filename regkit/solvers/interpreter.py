"""Run a kernel's Python source when its machine code is not cached, so that a first small fit is quick.

Compiling a solver takes several times longer than interpreting it on a small table. Only the `regkit` command
enables this: in a program, equal calls must give equal results, and the two ways differ by rounding.
Interpretation stops for the rest of the process at the first large argument, or after `TIME_BUDGET_SECONDS`.
"""

import threading
from collections.abc import Callable
from time import perf_counter, thread_time
from types import FunctionType
from typing import Any

import numpy as np

TIME_BUDGET_SECONDS = 3.0
# A kernel that calls no other cannot be interrupted, so the size of its arrays must bound its time.
MAX_ARRAY_SIZE = 150_000


class KernelInterpreter:
    """Decides whether a cache miss is interpreted or compiled, and interprets it."""

    def __init__(self) -> None:
        self.remaining_seconds = 0.0
        self._functions: dict[Any, Callable[..., Any]] = {}
        self._thread_state = threading.local()

    def enable(self) -> None:
        """Interpret cache misses for up to `TIME_BUDGET_SECONDS`."""
        self.remaining_seconds = TIME_BUDGET_SECONDS

    def disable(self) -> None:
        """Compile every later cache miss."""
        self.remaining_seconds = 0.0

    def accepts_arguments(self, arguments: tuple[Any, ...]) -> bool:
        """Return whether a kernel call with `arguments` should be interpreted."""
        if _get_max_array_size(arguments) > MAX_ARRAY_SIZE:
            self.disable()
        return self.remaining_seconds > 0

    def run_kernel(self, kernel: Any, *arguments: Any) -> Any:
        """Return `kernel(*arguments)`, computed from its Python source."""
        start_time = self._thread_state.start_time = thread_time()
        self._thread_state.next_check_time = 0.0
        try:
            # Compiled code reports neither a division by zero nor an overflow.
            with np.errstate(all="ignore"):
                result = self._get_function(kernel)(*map(_to_numpy_float, arguments))
        finally:
            self.remaining_seconds -= thread_time() - start_time
        return _to_python_scalars(result)

    def _get_function(self, kernel: Any) -> Callable[..., Any]:
        """Return a copy of the kernel's function whose floats are NumPy's, and whose callees are interpreted.

        As in compiled code, a NumPy float divides by zero without an exception, and promotes a float32.
        """
        if kernel not in self._functions:
            function = kernel.py_func
            code = function.__code__
            namespace = {
                name: self._wrap_callee(value) if hasattr(value, "py_func") else _to_numpy_float(value)
                for name, value in function.__globals__.items()
                if name in code.co_names
            }
            code = code.replace(co_consts=tuple(map(_to_numpy_float, code.co_consts)))
            self._functions[kernel] = FunctionType(
                code, namespace, None, function.__defaults__, function.__closure__
            )
        return self._functions[kernel]

    def _wrap_callee(self, kernel: Any) -> Callable[..., Any]:
        """Return a function that interprets `kernel`, until the budget is spent in the middle of a call."""
        state, function = self._thread_state, self._get_function(kernel)

        def call_kernel(*arguments: Any) -> Any:
            # Reading the CPU clock is a system call.
            if perf_counter() > state.next_check_time:
                if thread_time() - state.start_time >= self.remaining_seconds:
                    self.disable()
                    return _to_numpy_float(kernel(*arguments))
                state.next_check_time = perf_counter() + 0.01
            return function(*arguments)

        return call_kernel


def _get_max_array_size(value: Any) -> int:
    if isinstance(value, tuple):
        return max(map(_get_max_array_size, value), default=0)
    return value.size if isinstance(value, np.ndarray) else 0


def _to_numpy_float(value: Any) -> Any:
    return np.float64(value) if type(value) is float else value


def _to_python_scalars(result: Any) -> Any:
    """Return `result` with the scalar types that a compiled kernel returns."""
    if type(result) is tuple:
        return tuple(map(_to_python_scalars, result))
    return result.item() if isinstance(result, np.generic) else result


kernel_interpreter = KernelInterpreter()
