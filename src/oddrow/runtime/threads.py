"""Runs serial kernels over ranges of work on a shared thread pool.

The calling thread works too, in short chunks, so Ctrl-C is noticed promptly and progress can be reported. Callers
never wait for a busy pool, so calls may nest or come from several threads, and a forked child starts its own pool.
"""

import contextlib
import functools
import math
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from numbers import Integral
from typing import Any

from oddrow.errors import OddrowError
from oddrow.runtime import progress
from oddrow.runtime.limits import core_count, environment_limit

_INLINE_NS = 250_000  # less work than this is done before a second thread would be awake
_FIRST_CHUNK_NS = 2_000_000
_LONGEST_CHUNK_NS = 40_000_000
_MOST_BLAS_THREADS = 64  # NumPy's OpenBLAS is built for no more, so this many is not a user's limit

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def in_background(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Start a call on a thread of its own. Unlike an executor, this still works after the main thread has ended."""
    future: Future[Any] = Future()
    call = functools.partial(_fulfil, future, _with_limit(function), *arguments)
    if not _started(call, daemon=False):
        call()
    return future


def _with_limit(function: Callable[..., Any]) -> Callable[..., Any]:
    """``function`` under the calling thread's limit, on whichever thread runs it."""
    return limit_threads(thread_count())(function)


def _started(function: Callable[[], None], daemon: bool) -> bool:
    try:
        threading.Thread(target=function, name="oddrow", daemon=daemon).start()
    except RuntimeError:  # Python is shutting down, or the system allows no more threads
        return False
    return True


def _fulfil(future: Future[Any], function: Callable[..., Any], *arguments: Any) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)


class _Pool:
    """Threads that wait for work. A call may never be taken up, so whoever submits it must be ready to cancel it."""

    def __init__(self) -> None:
        self.calls: queue.SimpleQueue[tuple[Future[Any], Callable[[], None]]] = queue.SimpleQueue()
        self.size = 0

    def submit(self, function: Callable[[], None], copies: int) -> list[Future[Any]]:
        while self.size < copies and _started(self._serve, daemon=True):
            self.size += 1
        futures: list[Future[Any]] = [Future() for _ in range(min(copies, self.size))]
        for future in futures:
            self.calls.put((future, function))
        return futures

    def _serve(self) -> None:
        while True:
            _fulfil(*self.calls.get())


_pool = functools.cache(_Pool)


def _forget_threads() -> None:
    _pool.cache_clear()
    _blas_lock.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


@contextlib.contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Use ``n_jobs`` threads in this block. -1 is all that are allowed and -2 all but one; None changes nothing."""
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
    # The limit is the whole process's, so blocks must not interleave, nor kernels take it for the user's.
    with _blas_lock(), limit_threads(thread_count()), _libraries().limit(limits=1, user_api="blas"):
        yield


_blas_lock = functools.cache(threading.RLock)


def _libraries() -> Any:
    return _loaded_libraries("sklearn.base" in sys.modules)


@functools.cache
def _loaded_libraries(with_openmp: bool) -> Any:
    """Finding them takes milliseconds, so it is done again only once scikit-learn has brought OpenMP."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def thread_count() -> int:
    """How many threads work started here may use. A positive ``n_jobs`` overrules all but the number of cores."""
    asked = _thread_limit.get() or -1
    return min(asked, core_count()) if asked > 0 else max(1, _allowed_threads() + 1 + asked)


def _allowed_threads() -> int:
    """The environment's limit, or that of a ``threadpool_limits`` block, which shows in the libraries that it set."""
    allowed = environment_limit()
    if "threadpoolctl" in sys.modules:
        # Those who keep BLAS alone to one thread by its own variable want the cores for other work, such as ours.
        usual = min(_MOST_BLAS_THREADS, environment_limit("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"))
        for library in _libraries().lib_controllers:
            if (threads := library.num_threads) and (library.user_api != "blas" or threads < usual):
                allowed = min(allowed, threads)
    return allowed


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
    helpers = _pool().submit(_with_limit(job.work), job.threads - 1)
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
