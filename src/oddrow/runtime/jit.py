"""The decorators that compile oddrow's kernels.

Kernels are serial, release the GIL and run without Numba's allocator: the caller passes every buffer. That keeps
reference counting out of the loops, shortens compilation, and lets a cached kernel load without Numba's compiler.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba

from oddrow.runtime.cache import KernelCache

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep the machine code on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def matrix_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose first argument is the user's matrix: compiled once a dtype, for any strides and writeability.

    Calls skip Numba's dispatch, which costs as much as scoring a row, so the other arguments must never change type.
    """
    dispatcher = kernel(function)
    entries: dict[Any, Any] = {}

    @functools.wraps(function)
    def call(matrix: Any, *others: Any) -> Any:
        if (entry := entries.get(matrix.dtype)) is None:
            strided = numba.types.Array(numba.from_dtype(matrix.dtype), 2, "A", readonly=True, aligned=False)
            entry = entries[matrix.dtype] = dispatcher.compile((strided, *map(numba.typeof, others)))
        return entry(matrix, *others)

    return call


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper that kernels call; its body is merged into theirs."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
