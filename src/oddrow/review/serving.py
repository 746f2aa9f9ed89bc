"""Starts a review: claims the port and the file of verdicts, scans the table, and serves the page."""

import contextlib
import errno
import logging
import os
import secrets
import socket
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import waitress
from waitress import wasyncore

from oddrow.api import Detector
from oddrow.cases.run import AuditOptions
from oddrow.detector.keywords import File
from oddrow.detector.result import Scan
from oddrow.errors import OddrowError
from oddrow.pipeline.datasets import loaded, loaded_whole
from oddrow.pipeline.scanning import scan_table
from oddrow.pipeline.training import fit_detector, prepare
from oddrow.review.routes import create_app, load_templates
from oddrow.review.session import Session
from oddrow.review.store import Store, check_place
from oddrow.tables.table import ReadOptions, Table
from oddrow.tables.write.atomic import check_output
from oddrow.workflows.files import check_outputs
from oddrow.workflows.observer import observer
from oddrow.workflows.runs import saved_model

_LOOPBACK = "127.0.0.1"
_SWITCH_SECONDS = (
    0.0002  # a request lets go of the interpreter many times, and each time waits this long for the ranking
)
_AS_GUESSED = AuditOptions()


class Served(NamedTuple):
    address: str
    session: Session
    sockets: dict[int, Any]
    server: Any  # its run() answers requests until Ctrl-C

    @contextlib.contextmanager
    def in_background(self) -> Iterator[None]:
        """Answer requests on another thread while this block runs."""
        (thread := threading.Thread(target=self.server.run, daemon=True)).start()
        try:
            yield
        finally:
            self.server.task_dispatcher.shutdown()
            self.server.trigger.pull_trigger(lambda: wasyncore.close_all(self.sockets))
            thread.join()


@contextlib.contextmanager
def review_file(
    file: str,
    *,
    model: File | None = None,
    history: str | None = None,
    verdicts: File | None = None,
    save: File | None = None,
    port: int = 0,
    ledger: AuditOptions = _AS_GUESSED,
    **options: Any,
) -> Iterator[Served]:
    """``options`` are those of `Detector`. What would stop the review is refused before the scan."""
    inputs = [one for one in (file, model, history) if one is not None]
    path = _beside(file) if verdicts is None else Path(verdicts).expanduser()
    check_place(path)
    if path.exists():
        check_output(path, inputs)
        Store(path).close()
    check_outputs([*inputs, path], {"save": save})
    with listening_socket(port) as listener:
        load_templates()
        scan = scanned(file, model, options, history)
        for name in filter(None, (ledger.amount, ledger.time, ledger.document, *ledger.parties)):
            scan.table.find(name)
        with contextlib.closing(Store(path)) as store:
            session = Session(scan, store, ledger, None if save is None else Path(save), observer().command)
            with serving(session, listener) as served:
                yield served


def listening_socket(port: int) -> socket.socket:
    """On this machine alone. Port 0 is any free one."""
    if not 0 <= port < 2**16:
        raise OddrowError(f"--port must be from 1 to 65535, not {port}")
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({os.strerror(error.errno or 0)})"
        raise OddrowError(f"port {port} {cause}; choose another with --port, or leave that out") from error


@contextlib.contextmanager
def serving(session: Session, listener: socket.socket) -> Iterator[Served]:
    port, token, interval = listener.getsockname()[1], secrets.token_urlsafe(32), sys.getswitchinterval()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait
    sockets: dict[int, Any] = {}
    server = waitress.create_server(
        create_app(session, token, port), map=sockets, sockets=[listener], threads=8, ident="oddrow"
    )
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        with session:
            yield Served(f"http://{_LOOPBACK}:{port}/?token={token}", session, sockets, server)
    finally:
        sys.setswitchinterval(interval)


def _beside(file: str) -> Path:
    path = Path(file).expanduser()
    if path.is_file() or path.is_dir():
        return Path(f"{path.resolve() if path.is_dir() else path}.review.sqlite")
    if file == "-" or path.exists() or any(mark in file for mark in ("*", "?", "[", "://")):
        raise OddrowError(
            "only a file or a folder has a place beside it for the verdicts; name one with --verdicts FILE"
        )
    raise OddrowError(f"{file} does not exist; check the path")


def scanned(file: str, model: File | None, options: dict[str, Any], history: str | None = None) -> Scan:
    if model is not None:
        fitted, reading, request = saved_model(model, dict(options))
        if fitted.layout.history and history is None:
            observer().note(
                f"Each {fitted.layout.history.entity} starts with no history; --history supplies earlier rows."
            )
        return scan_table(
            fitted, _loaded(file, reading), None if history is None else loaded(history, reading), request
        )
    if history is not None:
        raise OddrowError("--history needs --model")
    asked = Detector(**options).options
    training = prepare(_loaded(file, asked.reading), asked)
    observer().prepared(training, suggests_audit=False)
    return fit_detector(training, asked).whole()


def _loaded(file: str, reading: ReadOptions) -> Table:
    table = loaded_whole(file, reading, "a review", "review fewer months at a time", keep_text=True)
    if not table.n_rows:
        raise OddrowError(f"{table.name} has no rows to review")
    return table
