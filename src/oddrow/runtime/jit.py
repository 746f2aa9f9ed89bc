"""The decorators that compile oddrow's kernels, and their cache on disk.

Kernels are serial, release the GIL and run without Numba's allocator: the caller passes every buffer. That keeps
reference counting out of the loops, shortens compilation, and lets a cached kernel load without Numba's compiler.
"""

import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (oddrow[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep the machine code on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    try:
        dispatcher._cache = _KernelCache(function)
    except RuntimeError:  # no cache folder is writable
        dispatcher._cache = _NoCache()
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


class _KernelCache(FunctionCache):
    """Numba's cache, stamped with every oddrow file that the kernel's file imports rather than that file alone."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = (_source_stamp(Path(function.__code__.co_filename)), numba.config.BOUNDSCHECK)
        self._cache_file = IndexDataCacheFile(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first loads all of Numba's compiler, which takes longer than a small scan.
        with contextlib.suppress(OSError):
            compiled = self._load_overload(signature, context)
            # Two processes that save at once can leave one's code under the other's signature.
            if compiled is not None and compiled.signature.args == signature:
                return compiled
        _announce("compiling for this processor; later runs load the result from the cache")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the next run time, not this one its result
            super().save_overload(signature, compiled)


class _NoCache(NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce("compiling for this processor; set NUMBA_CACHE_DIR to a writable folder to keep the result")


@functools.cache
def _announce(text: str) -> None:
    print(f"oddrow: {text}", file=sys.stderr)


@functools.cache
def _source_stamp(path: Path) -> bytes:
    files, pending = set(), [path]
    while pending:
        if (file := pending.pop()) not in files:
            files.add(file)
            pending.extend(_imported_files(file))
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).digest()


@functools.cache
def _imported_files(path: Path) -> list[Path]:
    candidates = []
    for module, names in _OWN_IMPORT.findall(path.read_bytes()):
        base = _SOURCE_ROOT.joinpath(*module.decode().split("."))
        candidates += [base, *(base / name for name in re.findall(r"\w+", names.decode()))]
    return [file for candidate in candidates if (file := candidate.with_suffix(".py")).is_file()]
