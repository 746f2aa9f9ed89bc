"""Limits and lifetimes that belong to a whole process, most of them tried in a fresh one."""

import os
import subprocess
import sys

import pytest

from oddrow import OddrowError
from oddrow.runtime import limits

ROWS = "rows = [{'amount': 4 + row % 7, 'shop': 'ab'[row % 2]} for row in range(200)]\n"
COUNTS = """
def counts():
    import oddrow, polars
    from oddrow.runtime.threads import thread_count
    return thread_count(), polars.thread_pool_size()
"""


def printed(script, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")} | variables
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=300)
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout.strip()


def test_kernels_and_polars_follow_openmps_variable():
    assert printed(COUNTS + "print(*counts())", OMP_NUM_THREADS="1,4") == "1 1"


def test_kernels_and_polars_follow_a_limit_on_the_process():
    script = "from oddrow.runtime.limits import limit_process; limit_process(1); print(*counts())"
    assert printed(COUNTS + script, OMP_NUM_THREADS="8") == "1 1"
    with pytest.raises(OddrowError, match="at least 1"):
        limits.limit_process(0)


def test_joblib_workers_share_the_cores():
    script = "import joblib; print(*joblib.Parallel(max(2, joblib.cpu_count()))([joblib.delayed(counts)()])[0])"
    assert printed(COUNTS + script) == "1 1"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/pods/ours", {"pods/cpu.max": "300000 100000", "pods/ours/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/hidden", {"cpu,cpuacct/cpu.cfs_quota_us": "500", "cpu,cpuacct/cpu.cfs_period_us": "1000"}, 1),
        ("3:cpu:/\n2:memory:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, 64),
    ],
)
def test_a_containers_quota_caps_the_cores(membership, files, expected, tmp_path, monkeypatch):
    for name, text in {"cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "_PROCESS", tmp_path)
    monkeypatch.setattr(limits, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert limits.core_count.__wrapped__() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="forking after threads have started is unsafe elsewhere")
def test_a_forked_child_scans_or_names_spawn():
    script = """
import os, signal, oddrow, polars

def in_child(call):
    if not os.fork():
        signal.alarm(120)
        try:
            print(len(call()), flush=True)
        except oddrow.OddrowError as error:
            print("spawn" in str(error), flush=True)
        os._exit(0)
    os.wait()

in_child(lambda: oddrow.scan(rows))
detector = oddrow.Detector().fit(rows)
in_child(lambda: detector.scan(rows))
in_child(lambda: detector.scan_record({"amount": 900, "shop": "a"}).keys() & {"reason"})
"""
    assert printed(ROWS + script).split() == ["200", "True", "1"]


def test_a_thread_may_outlive_the_main_one():
    script = """
import threading, oddrow

def work():
    threading.main_thread().join()
    print(len(oddrow.scan(rows * 500)))

threading.Thread(target=work).start()
"""
    assert printed(ROWS + script) == "100000"
