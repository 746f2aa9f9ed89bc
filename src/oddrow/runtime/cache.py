"""Compiled kernels on disk: one file for each kernel and signature.

A file is a SHA-256 digest and then the machine code. The digest covers that code, Numba's version and every oddrow
source file that the kernel's own imports, so a stale, truncated or damaged file is simply compiled and written again.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (oddrow[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_DIGEST_BYTES = 32


class KernelCache(NullCache):
    """Takes the place of Numba's cache, which watches one source file only and loads the whole compiler to read."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__qualname__}"
        self.closure = dumps([cell.cell_contents for cell in function.__closure__ or ()])
        self.source = Path(function.__code__.co_filename)
        self.stamp = _source_stamp(self.source)  # now, since the file may be edited while this process runs

    def load_overload(self, signature: Any, context: Any) -> Any:
        for file in self._files(signature, context.codegen()):
            with contextlib.suppress(OSError):
                content = file.read_bytes()
                if content[:_DIGEST_BYTES] == self._digest(code := content[_DIGEST_BYTES:]):
                    return CompileResult._rebuild(context, *pickle.loads(code))
        _announce("compiling for this processor; later runs load the result from the cache")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self.stamp or compiled.library.has_dynamic_globals:  # such code holds addresses of this process
            return
        code = dumps(compiled._reduce())
        for file in self._files(signature, compiled.codegen):
            draft = file.with_suffix(f".{uuid.uuid4().hex[:8]}")
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(self._digest(code) + code)
                draft.replace(file)
                return
            except OSError:  # a full disk costs the next run time, not this one its result
                with contextlib.suppress(OSError):
                    draft.unlink()
        _announce("the compiled code could not be kept; set NUMBA_CACHE_DIR to a writable folder")

    def _digest(self, code: bytes) -> bytes:
        return hashlib.sha256(self.stamp + numba.__version__.encode() + code).digest()

    def _files(self, signature: Any, codegen: Any) -> list[Path]:
        """Where the kernel may be kept, best first. Folders that installations share have a subfolder for each."""
        target = codegen.magic_tuple(), sys.implementation.cache_tag, numba.config.BOUNDSCHECK
        variant = _short_hash(*map(str, signature), self.closure, target)
        installation = f"oddrow_{_short_hash(self.source.parent)}"
        folders = [self.source.parent / "__pycache__", Path(AppDirs("numba", False).user_cache_dir, installation)]
        chosen = [Path(numba.config.CACHE_DIR, installation)] if numba.config.CACHE_DIR else folders
        return [folder / f"{self.name}-{variant}.nbc" for folder in chosen]


def _short_hash(*parts: Any) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@functools.cache
def _announce(text: str) -> None:
    logging.getLogger("oddrow").warning("oddrow: %s", text)


@functools.cache
def _source_stamp(path: Path) -> bytes:
    """A digest of a file and the oddrow files that it imports; empty where there is no source, as at a prompt."""
    files, pending = set(), [path]
    while pending:
        if (file := pending.pop()) not in files:
            files.add(file)
            pending.extend(_imported_files(file))
    return _source(path) and hashlib.sha256(b"".join(map(_source, sorted(files)))).digest()


@functools.cache
def _imported_files(path: Path) -> list[Path]:
    candidates = []
    for module, names in _OWN_IMPORT.findall(_source(path)):
        base = _SOURCE_ROOT.joinpath(*module.decode().split("."))
        candidates += [base, *(base / name for name in re.findall(r"\w+", names.decode()))]
    return [file for candidate in candidates if _source(file := candidate.with_suffix(".py"))]


@functools.cache
def _source(path: Path) -> bytes:
    loader: Any = __spec__.loader  # it reads from a zip file too
    try:
        return loader.get_data(os.fspath(path))
    except OSError:
        return b""
