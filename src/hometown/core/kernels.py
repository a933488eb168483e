"""The one way to compile a kernel: cached, without the interpreter lock, and announced."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime.nrt import rtsys

from hometown.core.messages import warn

Function = TypeVar("Function", bound=Callable[..., Any])

_NOT_KEPT = (
    "Compiled code cannot be kept here, so each run takes some seconds to compile. To keep it, set "
    "NUMBA_CACHE_DIR to a folder that you can write to."
)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code until it or what it uses is edited."""
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy")
    if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        try:
            compiled._cache = _KernelCache(function)  # what `cache=True` does with Numba's own class
        except RuntimeError:  # it found no folder to write to
            compiled._cache = _NoCache()
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile a function that only kernels call; skipping its Python wrapper shortens the first run."""
    unwrapped: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(function, error_model="numpy", **unwrapped))


@step
def natural(number: Any) -> int:
    """An integer from 0 to 2³¹ as it is. Knowing that, the compiler drops checks on indices and division."""
    return number & 0x7FFFFFFF


class _KernelCache(FunctionCache):
    """Numba watches only a kernel's own file, yet compiles other files' steps and constants into it."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        inputs = [*_compiled_in(self._py_func, set()), *(getattr(kind, "fields", ()) for kind in sig)]
        return (*super()._index_key(sig, codegen), hashlib.sha256(repr(inputs).encode()).hexdigest())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first load its whole compiler. Code that is compiled needs only the runtime."""
        with self._guard_against_spurious_io_errors():
            if compiled := self._load_overload(sig, target_context):
                return compiled
        _say_once("Compiling for this machine. This takes some seconds, on the first run only.")
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            _say_once(_NOT_KEPT)


class _NoCache(NullCache):
    def load_overload(self, sig: Any, target_context: Any) -> None:
        _say_once(_NOT_KEPT)


@cache
def _say_once(message: str) -> None:
    warn(message)


def _compiled_in(value: Any, seen: set[FunctionType]) -> Iterator[object]:
    """The code and constants that a value brings into a kernel. Comments and line numbers are no part."""
    if isinstance(function := getattr(value, "py_func", None), FunctionType):
        yield sorted(value.targetoptions.items())
        value = function
    if isinstance(value, FunctionType) and value not in seen:
        seen.add(value)
        for used in (value.__code__, value.__defaults__, *_globals_used(value)):
            yield from _compiled_in(used, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _compiled_in(value.co_consts, seen)
    elif isinstance(value, tuple):
        for item in (*value, *getattr(value, "_fields", ())):
            yield from _compiled_in(item, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, type):
        yield value.__name__, getattr(value, "_fields", ())
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | None):
        yield value


def _globals_used(function: FunctionType) -> Iterator[Any]:
    """What a function names, also through a module of its own package, as in `clock.WEEK_HOURS`."""
    names, package = list(_names_in(function.__code__)), function.__module__.partition(".")[0]
    for value in [function.__globals__[name] for name in names if name in function.__globals__]:
        if not isinstance(value, ModuleType):
            yield value
        elif value.__name__.partition(".")[0] == package:
            yield from (vars(value)[name] for name in names if name in vars(value))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


# Now, and not at the first call, so that it can run beside the reading.
with global_compiler_lock:
    rtsys.initialize(cpu_target.target_context)
