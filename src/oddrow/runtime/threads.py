"""Runs serial kernels over ranges of work on a shared thread pool.

The calling thread works too, in short chunks, so Ctrl-C is noticed promptly and progress can be reported. Callers
never wait for a busy pool, so calls may nest or come from several threads, and a forked child starts its own pool.
"""

import contextlib
import functools
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from numbers import Integral
from typing import Any

from oddrow.errors import OddrowError
from oddrow.runtime import progress

_INLINE_NS = 250_000  # less work than this is done before a second thread would be awake
_FIRST_CHUNK_NS = 2_000_000
_LONGEST_CHUNK_NS = 40_000_000

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


@functools.cache
def _core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_core_count(), thread_name_prefix="oddrow")


def _forget_threads() -> None:
    _pool.cache_clear()
    _blas.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


@contextlib.contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Use ``n_jobs`` threads in this block. As in joblib, -1 is every core and -2 all but one; None changes nothing."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise OddrowError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}")
    token = _thread_limit.set(_thread_limit.get() if n_jobs is None else n_jobs)
    try:
        yield
    finally:
        _thread_limit.reset(token)


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """For a few small matrix products. BLAS's own threads spin long after one, on the cores that kernels need."""
    lock, libraries = _blas()
    with lock, libraries.limit(limits=1):  # the limit is the whole process's, so blocks must not interleave
        yield


@functools.cache
def _blas() -> tuple[Any, Any]:
    from threadpoolctl import ThreadpoolController

    return threading.RLock(), ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """How many threads work started here may use."""
    limit = _thread_limit.get() or -1
    return min(limit, _core_count()) if limit > 0 else max(1, _core_count() + 1 + limit)


def run_chunks(
    task: Callable[[int, int], object], total: int, *, item_ns: float, multiple: int = 1, label: str | None = None
) -> None:
    """Call ``task(start, stop)`` on ranges that together cover ``range(total)`` once, on several threads.

    The ranges differ from run to run, so a task's result must not depend on them. They start at a multiple of
    ``multiple``. ``item_ns`` is a rough cost of one item: it sizes the first chunk and keeps small jobs on the calling
    thread. With a ``label``, the listener is told of progress.
    """
    if total * item_ns < _INLINE_NS or total <= multiple:
        if total:
            task(0, total)
        return
    job = _Job(task, total, item_ns, multiple, thread_count())
    helpers = [_pool().submit(job.work) for _ in range(job.threads - 1)]
    try:
        job.work(label)
    finally:
        job.stopped = True
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
        del job.task  # the pool may hold the job a while longer, but must not keep the caller's arrays alive
    for error in filter(None, errors):
        raise error
    if label:
        progress.listener().advance(label, total, total)


class _Job:
    """Hands out ranges that grow while they stay short, and shrink towards the end so that threads finish together."""

    def __init__(self, task: Callable[[int, int], object], total: int, item_ns: float, multiple: int, threads: int):
        self.task, self.total, self.multiple = task, total, multiple
        self.threads = min(threads, math.ceil(total / multiple), math.ceil(total * item_ns / _INLINE_NS))
        self.first_size = _FIRST_CHUNK_NS / item_ns
        self.smallest_size = min(_INLINE_NS / item_ns, total / self.threads)
        self.claimed = 0
        self.stopped = False
        self.lock = threading.Lock()

    def claim(self, wanted: float) -> tuple[int, int]:
        with self.lock:
            start = self.claimed
            fair_share = max(self.smallest_size, (self.total - start) / (2 * self.threads - 1))
            self.claimed = min(self.total, start + self.multiple * math.ceil(min(wanted, fair_share) / self.multiple))
            return start, self.claimed

    def work(self, label: str | None = None) -> None:
        wanted = self.first_size
        while not self.stopped:
            start, stop = self.claim(wanted)
            if start == stop:
                return
            began = time.perf_counter_ns()
            try:
                self.task(start, stop)
            except BaseException:
                self.stopped = True
                raise
            wanted = (stop - start) * min(4, _LONGEST_CHUNK_NS / max(1, time.perf_counter_ns() - began))
            if label:
                progress.listener().advance(label, stop, self.total)
