"""How many threads this process may use, and whether Polars' threads survived a fork.

``import oddrow`` loads this file, since Polars sizes its pool when it is imported. It must import nothing heavy.
"""

# Polars imports this too, but it cannot be imported once the main thread has ended, and our imports are lazy.
import concurrent.futures.thread  # noqa: F401
import contextlib
import functools
import math
import os
import sys
from pathlib import Path

from oddrow.errors import OddrowError

# joblib sets both in its workers.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
_PROCESS, _CONTROL_GROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")

_polars_had_threads = _polars_lost_threads = False


@functools.cache
def core_count() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_quotas()])


def environment_limit(*names: str) -> int:
    """The cores, or the fewest threads that the usual environment variables or those named ask for."""
    # OpenMP takes a list, such as "4,2", whose first number is for the outer level.
    asked = (os.environ.get(name, "").partition(",")[0].strip() for name in (*_THREAD_VARIABLES, *names))
    return min([core_count(), *(int(text) for text in asked if text.isdecimal() and int(text))])


def limit_process(threads: int) -> None:
    """Use this many threads from now on. Polars and BLAS follow only if they have not been imported yet."""
    if threads < 1:
        raise OddrowError(f"the number of threads must be at least 1, not {threads}")
    names = (*_THREAD_VARIABLES, "POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    os.environ.update(dict.fromkeys(names, str(min(threads, core_count()))))


def require_polars_threads() -> None:
    """Raise where Polars would wait for ever on threads that stayed behind in the parent process."""
    if _polars_lost_threads:
        raise OddrowError(
            "this process was forked after Polars had started its threads, so it cannot read a table; start workers "
            "with multiprocessing.get_context('spawn'), or with joblib"
        )


def _quotas() -> list[int]:
    """The CPU quotas of this process's control group and its ancestors, in cores, under cgroup v2 or v1."""
    try:
        memberships = [line.split(":", 2) for line in (_PROCESS / "cgroup").read_text().splitlines()]
    except OSError:
        return []
    quotas = []
    for _, controllers, group in memberships:
        if not controllers or "cpu" in controllers.split(","):
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            relative = Path(group.lstrip("/"))
            for folder in (relative, *relative.parents):
                with contextlib.suppress(OSError, ValueError):  # no such group here, or the quota is "max"
                    words = " ".join((_CONTROL_GROUPS / controllers / folder / name).read_text() for name in files)
                    quota, period = map(int, words.split())
                    quotas += [math.ceil(quota / period)] if quota > 0 else []
    return quotas


def _look_for_polars_threads() -> None:
    global _polars_had_threads
    # Importing Polars starts no workers, and a child of such a process starts its own. Only Linux lets us tell.
    _polars_had_threads = "polars" in sys.modules and not (_PROCESS / "task").exists()
    for name in _PROCESS.glob("task/*/comm") if "polars" in sys.modules else ():
        with contextlib.suppress(OSError):  # the thread has just ended
            _polars_had_threads |= name.read_bytes().startswith((b"polars-0", b"async-executor", b"tokio-"))


def _note_lost_threads() -> None:
    global _polars_lost_threads
    _polars_lost_threads |= _polars_had_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_look_for_polars_threads, after_in_child=_note_lost_threads)
if environment_limit() < core_count():  # Polars follows a container's quota by itself, but not OpenMP's variable
    os.environ.setdefault("POLARS_MAX_THREADS", str(environment_limit()))
