"""Runs a job in a child process, under a cap on its time and its memory. Memory is read from Linux's /proc."""

import multiprocessing
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import harness

MOST_BYTES = 4 * 10**9
_WARM_UP_ROWS, _BUDGET = 300, 0.4


class Run(NamedTuple):
    """``seconds`` is a lower bound where there is a ``failure``."""

    seconds: float
    result: Any = None
    failure: str = ""

    def __str__(self) -> str:
        return self.failure or harness.duration(self.seconds)


def run_capped(job: Callable[[Any], Any], rows: Any, cap: float) -> Run:
    """The best time of ``job(rows)``. The clock starts after a call on a few rows, which imports and warms up."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.datasets", "sklearn.cluster", "sklearn.neighbors"])
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_work, args=(job, rows, theirs))
    child.start()
    theirs.close()
    try:
        ours.recv()
        began = time.perf_counter()
        while not ours.poll(0.05):
            elapsed = time.perf_counter() - began
            if peak_bytes(child.pid) > MOST_BYTES:
                return Run(elapsed, failure=f"out of memory at {MOST_BYTES / 1e9:g} GB")
            if elapsed > cap + _BUDGET:  # a repeat may have begun at the end of the budget
                return Run(cap, failure=f"over {harness.duration(cap)}")
        return ours.recv()
    except EOFError:
        child.join()
        return Run(0, failure=f"failed with status {child.exitcode}")
    finally:
        child.kill()
        child.join()


def _work(job: Callable[[Any], Any], rows: Any, pipe: Any) -> None:
    job(rows[:_WARM_UP_ROWS])
    pipe.send("ready")
    pipe.send(Run(*harness.best_time(lambda: job(rows), _BUDGET)))


def peak_megabytes(command: list) -> float:
    """A child starts with its parent's peak, so a small process stands between this one and the measured one."""
    report = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
    report += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    done = subprocess.run([sys.executable, "-c", report, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return int(done.stdout) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def peak_bytes(process: object) -> int:
    try:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    except OSError:  # the process has just ended
        return 0
    return 1024 * int(found[1]) if found else 0
