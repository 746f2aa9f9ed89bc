import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import oddrow
from oddrow.cli.app import app
from oddrow.pipeline import training
from tests.cli.running import run
from tests.detector.samples import METHODS


def imported_by(*commands):
    script = f"import sys, oddrow.cli; assert not any(map(oddrow.cli.main, {commands!r})); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not imported_by(["--help"], ["scan", "--help"]) & {"numpy", "numba", "polars", "rich"}


def test_scan_does_without_the_slow_libraries(capsys, payments_csv):
    commands = [["scan", "payments.csv", "--label", "fraud", "--out", "out.csv", "--method", name] for name in METHODS]
    for command in commands:  # compiling imports SciPy, so fill the cache first
        run(capsys, *command)
    assert not imported_by(*commands) & {"sklearn", "pandas", "matplotlib", "scipy.linalg", "scipy.sparse", "pyarrow"}


def test_help_and_version(capsys):
    assert "scan" in run(capsys).out
    assert all(method in run(capsys, "scan", "--help").out for method in METHODS)
    assert run(capsys, "--version").out == f"oddrow {oddrow.__version__}\n"
    assert "'scan'" in run(capsys, "scna").mistake


@pytest.mark.parametrize("command", ["scan", "score"])
def test_the_manual_names_every_option(command):
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text()
    parameters = typer.main.get_command(app).commands[command].params
    options = {name for parameter in parameters for name in parameter.opts if name.startswith("--")}
    assert options <= set(re.findall(r"--[\w-]+", manual))


def test_ctrl_c_ends_quietly(capsys, payments_csv, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "calibrate", interrupt)
    outcome = run(capsys, "scan", payments_csv, "--out", "out.csv")
    assert (outcome.status, outcome.err.splitlines()[-1]) == (130, "oddrow: interrupted")
    assert not Path("out.csv").exists()


def test_a_reader_that_leaves_causes_no_traceback_and_costs_no_file(payments_csv):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "oddrow.cli", "scan", "payments.csv", "--out", "out.csv"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 1 and "error" not in done.stderr.lower()
    assert Path("out.csv").exists()


@pytest.mark.parametrize(("closed", "status"), [("--out out.csv >&- 2>&-", 0), ("--out - >&-", 2)])
def test_a_closed_stream_causes_no_traceback(payments_csv, closed, status):
    done = subprocess.run(f"{sys.executable} -m oddrow.cli scan payments.csv {closed}", shell=True, capture_output=True)
    assert done.returncode == status and len(done.stderr.splitlines()) <= 1
    assert Path("out.csv").exists() == (status == 0)


def test_threads_limits_the_kernels_and_polars(payments_csv):
    script = "import oddrow.cli; oddrow.cli.main(['scan', 'payments.csv', '--threads', '1', '--quiet'])\n"
    script += "import polars, oddrow.runtime.threads as own; print(polars.thread_pool_size(), own.thread_count())"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout.splitlines()[-1], done.stderr) == ("1 1", "")


def test_quiet_leaves_only_results_and_errors(capsys, payments_csv):
    loud, quiet = (run(capsys, "scan", payments_csv, "--method", "dbscan", *flag) for flag in ([], ["--quiet"]))
    assert (quiet.out, quiet.err) == (loud.out, "") and "Picked eps" in loud.err
    assert "nowhere" in run(capsys, "scan", "nowhere.csv", "--quiet").mistake
