"""What compiled kernels are made of. Numba compiles them at first use, and keeps them on disk."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba import extending

Array = Any  # as compiled code sees one
Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counts, whose atomic updates the threads would fight over.
_OPTIONS: Any = {"nogil": True, "_nrt": False, "error_model": "numpy"}
_OPTIONS["no_cfunc_wrapper"] = True
_INNER = _OPTIONS | {"no_cpython_wrapper": True}


def entry(function: Function) -> Function:
    """A kernel, for calls from Python. It should close over the `sources_digest` of its parts:
    Numba compiles anew only for a change to the kernel's own file, or to such a variable."""
    kernel = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # there is no folder to write to, as in some containers
        kernel.enable_caching()
    return cast(Function, kernel)


def sources_digest(*modules: ModuleType) -> str:
    return hashlib.sha256("".join(map(inspect.getsource, modules)).encode()).hexdigest()


def compiled(function: Function) -> Function:
    """For calls from compiled code alone. It may not allocate."""
    return cast(Function, numba.njit(**_INNER)(function))


def inlined(function: Function) -> Function:
    return cast(Function, numba.njit(forceinline=True, **_INNER)(function))


def instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    """`define` takes the arguments' types, and gives a signature and what emits the LLVM code."""
    return extending.intrinsic(define)
