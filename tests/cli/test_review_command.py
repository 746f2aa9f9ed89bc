import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from oddrow.review.serving import listening_socket
from tests.cli.running import run
from tests.report.scans import payments


@pytest.fixture
def file(tmp_path):
    payments(300).drop("fraud").write_csv(path := tmp_path / "payments.csv")
    return path


@contextlib.contextmanager
def started(*arguments):
    command = [sys.executable, "-m", "oddrow.cli", "review", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline()
        finally:
            process.kill()


def ask(address, path, body=None):
    address = urlsplit(address.strip())
    with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
        headers = {"Content-Type": "application/json"}
        connection.request("POST" if body else "GET", f"/{path}?{address.query}", body and json.dumps(body), headers)
        return json.load(connection.getresponse())


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
def test_a_verdict_outlasts_a_killed_process_and_the_input_is_untouched(file):
    before = file.read_bytes()
    with started(file) as (_, first):
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{43}\n", first)
        ask(first, "rows/verdict", {"items": [7], "verdict": "confirmed"})
    with started(file, "--port", urlsplit(first).port) as (process, second):
        assert second != first and ask(second, "rows/state")["verdicts"] == {"7": "confirmed"}
        process.send_signal(signal.SIGTERM)
        assert "Stopped. 1 verdict (1 confirmed)" in process.stderr.read() and process.wait() == 0
    assert file.read_bytes() == before
    assert sorted(path.name for path in file.parent.iterdir()) == ["payments.csv", "payments.csv.review.sqlite"]


def test_it_listens_on_loopback_alone_and_says_when_the_port_is_taken(capsys, file):
    with listening_socket(0) as taken:
        host, port = taken.getsockname()
        assert (taken.family, host) == (socket.AF_INET, "127.0.0.1")
        assert f"port {port} is in use" in run(capsys, "review", file, "--port", port).mistake


def test_a_folder_that_cannot_be_written_is_named_before_the_scan(capsys, file, monkeypatch):
    monkeypatch.setattr(os, "access", lambda _, mode: not mode & os.W_OK)  # permissions do not bind root
    outcome = run(capsys, "review", file)
    assert (
        "its folder cannot be written" in outcome.mistake and "--verdicts" in outcome.err and "Read" not in outcome.err
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("payments.csv --verdicts payments.csv", "it is an input"),
        ("payments.csv --save payments.csv", "it is an input"),
        ("payments.csv --verdicts nowhere/v", "there is no folder"),
        ("payments.csv --port 70000", "--port must be"),
        ("payments.csv --party vendor", "has no column 'vendor'"),
        ("payments.csv --history payments.csv", "--history needs --model"),
        ("missing.csv", "does not exist"),
        ("-", "--verdicts"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(arguments, cause, capsys, file, monkeypatch):
    monkeypatch.chdir(file.parent)
    assert cause in run(capsys, "review", *arguments.split()).mistake
    assert list(file.parent.iterdir()) == [file]
