"""The one way to compile a kernel: cached, without the interpreter lock, and announced."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from hometown.core.notes import warn

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. The cache does not notice edits to other files' `step`s."""
    return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))


def step(function: Function) -> Function:
    """Compile a function that only kernels call; skipping its Python wrapper shortens the first run."""
    unwrapped: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(function, error_model="numpy", **unwrapped))


@step
def natural(number: Any) -> int:
    """An integer from 0 to 2³¹ as it is. Knowing that, the compiler drops checks on indices and division."""
    return number & 0x7FFFFFFF


class _FirstCompile(event.Listener):
    announced = False

    def on_start(self, compiling: Any) -> None:
        if not self.announced and compiling.data["dispatcher"].py_func.__module__.startswith("hometown."):
            self.announced = True
            warn("Compiling for this machine. This takes some seconds, on the first run only.")

    def on_end(self, compiling: Any) -> None:
        pass


def _load_numba() -> None:
    """Do now the loading that the first kernel call would, but without SciPy's linear algebra.

    Numba imports that only to speed up `np.convolve`, and it would be a quarter of a small job's time.
    """
    blas = "scipy.linalg.cython_blas"
    if blas not in sys.modules:
        sys.modules[blas] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[blas]
    with global_compiler_lock:
        cpu_target.target_context.refresh()


_load_numba()
event.register("numba:compile", _FirstCompile())
